//! None of a sender's words are lost, and whatever is left out is said to be.

use serde_json::{Value, json};

use super::{
    ALL_RIGHTS, ANN, DRAFT_ONLY, Letter, Office, SUPPORT,
    office::{encoded, multipart},
};
use crate::support::assert_contains;

/// What `get_message` gives, and the same message as `get_thread` gives it.
#[track_caller]
fn read(office: &mut Office, raw: impl AsRef<[u8]>) -> [Value; 2] {
    let id = office.receive(raw);
    let message = office.call("get_message", json!({ "id": id })).ok();
    let thread = office.call("get_thread", json!({ "id": id })).ok();
    let turn = thread["messages"].as_array().unwrap().iter().find(|turn| turn["id"] == id);
    assert_eq!(turn.unwrap()["text"], message["text"]);
    [message, turn.unwrap().clone()]
}

#[test]
fn a_quote_is_set_apart_only_while_it_is_the_earlier_message_unchanged() {
    let mut office = Office::new(ALL_RIGHTS);
    office.put("Sent", Letter::new("q").between(SUPPORT, ANN).body("How many?\r\nWhen?"));
    let outlook = "From: Support\nSent: Monday\nSubject: Invoice\n\nHow many?\nWhen?";
    for (number, quote) in
        [outlook, "On Monday, Bob wrote:\n> How many?\n> When?"].iter().enumerate()
    {
        let reply = |name: &str, quote: &str| {
            Letter::new(&format!("{name}{number}"))
                .answering(&["q"])
                .body(format!("Hi\n\nBest\nAnn\n\n{quote}"))
        };
        let [message, turn] = read(&mut office, reply("clean", quote));
        assert_eq!(
            [&message["text"], &message["quoted"], &turn["signature"]],
            ["Hi", quote, "Best\nAnn"]
        );
        assert_contains(message["summary"].as_str().unwrap(), "set apart in `quoted`");
        assert_contains(turn["note"].as_str().unwrap(), "quotes is left out");
        let [forward, _] = read(&mut office, reply("on", quote).with("Subject", "FW: Invoice"));
        assert_contains(forward["text"].as_str().unwrap(), quote);

        for changed in [quote.replace("many?", "many? Three"), format!("{quote}\n\nThree")] {
            let [message, _] =
                read(&mut office, reply(&format!("typed{}", changed.len()), &changed));
            assert_contains(message["text"].as_str().unwrap(), "Three");
        }
    }
}

#[test]
fn generated_mails_keep_their_sender_s_words_in_the_text_as_plain_text_and_as_html() {
    let mut office = Office::new(ALL_RIGHTS);
    haft_random::cases(40, |random| {
        let mut lines = Vec::new();
        let mut own = Vec::new();
        for number in 0..=random.below(4) {
            own.push(format!(
                "{}{number}",
                random.pick(&["Cancel order 5", "请取消订单5", "IBAN: DE0"])
            ));
            lines.push(own.last().unwrap().clone());
            lines.push(String::from(random.pick(&[
                "\nBest\nAnn\n",
                "-- \nAnn",
                "祝好",
                "On Monday, Bob wrote:\n> Old",
                "在 2026年1月5日，李四 写道：\n> 旧",
                "-----Original Message-----\nFrom: b@corp.test\nSent: Monday\n\nOld",
                "---------- 转发的邮件 ---------\n发件人: 李四\n日期: 周一\n\n旧",
            ])));
        }
        lines.truncate(lines.len() - usize::from(random.one_in(2)));
        let text = lines.join("\n");
        let to_html = |line: &str| match line.strip_prefix("> ") {
            Some(quoted) => format!("<blockquote>{quoted}</blockquote>"),
            None => format!("<div>{line}<br></div>"),
        };
        let letter = Letter::new(&random.below(1 << 60).to_string());
        let letter = match random.one_in(2) {
            true => letter
                .with("Content-Type", "text/html")
                .body(text.lines().map(to_html).collect::<String>()),
            false => letter.body(&text),
        };
        let [message, _] = read(&mut office, letter);
        for words in own {
            assert_contains(message["text"].as_str().unwrap(), &words);
        }
    });
}

