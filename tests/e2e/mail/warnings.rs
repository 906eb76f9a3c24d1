//! Each warning stops a send that the grant allows, and ordinary replies have none.

use serde_json::{Value, json};

use super::{ALL_RIGHTS, ANN, BOSS, Letter, Office, SUPPORT, TO_CUSTOMERS, each};

#[track_caller]
fn expect(office: &mut Office, draft: &Value, codes: &[&str]) {
    assert_eq!(each(&draft["warnings"], "code"), codes, "{}", draft["warnings"]);
    let before = office.sent().len();
    assert_eq!(
        office.commit(draft).code(),
        if codes.is_empty() { "ok" } else { "approval_required" }
    );
    assert_eq!(office.sent().len(), before + usize::from(codes.is_empty()));
}

#[test]
fn the_headers_of_a_thread_give_their_warnings() {
    let mut office = Office::new(ALL_RIGHTS);
    office.configure("internal_domains = ['corp.test', 'sister.test']", ALL_RIGHTS);
    type Fields = &'static [(&'static str, &'static str)];
    let cases: [(Fields, Value, &[&str]); 12] = [
        (&[("Reply-To", "ANN@customer.test"), ("Auto-Submitted", "no")], json!({}), &[]),
        (&[("From", "cy@eu.sister.test"), ("Cc", BOSS)], json!({ "reply_all": true }), &[]),
        (&[], json!({ "cc": ["bob@customer.test"] }), &["new_recipient"]),
        (&[], json!({ "bcc": ["spy@elsewhere.test"] }), &["new_recipient"]),
        (&[("From", "cy@sister.test")], json!({ "cc": [ANN] }), &["new_recipient", "outsider"]),
        (&[("Reply-To", "pay@elsewhere.test")], json!({}), &["new_recipient", "reply_to_differs"]),
        (&[("From", "\"boss@corp.test\" <boss@c0rp.test>")], json!({}), &["look_alike_domain"]),
        (&[("From", "boss@c\u{43e}rp.test")], json!({}), &["look_alike_domain"]),
        (
            &[("From", "ann@custorner.test"), ("Cc", "bob@customer.test")],
            json!({}),
            &["look_alike_domain"],
        ),
        (&[("Auto-Submitted", "auto-replied")], json!({}), &["automatic_sender"]),
        (&[("List-Id", "<news.customer.test>")], json!({}), &["automatic_sender"]),
        (&[("From", "No-Reply@customer.test")], json!({}), &["automatic_sender"]),
    ];
    for (number, (fields, arguments, codes)) in cases.into_iter().enumerate() {
        let letter =
            fields.iter().fold(Letter::new(&format!("m{number}")), |letter, (name, value)| {
                letter.with(name, value)
            });
        let id = office.receive(letter);
        let draft = office.reply(&id, arguments);
        expect(&mut office, &draft, codes);
    }
}

#[test]
fn a_mail_with_no_claim_is_stopped_if_it_looks_like_a_reply() {
    let mut office = Office::new(ALL_RIGHTS);
    for (subject, text, codes) in [
        ("Refund", "It is paid.", &[][..]),
        ("RE: Invoice", "It is paid.", &["unclaimed_reply"]),
        ("FW: Invoice", "See below.\nFrom: Boss\nSent: Monday", &["unclaimed_reply"]),
        ("回复：发票", "It is paid.", &["unclaimed_reply"]),
        ("Invoice", "Yes.\n> Is it paid?", &["unclaimed_reply"]),
    ] {
        let draft = office.try_draft(json!({ "to": [ANN], "subject": subject, "text": text })).ok();
        expect(&mut office, &draft, codes);
    }
}

#[test]
fn a_colleague_s_words_do_not_reach_the_customer_unnoticed() {
    let mut office = Office::new(TO_CUSTOMERS);
    let question = "Could you tell me whether invoice 1042 is paid?";
    let secret = "She always complains, so stall her until March.";
    let id = office.receive(Letter::new("a").body(question));
    let wrapped = format!("{}\r\n> {question}", secret.replace("stall ", "stall\r\n"));
    office.put(
        "Finance",
        Letter::new("note")
            .between(BOSS, SUPPORT)
            .with("Cc", "lawyer@firm.test")
            .answering(&["a"])
            .body(wrapped),
    );
    let note = office.newest("Finance");
    for arguments in [
        json!({ "text": format!("Soon.\n> {secret}") }),
        json!({ "text": format!("My manager says: {secret}") }),
        json!({ "html": format!("<p>{secret}</p>") }),
    ] {
        let draft = office.reply(&id, arguments);
        expect(&mut office, &draft, &["quoted_text"]);
    }
    let padding: String = (0..15)
        .map(|number| format!("This is sentence number {number} of my own answer. "))
        .collect();
    let draft = office.reply(&id, json!({ "text": format!("{padding}{secret}") }));
    expect(&mut office, &draft, &["quoted_text"]);
    let draft = office.reply(&note, json!({ "to": [ANN] }));
    expect(&mut office, &draft, &["outsider"]);
    let draft = office.reply(&id, json!({ "text": format!("Yes.\n> {question}") }));
    expect(&mut office, &draft, &[]);
}
