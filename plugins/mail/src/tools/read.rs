//! `get_message` and `get_thread`

use std::time::Duration;

use haft_sdk::{
    Read, Result, context, fit,
    mailbox::{Mailbox, Summary},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, addresses, cost, room_beside};
use crate::{
    extract::hidden_note,
    mime::Mail,
    split::{Pieces, split},
};

/// In a thread, each message's text gets at least this much before it is cut.
const LEAST_SHARE: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// The message's id, from list_messages.
    pub id: String,
    /// From the previous page, to get the rest.
    pub cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Attachment {
    index: usize,
    name: String,
    media_type: String,
    /// In bytes, roughly.
    size: u64,
    /// A picture shown within the text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inline: bool,
}

#[derive(Serialize, JsonSchema)]
struct Heading {
    id: String,
    date: String,
    from: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    from_name: String,
    to: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reply_to: Vec<String>,
    subject: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    /// A program or a list sent it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    automatic: bool,
    attachments: Vec<Attachment>,
}

struct Opened {
    heading: Heading,
    pieces: Pieces,
    notes: Vec<String>,
}

fn open(mailbox: &Mailbox<Read>, message: &Summary) -> Result<Opened> {
    let mail = Mail::fetch(mailbox, message)?;
    let (body, nodes) = (mail.body()?, mail.attachments());
    let describe = |(index, node): (usize, &&crate::mime::Node)| Attachment {
        index,
        name: fit::clip(&node.name(), 200),
        media_type: fit::clip(&node.media_type, 100),
        size: node.size(),
        inline: node.is_inline(),
    };
    let mut attachments: Vec<_> = nodes.iter().enumerate().map(describe).collect();
    attachments.truncate(fit::items(&attachments, context::result_budget() / 2));

    let mut notes = Vec::from_iter(hidden_note(body.hidden));
    notes.extend(body.cut.then(|| "Only the first 4MiB of its text were read.".into()));
    notes.extend(
        (attachments.len() < nodes.len()).then(|| {
            format!("It has {} attachments; get the unlisted ones by index.", nodes.len())
        }),
    );
    let (from, from_name) =
        message.from.clone().map(|from| (from.address, from.name)).unwrap_or_default();
    let heading = Heading {
        id: message.id.clone(),
        date: message.date.clone(),
        from,
        from_name,
        to: addresses(&message.to),
        cc: addresses(&message.cc),
        reply_to: addresses(&message.reply_to),
        subject: message.subject.clone(),
        labels: message.labels.clone(),
        automatic: message.automatic,
        attachments,
    };
    Ok(Opened { heading, pieces: split(&body.text), notes })
}

#[derive(Serialize, JsonSchema)]
pub struct Message {
    summary: String,
    untrusted: &'static str,
    #[serde(flatten)]
    heading: Heading,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<String>,
    /// The sender's own words.
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    signature: String,
    /// Earlier or forwarded mail below the text.
    #[serde(skip_serializing_if = "String::is_empty")]
    quoted: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Read one message: its own words as `text`, with its `signature` and the `quoted` or forwarded mail set apart, and a list of its attachments. It stays unread. For the whole conversation use get_thread, and for an attachment get_attachment_text.
///
/// Example: {"id": "support:INBOX:1735000000:42"}. Empty `text` on the first page means that it has only attachments or pictures.
#[tool]
pub fn get_message(mailbox: Mailbox<Read>, args: Which) -> Result<Message> {
    let (start, message) =
        (haft_sdk::fit::skip(args.cursor.as_deref())?, mailbox.summary(&args.id)?);
    let Opened { heading, pieces, notes } = open(&mailbox, &message)?;
    let mut summary = format!(
        "A message in {}, with {}.",
        message.folder,
        fit::count(heading.attachments.len(), "attachment", "attachments")
    );
    notes.iter().for_each(|note| summary += &format!(" {note}"));

    // The cursor counts through the three pieces as if they were one text.
    let (mut room, mut passed, mut next) =
        (room_beside(&(&summary, UNTRUSTED, &heading, &message.message_id)).max(100), 0, None);
    let [text, signature, quoted] = [pieces.text, pieces.signature, pieces.quoted].map(|piece| {
        let skipped = piece.ceil_char_boundary(start.saturating_sub(passed));
        let shown = if next.is_some() { "" } else { fit::start(&piece[skipped..], room) };
        if skipped + shown.len() < piece.len() {
            next = next.or(Some(passed + skipped + shown.len()));
        }
        (room, passed) = (room - fit::cost(shown), passed + piece.len());
        shown.to_owned()
    });
    if next.is_some() {
        summary += " Pass `cursor` for the rest.";
    }
    Ok(Message {
        summary,
        untrusted: UNTRUSTED,
        heading,
        message_id: message.message_id,
        text,
        signature,
        quoted,
        cursor: next.map(|at| at.to_string()),
    })
}

#[derive(Serialize, JsonSchema)]
struct Turn {
    #[serde(flatten)]
    heading: Heading,
    text: String,
    /// What get_message would add.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Conversation {
    summary: String,
    untrusted: &'static str,
    messages: Vec<Turn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Read the conversation that a message belongs to, oldest first, from Inbox, Sent, Archive and the other folders. Each message comes without its quotes and signature, and a long one is cut: get_message has all of it. Mail that only shares the subject is not included. Read this before you answer.
///
/// Example: {"id": "support:INBOX:1735000000:42"}. One message means that nobody has answered yet.
#[tool]
pub fn get_thread(mailbox: Mailbox<Read>, args: Which) -> Result<Conversation> {
    let (skip, thread) = (haft_sdk::fit::skip(args.cursor.as_deref())?, mailbox.thread(&args.id)?);
    let mut summary =
        format!("{} in this thread.", fit::count(thread.messages.len(), "message", "messages"));
    if !thread.complete {
        summary += " Not all of the mailbox could be searched, so some may be missing.";
    }
    let rest = thread.messages.get(skip..).unwrap_or_default();
    let (mut room, mut messages) = (room_beside(&(&summary, UNTRUSTED)), Vec::new());
    for (index, message) in rest.iter().enumerate() {
        let Opened { heading, pieces, mut notes } = open(&mailbox, message)?;
        let left = room.saturating_sub(cost(&heading) + 200);
        let share =
            (room / (rest.len() - index)).saturating_sub(cost(&heading) + 200).max(LEAST_SHARE);
        let text = fit::start(&pieces.text, if index == 0 { share.min(left) } else { share });
        notes.extend(
            (text.len() < pieces.text.len())
                .then(|| "The text is cut: get_message has the rest.".into()),
        );
        notes.extend(
            (skip + index == 0 && !pieces.quoted.is_empty())
                .then(|| "It quotes or forwards other mail, which get_message shows.".into()),
        );
        let turn = Turn { heading, text: text.into(), note: notes.join(" ") };
        if index > 0 && cost(&turn) > room {
            break;
        }
        room = room.saturating_sub(cost(&turn));
        messages.push(turn);
        if context::time_left() < Duration::from_secs(20) {
            break;
        }
    }
    let cursor = (messages.len() < rest.len()).then(|| (skip + messages.len()).to_string());
    if cursor.is_some() {
        summary += " The latest are not on this page: pass `cursor`.";
    }
    Ok(Conversation { summary, untrusted: UNTRUSTED, messages, cursor })
}
