//! What the host knows of a message. All of it comes from headers that the host fetched.

use haft_text::header::{Fields, normalize, one_line};
use haft_types::{id, text::clip};
use jiff::{Timestamp, tz::Offset};
use mail_parser::{DateTime, parsers::MessageStream};
use serde::{Deserialize, Serialize};

use crate::{address::Address, location::MessageLocation};

/// All that [`Header::parse`] looks at.
pub(crate) const FIELDS: &str = "DATE FROM TO CC BCC REPLY-TO SUBJECT MESSAGE-ID IN-REPLY-TO \
                                 REFERENCES CONTENT-TYPE RETURN-PATH AUTO-SUBMITTED PRECEDENCE \
                                 LIST-ID LIST-UNSUBSCRIBE X-AUTOREPLY X-AUTORESPOND";

const MAX_BYTES: usize = 256 << 10;
const MAX_PEOPLE: usize = 500;
const MAX_REFERENCES: usize = 50;

/// 1990. A date before it is a broken clock's.
const EARLIEST: i64 = 631_152_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Person {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// As the header has it, which may be no address at all.
    pub address: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    pub unread: bool,
    pub answered: bool,
    pub flagged: bool,
    pub draft: bool,
    pub deleted: bool,
    pub labels: Vec<String>,
    /// At Gmail, the other folders that show this message, each by its `Folder::gmail_label`.
    pub gmail_labels: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Header {
    pub place: MessageLocation,
    /// A digest of the fields that are the same in every copy.
    pub key: String,
    pub size: u64,
    /// Seconds since 1970, by the server's clock.
    pub arrived: i64,
    /// The sender's date if it is believable, or else `arrived`.
    pub time: i64,
    /// The sender's time zone, in seconds.
    pub offset: i32,
    pub message_id: Option<String>,
    /// Oldest first. The last is what this message answers.
    pub references: Vec<String>,
    pub subject: String,
    pub from: Option<Person>,
    pub to: Vec<Person>,
    pub cc: Vec<Person>,
    pub bcc: Vec<Person>,
    pub reply_to: Vec<Person>,
    /// The field that shows that a program sent it.
    pub automatic: Option<String>,
    #[serde(skip)]
    pub flags: Flags,
}

impl Header {
    /// Without `arrived`, the time comes from the latest `Received` field.
    pub(crate) fn parse(
        place: MessageLocation,
        block: &[u8],
        size: u64,
        arrived: Option<i64>,
        flags: Flags,
    ) -> Self {
        let fields = Fields::parse(&block[..block.len().min(MAX_BYTES)]);
        let charset = fields.charset();
        let people = |name| -> Vec<Person> {
            fields
                .all(name)
                .flat_map(|value| people(value, charset.as_deref()))
                .take(MAX_PEOPLE)
                .collect()
        };
        let stated = fields.get("date").and_then(date);
        let received = || date(fields.get("received")?.rsplit(|byte| *byte == b';').next()?);
        let arrived = arrived.or_else(|| Some(received().or(stated)?.0)).unwrap_or(0);
        let (time, offset) =
            stated.filter(|(time, _)| *time <= arrived + 600).unwrap_or((arrived, 0));

        let ids = |name| fields.all(name).flat_map(message_ids);
        let mut references: Vec<_> = ids("references").collect();
        if let Some(parent) = ids("in-reply-to").next() {
            references.retain(|id| *id != parent);
            references.push(parent);
        }
        if references.len() > MAX_REFERENCES {
            references.drain(1..=references.len() - MAX_REFERENCES);
        }
        let same_in_copies = ["message-id", "date", "from", "to", "cc", "reply-to", "subject"]
            .map(|name| fields.text(name));
        Self {
            key: id::digest([format!("{same_in_copies:?}").as_bytes()])[7..39].into(),
            message_id: ids("message-id").next(),
            subject: clip(&fields.text("subject").unwrap_or_default(), 500).into(),
            from: people("from").into_iter().next(),
            to: people("to"),
            cc: people("cc"),
            bcc: people("bcc"),
            reply_to: people("reply-to"),
            automatic: automatic(&fields).map(String::from),
            place,
            size,
            arrived,
            time,
            offset,
            references,
            flags,
        }
    }

    /// The same after a move, and different for another mail that copies these headers.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{}-{}", self.key, self.size)
    }

    /// Every Message-ID that ties it to a thread.
    pub(crate) fn links(&self) -> impl Iterator<Item = &String> {
        self.message_id.iter().chain(&self.references)
    }

    pub(crate) fn sender(&self) -> &str {
        self.from.as_ref().map_or("", |from| &from.address)
    }

    /// Those who could see that they have it.
    pub(crate) fn participants(&self) -> impl Iterator<Item = &str> {
        self.from.iter().chain(&self.to).chain(&self.cc).map(|person| &*person.address)
    }

    pub(crate) fn reached(&self, address: &Address) -> bool {
        self.participants()
            .chain(self.bcc.iter().map(|person| &*person.address))
            .any(|known| address.is(known))
    }

    pub(crate) fn date(&self) -> String {
        let offset = Offset::from_seconds(self.offset).unwrap_or(Offset::UTC);
        Timestamp::from_second(self.time)
            .unwrap_or_default()
            .display_with_offset(offset)
            .to_string()
    }
}

