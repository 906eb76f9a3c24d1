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
