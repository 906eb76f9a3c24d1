//! The check just before sending.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{ALL_RIGHTS, ANN, Letter, Office, SUPPORT};
use crate::support::{assert_contains, eventually};

fn raw(message: &Value) -> String {
    message["raw"].as_str().unwrap().into()
}

#[test]
fn new_mail_in_the_thread_stops_a_draft_wherever_it_lands() {
    let mut office = Office::relayed(&format!("{ALL_RIGHTS}, folders = ['INBOX']"));
    office.ask(json!(["imap_faults", { "SEARCH.*HEADER": "ignore" }]));
    for (folder, from, reason) in [
        ("INBOX", ANN, "new mail in its thread (support:INBOX:"),
        ("Sent", SUPPORT, "someone has answered"),
        ("Finance", ANN, "a folder that wasn't granted"),
    ] {
        let draft = office.reply_to_new(folder);
        office.put(
            folder,
            Letter::new(&format!("re-{folder}")).with("From", from).answering(&[folder]),
        );
        assert_contains(office.commit(&draft).fails("conflict"), reason);
        assert_eq!(
            office.call("preview_draft", json!({ "draft": draft["draft"] })).ok()["state"],
            "closed"
        );
    }
    assert!(office.sent().is_empty());
}

#[test]
fn mail_that_came_between_the_claim_and_the_draft_counts_too() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let claim = office.claim(&id);
    // It even reuses the Message-ID.
    office.put("INBOX", Letter::new("a").body("Cancel that, please."));
    let draft = office.try_draft(json!({ "claim": claim })).ok();
    office.commit(&draft).fails("conflict");
}

#[test]
fn filing_reading_and_unrelated_mail_stop_nothing() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["in_folder", "INBOX", "UID", "STORE", "1", "+FLAGS", "(\\Seen)"]));
    office.ask(json!(["in_folder", "INBOX", "UID", "MOVE", "1", "Archive"]));
    office.put("INBOX", Letter::new("other"));
    // Gmail shows drafts in All Mail.
    office.ask(json!(["in_folder", "Drafts", "UID", "COPY", "1", "Archive"]));
    office.commit(&draft).ok();
}

#[test]
fn a_message_with_no_id_is_answered_and_its_follow_up_is_noticed() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a").with("Message-ID", ""));
    let [first, second] = [(), ()].map(|()| office.reply(&id, json!({})));
    office.commit(&first).ok();
    assert!(office.sent()[0]["headers"].get("in-reply-to").is_none());
    office.commit(&second).fails("conflict");
    let third = office.reply(&id, json!({ "text": "More." }));
    office.put("INBOX", Letter::new("b").with("Subject", "Re: Invoice"));
    office.commit(&third).fails("conflict");
}

#[test]
fn a_draft_that_a_person_edited_removed_or_sent_is_not_sent() {
    let mut office = Office::new(ALL_RIGHTS);
    let remove_all = |office: &mut Office| {
        office.ask(json!(["in_folder", "Drafts", "UID", "STORE", "1:*", "+FLAGS", "(\\Deleted)"]));
    };
    let draft = office.reply_to_new("removed");
    remove_all(&mut office);
    assert_contains(office.commit(&draft).fails("conflict"), "edited or removed");

    for (name, keeps_old) in [("replaced", false), ("doubled", true)] {
        let draft = office.reply_to_new(name);
        let edited = raw(office.folder("Drafts").last().unwrap()).replace(ANN, "bob@customer.test");
        if !keeps_old {
            remove_all(&mut office);
        }
        office.ask(json!(["put", "Drafts", BASE64_STANDARD.encode(edited), "(\\Draft)"]));
        assert_contains(office.commit(&draft).fails("conflict"), "edited");
    }

    let draft = office.try_draft(json!({ "to": [ANN], "subject": "Hi" })).ok();
    let copy = raw(office.folder("Drafts").last().unwrap());
    office.put("Sent", copy);
    assert_contains(office.commit(&draft).fails("conflict"), "someone has sent");
    assert!(office.sent().is_empty());
}

#[test]
fn a_claim_expires_and_so_does_a_queued_draft() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let claim = office.claim(&id);
    let [plain, queued] =
        [json!({ "claim": claim }), json!({ "claim": claim, "cc": ["bob@customer.test"] })]
            .map(|arguments| office.try_draft(arguments).ok());
    let approval = office.queue(&queued);
    let listed = office.world.haft(&["approvals", "--json"]).json();
    let [from, until] = ["created_at", "expires_at"]
        .map(|key| listed[0][key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!(until.duration_since(from).as_hours(), 72);

    office.world.sql(
        "UPDATE mail_claims SET expires_at = expires_at - 259200000; UPDATE mail_drafts SET \
         expires_at = expires_at - 259200000;
         UPDATE approvals SET expires_at = expires_at - 259200000",
    );
    assert_contains(office.try_draft(json!({ "claim": claim })).fails("conflict"), "claim expired");
    assert_contains(office.commit(&plain).fails("conflict"), "claim expired");
    assert_contains(office.world.haft(&["approve", &approval, "--yes"]).exits(1).stderr, "expired");
    assert_eq!(office.world.haft(&["approvals", "--json"]).json(), json!([]));

    office.configure("draft_lifetime = '100ms'", ALL_RIGHTS);
    let claim = office.claim(&id);
    eventually("the claim expires", || {
        office.try_draft(json!({ "claim": claim })).code() == "conflict"
    });
    assert!(office.sent().is_empty());
}

#[test]
fn any_error_in_checking_refuses_and_keeps_the_draft() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.put("Finance", Letter::new("unrelated"));
    for faults in [
        json!({ "^LOGIN": "refuse" }),
        json!({ "^LIST": "refuse" }),
        json!({ "(STATUS|EXAMINE) \"Sent\"": "refuse" }),
        json!({ "(STATUS|EXAMINE) \"Finance\"": "refuse" }),
        json!({ "SEARCH": "refuse" }),
        json!({ "FETCH": "refuse" }),
        json!({ "FETCH": "cut" }),
    ] {
        office.ask(json!(["imap_faults", faults]));
        assert_contains(office.commit(&draft).fails("conflict"), "couldn't be checked");
    }
    assert!(office.sent().is_empty());
    // Coremail leaves this out.
    office.ask(json!(["imap_faults", {}, ["(?<=\\()UIDNEXT \\d+ ", "\\* OK \\[UIDNEXT.*\r\n"]]));
    office.commit(&draft).ok();
}

#[test]
fn a_draft_that_was_changed_in_the_state_is_not_sent() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.world.sql(
        "UPDATE mail_frozen SET facts = replace(facts, '\"bcc\":[]', \
         '\"bcc\":[\"spy@evil.test\"]')",
    );
    office.commit(&draft).fails("conflict");
    assert!(office.sent().is_empty());
}
