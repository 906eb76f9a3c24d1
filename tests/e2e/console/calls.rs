//! Finding calls, and what the Plugins page counts and marks.

use serde_json::json;

use super::{Console, browser::Browser};
use crate::{
    support::{World, assert_contains},
    team::write,
};

const CONFIG: &str = "
[plugins.files]
source = 'builtin:files'
tools.move_file.approval = true
grants.workspace = [
    { dir = 'project', access = ['read', 'write'] },
    { dir = 'notes', access = ['read', 'write'] },
    { dir = 'spare' },
]
[plugins.todos]
source = 'builtin:todos'
grants.store = { keyvalue = 't', access = ['read', 'write'] }
[roles.clerk]
tools = ['*']
";

fn busy_world() -> World {
    let world = World::with_config(CONFIG);
    world.write("notes/n.txt", "").write("spare/s.txt", "");
    let mut client = world.serve(&["--role", "clerk"]);
    client.call("files_write_file", json!({ "path": "a.txt", "content": "" })).ok();
    client.call("files_read_text_file", json!({ "path": world.path("notes/n.txt") })).ok();
    client.call("files_read_multiple_files", json!({ "paths": ["a.txt", "/etc/passwd"] })).ok();
    client.call("files_move_file", json!({ "source": "a.txt", "destination": "b.txt" }));
    for wrong in [json!({}), json!({ "path": 1 }), json!({ "path": "a.txt", "head": "x" })] {
        client.call("files_read_text_file", wrong).fails("invalid_arguments");
    }
    client.call("files_read_text_file", json!({ "path": "../x" })).fails("denied");
    client.close().exits(0);
    world
}

#[test]
fn filters_take_what_the_page_and_the_agent_show() {
    let world = busy_world();
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url("calls?agents=1"));
    let times = browser.texts("tbody time");
    let last = &times[0];
    let first = &times[7];
    assert_eq!(browser.texts("tr:has(.tag.warn) .tag.good"), [""; 0]);
    for (query, count) in [
        ("tool=files_read_text_file".to_owned(), 5),
        ("tool=files.read_text_file".into(), 5),
        ("tool=files_read*".into(), 6),
        ("tool=files".into(), 8),
        ("caller=clerk".into(), 8),
        ("caller=local clerk".into(), 8),
        ("outcome=invalid arguments".into(), 3),
        ("outcome=denied".into(), 2),
        (format!("role=clerk&since={}&until={}", &first[..10], &last[..10]), 8),
        (format!("role=clerk&since={first}&until={last}"), 8),
    ] {
        browser.open(&console.url(&format!("calls?{query}")));
        assert_eq!(browser.texts("tbody tr").len(), count, "{query}");
    }
    let day = &last[..10];
    let flags = [
        "--tool",
        "files_read_multiple_files",
        "--outcome",
        "denied",
        "--since",
        day,
        "--until",
        day,
    ];
    let found = world.haft(&[&["audit", "--json"], &flags[..]].concat()).exits(0).json();
    assert_eq!(found[0]["outcome"], "ok");
}

#[test]
fn each_count_is_the_length_of_its_list_and_each_unused_grant_and_right_is_marked() {
    let world = busy_world();
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url("plugins"));
    let uses = browser.texts("[data-label=Use]");
    let unused: Vec<_> = uses.iter().map(|cell| cell.matches("unused so far").count()).collect();
    assert_eq!(unused, [0, 1, 1, 1], "{uses:?}");
    assert_contains(&uses[1], "write unused");
    // Only the console has listed to-dos.
    assert_eq!(uses[3], "unused so far");

    let links = browser.evaluate(
        "[...document.querySelectorAll('a.count')].map(it => [it.href, +it.textContent])",
    );
    let links: Vec<(String, usize)> = serde_json::from_value(links).unwrap();
    assert_eq!(links.len(), 8);
    for (list, count) in links {
        browser.open(&list);
        assert_eq!(browser.texts("tbody tr").len(), count, "{list}");
    }

    world.sql("UPDATE audit SET at = at - 32 * 86400000 WHERE seq = 1");
    browser.open(&console.url("plugins"));
    assert_eq!(browser.text().matches("consider removing").count(), 3);
}

#[test]
fn a_script_and_its_calls_lead_to_each_other() {
    let world = World::with_rogue(
        "[plugins.script]\nsource = 'builtin:script'\ngrants.tools.tools = ['*']",
    );
    let code =
        format!("await tools.writer({}); await tools.writer({})", write("a", ""), write("b", ""));
    let mut client = world.serve(&[]);
    let script = client.call("script_run", json!({ "code": code }));
    script.ok();
    client.close().exits(0);
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url(&format!("calls/{}", script.trace())));
    browser.click("dd a");
    browser.shows("Made by the call");
    assert_eq!(browser.texts("tbody a"), ["rogue.writer"; 2]);
    browser.click("tbody a");
    browser.shows("script.run");
}