pub(crate) fn people(value: &[u8], charset: Option<&str>) -> Vec<Person> {
    let line = normalize(value, charset) + "\n";
    let parsed = MessageStream::new(line.as_bytes()).parse_address().into_address();
    let mut people = Vec::new();
    for person in parsed.into_iter().flat_map(|parsed| parsed.into_list()) {
        let Some(address) = person.address else { continue };
        let name = clip(&one_line(&person.name.unwrap_or_default()), 100).into_owned();
        // Some people leave out the comma between two addresses.
        let several: Result<Vec<_>, _> = address.split_whitespace().map(Address::parse).collect();
        let addresses = match several {
            Ok(plain) if !address.contains('<') => plain.iter().map(Address::to_string).collect(),
            _ => vec![clip(&one_line(&address), 200).into_owned()],
        };
        people.extend(addresses.into_iter().map(|address| Person { name: name.clone(), address }));
    }
    people
}

/// Without their brackets. Each is safe in a header and in a search.
fn message_ids(value: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(value);
    let bracketed = text.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0.trim()));
    let bare = text.split_whitespace().filter(|word| {
        word.contains('@')
            && !text.contains(['<', '"', '('])
            && text.split_whitespace().all(|word| word.contains('@'))
    });
    let sound = |id: &&str| {
        (1..=900).contains(&id.len())
            && id.bytes().all(|c| c.is_ascii_graphic() && !b"<>".contains(&c))
    };
    bracketed.chain(bare).filter(sound).map(String::from).collect()
}

fn date(value: &[u8]) -> Option<(i64, i32)> {
    let text = String::from_utf8_lossy(value);
    let date = DateTime::parse_rfc822(text.trim())
        .filter(DateTime::is_valid)
        .or_else(|| DateTime::parse_rfc3339(text.trim()))
        .filter(DateTime::is_valid)?;
    let time = date.to_timestamp();
    (time >= EARLIEST).then_some((time, (date.to_timestamp_local() - time) as i32))
}

