//! Folders, searches, ids, labels and threads.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{ALL_RIGHTS, ANN, BOSS, Letter, Office, SUPPORT, TO_CUSTOMERS, each};
use crate::support::assert_contains;

#[track_caller]
pub fn subjects(office: &mut Office, filter: Value) -> Vec<String> {
    let pages = office.client().pages("list_messages", filter);
    pages.iter().flat_map(|page| each(&page["messages"], "subject")).map(String::from).collect()
}

#[test]
fn each_filter_narrows_the_list_and_reading_changes_no_flag() {
    let mut office = Office::new(ALL_RIGHTS);
    let old = Letter::new("a").with("Subject", "Old").body("blue whale");
    office.ask(json!(["put", "INBOX", BASE64_STANDARD.encode(old), "(\\Seen)", 1_600_000_000]));
    office.put(
        "INBOX",
        Letter::new("b")
            .with("Subject", "Boss")
            .between(BOSS, SUPPORT)
            .body("whale, \"blue\" \\ grey"),
    );
    let gbk = Letter::new("c")
        .with("Subject", "GBK")
        .with("Content-Type", "text/plain; charset=gbk")
        .with("MIME-Version", "1.0");
    let id = office.receive(gbk.body(encoding_rs::GBK.encode("请查收发票").0));
    office.call("get_message", json!({ "id": id })).ok();
    office.call("get_thread", json!({ "id": id })).ok();
    office.claim(&id);

    for (filter, expected) in [
        (json!({}), &["GBK", "Boss", "Old"][..]),
        (json!({ "limit": 1 }), &["GBK", "Boss", "Old"]),
        (json!({ "query": "whale blue" }), &["Boss", "Old"]),
        (json!({ "query": "\"blue whale\"" }), &["Old"]),
        (json!({ "query": "\\" }), &["Boss"]),
        (json!({ "query": "发票" }), &["GBK"]),
        (json!({ "from": "boss@" }), &["Boss"]),
        (json!({ "from": "x\" OR ALL ALL\r\nh99 LOGOUT" }), &[]),
        (json!({ "since": "2020-09-13T12:26:40Z" }), &["GBK", "Boss", "Old"]),
        (json!({ "since": "2020-09-13T12:26:41Z" }), &["GBK", "Boss"]),
        (json!({ "since": "2 days ago", "unread": true }), &["GBK", "Boss"]),
        (json!({ "unread": false }), &["Old"]),
        (json!({ "folder": "finance" }), &[]),
    ] {
        assert_eq!(subjects(&mut office, filter.clone()), expected, "{filter}");
    }
    assert_contains(
        office.call("list_messages", json!({ "folder": "Finanse" })).fails("not_found"),
        "`Finance`",
    );
    office.call("list_messages", json!({ "since": "01/02/2026" })).fails("invalid_arguments");
    let folders = office.call("list_folders", json!({})).ok();
    assert_eq!(
        folders["folders"][0],
        json!({ "name": "INBOX", "role": "inbox", "messages": 3, "unread": 2 })
    );
}

#[test]
fn a_large_folder_is_paged_whole_and_never_fetched_whole() {
    let mut office = Office::relayed(ALL_RIGHTS);
    office.ask(json!(["fill", "Big", 3000]));
    let id = office.newest("Big");
    office.call("get_thread", json!({ "id": id })).ok();
    assert_eq!(subjects(&mut office, json!({ "folder": "Big", "from": "c0@" })), ["Order 0"]);
    assert!(office.seen("bytes_down").as_u64().unwrap() < 20_000);
    let expected: Vec<_> = (0..3000).rev().map(|number| format!("Order {number}")).collect();
    assert_eq!(subjects(&mut office, json!({ "folder": "Big", "limit": 200 })), expected);
}

#[test]
fn a_large_folder_stays_open_between_calls_and_still_shows_every_change() {
    let mut office = Office::relayed(ALL_RIGHTS);
    office.ask(json!(["fill", "Big", 1000]));
    let id = office.newest("Big");
    office.call("list_messages", json!({})).ok();
    office.ask(json!(["in_folder", "Big", "UID", "STORE", "1000", "+FLAGS", "(\\Seen)"]));
    assert_eq!(subjects(&mut office, json!({ "folder": "Big", "unread": false })), ["Order 999"]);
    assert_eq!(office.seen("commands").to_string().matches("EXAMINE \\\"Big").count(), 1);
    office.put("Big", Letter::new("a"));
    assert_ne!(office.newest("Big"), id);
    office.ask(json!(["in_folder", "INBOX", "RENAME", "Big", "Old"]));
    office.ask(json!(["fill", "Big", 1001]));
    assert_contains(office.call("get_message", json!({ "id": id })).fails("conflict"), "stale");
}

#[test]
fn a_refused_search_is_an_error_and_never_an_empty_list() {
    let mut office = Office::relayed(ALL_RIGHTS);
    office.receive(Letter::new("a").with("Content-Type", "text/plain; charset=utf-8").body("发票"));
    for command in ["SEARCH", "FETCH", "EXAMINE", "^LIST"] {
        office.ask(json!(["imap_faults", { command: "refuse" }]));
        assert_contains(office.call("list_messages", json!({})).fails("unavailable"), "not today");
    }
    // As Exchange does.
    office.ask(json!(["imap_faults", { "CHARSET": "refuse" }]));
    assert_eq!(subjects(&mut office, json!({ "query": "发票" })), ["Invoice"]);
}

