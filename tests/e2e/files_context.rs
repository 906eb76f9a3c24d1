//! `search_code` with context lines.

use serde_json::json;

use crate::{
    files_read::{all, saved_forms},
    support::{World, assert_contains},
};

#[test]
fn matches_come_with_their_neighbours_and_close_ones_share_a_passage() {
    let world = World::new();
    let line = |number| match number {
        1 | 4 | 20 => format!("  parse({number})\n"),
        10 => "def parse():\n".into(),
        _ => format!("{number}\n"),
    };
    world.write("project/a.py", (1..=20).map(line).collect::<String>());
    let mut client = world.serve_files();
    let result = client.call("search_code", json!({ "pattern": "parse", "context": 1 })).ok();
    assert_eq!(result["summary"], "4 matches in 1 of 1 file, as 3 passages.");
    assert_eq!(result["total"], 4);
    let expected = json!([
        { "path": "a.py", "line": 10, "first_line": 9, "text": "9\ndef parse():\n11\n" },
        { "path": "a.py", "line": 1, "first_line": 1, "also": [4], "text": "  parse(1)\n2\n3\n  parse(4)\n5\n" },
        { "path": "a.py", "line": 20, "first_line": 19, "text": "19\n  parse(20)\n" },
    ]);
    assert_eq!(result["matches"], expected);
    client
        .call("search_code", json!({ "pattern": "parse", "context": 51 }))
        .fails("invalid_arguments");
}

#[test]
fn context_is_the_same_in_every_encoding() {
    let world = World::new();
    for (name, bytes) in saved_forms("这是第一行的内容\r\n我们要找的关键词\r\n最后一行")
    {
        world.write(&format!("project/{name}"), bytes);
    }
    let pages =
        world.serve_files().pages("search_code", json!({ "pattern": "关键", "context": 3 }));
    let texts: Vec<_> = all(&pages, "matches").iter().map(|found| &found["text"]).collect();
    assert_eq!(texts, ["这是第一行的内容\n我们要找的关键词\n最后一行\n"; 6]);
}

#[test]
fn pages_of_passages_fit_a_small_budget_and_have_each_match_once() {
    let world = World::with_config(
        "limits.result = 2000\n[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = \
         'project'",
    );
    let is_match = |number: &u64| number.is_multiple_of(97) || (300..400).contains(number);
    let line = |number| {
        format!("{number} {} {}", if is_match(&number) { "KEY" } else { "" }, "\"".repeat(40))
    };
    world.write("project/a", (1..1000).map(|number| line(number) + "\n").collect::<String>());
    let mut client = world.serve(&[]);
    for context in [2, 50] {
        let pages =
            client.pages("files_search_code", json!({ "pattern": "KEY", "context": context }));
        assert_contains(pages[0]["summary"].as_str().unwrap(), "109 matches");
        let mut shown = Vec::new();
        for passage in all(&pages, "matches") {
            let first = passage["first_line"].as_u64().unwrap();
            for (number, text) in (first..).zip(passage["text"].as_str().unwrap().lines()) {
                assert_eq!(text, line(number));
                shown.push(number);
            }
        }
        assert!(shown.is_sorted_by(|a, b| a < b));
        assert!(shown.into_iter().filter(is_match).eq((1..1000).filter(is_match)));
    }
}
