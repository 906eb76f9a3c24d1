//! Drafts that forward a message or take one of its attachments.

use serde_json::{Value, json};

use super::{
    ALL_RIGHTS, ANN, BOSS, Letter, Office, SUPPORT, TO_CUSTOMERS, attachments::document, each,
    office::encoded,
};
use crate::support::assert_contains;

fn approve(office: &mut Office, draft: &Value) -> Value {
    let approval = office.queue(draft);
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    office.sent().pop().unwrap()
}

#[test]
fn a_forward_has_the_text_and_the_very_bytes_of_each_attachment() {
    let name = "二〇二六年第四季度华东区域采购对账单.bin";
    for (account, size) in [("", 256), ("", 300 << 10), ("pop3 = 'pop3s://localhost:$pop3s'", 256)]
    {
        let mut office = Office::new(ALL_RIGHTS);
        office.configure(&format!("signature = 'The desk'\n{account}"), ALL_RIGHTS);
        let bytes: Vec<u8> = (0..size).map(|number| number as u8).collect();
        let id = office.receive(Letter::new("a").attaching(&[(name, &bytes), ("b.txt", b"b")]));
        let draft = office.try_draft(json!({ "forward": id, "to": [BOSS], "text": "Yours?" })).ok();
        assert_eq!(each(&draft["warnings"], "code"), ["new_recipient"]);

        let sent = approve(&mut office, &draft);
        let latin: String = bytes.iter().copied().map(char::from).collect();
        assert!(sent["files"] == json!({ name: latin, "b.txt": "b" }), "{account} {size}");
        assert_eq!(sent["headers"]["subject"], "Fwd: Invoice");
        let text = sent["text"].as_str().unwrap();
        assert_contains(
            text,
            "The desk\n\n---------- Forwarded message ----------\nFrom: Ann <ann@customer.test>",
        );
        assert!(text.starts_with("Yours?") && text.ends_with("See attached."), "{text}");
        assert!(!office.folder("INBOX")[0]["flags"].to_string().contains("Answered"));

        // A program that knows only Content-Type's `name` finds the same.
        let raw = sent["raw"].as_str().unwrap().replace("Content-Disposition:", "X-Unknown:");
        let id = office.receive(raw);
        let again = office.call("get_message", json!({ "id": id })).ok();
        assert_eq!(each(&again["attachments"], "name"), [name, "b.txt"]);
    }
}

#[test]
fn a_forward_keeps_to_the_rules_for_recipients() {
    let mut office = Office::new(&format!("{ALL_RIGHTS}, recipients = ['*@customer.test']"));
    let html = Letter::new("a").between(BOSS, SUPPORT).with("Content-Type", "text/html");
    let id = office.receive(html.body("Our margin is 40%. <img src='http://a.test/chart'>"));
    office.try_draft(json!({ "forward": id, "to": ["spy@evil.test"] })).fails("denied");
    office.try_draft(json!({ "forward": id })).fails("invalid_arguments");
    let claim = office.claim(&id);
    office
        .try_draft(json!({ "forward": id, "to": [ANN], "claim": claim }))
        .fails("invalid_arguments");

    let draft = office.try_draft(json!({ "forward": id, "to": [ANN], "text": "" })).ok();
    assert_eq!(each(&draft["warnings"], "code"), ["new_recipient", "outsider"]);
    // The text can't show the chart, so the message goes whole too.
    assert_eq!(each(&draft["attachments"], "name"), ["original.eml"]);
    office.commit(&draft).fails("approval_required");
}

#[test]
fn a_reply_can_carry_another_message_s_attachment_and_warns_if_its_recipient_never_had_it() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let files: [(&str, &[u8]); 2] = [("a.csv", b"a,1"), ("b.zip", &document("bundle.zip"))];
    let hers = office.receive(Letter::new("a").attaching(&files));
    let other =
        office.receive(Letter::new("b").between("bo@other.test", SUPPORT).attaching(&files));
    for attachment in [json!(0), json!("b.zip/docs/发票.csv")] {
        let copy = |id: &str| json!({ "attachments": [{ "id": id, "attachment": attachment, "filename": "c.csv" }] });
        assert_eq!(office.reply(&hers, copy(&hers))["warnings"], json!([]));
        let draft = office.reply(&hers, copy(&other));
        assert_eq!(each(&draft["warnings"], "code"), ["copied_attachment"]);
        assert_eq!(office.folder("Drafts").pop().unwrap()["files"], json!({ "c.csv": "a,1" }));
    }
    let gbk = encoded("Content-Type: text/csv; charset=gbk", b"\xb7\xa2");
    let id = office.receive(Letter::new("c").parts("mixed", &[gbk]));
    office.reply(&id, json!({ "attachments": [{ "id": id, "attachment": 0 }] }));
    assert_contains(
        office.folder("Drafts").pop().unwrap()["raw"].to_string(),
        "text/csv; charset=gbk",
    );
    // Only the host asks for one part of so small a message.
    assert_contains(office.seen("commands").to_string(), "BODY.PEEK[2]<");
}

#[test]
fn a_message_that_is_attached_whole_does_not_name_its_blind_recipients() {
    let mut office = Office::new(TO_CUSTOMERS);
    let offer = Letter::new("a")
        .between(SUPPORT, ANN)
        .with("BCC", "lawyer@secret.test,\r\n auditor@secret.test")
        .with("Resent-Bcc", "bank@secret.test")
        .with("Content-Type", "text/html");
    office.put("Sent", offer.body("Our offer.\r\nBcc: is text here <img src='http://a.test/b'>"));
    let id = office.newest("Sent");
    for arguments in [
        json!({ "to": [ANN], "subject": "Again", "text": "Here.", "attachments": [{ "id": id }] }),
        json!({ "to": [ANN], "forward": id }),
    ] {
        let draft = office.try_draft(arguments).ok();
        office.commit(&draft).ok();
        let files = office.sent().pop().unwrap()["files"].to_string();
        assert!(files.contains("Bcc: is text here") && !files.contains("secret.test"), "{files}");
    }
}

#[test]
fn each_source_that_a_recipient_never_had_is_named_and_an_unsent_draft_is_one() {
    let mut office = Office::new(ALL_RIGHTS);
    office.put("Drafts", Letter::new("a").between(SUPPORT, ANN).with("Subject", "Unsent"));
    let unsent = office.newest("Drafts");
    let other = office.receive(Letter::new("b").between("bo@other.test", SUPPORT));
    let hers = office.receive(Letter::new("c"));
    let draft = office.reply(&hers, json!({ "attachments": [{ "id": unsent }, { "id": other }] }));
    assert_eq!(
        each(&draft["warnings"], "code"),
        ["copied_attachment", "copied_attachment", "outsider"]
    );
    assert_contains(draft["warnings"].to_string(), "Unsent");
}

#[test]
fn a_draft_that_speaks_of_an_attachment_and_has_none_waits_for_a_person() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let draft = office.reply(&id, json!({ "text": "The invoice is attached." }));
    assert_contains(office.commit(&draft).fails("approval_required"), "but has none");
    let file = json!([{ "filename": "a.txt", "text": "a" }]);
    let draft =
        office.reply(&id, json!({ "text": "The invoice is attached.", "attachments": file }));
    office.commit(&draft).ok();
}
