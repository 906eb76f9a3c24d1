//! Moving and marking messages, taking labels off, and saving attachments.

use serde_json::json;

use super::{ALL_RIGHTS, Letter, Office, each, listing::subjects};
use crate::support::assert_contains;

const GRANT: &str = "access = ['read', 'label', 'organize', 'draft', 'send']";

#[test]
fn a_message_is_moved_and_marked_only_with_the_right_to_organize() {
    let mut office = Office::new(ALL_RIGHTS);
    let tools = json!(office.client().tools());
    assert!(
        !each(&tools, "name").iter().any(|name| ["move_message", "mark_message"].contains(name))
    );

    office.configure("", GRANT);
    let id = office.receive(Letter::new("a"));
    office.call("apply_label", json!({ "id": id, "label": "待 处理" })).ok();
    office.call("mark_message", json!({ "id": id })).fails("invalid_arguments");
    office.call("mark_message", json!({ "id": id, "read": true, "flagged": true })).ok();
    let draft = office.reply(&id, json!({}));
    let moved = office.call("move_message", json!({ "id": id, "folder": "archive" })).ok();
    office.call("get_message", json!({ "id": id })).fails("not_found");
    office.call("mark_message", json!({ "id": moved["id"], "read": false })).ok();
    office.commit(&draft).ok();

    let entry =
        office.call("list_messages", json!({ "folder": "archive" })).ok()["messages"][0].take();
    assert_eq!((&entry["id"], &entry["labels"]), (&moved["id"], &json!(["待 处理"])));
    assert_eq!([&entry["unread"], &entry["flagged"], &entry["answered"]], [true; 3]);
}

#[test]
fn nothing_is_moved_to_where_it_would_be_deleted_or_sent() {
    let folders = json!({
        "Weg": "\\Trash", "Weg/2026": "", "Trash": "", "Old/Spam": "", "垃圾邮件": "", "Werbung": "\\Junk",
        "Sent": "\\Sent", "Drafts": "\\Drafts", "Outbox": "",
    });
    let mut office = Office::with_folders(Some(folders.clone()), GRANT);
    let id = office.receive(Letter::new("a"));
    for folder in folders.as_object().unwrap().keys().map(String::as_str).chain(["trash", "junk"]) {
        let refusal = office.call("move_message", json!({ "id": id, "folder": folder }));
        assert_contains(refusal.fails("denied"), "nothing can be moved");
    }
    office.put("Werbung", Letter::new("b"));
    let rescued = office.newest("junk");
    office.call("move_message", json!({ "id": rescued, "folder": "inbox" })).ok();
    assert_eq!(office.folder("INBOX").len(), 2);
}

#[test]
fn a_move_that_did_not_happen_loses_nothing_and_says_so() {
    let mut office = Office::relayed(GRANT);
    office.ask(json!(["imap_faults", { "UID COPY": "ignore" }, [" MOVE"]]));
    let id = office.receive(Letter::new("a"));
    let order = json!({ "id": id, "folder": "Finance" });
    assert_contains(
        office.call("move_message", order.clone()).fails("unavailable"),
        "where it was",
    );
    office.ask(json!(["imap_faults", { "UID COPY": "cut" }]));
    assert_contains(office.call("move_message", order).fails("failed"), "List both folders");
    assert_eq!(subjects(&mut office, json!({})), ["Invoice"]);
}

#[test]
fn a_label_is_taken_off_wherever_it_is_kept() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    for label in ["Done", "To Do", "stays"] {
        office.call("apply_label", json!({ "id": id, "label": label })).ok();
    }
    for (label, said) in [("done", "Removed"), ("to do", "Removed"), ("done", "had no label")] {
        let removed = office.call("remove_label", json!({ "id": id, "label": label })).ok();
        assert_contains(removed["summary"].as_str().unwrap(), said);
    }
    assert_eq!(office.call("get_message", json!({ "id": id })).ok()["labels"], json!(["stays"]));
}

#[test]
fn an_attachment_is_saved_byte_for_byte_and_replaces_nothing() {
    let mut office = Office::new(ALL_RIGHTS);
    office.world.write("project/old.txt", "mine");
    office.add_config("grants.files = { dir = 'project', access = ['read', 'write'] }");
    let bytes: Vec<u8> = (0..=255).collect();
    let id = office.receive(Letter::new("a").attaching(&[("../a.bin", &bytes)]));
    let mut save = |path: &str| {
        office.call("save_attachment", json!({ "id": id, "attachment": 0, "path": path }))
    };
    for _ in 0..2 {
        assert_eq!(save("in/a.bin").ok()["size"], 256);
    }
    save("old.txt").fails("conflict");
    save("in").fails("invalid_arguments");
    for path in ["../a.bin", ".env", ".git/hooks/pre-commit"] {
        save(path).fails("denied");
    }
    assert_eq!(std::fs::read(office.world.path("project/in/a.bin")).unwrap(), bytes);
    assert_eq!(office.world.read("project/old.txt"), "mine");
}
