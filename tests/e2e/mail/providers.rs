//! The large providers' faults, as `tests/python/mail/providers.py` gives them to Dovecot.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{ANN, BOSS, Letter, Office, SUPPORT, each, listing::subjects, searching::fill};
use crate::support::assert_contains;

const PROVIDERS: [&str; 4] = ["gmail", "exchange", "qq", "163"];
const GRANT: &str = "access = ['read', 'label', 'organize', 'draft', 'send']";

fn at(provider: &str) -> Office {
    let folders =
        json!({ "Sent": "\\Sent", "Drafts": "\\Drafts", "All Mail": "\\All", "Finance": "" });
    let mut office = Office::with_folders(Some(folders), GRANT);
    office.configure("imap = 'imaps://localhost:$relay'", GRANT);
    office.ask(json!(["behave_as", provider]));
    office
}

#[test]
fn a_search_is_right_at_every_provider_or_says_that_it_was_partial() {
    for provider in PROVIDERS {
        let mut office = at(provider);
        fill(&mut office);
        for (filter, expected) in [
            (json!({ "query": "zzzznothing" }), &[][..]),
            (json!({ "query": "会议" }), &["会议安排"]),
            (json!({ "query": "十二月发票" }), &["会议安排"]),
            (json!({ "query": "older" }), &["Older"]),
            (json!({ "from": "nobody@else.test" }), &[]),
            (json!({ "from": "oss@", "folder": "*" }), &["Filed"]),
            (json!({ "from": BOSS, "folder": "*" }), &["Filed"]),
            (json!({ "to": BOSS }), &["Older"]),
            (json!({ "since": "2021-01-01", "unread": true }), &["会议安排"]),
            (json!({ "label": "done" }), &[]),
            (json!({ "without_label": "done" }), &["会议安排", "Older"]),
        ] {
            assert_eq!(subjects(&mut office, filter.clone()), expected, "{provider} {filter}");
        }
        // These are only in a body.
        for (word, finders) in [("blue", &["gmail", "exchange"][..]), ("周三", &["gmail"])] {
            let page = office.call("list_messages", json!({ "query": word })).ok();
            let is_found = page["messages"][0].is_object();
            assert_eq!(is_found, finders.contains(&provider), "{provider} {page}");
            assert_eq!(page["partial"] == true, !is_found, "{provider} {page}");
        }
        assert!(!office.seen("commands").to_string().contains("KEYWORD"), "{provider}");
    }
}

#[test]
fn gmail_shows_a_message_in_several_folders_and_a_search_of_all_lists_it_once() {
    let mut office = at("gmail");
    for (subject, folders, labels) in [
        ("New", &["INBOX", "Finance", "All Mail"][..], "(GmailInbox GmailFinance)"),
        ("Ours", &["Sent", "All Mail"], "(GmailSent)"),
        ("Filed", &["Finance", "All Mail"], "(GmailFinance)"),
        ("Old", &["All Mail"], "()"),
    ] {
        let raw = BASE64_STANDARD.encode(Letter::new(subject).with("Subject", subject));
        for folder in folders {
            office.ask(json!(["put", folder, raw, labels]));
        }
    }
    let page_by_page = json!({ "folder": "*", "limit": 1 });
    assert_eq!(subjects(&mut office, page_by_page.clone()), ["New", "Ours", "Filed", "Old"]);
    assert_eq!(subjects(&mut office, json!({ "folder": "*" })).len(), 4);
    assert_eq!(subjects(&mut office, json!({ "folder": "All Mail" })).len(), 4);

    // A folder that isn't granted isn't searched, so its label hides nothing.
    office.configure("imap = 'imaps://localhost:$relay'", "folders = ['inbox', 'All Mail']");
    assert_eq!(subjects(&mut office, page_by_page), ["New", "Old", "Filed", "Ours"]);
}

