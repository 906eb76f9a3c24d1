//! Queues, breakers, rates, retries and stopping.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Service, TEAM, held, prepend, token, with_backend, write};
use crate::support::{Client, World, assert_contains, eventually};

/// Asks the backend, and fails as a plugin would if it answered 503.
fn outage(method: &str) -> Value {
    json!({ "do": "all", "acts": [{ "do": "http", "method": method, "url": "/?status=503" }, { "do": "fail", "code": "failed", "text": "It answered 503." }] })
}

#[test]
fn a_full_queue_refuses_at_once_and_a_noisy_caller_does_not_hold_up_another() {
    let world = World::with_rogue(&format!(
        "tools.writer.limits = {{ concurrency = 1, queue = 2, timeout = '2m' }}\n{TEAM}"
    ));
    let service = Service::start(&world);
    let [noisy, quiet] =
        ["noisy", "quiet"].map(|subject| service.agent(&token(&world, "all", subject)));
    let await_count = |count| {
        eventually("they wait", || {
            noisy.metric("haft_calls_in_flight{tool=\"rogue.writer\"}") == Some(count)
        })
    };
    let mut calls = vec![noisy.begin("writer", held("first"))];
    eventually("the first runs", || world.exists("project/first"));
    calls.extend([noisy.begin("writer", held("more")), noisy.begin("writer", held("more"))]);
    await_count(3.0);
    assert_contains(
        noisy.call("writer", held("more")).fails("unavailable"),
        "1 running and 2 waiting",
    );
    noisy.call("dropper", write("other tool", "")).ok();

    let other = quiet.begin("writer", write("quiet", ""));
    await_count(4.0);
    world.write("project/first.go", "");
    // It passes the two that came before it, which never end by themselves.
    other.join().unwrap().ok();
    world.write("project/more.go", "");
    calls.into_iter().for_each(|call| drop(call.join().unwrap().ok()));
}

#[test]
fn the_breaker_opens_after_five_failures_of_the_backend_and_not_the_caller_s() {
    let web = with_backend("");
    let mut client = web.world.serve(&[]);
    let mistakes = [
        json!({ "do": "fail", "code": "invalid_arguments" }),
        json!({ "do": "http", "method": "GET", "url": "http://other.test" }),
        json!({ "do": "panic" }),
    ];
    let fail = |client: &mut Client, times| {
        (0..times).for_each(|_| _ = client.call("browser", outage("GET")).fails("failed"))
    };
    fail(&mut client, 4);
    client.call("browser", json!({ "do": "remember" })).ok();
    fail(&mut client, 4);
    for mistake in mistakes.iter().cycle().take(9) {
        assert_ne!(client.call("browser", mistake.clone()).code(), "unavailable");
    }
    assert_contains(client.call("browser", outage("GET")).fails("failed"), "Try again in 30s.");
    assert_contains(
        client.call("browser", outage("GET")).fails("unavailable"),
        "paused after 5 failures",
    );
    assert_eq!(web.requests().len(), 9);
    client.call("bare", json!({ "do": "remember" })).ok();
}

#[test]
fn one_probe_goes_through_after_the_pause_and_its_success_closes_it() {
    let world = World::with_rogue("tools.writer.limits = { breaker = 1, breaker_pause = '1ms' }");
    let service = Service::start(&world);
    let agent = service.agent("");
    let state = "haft_breaker_state{tool=\"rogue.writer\"}";
    agent.call("writer", json!({ "do": "fail", "code": "unavailable" })).fails("unavailable");
    eventually("the pause is over", || agent.metric(state) == Some(2.0));
    let probe = agent.begin("writer", held("probe"));
    eventually("the probe runs", || world.exists("project/probe"));
    assert_contains(agent.call("writer", write("a", "")).fails("unavailable"), "paused");
    world.write("project/probe.go", "");
    probe.join().unwrap().ok();
    assert_eq!(agent.metric(state), Some(0.0));
}