#[test]
fn text_is_found_where_careless_programs_put_it() {
    let mut office = Office::new(ALL_RIGHTS);
    let named =
        "Content-Type: text/plain\r\nContent-Disposition: inline; filename=a.txt\r\n\r\nIt stopped";
    let utf7 =
        Letter::new("a").with("Content-Type", "text/plain; charset=utf-7").body("It+ACA-stopped");
    for raw in [
        b"From: a@b.test\r\nSubject: Alert\r\nIt stopped\r\n".to_vec(),
        b"From: a@b.test\r\nIt stopped".to_vec(),
        Letter::new("b").parts("mixed", &[named.into()]).as_ref().to_vec(),
        Letter::new("c")
            .parts("mixed", &["\r\n".into(), "Content-Type: text/plain\r\nIt stopped".into()])
            .as_ref()
            .to_vec(),
        utf7.as_ref().to_vec(),
        b"Content-Transfer-Encoding: base64\r\n\r\nIt stopped".to_vec(),
        b"Content-Type: multipart/alternative; boundary=b\r\n\r\nThis is a MIME message.\r\n--b\r\n\r\n\
          *It* stopped<http://a.test/>\r\n--b\r\nContent-Type: text/html\r\n\r\nIt stopped\r\n--b--\r\n"
            .to_vec(),
    ] {
        let [message, _] = read(&mut office, &raw);
        assert_eq!(message["text"], "It stopped", "{}", String::from_utf8_lossy(&raw));
        assert_eq!((&message["attachments"], message.get("incomplete")), (&json!([]), None));
    }
    let [message, _] = read(&mut office, Letter::new("d").with("From", "a@x.test b@x.test"));
    assert_eq!(message["from"], "a@x.test");

    let event = "BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nBEGIN:VEVENT\r\nSUMMARY:Audit\r\n\
                 DTSTART:20270104T090000Z\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n";
    let versions =
        ["\r\nPlease come.".into(), encoded("Content-Type: text/calendar", event.as_bytes())];
    let [message, _] = read(&mut office, Letter::new("e").parts("alternative", &versions));
    let described = "[Invitation]\nTitle: Audit\nStarts: Monday 2027-01-04 09:00 (UTC)";
    assert_eq!(message["text"], format!("Please come.\n\n{described}"));
    let file = json!({ "id": message["id"], "attachment": "invite.ics" });
    assert_eq!(office.call("get_attachment_text", file).ok()["text"], described);
}

#[test]
fn what_is_missing_is_said_in_the_message_the_thread_and_the_approver_s_view() {
    let mut office = Office::new(DRAFT_ONLY);
    let html = |source: &str| format!("Content-Type: text/html\r\n\r\n{source}");
    let versions = ["\r\nHello. Also cancel order 55.".into(), html("Hello.")];
    let with_file = encoded(
        "Content-Type: text/calendar",
        b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nATTACH;ENCODING=BASE64:AA==\nEND:VEVENT\nEND:VCALENDAR\n",
    );
    for (number, (part, said)) in [
        (
            "Content-Type: text/plain; charset=iso-2022-kr\r\n\r\nHello \x1b$)C\x0eC;18\x0f".into(),
            "iso-2022-kr",
        ),
        (
            "Content-Type: text/plain; charset=HZ-GB-2312\r\n\r\nHello ~{7\"F1~}".into(),
            "HZ-GB-2312",
        ),
        (
            html("Hello <img src='data:image/png;base64,AA'><img src='http://a.test' width=1>"),
            "1 picture",
        ),
        (html("Hello <img src='cid:lost'>"), "1 picture"),
        (html("Hello <b hidden>there</b>"), "Hidden text"),
        (html("Hello, the <script> tag is broken. Cancel order 55."), "Hidden text"),
        (multipart("alternative", &versions), "plain-text version"),
        (
            multipart("alternative", &["\r\nHello, do not ship".into(), html("Hello, do ship")]),
            "plain-text",
        ),
        (multipart("mixed", &["\r\nHello".into()]) + "\r\nCancel order 55", "outside its parts"),
        (encoded("Content-Type: text/plain", b"Hello \xb7\xa2\xc6\xb1"), "had to be guessed"),
        (multipart("alternative", &["\r\nHello".into(), with_file]), "has a file in it"),
    ]
    .into_iter()
    .enumerate()
    {
        let [message, turn] =
            read(&mut office, Letter::new(&number.to_string()).parts("mixed", &[part]));
        assert_contains(message["summary"].as_str().unwrap(), said);
        assert_contains(turn["note"].as_str().unwrap(), said);
        assert_eq!([&message["incomplete"], &turn["incomplete"]], [true, true]);

        let draft = office.reply(message["id"].as_str().unwrap(), json!({}));
        let approval = office.queue(&draft);
        let shown = office.world.haft(&["approve", &approval]).exits(1).stdout;
        assert_contains(&shown, "    | Hello");
        assert_contains(&shown, said);
    }
    assert!(office.sent().is_empty());
}
