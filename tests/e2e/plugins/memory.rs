//! The `memory` plugin.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_contains, eventually};

const CONFIG: &str = "[roles.other]\ntools = ['*']\n[plugins.memory]\nsource = \
                      'builtin:memory'\nprefix = ''\ngrants.store = { keyvalue = 'notes', access \
                      = ['read', 'write'] }\n";

#[track_caller]
fn recall(client: &mut Client, arguments: Value) -> Vec<String> {
    let notes = client.call("recall", arguments).ok()["notes"].take();
    notes
        .as_array()
        .unwrap()
        .iter()
        .map(|note| format!("{} ×{}", note["text"].as_str().unwrap(), note["uses"]))
        .collect()
}

#[test]
fn notes_are_found_by_their_words_counted_and_kept_for_their_caller() {
    let world = World::with_config(CONFIG);
    let mut client = world.serve(&[]);
    let remember = |note| client.call("remember", note).ok()["id"].take();
    let ids = [
        json!({ "text": "An invoice is due in 30 days" }),
        json!({ "text": "Send the invoice to Berlin", "tags": ["address"] }),
        json!({ "text": "发票抬头是公司" }),
        json!({ "text": " 发票抬头是公司" }),
    ]
    .map(remember);
    assert_eq!(ids[2], ids[3]);

    let client = &mut world.serve(&[]);
    assert_eq!(
        recall(client, json!({ "query": "Invoices address" })),
        ["Send the invoice to Berlin ×1", "An invoice is due in 30 days ×1"]
    );
    assert_eq!(recall(client, json!({ "query": "发票的抬头" })), ["发票抬头是公司 ×1"]);
    let calls: Vec<_> = (0..8).map(|_| client.begin("recall", json!({ "query": "in" }))).collect();
    calls.into_iter().for_each(|call| _ = client.finish(call).ok());
    assert_eq!(recall(client, json!({ "limit": 1 })), ["An invoice is due in 30 days ×9"]);

    let other = &mut world.serve(&["--role", "other"]);
    assert!(recall(other, json!({})).is_empty());
    other.call("forget", json!({ "id": ids[0] })).fails("not_found");
    client.call("forget", json!({ "id": ids[0] })).ok();
    assert_eq!(recall(client, json!({})).len(), 2);
}

#[test]
fn a_task_s_notes_end_with_it_and_unused_ones_are_archived() {
    let world = World::with_config(CONFIG);
    let client = &mut world.serve(&[]);
    for note in [
        json!({ "text": "lasting" }),
        json!({ "text": "step one", "task": "a" }),
        json!({ "text": "step two", "task": "b" }),
    ] {
        client.call("remember", note).ok();
    }
    assert_eq!(recall(client, json!({ "query": "step", "task": "a" })), ["step one ×1"]);
    assert_eq!(client.call("forget", json!({ "task": "a" })).ok()["forgotten"], 1);
    assert_eq!(recall(client, json!({ "task": "a" })), ["lasting ×0"]);

    world.write(
        "brief.toml",
        format!("{CONFIG}settings = {{ archive_after_days = 0.000001, task_days = 0.000001 }}"),
    );
    let client = &mut world.serve(&["--config", "brief.toml"]);
    client.call("remember", json!({ "text": "fleeting", "task": "c" })).ok();
    eventually("the task's note has ended", || {
        recall(client, json!({ "task": "c", "archived": true })).len() == 1
    });
    assert_contains(
        client.call("recall", json!({ "query": "lasting" })).text(),
        "0 of 0 notes. 1 more is archived",
    );
    assert_eq!(recall(client, json!({ "query": "lasting", "archived": true })), ["lasting ×1"]);
}

#[test]
fn endings_and_accents_do_not_hide_a_note() {
    let world = World::with_config(CONFIG);
    let client = &mut world.serve(&[]);
    client
        .call("remember", json!({ "text": "The Café's policy on keys has a bug, noted twice" }))
        .ok();
    for query in ["key", "bugs", "policies", "cafe", "notes"] {
        assert_eq!(recall(client, json!({ "query": query })).len(), 1, "{query}");
    }
}

#[test]
fn an_accent_matches_however_it_is_written_and_scripts_may_be_mixed() {
    let world = World::with_config(CONFIG);
    let client = &mut world.serve(&[]);
    let text = "CAFE\u{301}S，Ёлка：发票VAT号码。か\u{3099}き";
    client.call("remember", json!({ "text": text })).ok();
    for query in ["café", "ёлка", "vat", "票", "号码", "がき"] {
        assert_eq!(recall(client, json!({ "query": query })).len(), 1, "{query}");
    }
    for query in ["va", "票号", "かき"] {
        assert!(recall(client, json!({ "query": query })).is_empty(), "{query}");
    }
}

#[test]
fn with_the_quota_full_the_longest_query_needs_under_a_tenth_of_recall_s_fuel() {
    // Copies the one note until the quota is full. Remembering each would take minutes.
    const FILL: &str = "
        WITH RECURSIVE copies (number) AS (
            SELECT 1 UNION ALL SELECT number + 1 FROM copies
            WHERE (number + 2) * (SELECT size FROM value_spaces) <= 16777216)
        INSERT INTO value_entries (space, key, value, size, version)
        SELECT space, CAST(printf('%016x', number) AS BLOB), value, size, version
        FROM copies, value_entries;
        UPDATE value_spaces SET size = (SELECT sum(size) FROM value_entries)";
    let han = |from: u32, count: u32| -> String {
        (from..from + count).map(|number| char::from_u32(0x4e00 + number).unwrap()).collect()
    };
    let words: String = (0..180).map(|number| format!("w{number} ")).collect();
    let cases = [
        ("The invoices are due in 30 days. ".repeat(120), format!("{words} the invoice is due")),
        (han(0, 4000), han(3500, 1000)),
    ];
    for (note, query) in cases {
        let world = World::with_config(&format!(
            "{CONFIG}tools.recall.limits = {{ fuel = 10_000_000_000, timeout = '2m' }}"
        ));
        let client = &mut world.serve(&[]);
        client.call("remember", json!({ "text": note })).ok();
        world.sql(FILL);
        let another = json!({ "text": note.chars().rev().collect::<String>() });
        assert_contains(client.call("remember", another).fails("denied"), "quota");
        assert_eq!(recall(client, json!({ "query": query, "limit": 1 })).len(), 1);
    }
}
