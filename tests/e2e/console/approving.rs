//! Drafts, from the queue to the SMTP server.

use serde_json::json;

use super::{
    Console,
    browser::{Browser, ENTER},
};
use crate::{
    mail::office::{Letter, Office},
    plugins::servers::Web,
    support::assert_contains,
};

const GRANT: &str = "access = ['read', 'draft'], recipients = ['*@customer.test', '*@corp.test']";

#[test]
fn on_a_phone_a_draft_is_read_approved_and_arrives_once_and_its_html_does_nothing() {
    let mut office = Office::new(GRANT);
    let web = Web::start();
    let id = office.receive(Letter::new("a").body("<b>Is it paid?</b>"));
    let html = web.expand(
        "<link rel=stylesheet href=$one/a.css><meta http-equiv=refresh content='0;$one/r'><p \
         style='background:url($one/b.png)'>Paid.</p><img \
         src=$one/c.png><script>document.body.innerText='ran'</script>",
    );
    let draft = office.reply(
        &id,
        json!({ "text": "发票已付。<i>Paid</i>", "html": html, "cc": ["new@customer.test"] }),
    );
    let approval = office.queue(&draft);
    let console = Console::start(&office.world);
    let browser = Browser::signed_in(&console.link);
    browser.click("a.card");
    for part in [
        "发票已付。<i>Paid</i>",
        "<b>Is it paid?</b>",
        "ann@customer.test external",
        "is new",
        "The ledger's line 7.",
    ] {
        browser.shows(part);
    }
    assert_eq!((browser.text_in_frame().trim(), web.requests()), ("Paid.", vec![]));
    browser.look("draft");
    browser.emulate(375, "dark");
    browser.look("draft-phone");

    browser.press("#approve", ENTER);
    browser.shows("approved it, and it was sent");
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    let sent = office.sent();
    assert_eq!(sent.len(), 1);
    assert_eq!(sent[0]["raw"], office.world.haft(&["approvals", &approval, "--eml"]).stdout);
    let decided =
        office.world.audit().into_iter().find(|record| record["tool"] == "haft.approve").unwrap();
    assert_eq!(decided["caller"], json!({ "issuer": "console", "subject": "pat", "role": null }));
}

#[test]
fn a_stale_draft_is_refused_and_says_why_before_or_after_the_click() {
    let mut office = Office::new(GRANT);
    let [first, second] = ["a", "b"].map(|name| {
        let draft = office.reply_to_new(name);
        office.queue(&draft)
    });
    let console = Console::start(&office.world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&format!("{}/console/approvals/{first}", console.origin));
    office.put("INBOX", Letter::new("a2").answering(&["a"]));
    office.put("INBOX", Letter::new("b2").answering(&["b"]));
    browser.click("#approve");
    browser.shows("can no longer be approved");
    browser.look("stale");
    browser.open(&format!("{}/console/approvals/{second}", console.origin));
    let text = browser.text();
    assert_contains(
        text.split("can no longer be approved").nth(1).unwrap().lines().next().unwrap(),
        "ann@customer.test",
    );
    assert!(!text.contains("Approve and send") && office.sent().is_empty());
}

#[test]
fn an_edit_is_a_new_draft_that_is_checked_again_and_keeps_its_thread_and_attachment() {
    let mut office = Office::new(GRANT);
    office.configure("signature = 'The desk'", GRANT);
    let id = office.receive(Letter::new("a"));
    let draft =
        office.reply(&id, json!({ "attachments": [{ "filename": "sum.csv", "text": "a,1\n" }] }));
    office.queue(&draft);
    let console = Console::start(&office.world);
    let browser = Browser::signed_in(&console.link);
    browser.click("a.card");
    browser.shows("The exact message");
    browser.click("#edit summary");
    browser.fill("textarea", "It is paid in full.\n\n-- \nThe desk");
    browser.fill("[name=cc]", "spy@elsewhere.test");
    browser.click("#save");
    browser.shows("spy@elsewhere.test is not a granted recipient");
    assert_contains(
        browser.evaluate("document.querySelector('textarea').value").to_string(),
        "in full",
    );
    browser.look("edit");

    browser.fill("[name=cc]", "new@customer.test");
    browser.click("#save");
    browser.shows("new@customer.test is new");
    assert_contains(
        office.commit(&draft).fails("approval_required"),
        "pat replaced it with an edited draft",
    );
    assert!(office.sent().is_empty());
    browser.click("#approve");
    browser.shows("it was sent");
    let sent = office.sent();
    let raw = sent[0]["raw"].as_str().unwrap();
    assert_eq!((sent.len(), raw.matches("The desk").count()), (1, 1));
    for part in ["in full", "In-Reply-To: <a@t>", "sum.csv", "YSwxCg=="] {
        assert_contains(raw, part);
    }
}

