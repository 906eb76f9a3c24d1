//! A monitor's page says what it found, whatever became of its notification.

use serde_json::json;

use super::{Console, browser::Browser};
use crate::{
    plugins::servers::Web,
    support::{assert_contains, eventually},
    team::service::Service,
    workflows::{
        EXPR, await_run, bodies, id_of,
        monitor::{CONFIG, orders},
        run, runs,
    },
};

const EVERY_SECOND: &str = "every = '1s'\nrole = 'robot'\n[roles.robot]\ntools = ['*']\n";

/// `workflow` goes on in the monitor's table, and `plugin` in the notify plugin's.
fn monitored(workflow: &str, hook: &str, plugin: &str) -> Web {
    let web = Web::start();
    web.world.write("hook.url", web.expand(&format!("$one/hook{hook}"))).write("t.csv", orders(3));
    web.configure(&format!(
        "{CONFIG}{workflow}{EXPR}[plugins.notify]\nsource = 'builtin:notify'
        grants.hooks = {{ name = 'ops', http = 'https://ops.hook', url = {{ file = 'hook.url' }}, methods = ['POST'] }}
        grants.store = {{ keyvalue = 'said', access = ['read', 'write'] }}\n{plugin}"
    ));
    web
}

/// Replaces the data in one step, as a trigger may be reading it.
fn set_north(web: &Web, north: i32) {
    web.world.write("new.csv", orders(north));
    std::fs::rename(web.world.path("new.csv"), web.world.path("t.csv")).unwrap();
}

/// Loads the page until the first monitor stands so, and its latest incident's notification too.
#[track_caller]
fn await_page(browser: &Browser, console: &Console, state: &str, notification: &str) {
    eventually(&format!("it is {state}, with {notification}"), || {
        browser.open(&console.url("monitors"));
        browser.texts(".monitor h3 .tag").first().is_some_and(|tag| tag == state)
            && browser
                .texts("[data-label=Notification]")
                .first()
                .is_some_and(|it| it.contains(notification))
    });
}

#[test]
fn an_incident_is_kept_when_its_webhook_fails_and_another_filter_ends_nothing() {
    let web = monitored("", "?status=500", "");
    run(&web.world, "orders", json!({})).exits(1);
    run(&web.world, "orders", json!({ "filters": { "region": ["south"] } })).exits(0);
    let console = Console::start(&web.world);
    let browser = Browser::signed_in(&console.link);
    let check = || {
        await_page(&browser, &console, "firing", "Not sent");
        assert_eq!(browser.texts(".monitor h3 .tag"), ["firing", "normal"]);
        assert_eq!(browser.texts("[data-label=Value], [data-label=Ended]"), ["Not yet", "104"]);
        assert_contains(&browser.texts("[data-label=Why]")[0], "north");
        let facts = browser.texts(".monitor dl");
        assert!(facts[0].contains("Expected") && facts[1].contains("region: south"), "{facts:?}");
        assert!(!browser.text().contains("null"));
    };
    check();
    browser.look_at_both("incident");

    // An earlier version of Haft kept only the runs.
    web.world.sql("DELETE FROM monitor_watches; DELETE FROM monitor_incidents");
    check();

    web.world.write("hook.url", web.expand("$one/hook"));
    run(&web.world, "orders", json!({})).exits(0);
    await_page(&browser, &console, "firing", "Sent");
    assert_eq!(browser.texts("tbody tr").len(), 1);
}

#[test]
fn the_watching_goes_on_while_a_notification_waits_for_approval() {
    let web = monitored(EVERY_SECOND, "", "tools.on_change.approval = true");
    let world = &web.world;
    let _triggers = Service::headless(world);
    let console = Console::start(world);
    let browser = Browser::signed_in(&console.link);
    await_page(&browser, &console, "firing", "Waits for approval");
    let only_judged = await_run(world, "done");
    assert_contains(world.haft(&["replay", id_of(&only_judged)]).exits(0).stdout, "The same");
    let waiting = || world.haft(&["approvals", "--json"]).json().as_array().unwrap().clone();
    let first = waiting();
    assert_eq!((first.len(), runs(world, "paused").len()), (1, 1));

    // What waited is out of date once the metric is back.
    set_north(&web, 100);
    await_page(&browser, &console, "normal", "Not sent");
    world.haft(&["approve", first[0]["id"].as_str().unwrap(), "--yes"]).exits(1);
    assert_eq!(browser.texts("tbody tr").len(), 1);

    // A rejection holds for as long as its incident.
    set_north(&web, 3);
    await_page(&browser, &console, "firing", "Waits for approval");
    world.haft(&["reject", waiting()[0]["id"].as_str().unwrap()]).exits(0);
    await_page(&browser, &console, "firing", "Rejected");
    let latest = || id_of(&runs(world, "done")[0]).to_owned();
    for _ in 0..2 {
        let before = latest();
        eventually("it has judged again", || latest() != before);
    }
    assert_eq!((waiting().len(), bodies(&web, "/hook").len()), (0, 0));
}

#[test]
fn the_watching_goes_on_while_a_webhook_hangs() {
    let web = monitored(EVERY_SECOND, "?delay=60", "limits.timeout = '2s'");
    let _triggers = Service::headless(&web.world);
    let console = Console::start(&web.world);
    let browser = Browser::signed_in(&console.link);
    await_page(&browser, &console, "firing", "");
    eventually("it has tried again", || bodies(&web, "/hook?delay=60").len() >= 2);
    assert!(runs(&web.world, "paused").len() <= 1);
    set_north(&web, 100);
    await_page(&browser, &console, "normal", "Got no answer");
}

#[test]
fn a_long_history_is_paged() {
    let web = Web::start();
    let world = web.configure(&format!(
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'\n{EXPR}
        [workflows.w]\nsource = 'w.toml'\n[plugins.research]\nsource = 'builtin:research'
        grants.workflows = {{ workflows = ['w'], access = ['start'] }}"
    ));
    world.write(
        "w.toml",
        "steps.read = { tool = 'files.read_text_file', args.path = 'n' }
        steps.odd.expr = 'int(steps.read.content) % 2 == 1'
        result = { metric = 'm', is_off = '${steps.odd}', summary = 'Run ${steps.read.content}' }",
    );
    let mut client = world.serve(&[]);
    for number in 0..120 {
        world.write("project/n", number.to_string());
        let started = client.call("research_start", json!({ "workflow": "w" })).ok();
        client.call("research_get_result", json!({ "run": started["run"], "wait": 25 })).ok();
    }
    let console = Console::start(world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url("monitors"));
    let mut seen = browser.texts("[data-label=Why]");
    while !browser.texts("a.button").is_empty() {
        let next = browser.evaluate("document.querySelector('a.button').href");
        browser.open(next.as_str().unwrap());
        seen.extend(browser.texts("[data-label=Why]"));
    }
    let all: Vec<_> = (0..60).rev().map(|half| format!("Run {}", half * 2 + 1)).collect();
    assert_eq!(seen, all);
}
