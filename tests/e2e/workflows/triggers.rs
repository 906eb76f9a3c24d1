//! Schedules, and what waits for a person.

use std::collections::HashSet;

use serde_json::json;

use super::{HOOK, await_run, bodies, flags, paths, posting, progress, runs, with_workflow};
use crate::{
    support::{Postgres, World, assert_contains, eventually},
    team::{prepend, service::Service},
};

const EVERY_SECOND: &str =
    "every = '1s'\nrole = 'clock'\n[roles.clock]\ntools = ['rogue.poster']\n";

fn checked(world: &World) -> String {
    let checked = world.haft(&["check"]);
    checked.stdout + &checked.stderr
}

#[test]
fn with_two_replicas_each_tick_has_one_run_with_the_trigger_s_role() {
    let web = with_workflow(&posting("a", ""), EVERY_SECOND);
    let postgres = Postgres::start();
    let world = &web.world;
    prepend(world, &format!("state = '{}'", postgres.url));
    let replicas = [Service::start(world), Service::start(world)];
    eventually("it has ticked", || runs(world, "done").len() >= 5);
    drop(replicas);
    let done = runs(world, "done");
    let seconds: HashSet<_> =
        done.iter().map(|run| &run["started_at"].as_str().unwrap()[..19]).collect();
    // A tick that is late can share its second with the next one, but not all can.
    assert!(seconds.len() * 2 > done.len() + 1, "{done:?}");
    assert!(paths(&web).len() <= done.len() + runs(world, "running").len());
    let callers: HashSet<_> =
        world.audit().iter().map(|record| record["caller"].to_string()).collect();
    assert_eq!(
        callers,
        [json!({ "issuer": "trigger", "subject": "w", "role": "clock" }).to_string()].into()
    );
}

#[test]
fn check_says_when_nothing_runs_a_trigger_and_missed_ticks_are_reported() {
    let daily = "cron = '0 0 1 1 *'\ntimezone = 'Asia/Shanghai'\nrole = \
                 'clock'\n[roles.clock]\ntools = ['*']";
    let web = with_workflow(&posting("a", ""), daily);
    let world = &web.world;
    let idle = "nothing runs the trigger";
    assert_contains(checked(world), idle);
    let headless = Service::headless(world);
    eventually("it is watched", || !checked(world).contains(idle));
    drop(headless);

    // New Year 2020 in Shanghai.
    world.sql("UPDATE triggers SET due_at = 1577808000000, seen_at = 0");
    let passed = jiff::Timestamp::now().in_tz("Asia/Shanghai").unwrap().year() - 2019;
    assert_contains(checked(world), &format!("{passed} of its ticks have passed"));
    let _headless = Service::headless(world);
    assert_eq!(flags(&await_run(world, "done")), ["missed"]);
    assert_contains(checked(world), &format!("has missed {} of its ticks", passed - 1));
    assert_eq!(paths(&web), ["/a"]);
}

#[test]
fn a_wrong_trigger_is_refused_at_load() {
    let web = with_workflow(&posting("a", ""), "#KEYS\n[roles.r]\ntools = ['*']");
    let config = web.world.read("haft.toml");
    for (keys, said) in [
        ("every = '1m'", "needs a `role`"),
        ("role = 'r'\ncron = '61 * * * *'", "MON-FRI"),
        ("role = 'r'\ncron = '0 0 30 2 *'", "never comes"),
        ("role = 'r'\ncron = '0 9 * * *'\ntimezone = 'Beijing'", "Asia/Shanghai"),
        ("role = 'r'\nevery = '10ms'", "once a second"),
        ("role = 'r'\non = 'mail'", "no input `message`"),
    ] {
        web.world.write("haft.toml", config.replace("#KEYS", keys));
        assert_contains(web.world.haft(&["check"]).exits(2).stderr, said);
    }
    web.world.write("w.toml", posting("a", "try_again = true"));
    web.world.write("haft.toml", config.replace("#KEYS", "role = 'r'\nevery = '1m'"));
    web.world.haft(&["check"]).exits(0);
    web.world.write("haft.toml", config.replace("#KEYS", "role = 'r'\non = 'waiting'"));
    assert_contains(web.world.haft(&["check"]).exits(2).stderr, "`try_again`");
}

#[test]
fn a_person_is_told_once_of_an_approval_that_waits() {
    let nudge = "[workflows.nudge]\nsource = 'builtin:nudge'\non = 'waiting'\nevery = '1s'\nrole \
                 = 'r'\n[roles.r]\ntools = ['notify.send']\n[plugins.rogue.tools.bare]\napproval \
                 = true";
    let web = with_workflow("steps.a.expr = '1'", &format!("{HOOK}{nudge}"));
    let _headless = Service::headless(&web.world);
    for (count, text) in [(1, "a"), (2, "b")] {
        web.world.haft(&["call", "bare", &json!({ "text": text }).to_string()]).exits(1);
        eventually("a person is told", || runs(&web.world, "done").len() >= count);
    }
    let told = bodies(&web, "/hook");
    let waiting = web.world.haft(&["approvals", "--json"]).json();
    assert_eq!(told.len(), 2);
    assert_contains(
        told[0]["text"].as_str().unwrap(),
        &format!("haft approve {}", waiting[0]["id"].as_str().unwrap()),
    );
    assert_eq!(progress(&web.world, &runs(&web.world, "done")[0])["result"]["sent"], true);
}

#[test]
fn a_paused_run_holds_later_ticks_back_and_a_failed_one_is_reported() {
    let web =
        with_workflow(&posting("a", ""), &format!("{EVERY_SECOND}approval = ['rogue.poster']"));
    let world = &web.world;
    let service = Service::headless(&web.world);
    eventually("ticks pass", || service.log().matches("had no run").count() >= 3);
    let waiting = world.haft(&["approvals", "--json"]).json();
    assert_eq!(runs(world, "paused").len(), 1);
    world.haft(&["reject", waiting[0]["id"].as_str().unwrap()]).exits(0);
    eventually("it is logged", || service.log().contains("a trigger's run has failed"));
    eventually("check says so", || {
        checked(world).contains("the last run of the workflow `w` failed")
    });
}
