//! Whose marks they are, and how long they last.

use serde_json::json;

use super::{SECRET, all, get, held, leak, marks, read, read_secret, reset, scene};
use crate::{
    support::{Postgres, World, assert_contains, eventually},
    team::{prepend, service::Service, token},
};

#[test]
fn results_carry_the_marks_of_what_they_read_and_the_operator_can_change_the_defaults() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    let public = web.world.path("open/notes.txt");
    web.world.link("open/shortcut", web.world.path("project/secret.txt"));
    for (tool, act, expected) in [
        ("bare", json!({ "do": "remember" }), json!(null)),
        ("reader", read(public.to_str().unwrap()), json!(null)),
        ("reader", read(web.world.path("open/shortcut").to_str().unwrap()), json!(["private"])),
        ("reader", read("missing.txt"), json!(["private"])),
        ("browser", get(&web, "$one/"), json!(["untrusted"])),
        (
            "courier",
            all(&[read("secret.txt"), get(&web, "$one/")]),
            json!(["private", "untrusted"]),
        ),
    ] {
        assert_eq!(marks(&client.call(tool, act.clone())), expected, "{act}");
    }
    let listed = web.world.haft(&["flow", "--json"]).json();
    let source = format!("the directory {}", web.world.path("project").display());
    assert_eq!([&listed[0]["mark"], &listed[0]["source"]], ["private", &source]);
    assert_eq!([&listed[1]["mark"], &listed[1]["source"]], ["untrusted", &web.expand("$one")]);

    let world = World::with_rogue(
        "grants.workspace = { dir = 'project', mount = '/data', public = true, untrusted = true }",
    );
    let listing = json!({ "do": "wasi", "name": "list", "path": "/data" });
    assert_eq!(marks(&world.serve(&[]).call("reader", listing)), json!(["untrusted"]));
    let world = World::with_rogue("grants.workspace = { dir = 'project', public = 'yes' }");
    assert_contains(world.haft(&["check"]).exits(2).stderr, "expected a boolean");
}

#[test]
fn a_read_just_after_a_reset_marks_again_in_a_server_that_goes_on() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    reset(&web.world);
    leak(&web, &mut client).ok();
    for _ in 0..2 {
        read_secret(&mut client);
        reset(&web.world);
    }
    read_secret(&mut client);
    held(leak(&web, &mut client));
    assert!(web.world.audit().iter().any(|record| record["tool"] == "haft.flow_reset"));
}

#[test]
fn marks_end_by_themselves() {
    let web = scene("[flow]\nexpires = '3s'");
    let mut client = web.world.serve(&[]);
    held(client.call("courier", all(&[read("secret.txt"), get(&web, "$two/")])));
    eventually("they end", || leak(&web, &mut client).code() == "ok");
}

#[test]
fn a_call_that_is_killed_after_its_first_progress_report_has_left_its_marks() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    client.begin_and_await_progress("reader", all(&[read("secret.txt"), json!({ "do": "sleep" })]));
    client.kill();
    held(leak(&web, &mut web.world.serve(&[])));
}

#[test]
fn a_result_is_withheld_if_its_marks_can_not_be_saved() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    web.world.sql(
        "CREATE TRIGGER full BEFORE INSERT ON flow_marks BEGIN SELECT RAISE(FAIL, 'no room'); END",
    );
    let refused = client.call("reader", read("secret.txt"));
    assert_contains(refused.fails("unavailable"), "withheld");
    assert!(!refused.0.to_string().contains(SECRET));
}

#[test]
fn marks_are_one_caller_s_whatever_its_role_and_hold_on_every_replica() {
    let web = scene("[auth]\n[roles.a]\ntools = ['*']\n[roles.b]\ntools = ['*']");
    let world = &web.world;
    let postgres = Postgres::start();
    prepend(world, &format!("state = '{}'", postgres.url));
    let [one, two] = [(); 2].map(|()| Service::start(world));
    let send = || get(&web, &format!("$two/?{SECRET}"));
    one.agent(&token(world, "a", "ann")).call("reader", read("secret.txt")).ok();
    two.agent(&token(world, "a", "bob")).call("browser", send()).ok();
    let ann = two.agent(&token(world, "b", "ann"));
    let id = held(ann.call("browser", send()));
    world.haft(&["approve", &id, "--yes", "--remember"]).exits(0);
    ann.call("browser", get(&web, "$two/more")).ok();
    assert_contains(world.haft(&["flow"]).exits(0).stdout, "allowed");

    let mut own = world.command(&["flow", "reset", "--subject", "ann"]);
    assert!(!own.env("USER", "ann").output().unwrap().status.success());
    held(ann.call("browser", get(&web, "$proxy/")));
    world.haft(&["flow", "reset", "--subject", "ann"]).exits(0);
    ann.call("browser", get(&web, "$proxy/")).ok();
}

#[test]
fn stored_values_mark_their_reader_only_once_there_are_some() {
    let world = World::with_config(
        "[plugins.memory]\nsource = 'builtin:memory'
        grants.store = { keyvalue = 'notes', access = ['read', 'write'] }",
    );
    let mut client = world.serve(&[]);
    assert_eq!(marks(&client.call("memory_recall", json!({}))), json!(null));
    client.call("memory_remember", json!({ "text": "The floor is 4711." })).ok();
    assert_eq!(marks(&client.call("memory_recall", json!({}))), json!(["private"]));
}