#[test]
fn reading_headers_in_place_of_a_search_is_bounded_and_goes_on_with_a_cursor() {
    let mut office = at("qq");
    office.ask(json!(["fill", "Big", 2500]));
    let filter = json!({ "folder": "Big", "from": "c7@customer.test" });
    let first = office.call("list_messages", filter.clone()).ok();
    assert_contains(first["summary"].as_str().unwrap(), "at most 2000 headers");
    assert_eq!(subjects(&mut office, filter), ["Order 7"]);

    // A thread that began after the oldest message that was read is known to be whole.
    let first = office.receive(Letter::new("a"));
    let reply = office.receive(Letter::new("b").answering(&["long-ago"]));
    let partial = [first, reply]
        .map(|id| office.call("get_thread", json!({ "id": id })).ok()["partial"].take());
    assert_eq!(partial, [json!(null), json!(true)]);
}

#[test]
fn a_reply_is_sent_and_its_mail_is_filed_at_every_provider() {
    for provider in PROVIDERS {
        let mut office = at(provider);
        let id = office.receive(Letter::new("a"));
        office.call("apply_label", json!({ "id": id, "label": "done" })).ok();
        assert_eq!(subjects(&mut office, json!({ "label": "done" })), ["Invoice"], "{provider}");
        let earlier = office.reply(&id, json!({ "text": "A first try." }));
        let draft = office.reply(&id, json!({}));
        assert_eq!(draft["thread"], earlier["thread"], "{provider}");
        office.reply(&id, json!({ "text": "A later try." }));
        office.commit(&draft).ok();

        office.call("move_message", json!({ "id": id, "folder": "Finance" })).ok();
        assert!(office.folder("INBOX").is_empty(), "{provider}");
        assert_contains(office.folder("Finance")[0]["flags"].to_string(), "Answered");

        let draft = office.reply_to_new("b");
        office.put("INBOX", Letter::new("c").answering(&["b"]));
        assert_contains(office.commit(&draft).fails("conflict"), "new mail");
    }
}

#[test]
fn a_server_whose_search_finds_nothing_at_all_still_shows_new_mail() {
    let mut office = at("dovecot");
    office.ask(json!(["imap_faults", { "SEARCH": "ignore" }]));
    let draft = office.reply_to_new("a");
    let seen = BASE64_STANDARD.encode(Letter::new("b").answering(&["a"]));
    office.ask(json!(["put", "INBOX", seen, "(\\Seen)"]));
    assert_eq!(
        subjects(&mut office, json!({ "unread": false, "since": "1 day ago" })),
        ["Re: Invoice"]
    );
    assert_contains(office.commit(&draft).fails("conflict"), "new mail");
}

#[test]
fn a_quote_that_cannot_be_checked_is_a_warning() {
    for provider in ["qq", "163"] {
        let mut office = at(provider);
        let secret = "We can go as low as four hundred for this customer";
        office.put("INBOX", Letter::new("a"));
        office.put("INBOX", Letter::new("b").between(BOSS, SUPPORT).answering(&["a"]).body(secret));
        let id = office.receive(Letter::new("c").answering(&["a"]));
        let draft = office.reply(&id, json!({ "text": secret }));
        assert_eq!(
            (each(&draft["warnings"], "code"), &draft["to"]),
            (vec!["quotes_unchecked"], &json!([ANN]))
        );
    }
}

#[test]
fn an_issuer_s_reason_is_shown_without_the_token_and_a_tenant_is_asked_for() {
    let mut office = Office::new(GRANT);
    office.world.write("refresh", "old");
    for (client, said) in [("other", "No such grant: …"), ("single-tenant", "`oauth.tenant`")] {
        let oauth = format!(
            "oauth = {{ token_url = 'http://127.0.0.1:$issuer/token', client_id = '{client}', \
             refresh_token = {{ file = 'refresh' }} }}"
        );
        office.configure(&oauth, GRANT);
        assert_contains(office.call("list_messages", json!({})).fails("unavailable"), said);
    }
}