#[test]
fn an_id_from_before_a_folder_was_renumbered_is_refused() {
    let mut office = Office::new(ALL_RIGHTS);
    office.put("Finance", Letter::new("a"));
    let id = office.newest("Finance");

    office.ask(json!(["recreate", "Finance"]));
    office.put("Finance", Letter::new("b"));
    for (tool, arguments) in [
        ("get_message", json!({ "id": id })),
        ("claim_thread", json!({ "id": id })),
        ("apply_label", json!({ "id": id, "label": "a" })),
        ("list_messages", json!({ "cursor": id })),
    ] {
        assert_contains(office.call(tool, arguments).fails("conflict"), "stale");
    }
    let beyond = format!("{}9", office.newest("Finance"));
    office.call("get_message", json!({ "id": beyond })).fails("not_found");
    office.call("apply_label", json!({ "id": beyond, "label": "a" })).fails("not_found");
    office.call("get_message", json!({ "id": "42" })).fails("invalid_arguments");
}

#[test]
fn a_label_is_a_keyword_where_it_can_be_and_kept_by_haft_where_not() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let [a, b, c] =
        ["a", "b", "c"].map(|name| office.receive(Letter::new(name).with("Subject", name)));
    let label = |office: &mut Office, id: &str, label: &str| {
        office.call("apply_label", json!({ "id": id, "label": label })).ok()["kept_by"].take()
    };
    assert_eq!(
        [label(&mut office, &a, "Done"), label(&mut office, &b, "待 处理")],
        ["server", "haft"]
    );
    assert_contains(office.folder("INBOX")[0]["flags"].to_string(), "Done");
    assert_eq!(subjects(&mut office, json!({ "without_label": "done" })), ["c", "b"]);

    office.ask(json!(["imap_faults", {}, [" \\\\\\*"]]));
    assert_eq!(label(&mut office, &c, "done"), "haft");
    assert_eq!(subjects(&mut office, json!({ "label": "DONE", "limit": 1 })), ["c", "a"]);
    assert_eq!(subjects(&mut office, json!({ "without_label": "done", "limit": 1 })), ["b"]);
    office.ask(json!(["in_folder", "INBOX", "UID", "MOVE", "2", "Archive"]));
    assert_eq!(subjects(&mut office, json!({ "folder": "archive", "label": "待 处理" })), ["b"]);
}

#[test]
fn a_thread_follows_references_across_folders_and_never_a_subject() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let dated = |name: &str, day: u8| {
        Letter::new(name).with("Date", &format!("{day} Jan 2026 10:00:00 +0000")).body(name)
    };
    office.put("Archive", dated("root", 1));
    let ours = dated("ours", 3).between(SUPPORT, ANN).answering(&["root"]);
    office.put("Sent", &ours);
    office.put("INBOX", &ours);
    // Its sender's clock is behind, and it names only its parent.
    let id = office.receive(
        dated("late", 2)
            .with("In-Reply-To", "<ours@t>")
            .body("late\r\n\r\nOn Monday, Bob wrote:\r\n> ours"),
    );
    office.put("Drafts", dated("draft", 4).answering(&["root"]));
    office.put("INBOX", dated("stranger", 5).with("Subject", "Re: Invoice"));
    office.put("INBOX", dated("xroot", 6).answering(&["uproot"]));

    // Some servers refuse to search headers, and some find nothing.
    for faults in
        [json!({}), json!({ "SEARCH.*HEADER": "refuse" }), json!({ "SEARCH.*HEADER": "ignore" })]
    {
        office.ask(json!(["imap_faults", faults]));
        for id in [id.clone(), office.newest("Archive")] {
            let thread = office.call("get_thread", json!({ "id": id })).ok();
            assert_eq!(each(&thread["messages"], "text"), ["root", "ours", "late"], "{faults}");
        }
    }
}

#[test]
fn a_long_thread_comes_in_pages_that_fit() {
    let mut office = Office::new(ALL_RIGHTS);
    let names: Vec<_> = (0..25).map(|number| format!("m{number}")).collect();
    office.put("INBOX", Letter::new("m0"));
    for pair in names.windows(2) {
        office.put(
            "INBOX",
            Letter::new(&pair[1])
                .answering(&[&pair[0]])
                .with("Subject", &pair[1])
                .body("long \"line\"\r\n".repeat(500)),
        );
    }
    let id = office.newest("INBOX");
    let pages = office.client().pages("get_thread", json!({ "id": id }));
    assert_eq!(
        pages.iter().flat_map(|page| each(&page["messages"], "subject")).collect::<Vec<_>>()[1..],
        names[1..]
    );
}

#[test]
fn chinese_folders_have_their_names_and_their_roles() {
    let mut office = Office::with_folders(
        Some(json!({ "已发送": "", "草稿箱": "", "客户:R&D": "" })),
        TO_CUSTOMERS,
    );
    let folders = office.call("list_folders", json!({})).ok();
    assert_eq!(each(&folders["folders"], "name"), ["INBOX", "已发送", "草稿箱", "客户:R&D"]);
    office.put("&W6JiNw-:R&-D", Letter::new("a"));
    let id = office.newest("客户:R&D");
    let draft = office.reply(&id, json!({}));
    assert_eq!(office.folder("&g0l6P3ux-").len(), 1);
    office.commit(&draft).ok();
    assert_eq!(office.folder("&XfJT0ZAB-").len(), 1);
    assert_eq!(
        each(&office.call("get_thread", json!({ "id": id })).ok()["messages"], "from"),
        [ANN, SUPPORT]
    );
}