#[test]
fn an_edit_keeps_the_html_only_while_the_text_is_the_same_and_signs_once() {
    let mut office = Office::new(GRANT);
    office.configure("signature = 'The desk'", GRANT);
    let id = office
        .receive(Letter::new("a").with("Content-Type", "text/html").body("Paid?<b hidden>x</b>"));
    let draft = office.reply(&id, json!({ "html": "<p>It is paid.</p>" }));
    let approval = office.queue(&draft);
    let console = Console::start(&office.world);
    let pat = console.operator();
    assert_contains(pat.page(&format!("approvals/{approval}")), "Hidden text");

    let edit = |text: &str| {
        let waiting = || office.world.haft(&["approvals", "--json"]).json()[0].take();
        let fields = format!("to=ann%40customer.test&subject=Paid&text={text}");
        pat.post(&format!("approvals/{}/edit", waiting()["id"].as_str().unwrap()), &fields);
        waiting()
    };
    let same = edit("It+is+paid.%0D%0A%0D%0A--+%0D%0AThe+desk");
    assert_eq!(same["subject"], "Paid");
    assert_eq!(same["html"].as_str().unwrap().matches("The desk").count(), 1);
    for text in ["Paid.%0A--%0AThe+desk%0APS:+call", "Paid.%0AThe+desk,+Pat%0A--", "Paid."] {
        let changed = edit(text);
        assert_eq!(changed["text"].as_str().unwrap().matches("The desk").count(), 1, "{text}");
        assert_eq!(
            (&changed["html"], &changed["warnings"][0]["code"]),
            (&json!(null), &json!("html_dropped"))
        );
    }
}

#[test]
fn a_rejection_reaches_the_agent_and_an_unknown_send_can_be_settled() {
    let mut office = Office::new(GRANT);
    let [first, second] = ["a", "b"].map(|name| office.reply_to_new(name));
    let approval = office.queue(&first);
    let console = Console::start(&office.world);
    let pat = console.operator();
    pat.post(&format!("approvals/{approval}/reject"), "reason=Wrong+amount");
    assert_contains(office.commit(&first).fails("denied"), "Wrong amount");

    office.world.sql("UPDATE mail_drafts SET state = 'unknown' WHERE state = 'open'");
    assert_contains(pat.page("approvals"), second["message_id"].as_str().unwrap());
    assert_eq!(
        pat.post(&format!("sends/{}", second["draft"].as_str().unwrap()), "outcome=sent").status,
        303
    );
    assert_eq!(office.commit(&second).ok()["state"], "sent");
}

#[test]
fn an_agent_s_retry_does_not_bring_back_what_a_person_edited_and_no_edit_is_lost() {
    let mut office = Office::new(GRANT);
    let mail =
        json!({ "to": ["ann@customer.test"], "subject": "Credit", "text": "We credit 500." });
    let draft = office.try_draft(mail.clone()).ok();
    let path = format!("approvals/{}/edit", office.queue(&draft));
    let console = Console::start(&office.world);
    let pat = console.operator();
    assert_contains(
        pat.post(&path, "cc=boss@corp.test&subject=Credit&text=Internal").body,
        "Nobody is in To",
    );
    let to = "to=%22Lee,+Ann%22+<ann@customer.test>&subject=Credit";
    let edited = pat.post(&path, &format!("{to}&text=We+credit%0A500."));
    let late = pat.post(&path, &format!("{to}&text=Typed+late"));
    assert!(late.status == 409 && late.body.contains("Typed late"), "{}", late.body);

    let next = edited.header("location").trim_start_matches("/console/");
    pat.post(&format!("{next}/approve"), "");
    let again = office.try_draft(mail).ok();
    assert_contains(office.commit(&again).ok()["summary"].to_string(), "Sent to ann");
    let sent = office.sent();
    assert_eq!(sent.len(), 1);
    assert_contains(sent[0]["raw"].as_str().unwrap(), "We credit\r\n500.");
}