fn automatic(fields: &Fields) -> Option<&'static str> {
    let bulk = |word: &str| matches!(word, "bulk" | "list" | "junk" | "auto_reply");
    let signs = [
        ("Auto-Submitted", fields.token("auto-submitted").is_some_and(|word| word != "no")),
        ("Precedence", fields.token("precedence").is_some_and(|word| bulk(&word))),
        ("Return-Path", fields.get("return-path") == Some(b"<>")),
    ];
    let mere = ["List-Id", "List-Unsubscribe", "X-Autoreply", "X-Autorespond"]
        .map(|name| (name, fields.get(&name.to_ascii_lowercase()).is_some()));
    signs.into_iter().chain(mere).find_map(|(name, present)| present.then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARRIVED: i64 = 1_700_000_000;

    fn parse(block: &str) -> Header {
        let place = MessageLocation { folder: "INBOX".into(), validity: 1, uid: 1 };
        Header::parse(place, block.as_bytes(), 0, Some(ARRIVED), Flags::default())
    }

    #[test]
    fn an_address_inside_a_name_is_not_the_sender() {
        for from in [
            "\"boss@corp.test\" <x@evil.test>",
            "=?utf-8?Q?=3Cboss=40corp.test=3E=2C?= <x@evil.test>",
            "x@evil.test (<boss@corp.test>)",
        ] {
            assert_eq!(parse(&format!("From: {from}\n")).sender(), "x@evil.test", "{from}");
        }
    }

    #[test]
    fn addresses_with_no_comma_between_them_stay_apart() {
        let header = parse("From: a@x.test b@x.test\nTo: c@x.test\td@x.test e@x.test, f@x.test\n");
        assert_eq!(header.sender(), "a@x.test");
        assert_eq!(header.participants().count(), 5);
    }

    #[test]
    fn a_date_that_cannot_be_true_gives_way_to_the_arrival() {
        for date in [
            "yesterday",
            "",
            "Thu, 1 Jan 1970 00:00:00 +0000",
            "1 Jan 2099 00:00:00 +0000",
            "45 Nov 2023 99:00:00",
        ] {
            assert_eq!(parse(&format!("Date: {date}\n")).time, ARRIVED, "{date}");
        }
        assert_eq!(
            parse("Date: Tue, 14 Nov 2023 08:00:00 +0800 (CST)\n").date(),
            "2023-11-14T08:00:00+08:00"
        );
    }

    #[test]
    fn references_end_with_the_parent_and_hold_nothing_else() {
        let header = parse(
            "Message-ID: m@t\nReferences: <b@t>,\n <a@t> <> <x y>\nIn-Reply-To: <b@t> (Ann's \
             message)\n",
        );
        assert_eq!(header.links().collect::<Vec<_>>(), ["m@t", "a@t", "b@t"]);
    }

    #[test]
    fn mutated_headers_give_single_lines_and_a_believable_time() {
        let examples: [&[u8]; 3] = [
            b"Received: by a; Mon, 5 Jan 2026 10:00:00 +0100\r\nDate: Mon, 5 Jan 2026 09:59:00 -0330\r\n\
              From: \"B, Ann\" <a@b.test>\r\nTo: team: c@d.test, (x) e@f.test;\r\nSubject: =?utf-8?Q?caf=C3?=\r\n =?utf-8?B?qQ==?=\r\n\r\n",
            b"Content-Type: text/plain; charset*0*=utf-8''%67; charset=\"gbk\"\nSubject: \xb7\xa2\xc6\xb1\n\
              Cc: =?gb2312?B?t6LGsQ==?= <g@h.test>\nMessage-ID: <1@a>\nReferences: <2@a> <3@a>\nIn-Reply-To: <2@a>\n",
            b"Date: 5 Jan 26 10:00 GMT\r\nAuto-Submitted: auto-replied\r\nReturn-Path: <>\r\nReply-To: =?x?Q?=0D=0ABcc:_a?= <i@j.test>",
        ];
        haft_random::fuzz(3000, &examples, |block| {
            let header =
                Header::parse(MessageLocation::default(), block, 0, None, Flags::default());
            let people =
                header.from.iter().chain(&header.to).chain(&header.cc).chain(&header.reply_to);
            let texts = people.flat_map(|person| [&person.name, &person.address]);
            for text in texts.chain([&header.subject]).chain(header.links()) {
                assert!(!text.contains(char::is_control), "{text:?}");
            }
            assert!(
                Timestamp::from_second(header.time).is_ok()
                    && Offset::from_seconds(header.offset).is_ok()
            );
        });
    }
}
