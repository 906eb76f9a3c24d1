//! `idempotency_key` and `serialize`.

use serde_json::{Value, json};

use super::{Service, TEAM, held, post, token, with_backend, write};
use crate::support::{World, assert_contains, eventually};

fn with(mut arguments: Value, name: &str, value: &str) -> Value {
    arguments[name] = value.into();
    arguments
}

#[test]
fn the_same_key_returns_the_first_result_also_after_a_restart() {
    let web = with_backend(TEAM);
    let world = &web.world;
    let mut service = Service::start(&web.world);
    let [ann, bob] = ["ann", "bob"].map(|subject| token(world, "all", subject));
    let racers: Vec<_> =
        (0..6).map(|_| service.agent(&ann).begin("poster", post("/pay?delay=0.2", "k"))).collect();
    let results: Vec<_> = racers.into_iter().map(|racer| racer.join().unwrap().ok()).collect();
    assert!(results.iter().all(|result| *result == results[0]));

    service.process.0.kill().unwrap();
    let service = Service::start(world);
    assert_eq!(service.agent(&ann).call("poster", post("/pay?delay=0.2", "k")).ok(), results[0]);
    assert_contains(
        service.agent(&ann).call("poster", post("/other", "k")).fails("conflict"),
        "other arguments",
    );
    assert_eq!(web.requests().len(), 1);
    service.agent(&bob).call("poster", post("/pay?delay=0.2", "k")).ok();
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn only_a_tool_that_can_write_takes_a_key_and_its_plugin_never_sees_it() {
    let world = World::new();
    let mut client = world.serve_files();
    for tool in client.tools() {
        assert_eq!(
            tool["inputSchema"]["properties"]["idempotency_key"].is_object(),
            tool["annotations"]["readOnlyHint"] == false,
            "{tool}"
        );
    }
    let arguments = json!({ "path": "a.txt", "content": "a", "idempotency_key": "k" });
    client
        .call("write_file", with(arguments.clone(), "idempotency_key", &"k".repeat(257)))
        .fails("invalid_arguments");
    client.call("write_file", arguments.clone()).ok();
    // Another server on the same state has keys of its own.
    world.write("other/.keep", "").serve(&["--dir", "other:rw"]).call("write_file", arguments).ok();
    assert!(world.exists("other/a.txt"));
}

#[test]
fn an_interrupted_call_is_unknown_and_is_not_run_again_but_its_turn_passes_on() {
    let world = World::with_rogue("limits.timeout = '2m'\ntools.writer.serialize = true");
    let [cancelled, killed] =
        ["cancelled", "killed"].map(|name| with(held(name), "idempotency_key", name));
    let mut client = world.serve(&[]);
    let running = client.begin_and_await_progress("writer", cancelled.clone());
    client.notify("notifications/cancelled", json!({ "requestId": running }));
    client.begin_and_await_progress("writer", killed.clone());
    client.kill();

    let mut client = world.serve(&[]);
    for (name, arguments) in [("cancelled", cancelled), ("killed", killed)] {
        std::fs::remove_file(world.path(&format!("project/{name}"))).unwrap();
        assert_contains(
            client.call("writer", arguments).fails("conflict"),
            "the outcome is unknown",
        );
        assert!(!world.exists(&format!("project/{name}")));
    }
    client.call("writer", write("next", "")).ok();
    assert_eq!(
        world.haft(&["audit", "--json", "--outcome", "started"]).json().as_array().unwrap().len(),
        1
    );
}

#[test]
fn calls_with_the_same_value_take_turns_across_processes() {
    let world = World::with_rogue("limits.timeout = '2m'\ntools.writer.serialize = 'account'");
    let [one, two] = [(); 2].map(|()| Service::start(&world));
    let first = one.agent("").begin("writer", with(held("first"), "account", "a"));
    eventually("the first runs", || world.exists("project/first"));
    let waiting = [&one, &two].map(|service| {
        service.agent("").begin("writer", with(write("second", ""), "account", "a"))
    });
    eventually("the second waits", || {
        two.agent("").metric("haft_calls_in_flight{tool=\"rogue.writer\"}") == Some(1.0)
    });
    two.agent("").call("writer", with(write("other", ""), "account", "b")).ok();
    // Longer than a turn lasts unless it is renewed.
    std::thread::sleep(haft_store::LEASE + std::time::Duration::from_secs(1));
    assert!(!world.exists("project/second"));
    world.write("project/first.go", "");
    [first].into_iter().chain(waiting).for_each(|call| drop(call.join().unwrap().ok()));
}
