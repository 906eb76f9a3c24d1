//! `approval = true` on any tool.

use serde_json::{Value, json};

use super::{Agent, Service, TEAM, post, token, with_backend, write};
use crate::support::{Outcome, Ran, World, assert_contains, eventually};

#[track_caller]
pub fn queued(outcome: Outcome) -> String {
    outcome.fails("approval_required").split("haft approve ").nth(1).unwrap()[..32].into()
}

fn approve_as(world: &World, person: &str, id: &str) -> Ran {
    world.command(&["approve", id, "--yes"]).env("USER", person).output().unwrap().into()
}

#[test]
fn an_approval_covers_that_caller_s_exact_arguments_once() {
    let web = with_backend(&format!("tools.poster.approval = true\n{TEAM}"));
    let world = &web.world;
    let service = Service::start(&web.world);
    let [ann, bob] =
        ["ann@corp.test", "bob"].map(|subject| service.agent(&token(world, "all", subject)));
    let ask = |agent: &Agent, url: &str| agent.call("poster", post(url, ""));
    let id = queued(ask(&ann, "/pay"));
    assert_eq!(queued(ask(&ann, "/pay")), id);

    assert_contains(approve_as(world, "Ann", &id).exits(1).stderr, "their own calls");
    assert_contains(approve_as(world, "pat", &id).exits(0).stdout, " |   \"url\": \"/pay\"");
    assert!(
        queued(ask(&bob, "/pay")) != id
            && queued(ask(&ann, "/pay2")) != id
            && web.requests().is_empty()
    );

    let reordered = json!({ "url": "/pay", "method": "POST", "do": "http" });
    let racers: Vec<_> = (0..6).map(|_| ann.begin("poster", reordered.clone())).collect();
    let ran: Vec<_> = racers
        .into_iter()
        .map(|racer| racer.join().unwrap())
        .filter(|outcome| outcome.code() == "ok")
        .collect();
    assert_eq!((ran.len(), web.requests().len()), (1, 1));
    assert_eq!(world.haft(&["trace", ran[0].trace(), "--json"]).json()[1]["approval"], id);
    assert_contains(approve_as(world, "pat", &id).exits(1).stderr, "has used that up");

    world.haft(&["reject", &queued(ask(&ann, "/pay")), "--reason", "It is paid."]).exits(0);
    assert_contains(ask(&ann, "/pay").fails("denied"), "rejected this call: It is paid.");
}

#[test]
fn it_lapses_with_time_or_a_changed_grant() {
    let world = World::with_rogue(
        "tools.dropper.approval = '1ms'\n[roles.held]\ntools = ['*']\napproval = ['rogue.writ*']",
    );
    let mut client = world.serve(&["--role", "held"]);
    assert_contains(
        approve_as(&world, "pat", &queued(client.call("dropper", write("a", "")))).exits(1).stderr,
        "expired",
    );

    approve_as(&world, "pat", &queued(client.call("writer", write("a", "")))).exits(0);
    world.sql("UPDATE approvals SET expires_at = 1");
    approve_as(&world, "pat", &queued(client.call("writer", write("a", "")))).exits(0);
    world
        .write("other/.keep", "")
        .write("haft.toml", world.read("haft.toml").replace("\"project\"", "\"other\""));
    let id = queued(world.serve(&["--role", "held"]).call("writer", write("a", "")));
    world.write("haft.toml", world.read("haft.toml").replace("\"other\"", "\"project\""));
    assert_contains(approve_as(&world, "pat", &id).exits(1).stderr, "has changed since it asked");
    assert!(!world.exists("project/a") && !world.exists("other/a"));
}

#[test]
fn a_refusal_on_the_way_does_not_use_it_up_and_a_key_replays_without_another() {
    let web =
        with_backend("tools.poster = { approval = true, limits = { concurrency = 1, queue = 0 } }");
    let world = &web.world;
    let mut client = web.world.serve(&[]);
    let slow = json!({ "do": "sleep" });
    let keyed = post("/pay", "k");
    for arguments in [&slow, &keyed] {
        approve_as(world, "pat", &queued(client.call("poster", Value::clone(arguments)))).exits(0);
    }
    let running = client.begin_and_await_progress("poster", slow);
    client.call("poster", keyed.clone()).fails("unavailable");
    client.notify("notifications/cancelled", json!({ "requestId": running }));
    eventually("it runs", || client.call("poster", keyed.clone()).code() == "ok");
    client.call("poster", keyed).ok();
    assert_eq!(web.requests().len(), 1);
}
