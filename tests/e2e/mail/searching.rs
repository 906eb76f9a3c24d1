//! Searching by recipient, date and attachment, and across folders.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{
    ALL_RIGHTS, ANN, BOSS, Letter, Office, SUPPORT, each,
    listing::subjects,
    office::{encoded, multipart},
};
use crate::support::assert_contains;

/// Four messages in three folders, which every provider's tests search too.
pub fn fill(office: &mut Office) {
    let old = Letter::new("a").with("Subject", "Older").with("Cc", BOSS).body("blue whale");
    office.ask(json!(["put", "INBOX", BASE64_STANDARD.encode(old), "(\\Seen)", 1_600_000_000]));
    let invoice = "Content-Type: text/csv\r\nContent-Disposition: attachment;\r\n \
                   filename*0*=utf-8''%E5%8D%81%E4%BA%8C%E6%9C%88%E5;\r\n filename*1*=%8F%91%E7%A5%A8.csv";
    let text = "Content-Type: text/plain; charset=utf-8\r\n\r\n周三 whale".into();
    let meeting = Letter::new("b").with("Subject", "=?utf-8?b?5Lya6K6u5a6J5o6S?=");
    office.put("INBOX", meeting.parts("mixed", &[text, encoded(invoice, b"a,1")]));
    let logo = encoded("Content-Type: image/png\r\nContent-ID: <logo>", b"png");
    let ours = Letter::new("c").with("Subject", "Ours").between(SUPPORT, ANN);
    office.put("Sent", ours.parts("related", &["\r\nwhale".into(), logo]));
    let filed = Letter::new("d").with("Subject", "Filed").between(BOSS, SUPPORT);
    office.put("Finance", filed.attaching(&[("Rates.PDF", b"x")]));
}

#[test]
fn a_search_goes_by_recipient_date_and_attachment_in_one_folder_or_in_all() {
    let mut office = Office::new(ALL_RIGHTS);
    fill(&mut office);
    for (filter, expected) in [
        (json!({ "to": "boss@" }), &["Older"][..]),
        (json!({ "before": "2020-09-14" }), &["Older"]),
        (json!({ "before": "2020-09-13" }), &[]),
        (json!({ "has_attachment": false }), &["Older"]),
        (json!({ "query": "十二月发票" }), &["会议安排"]),
        (json!({ "query": "whale 发票" }), &["会议安排"]),
        (json!({ "query": "blue 发票" }), &[]),
        (json!({ "folder": "*", "limit": 1 }), &["会议安排", "Older", "Ours", "Filed"]),
        (json!({ "folder": "*", "limit": 1, "query": "whale" }), &["会议安排", "Older", "Ours"]),
        (json!({ "folder": "*", "limit": 1, "has_attachment": true }), &["会议安排", "Filed"]),
        (json!({ "folder": "*", "attachment": ".pdf" }), &["Filed"]),
        (json!({ "folder": "*", "to": ANN }), &["Ours"]),
    ] {
        assert_eq!(subjects(&mut office, filter.clone()), expected, "{filter}");
        let first = office.call("list_messages", filter).ok();
        assert_eq!(first.get("partial"), None, "{first}");
    }
    let all = office.call("list_messages", json!({ "folder": "*" })).ok();
    assert_eq!(each(&all["messages"], "subject")[3], "Older");
}

#[test]
fn a_message_that_is_nested_too_deeply_costs_a_search_only_itself() {
    let mut office = Office::new(ALL_RIGHTS);
    fill(&mut office);
    let nested =
        (0..60).fold(vec!["\r\nDeep.".to_owned()], |inner, _| vec![multipart("mixed", &inner)]);
    office.put("INBOX", Letter::new("deep").parts("mixed", &nested));
    let found = office.call("list_messages", json!({ "has_attachment": true })).ok();
    assert_eq!(each(&found["messages"], "subject"), ["会议安排"]);
    assert_contains(found["summary"].as_str().unwrap(), "partial: some messages' attachments");
}

#[test]
fn a_search_finds_what_get_message_shows_though_the_server_reads_it_otherwise() {
    let mut office = Office::new(ALL_RIGHTS);
    fill(&mut office);
    let gbk = |text| encoding_rs::GBK.encode(text).0.into_owned();
    let header = gbk(
        "Content-Type: text/plain; charset=gbk\r\nFrom: 赵六 <z@c.test>\r\nSubject: 申请退款\r\n\r\n",
    );
    office.put("INBOX", header);
    let photo = encoded("Content-Type: image/jpeg; name=IMG_1.jpg\r\nContent-ID: <p>", b"jpeg");
    office.put("INBOX", Letter::new("p").parts("mixed", &["\r\nLook.".into(), photo]));
    for filter in [json!({ "from": "赵六" }), json!({ "query": "退款" })] {
        assert_eq!(subjects(&mut office, filter), ["申请退款"]);
    }
    assert_eq!(subjects(&mut office, json!({ "attachment": "img_1" })), ["Invoice"]);
}
