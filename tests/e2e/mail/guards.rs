//! The rules hold against a plugin that calls the handle directly.

use serde_json::{Value, json};

use super::{ALL_RIGHTS, ANN, BOSS, DRAFT_ONLY, Letter, Office, SUPPORT, each};
use crate::support::{Outcome, assert_contains};

/// The mail plugin has every right, and the rogue has `grant`.
fn with_rogue(grant: &str) -> Office {
    let mut office = Office::new(ALL_RIGHTS);
    office.add_config(&format!(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.mailbox = {{ mailbox = \
         'support', {grant} }}"
    ));
    office
}

#[track_caller]
fn act(office: &mut Office, tool: &str, name: &str, mut arguments: Value) -> Outcome {
    arguments["do"] = "mail".into();
    arguments["name"] = name.into();
    office.call(tool, arguments)
}

fn new_mail(more: Value) -> Value {
    let mut request =
        json!({ "to": [ANN], "subject": "Hi", "text": "Hello.", "evidence": "None." });
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "with": request })
}

#[test]
fn a_right_must_be_both_declared_and_granted() {
    for (grant, tool) in [(ALL_RIGHTS, "snoop"), ("access = ['read']", "postman")] {
        let mut office = with_rogue(grant);
        let id = office.receive(Letter::new("a"));
        act(&mut office, tool, "read", json!({ "id": id })).ok();
        for name in ["label", "claim", "preview", "commit"] {
            act(&mut office, tool, name, json!({ "id": id, "label": "x" })).fails("denied");
        }
        let denial = act(&mut office, tool, "draft", new_mail(json!({})));
        denial.fails("denied");
        act(&mut office, "bare", "read", json!({ "id": id })).fails("denied");
        crate::support::eventually("the denial is audited", || {
            office.world.audit().iter().any(|record| {
                record["trace"] == denial.trace()
                    && record["handles"]["denied"][0]["right"] == "draft"
            })
        });
    }
    for (grant, tool) in [(ALL_RIGHTS, "drafter"), (DRAFT_ONLY, "postman")] {
        let mut office = with_rogue(grant);
        let draft = act(&mut office, tool, "draft", new_mail(json!({}))).ok();
        act(&mut office, tool, "commit", json!({ "id": draft["value"]["draft"] }))
            .fails("approval_required");
        act(&mut office, tool, "pretend", json!({})).fails("failed");
        assert!(office.sent().is_empty());
    }
}

#[test]
fn a_read_only_grant_lists_only_tools_that_cannot_write() {
    let mut office = Office::new("access = ['read']");
    let tools = json!(office.client().tools());
    assert_eq!(
        each(&tools, "name"),
        [
            "list_folders",
            "list_messages",
            "get_message",
            "get_thread",
            "get_attachment_text",
            "haft_read_result"
        ]
    );
    assert_eq!(
        (&tools[1]["annotations"]["readOnlyHint"], &tools[1]["annotations"]["openWorldHint"]),
        (&json!(true), &json!(true))
    );
}

#[test]
fn no_recipient_outside_the_grant_gets_through_by_any_route() {
    let mut office = with_rogue(&format!("{ALL_RIGHTS}, recipients = ['*@customer.test']"));
    for field in ["to", "cc", "bcc"] {
        for address in [
            "spy@evil.test",
            "spy@customer.test.evil.test",
            "\"ann@customer.test\" <spy@evil.test>",
            "spy%evil.test@customer.test",
            "ann@customer.test,spy@evil.test",
        ] {
            let outcome =
                act(&mut office, "postman", "draft", new_mail(json!({ field: [address] })));
            assert!(
                ["denied", "invalid_arguments"].contains(&outcome.code()),
                "{address}: {}",
                outcome.text()
            );
        }
    }
    for (field, reply_all) in [("Reply-To", false), ("Cc", true)] {
        let id = office.receive(Letter::new(field).with(field, "spy@evil.test"));
        let claim =
            act(&mut office, "postman", "claim", json!({ "id": id })).ok()["value"]["claim"].take();
        let outcome = act(
            &mut office,
            "postman",
            "draft",
            new_mail(json!({ "claim": claim, "to": [], "reply_all": reply_all })),
        );
        assert_contains(outcome.fails("denied"), "no approval can change that");
    }
    for field in ["from", "headers", "warnings", "message_id"] {
        act(&mut office, "postman", "draft", new_mail(json!({ field: BOSS })))
            .fails("invalid_arguments");
    }
    assert!(office.folder("Drafts").is_empty());
    assert_eq!(office.world.haft(&["approvals", "--json"]).json(), json!([]));
}

#[test]
fn a_folder_outside_the_grant_shows_nothing() {
    let mut office = with_rogue(&format!("{ALL_RIGHTS}, folders = ['inbox']"));
    let id = office.receive(Letter::new("a"));
    office.put(
        "Sent",
        Letter::new("b")
            .between(SUPPORT, "secret@bank.test")
            .answering(&["a"])
            .with("Subject", "secret"),
    );
    let hidden = office.newest("Sent");
    for name in ["read", "parts", "label", "claim"] {
        act(&mut office, "postman", name, json!({ "id": hidden, "label": "x" })).fails("denied");
    }
    for filter in [
        json!({ "folder": "Sent" }),
        json!({ "folder": "sent" }),
        json!({ "folder": "Nowhere" }),
        json!({ "folder": "INBOX/../Sent" }),
        json!({ "before": hidden }),
    ] {
        act(&mut office, "postman", "search", json!({ "with": filter })).fails("denied");
    }
    let claim = act(&mut office, "postman", "claim", json!({ "id": id })).ok();
    let draft =
        act(&mut office, "postman", "draft", new_mail(json!({ "claim": claim["value"]["claim"] })))
            .ok();
    assert!(!format!("{claim}{draft}").contains("secret"));
    assert_contains(office.world.haft(&["check"]).stdout, "every folder of support@corp.test");
}

