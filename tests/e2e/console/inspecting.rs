//! Runs, calls, plugins and monitors.

use serde_json::json;

use super::{
    Console, between,
    browser::{Browser, ENTER},
};
use crate::{
    support::{Postgres, World, assert_contains},
    team::prepend,
    workflows::{id_of, posting, run, with_workflow},
};

#[test]
fn in_the_demo_a_citation_leads_to_its_data_and_every_page_has_something() {
    let world = World::new();
    let console = Console::with(&world, &["demo", "--console"]);
    let browser = Browser::signed_in(&console.link);
    let visit = |path: &str, parts: &[&str]| {
        browser.open(&format!("{}/console/{path}", console.origin));
        parts.iter().for_each(|part| assert_contains(browser.text(), part));
        browser.look_at_both(path);
    };
    visit("runs", &["funnel", "signups"]);
    browser.click("tbody a");
    browser.shows("from 23% to 17%");
    assert_eq!(browser.evaluate("document.querySelectorAll('.dag a').length"), 13);
    browser.look_at_both("run");
    browser.click("a.cite[href$=series]");
    browser.shows("Step series");
    assert_eq!(browser.evaluate("document.querySelectorAll('figure svg').length"), 3);
    browser.look_at_both("step");
    browser.click("a[href*='/calls/']");
    browser.shows("Handles");
    browser.look_at_both("call");
    browser.click("main a[href*='/runs/']");
    browser.shows("Findings");
    browser.click("#replay");
    browser.shows("Nothing differs");

    visit("calls", &["out of fuel"]);
    visit(
        "plugins",
        &["assistant", "only region north", "files.read_text_file", "95th percentile"],
    );
    visit("monitors", &["firing", "Expected", "Sent", "north"]);
    visit("approvals", &["关于合同续签的问题", "Pay invoice 1042"]);
    browser.click("button[name=id]");
    browser.shows("couldn't sort appears here");
    browser.press("a.card", ENTER);
    browser.shows("files.read_text_file: todo.md");
    browser.look_at_both("flow-approval");
    browser.click("#remember");
    browser.shows("runs once, when its caller repeats it");
    visit("approvals", &["files.write_file"]);
    browser.press("a.card", ENTER);
    browser.shows("the basic plan costs 12");
    browser.look_at_both("call-approval");
    browser.click("#approve");
    browser.shows("runs once, when its caller repeats it");
    visit("approvals", &["files.move_file", "notify.send", "Recently decided", "Flow marks"]);
    browser.click("a.card:has(.tag.warn)");
    for part in ["We ordered 40 chairs", "accounts@customer.example", "ship on Thursday"] {
        browser.shows(part);
    }
    browser.look_at_both("demo-draft");
    browser.click("#approve");
    browser.shows("approved it, and it was sent");
    assert!(!world.exists("state"), "the demo used the user's own state");
}

#[test]
fn a_tool_s_text_is_no_markup_and_no_formula() {
    let rows = r#"[{ "name": "=1+1", "n": -2 }, { "name": "<script>x</script>;@a", "n": " +3" }]"#;
    let web = with_workflow(
        &format!("steps.a.expr = '{{ \"summary\": \"<img src=x>\", \"rows\": {rows} }}'"),
        "",
    );
    let done = run(&web.world, "w", json!({})).exits(0).json();
    let console = Console::start(&web.world);
    let pat = console.operator();
    let path = format!("runs/{}", id_of(&done));
    for page in ["runs".into(), path.clone(), format!("{path}/steps/a")].map(|path| pat.page(&path))
    {
        assert!(
            page.contains("&lt;img") && !page.contains("<img") && !page.contains("<script"),
            "{page}"
        );
    }
    assert_eq!(
        pat.page(&format!("{path}/steps/a/rows.csv")),
        "\u{feff}\"n\",\"name\"\n-2,\"'=1+1\"\n\"' +3\",\"<script>x</script>;@a\"\n"
    );
    assert_contains(
        pat.get(&format!("{path}/report.html")).header("content-disposition"),
        "attachment",
    );
}

#[test]
fn calls_are_filtered_and_paged() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let traces: Vec<_> = (0..120)
        .map(|_| client.call("reader", json!({ "do": "list", "path": "." })).trace().to_owned())
        .collect();
    let denied = client.call("reader", json!({ "do": "read", "path": "../x" })).trace().to_owned();
    client.close().exits(0);
    let console = Console::start(&world);
    let pat = console.operator();

    let mut query = Some("?outcome=ok&tool=rogue.reader".to_owned());
    let mut seen = Vec::new();
    while let Some(page) = query.map(|query| pat.page(&format!("calls{query}"))) {
        seen.extend(page.split("/console/calls/").skip(1).map(|rest| rest[..32].to_owned()));
        query = page
            .contains("Older")
            .then(|| between(&page, r#"class="button" href=""#, "\"").replace("&amp;", "&"));
    }
    seen.reverse();
    assert_eq!(seen, traces);
    assert_contains(pat.page("calls?outcome=error"), &denied);
    assert_contains(pat.page(&format!("calls/{denied}")), "Denials");
    assert_contains(pat.page("calls?since=yestreday"), "is not a time");
}

#[test]
fn every_page_reads_a_state_in_postgresql() {
    let web = with_workflow(&posting("a", ""), "");
    let postgres = Postgres::start();
    prepend(&web.world, &format!("state = '{}'", postgres.url));
    let done = run(&web.world, "w", json!({})).exits(0).json();
    let console = Console::start(&web.world);
    let pat = console.operator();
    let id = id_of(&done);
    let trace = between(&pat.page("calls?tool=rogue.post*"), "/console/calls/", "\"");
    for (page, part) in [
        ("runs", id),
        (&format!("runs/{id}/steps/a"), &trace),
        (&format!("runs/{id}/report.md"), "rogue.poster"),
        ("calls", "rogue.poster"),
        ("calls?outcome=ok&since=1h", "rogue.poster"),
        (&format!("calls/{trace}"), id),
        ("plugins", "rogue.poster"),
        ("monitors", "monitor"),
        ("runs?q=W&state=done&by=local&since=1h&workflow=w", id),
        ("calls?tool=rogue_post*&caller=local&agents=1", &trace),
        ("calls?outcome=denied", "No call matches"),
        ("calls?outcome=command_failed", "No call matches"),
        ("approvals", "Nothing waits"),
    ] {
        assert_contains(pat.page(page).replace("<option value=\"rogue.poster\">", ""), part);
    }
}
