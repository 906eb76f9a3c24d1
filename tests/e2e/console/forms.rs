//! No form loses what was typed into it, and none does anything twice.

use super::{
    Console,
    browser::{Browser, ENTER},
    invite,
};
use crate::{mail::office::Office, support::assert_contains};

const GRANT: &str = "access = ['read', 'draft'], recipients = ['*@customer.test']";
const DESK: &str =
    "[roles.desk]\ntools = []\nconsole = { approve = ['mail.*'], mailboxes = ['support'] }";

/// An office with a queued reply to each of the `letters`, and the paths of their pages.
fn queued<const N: usize>(letters: [&str; N]) -> (Office, [String; N]) {
    let mut office = Office::new(GRANT);
    office.configure("signature = 'The desk'", GRANT);
    office.add_config(DESK);
    let paths = letters.map(|name| {
        let draft = office.reply_to_new(name);
        format!("approvals/{}", office.queue(&draft))
    });
    (office, paths)
}

#[test]
fn approve_never_sends_the_old_text_past_an_edit_or_a_reason_and_enter_never_approves() {
    let (mut office, [path]) = queued(["a"]);
    let console = Console::start(&office.world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url(&path));
    browser.click("#edit summary");
    browser.press("[name=subject]", ENTER);

    browser.open(&console.url(&path));
    browser.click("#rejecting summary");
    browser.fill("[name=reason]", "Wrong amount");
    browser.click("#rejecting summary");
    browser.click("#approve");
    browser.shows("You have typed a reason to reject it");
    assert_eq!(browser.value("[name=reason]"), "Wrong amount");

    browser.fill("[name=reason]", "");
    browser.click("#edit summary");
    browser.fill("textarea", "It is paid in full.");
    browser.click("#edit summary");
    browser.click("#approve");
    browser.shows("it was saved and nothing was approved");
    assert!(office.sent().is_empty());
    browser.click("#approve");
    browser.shows("it was sent");
    let sent = office.sent();
    assert_eq!(sent.len(), 1);
    assert_contains(sent[0]["text"].as_str().unwrap(), "It is paid in full.");
}

#[test]
fn an_edit_outlasts_a_sign_in_that_has_ended() {
    let (mut office, [path]) = queued(["a"]);
    let console = Console::start(&office.world);
    let link = || format!("{}{}", console.origin, invite(&office.world, "kim", "desk"));
    let browser = Browser::signed_in(&link());
    browser.open(&console.url(&path));
    browser.click("#edit summary");
    let typed = "已付款 </textarea><b>\n\n  Twice.";
    browser.fill("textarea", typed);
    office.world.sql("UPDATE tokens SET expires_at = 0");
    browser.click("#approve");
    browser.shows("Nothing was done with it");
    assert_eq!(browser.value("[name=text]"), typed);
    browser.look_at_both("signed-out");

    browser.in_another_tab(|| browser.sign_in(&link()));
    browser.click("#bring-back");
    browser.shows("Check what stands below");
    assert_eq!(browser.value("textarea"), typed);
    assert!(office.sent().is_empty());
    browser.click("#save");
    browser.shows("The exact message");
    crate::support::eventually("it is saved", || {
        browser.texts(".letter").concat().contains("Twice.")
    });
}

#[test]
fn a_double_click_on_a_slow_line_does_each_thing_once_and_says_so() {
    let (mut office, [edited, rejected, _]) = queued(["a", "b", "c"]);
    let console = Console::start(&office.world);
    let link = invite(&office.world, "kim", "desk");
    let browser = Browser::start();
    browser.open(&format!("{}{link}", console.origin));
    browser.double_click("button");
    browser.shows("Sign out");
    assert_eq!(super::redeem(&console.origin, &link).status, 401);

    browser.open(&console.url(&edited));
    browser.click("#edit summary");
    browser.fill("textarea", "Edited once.");
    browser.double_click("#save");
    assert!(browser.texts(".notice.bad").is_empty(), "{}", browser.text());
    browser.double_click("#approve");
    assert_eq!(browser.texts(".notice.good, .notice.bad").len(), 1);
    browser.shows("kim approved it, and it was sent");
    let sent = office.sent();
    assert!(sent.len() == 1 && sent[0]["text"].to_string().contains("Edited once."), "{sent:?}");

    browser.open(&console.url(&rejected));
    browser.click("#rejecting summary");
    browser.fill("[name=reason]", "No");
    browser.double_click("#reject");
    assert_eq!(browser.texts(".notice.quiet, .notice.bad"), ["kim rejected it. No"]);

    office.world.sql("UPDATE mail_drafts SET state = 'unknown' WHERE state = 'open'");
    browser.open(&console.url("approvals"));
    browser.double_click("[value=sent]");
    assert_eq!(browser.texts("h1"), ["Approvals"]);
    let done = |tool: &str| {
        let is_it =
            |record: &&serde_json::Value| record["tool"] == tool && record["kind"] == "call";
        office.world.audit().iter().filter(is_it).count()
    };
    assert_eq!(["haft.edit", "haft.approve", "haft.reject", "haft.settle"].map(done), [1; 4]);

    browser.double_click("header button");
    browser.shows("sign");
    assert!(!browser.text().contains("Sign out"));
}

#[test]
fn a_decision_that_loses_a_race_says_so_and_keeps_its_reason() {
    let (mut office, [approved, rejected]) = queued(["a", "b"]);
    let console = Console::start(&office.world);
    let kim = console.guest(&office.world, "kim", "desk");
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url(&approved));
    browser.click("#rejecting summary");
    browser.fill("[name=reason]", "It isn't paid");
    kim.post(&format!("{approved}/approve"), "");
    browser.click("#reject");
    browser.shows("Your rejection was not recorded");
    browser.shows("kim approved it, and it was sent");
    assert_eq!(browser.value("[name=reason]"), "It isn't paid");

    browser.open(&console.url(&rejected));
    kim.post(&format!("{rejected}/reject"), "reason=No");
    browser.click("#approve");
    browser.shows("Your approval was not recorded");
    assert_eq!(office.sent().len(), 1);
}