#[test]
fn only_a_call_that_cannot_write_is_retried() {
    let web = with_backend("limits.preset = 'medium'\ntools.bare.limits.preset = 'fast'");
    let mut client = web.world.serve(&[]);
    assert_contains(client.call("browser", outage("GET")).fails("failed"), "in 3 attempts");
    assert_eq!(web.requests().len(), 3);
    assert_contains(
        client.call("poster", outage("POST")).fails("failed"),
        "Check whether it changed anything",
    );
    assert_eq!(web.requests().len(), 4);
    let slow = client.call("bare", json!({ "do": "sleep" })).fails("timeout");
    assert!(
        slow.contains("limit of 3s") && slow.contains("It ran for") && !slow.contains("attempts"),
        "{slow}"
    );

    for (keys, advice) in
        [("limits.retries = 1", "never run again"), ("cache = true", "can't be cached")]
    {
        assert_contains(
            World::with_rogue(&format!("tools.writer.{keys}")).haft(&["check"]).exits(1).stdout,
            advice,
        );
    }
}

#[test]
fn each_caller_has_its_own_rate() {
    let world = World::with_rogue(&format!("{TEAM}[roles.busy]\ntools = ['*']\nrate = '3/h'"));
    prepend(&world, "rate = '2/d'");
    let service = Service::start(&world);
    for (role, subject, allowed, advice) in [
        ("all", "ann", 2, "2 calls in 1d"),
        ("all", "bob", 2, "Try again in "),
        ("busy", "cy", 3, "3 calls in 1h"),
    ] {
        // A new token is the same caller.
        let call = || {
            service.agent(&token(&world, role, subject)).call("bare", json!({ "do": "remember" }))
        };
        (0..allowed).for_each(|_| _ = call().ok());
        assert_contains(call().fails("unavailable"), advice);
    }
}

#[test]
fn sigterm_lets_running_calls_finish_and_takes_no_more() {
    let world = World::with_rogue("limits.timeout = '2m'");
    prepend(&world, "drain = '2m'");
    let mut service = Service::start(&world);
    let running = service.agent("").begin("writer", held("http"));
    eventually("it runs", || world.exists("project/http"));
    service.signal(Signal::TERM);
    eventually("the port is closed", || service.agent("").get("/readyz").status == 0);
    world.write("project/http.go", "");
    running.join().unwrap().ok();
    assert!(service.process.0.wait().unwrap().success());

    let mut client = world.serve(&[]);
    let running = client.begin_and_await_progress("writer", held("stdio"));
    client.terminate();
    eventually("calls are refused", || {
        client.call("bare", json!({ "do": "remember" })).text().contains("stopping")
    });
    world.write("project/stdio.go", "");
    client.finish(running).ok();
    client.wait().exits(0);
    assert_eq!(
        world
            .haft(&["audit", "--json", "--tool", "rogue.writer", "--outcome", "ok"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn with_no_room_on_the_disk_a_write_is_refused_and_a_read_goes_on() {
    let world = World::with_rogue("");
    world.haft(&["call", "bare", r#"{"do": "remember"}"#]).exits(0);
    // No file can grow past 256 KiB, or twice that where a block is 1 KiB.
    let script = "trap '' XFSZ; ulimit -f 512; exec \"$0\" serve";
    let mut client =
        Client::start(world.program("/bin/sh").args(["-c", script, env!("CARGO_BIN_EXE_haft")]))
            .initialized();
    let refused = (0..1000)
        .find(|n| client.call("writer", write(&n.to_string(), "")).code() != "ok")
        .unwrap();
    assert_contains(client.call("writer", write("later", "")).fails("unavailable"), "was not run");
    assert!(
        refused > 0
            && !world.exists(&format!("project/{refused}"))
            && !world.exists("project/later")
    );
    client.call("reader", json!({ "do": "read", "path": "0" })).ok();
    client.kill();
    assert_eq!(world.audit().iter().filter(|record| record["kind"] == "intent").count(), refused);
    world.haft(&["audit", "verify"]).exits(0);
}

#[test]
fn one_caller_cannot_take_every_sandbox() {
    let world =
        World::with_rogue(&format!("limits = {{ concurrency = 128, timeout = '2m' }}\n{TEAM}"));
    let service = Service::start(&world);
    let [noisy, quiet] =
        ["noisy", "quiet"].map(|subject| service.agent(&token(&world, "all", subject)));
    let calls: Vec<_> = (0..128)
        .map(|_| noisy.begin("reader", json!({ "do": "await_file", "path": "go" })))
        .collect();
    eventually("all have come", || {
        noisy.metric("haft_calls_in_flight{tool=\"rogue.reader\"}") == Some(128.0)
    });
    service.signal(Signal::HUP);
    quiet.call("writer", write("go", "")).ok();
    calls.into_iter().for_each(|call| drop(call.join().unwrap().ok()));
}