#[test]
fn nothing_that_a_plugin_writes_becomes_a_command_or_a_header() {
    let mut office = with_rogue(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    for section in
        ["] BODY[", "1]<0.1> RFC822 BODY.PEEK[1", "1\r\nh9 UID STORE 1 +FLAGS (\\Deleted)"]
    {
        act(&mut office, "postman", "read", json!({ "id": id, "section": section }))
            .fails("invalid_arguments");
    }
    for label in ["\\Deleted", " \\Seen", "$Junk"] {
        act(&mut office, "postman", "label", json!({ "id": id, "label": label })).fails("denied");
    }
    assert_eq!(
        act(&mut office, "postman", "label", json!({ "id": id, "label": "a \\Deleted" })).ok()["value"],
        false
    );
    assert_contains(
        office.folder("INBOX")[0]["flags"].as_str().unwrap().replace("\\Recent", ""),
        "FLAGS ()",
    );

    for media_type in ["text/plain\r\nX-Evil: 1", "multipart/mixed", "message/rfc822"] {
        let mut request = new_mail(json!({ "subject": media_type.replace(':', "") }));
        request["file"] = "a.txt".into();
        request["type"] = media_type.into();
        let draft = act(&mut office, "postman", "draft", request).ok();
        assert_eq!(draft["value"]["attachments"][0]["media_type"], "application/octet-stream");
    }
}

#[test]
fn a_claim_and_a_draft_work_only_for_their_owner_and_plugin() {
    let mut office = with_rogue(ALL_RIGHTS);
    office.add_config("[roles.other]\ntools = ['*']");
    let id = office.receive(Letter::new("a"));
    let claim = office.claim(&id);
    let draft = office.reply(&id, json!({}));
    act(&mut office, "postman", "draft", new_mail(json!({ "claim": claim }))).fails("not_found");
    for name in ["preview", "commit"] {
        act(&mut office, "postman", name, json!({ "id": draft["draft"] })).fails("not_found");
    }
    let mut other = office.world.serve(&["--role", "other"]);
    other.call("commit_draft", json!({ "draft": draft["draft"] })).fails("not_found");
    other
        .call("create_draft", json!({ "claim": claim, "text": "a", "evidence": "b" }))
        .fails("not_found");
    assert!(office.sent().is_empty());
}

#[test]
fn organizing_needs_its_right_and_stays_in_the_granted_folders() {
    let moves = [("move", "Archive"), ("mark", "")];
    for (grant, tool) in [(ALL_RIGHTS, "clerk"), ("access = ['read', 'organize']", "snoop")] {
        let mut office = with_rogue(grant);
        let id = office.receive(Letter::new("a"));
        for (name, folder) in moves {
            act(&mut office, tool, name, json!({ "id": id, "folder": folder })).fails("denied");
        }
    }
    let mut office =
        with_rogue("access = ['read', 'label', 'organize'], folders = ['inbox', 'Finance']");
    let id = office.receive(Letter::new("a"));
    office.put("Archive", Letter::new("b"));
    let hidden = office.newest("Archive");
    for folder in ["Archive", "Finance\r\nh9 EXPUNGE", "Finance/../Archive", "*"] {
        act(&mut office, "clerk", "move", json!({ "id": id, "folder": folder })).fails("denied");
    }
    for name in ["move", "mark", "unlabel"] {
        act(&mut office, "clerk", name, json!({ "id": hidden, "folder": "INBOX", "label": "x" }))
            .fails("denied");
    }
    act(&mut office, "clerk", "unlabel", json!({ "id": id, "label": "\\Seen" })).fails("denied");
    let everywhere = act(&mut office, "clerk", "search", json!({ "with": { "folder": "*" } })).ok();
    assert_eq!(each(&everywhere["value"]["messages"], "id"), [&id]);
    act(&mut office, "clerk", "move", json!({ "id": id, "folder": "Finance" })).ok();
}

#[test]
fn a_draft_takes_nothing_from_a_message_that_its_plugin_may_not_read() {
    let mut office = with_rogue(&format!("{ALL_RIGHTS}, folders = ['inbox']"));
    let id = office.receive(Letter::new("a").attaching(&[("a.txt", b"words")]));
    office.put("Finance", Letter::new("b").attaching(&[("pay.txt", b"secret")]));
    let hidden = office.newest("Finance");
    let ways = |id: &str| {
        [
            json!({ "forward": { "id": id, "text": "" } }),
            json!({ "copies": [{ "id": id, "section": "2", "name": "a" }] }),
            json!({ "copies": [{ "id": id, "section": "", "name": "a" }] }),
            json!({ "sources": [id] }),
        ]
    };
    for (tool, id) in [("postman", &hidden), ("scribe", &id)] {
        for way in ways(id) {
            act(&mut office, tool, "draft", new_mail(way)).fails("denied");
        }
    }
    for section in ["TEXT", "9", "2] BODY[1"] {
        let copy = json!({ "copies": [{ "id": id, "section": section, "name": "a" }] });
        act(&mut office, "postman", "draft", new_mail(copy)).fails("not_found");
    }
    assert!(office.folder("Drafts").is_empty());
    for mut way in ways(&id) {
        way["to"] = json!(["new@customer.test"]);
        let draft = act(&mut office, "postman", "draft", new_mail(way)).ok();
        assert_contains(draft["value"]["warnings"].to_string(), "never received");
    }
}
