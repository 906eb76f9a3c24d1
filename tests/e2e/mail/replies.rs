//! What is sent, and to whom.

use serde_json::json;

use super::{ALL_RIGHTS, ANN, BOSS, Letter, Office, SUPPORT, TO_CUSTOMERS, each};
use crate::support::assert_contains;

#[test]
fn a_reply_is_threaded_frozen_filed_and_sent_as_previewed() {
    let mut office = Office::new(ALL_RIGHTS);
    office.put("Archive", Letter::new("root"));
    let id = office.receive(
        Letter::new("a")
            .answering(&["root"])
            .with("Cc", BOSS)
            .with("Date", "5 Jan 2026 10:00:00 +0800"),
    );
    let draft = office.reply(&id, json!({ "text": "已付款。\n.\nFrom here.", "bcc": [BOSS] }));
    let preview = office.call("preview_draft", json!({ "draft": draft["draft"] })).ok();
    assert_eq!(
        [&preview["to"], &preview["bcc"], &preview["external"], &preview["warnings"]],
        [&json!([ANN]), &json!([BOSS]), &json!([ANN]), &json!([])]
    );
    assert_eq!(
        (each(&preview["thread"], "from").len(), &preview["last_message_at"]),
        (2, &json!("2026-01-05T10:00:00+08:00"))
    );
    let filed = office.folder("Drafts").remove(0);
    assert!(office.sent().is_empty());

    let result = office.commit(&draft).ok();
    let sent = office.sent().remove(0);
    assert_eq!((&sent["from"], &sent["to"]), (&json!(SUPPORT), &json!([ANN, BOSS])));
    assert_eq!([&sent["text"], &preview["text"]], ["已付款。\n.\nFrom here."; 2]);
    let headers = &sent["headers"];
    assert_eq!(
        [&headers["subject"], &headers["in-reply-to"], &headers["references"]],
        ["Re: Invoice", "<a@t>", "<root@t> <a@t>"]
    );
    assert_eq!(headers["message-id"], format!("<{}>", result["message_id"].as_str().unwrap()));
    assert!(
        !sent["raw"].to_string().contains("boss") && !sent["raw"].to_string().contains("ledger")
    );
    assert_eq!(sent["raw"], filed["raw"]);
    assert_eq!(each(&json!(office.folder("Sent")), "raw"), [&sent["raw"]]);
    assert!(office.folder("Drafts").is_empty());
    assert_eq!(office.commit(&draft).ok(), result);
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn two_threads_with_one_subject_stay_apart() {
    let mut office = Office::new(TO_CUSTOMERS);
    let [first, second] = [("a", ANN), ("b", "bob@customer.test")]
        .map(|(name, from)| office.receive(Letter::new(name).with("From", from)));
    let [to_ann, to_bob] = [first, second].map(|id| office.reply(&id, json!({})));
    office.put("INBOX", Letter::new("b2").answering(&["b"]));
    office.put("INBOX", Letter::new("c").with("Subject", "Re: Invoice"));
    office.commit(&to_ann).ok();
    office.commit(&to_bob).fails("conflict");
    let sent = office.sent();
    assert_eq!(
        (sent.len(), &sent[0]["to"], &sent[0]["headers"]["in-reply-to"]),
        (1, &json!([ANN]), &json!("<a@t>"))
    );
}

#[test]
fn a_reply_goes_to_the_person_whose_message_was_claimed() {
    let mut office = Office::new(ALL_RIGHTS);
    let question = office.receive(
        Letter::new("a")
            .with("To", &format!("{SUPPORT}, cy@customer.test"))
            .with("Cc", "ANN@customer.test, di@customer.test"),
    );
    let note = office.receive(Letter::new("note").between(BOSS, SUPPORT).answering(&["a"]));
    let all = office.reply(&question, json!({ "reply_all": true }));
    assert_eq!(
        (&all["to"], &all["cc"]),
        (&json!([ANN]), &json!(["cy@customer.test", "di@customer.test"]))
    );

    let again = office.receive(Letter::new("b").answering(&["a"]));
    office
        .put("INBOX", Letter::new("away").answering(&["a"]).with("Auto-Submitted", "auto-replied"));
    assert_eq!(office.reply(&note, json!({}))["to"], json!([BOSS]));
    assert_eq!(office.reply(&question, json!({}))["replies_to"], again);
    office.put("Sent", Letter::new("ours").between(SUPPORT, "eve@customer.test"));
    let ours = office.newest("Sent");
    assert_eq!(office.reply(&ours, json!({}))["to"], json!(["eve@customer.test"]));
}

#[test]
fn line_breaks_never_become_headers() {
    let mut office = Office::new(TO_CUSTOMERS);
    let hostile = Letter::new("a")
        .with("Subject", "=?utf-8?Q?Hi=0D=0ABcc:_spy@evil.test?=")
        .with("From", "=?utf-8?Q?A=0D=0AX-Evil:_1?= <ann@customer.test>");
    let id = office.receive(hostile);
    let reply = office.reply(&id, json!({ "text": "a\r.\rb\n.\r\nMAIL FROM:<x@evil.test>" }));
    let file = json!({ "filename": "a\"\r\nX-Evil: 1.txt", "text": "x" });
    let new = office.try_draft(json!({ "to": [ANN], "subject": "Hi\r\nBcc: spy@evil.test\n\nX-Evil: 1", "attachments": [file] })).ok();
    for draft in [reply, new] {
        office.commit(&draft).ok();
        let sent = office.sent().pop().unwrap();
        assert_eq!(sent["to"], json!([ANN]));
        assert_contains(sent["headers"]["subject"].as_str().unwrap(), "Hi Bcc: spy@evil.test");
        assert!(
            !sent["raw"]
                .as_str()
                .unwrap()
                .split(['\r', '\n'])
                .any(|line| line.starts_with("Bcc") || line.starts_with("X-Evil"))
        );
    }
    assert_eq!(office.sent()[0]["text"], "a\n.\nb\n.\nMAIL FROM:<x@evil.test>");
    office
        .try_draft(json!({ "to": [format!("{ANN}\r\nBcc: spy@evil.test")], "subject": "Hi" }))
        .fails("invalid_arguments");
}

#[test]
fn files_are_attached_from_content_or_from_a_granted_directory() {
    let mut office = Office::new(TO_CUSTOMERS);
    office.world.write("project/发票 1.pdf", b"%PDF\r\xff\n\0");
    let mail = |path: &str| json!({ "to": [ANN], "subject": "发票", "html": "<p>Paid</p>", "attachments": [{ "path": path }, { "filename": "b.txt", "content": "aGk=" }] });
    assert_contains(office.try_draft(mail("发票 1.pdf")).fails("denied"), "grant `files`");
    office.add_config("grants.files = { dir = '.' }");
    office.try_draft(mail("password")).fails("denied");
    let draft = office.try_draft(mail("project/发票 1.pdf")).ok();
    assert_eq!(
        draft["attachments"][0],
        json!({ "name": "发票 1.pdf", "media_type": "application/pdf", "size": 8 })
    );
    office.commit(&draft).ok();
    let sent = &office.sent()[0];
    assert_eq!(sent["files"], json!({ "发票 1.pdf": "%PDF\r\u{ff}\n\0", "b.txt": "hi" }));
    assert_eq!(sent["headers"]["subject"], "发票");

    std::fs::File::create(office.world.path("project/big")).unwrap().set_len(26 << 20).unwrap();
    assert_contains(office.try_draft(mail("project/big")).fails("invalid_arguments"), "25MiB");
}

#[test]
fn an_incomplete_draft_is_refused_with_what_it_lacks() {
    let mut office = Office::new(ALL_RIGHTS);
    for (arguments, advice) in [
        (json!({ "subject": "Hi" }), "Give `to`"),
        (json!({ "to": [ANN] }), "needs a `subject`"),
        (json!({ "to": [ANN], "subject": "Hi", "evidence": " " }), "`evidence` is empty"),
        (json!({ "to": [format!("{ANN}, {BOSS}")], "subject": "Hi" }), "each on its own"),
        (json!({ "to": vec![ANN; 101], "subject": "Hi" }), "100 recipients"),
        (json!({ "to": [ANN], "subject": "Hi", "reply_all": true }), "needs a `claim`"),
    ] {
        assert_contains(office.try_draft(arguments).fails("invalid_arguments"), advice);
    }
    office.try_draft(json!({ "claim": "0".repeat(32) })).fails("not_found");
    assert!(office.folder("Drafts").is_empty());
}
