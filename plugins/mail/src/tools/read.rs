//! `get_message` and `get_thread`

use std::time::Duration;

use haft_sdk::{Read, Result, context, fit, mailbox::Mailbox, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    UNTRUSTED, cost, is_false,
    opened::{Heading, Opened, open},
    room_beside,
};

/// In a thread, each message's text gets at least this much before it is cut.
const LEAST_SHARE: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// From list_messages.
    pub id: String,
    pub cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Message {
    summary: String,
    untrusted: &'static str,
    #[serde(flatten)]
    heading: Heading,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    message_id: Option<String>,
    /// All that the sender wrote or forwarded, and any quote that may hold words of theirs.
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    signature: String,
    /// Earlier mail that is quoted, unchanged, below the text.
    #[serde(skip_serializing_if = "String::is_empty")]
    quoted: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Read one message: its `text`, with a plain `signature` and unchanged `quoted` mail set apart,
/// and a list of its attachments. It stays unread. For the whole conversation use get_thread, and
/// for an attachment get_attachment_text. Empty `text` on the first page means that it has only
/// attachments or pictures.
#[tool]
pub fn get_message(mailbox: Mailbox<Read>, args: Which) -> Result<Message> {
    let start = haft_sdk::fit::skip(args.cursor.as_deref())?;
    let message = mailbox.summary(&args.id)?;
    let Opened { heading, pieces, notes } = open(&mailbox, &message, None)?;
    let mut summary = format!(
        "A message in {}, with {}.",
        message.folder,
        fit::count(heading.attachments.len(), "attachment", "attachments")
    );
    for note in notes {
        summary += &format!(" {note}");
    }
    if !pieces.signature.is_empty() {
        summary += " Its signature is set apart in `signature`.";
    }
    if !pieces.quoted.is_empty() {
        summary += " The earlier mail that it quotes is set apart in `quoted`.";
    }

    // The cursor counts through the three pieces as if they were one text.
    let mut room = room_beside(&(&summary, UNTRUSTED, &heading, &message.message_id)).max(100);
    let mut passed = 0;
    let mut next = None;
    let [text, signature, quoted] = [pieces.text, pieces.signature, pieces.quoted].map(|piece| {
        let skipped = piece.ceil_char_boundary(start.saturating_sub(passed));
        let shown = if next.is_some() { "" } else { fit::start(&piece[skipped..], room) };
        if skipped + shown.len() < piece.len() {
            next = next.or(Some(passed + skipped + shown.len()));
        }
        room -= fit::cost(shown);
        passed += piece.len();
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
    #[serde(skip_serializing_if = "String::is_empty")]
    signature: String,
    /// What is set apart, cut or unreadable.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Conversation {
    summary: String,
    untrusted: &'static str,
    messages: Vec<Turn>,
    /// True when some of the thread's messages may be missing.
    #[serde(skip_serializing_if = "is_false")]
    partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Read a message's conversation from all folders, oldest first. Do this before you answer. Quoted
/// mail is left out and long messages are cut, as each `note` says; get_message has all of one.
#[tool]
pub fn get_thread(mailbox: Mailbox<Read>, args: Which) -> Result<Conversation> {
    let skip = haft_sdk::fit::skip(args.cursor.as_deref())?;
    let thread = mailbox.thread(&args.id)?;
    let mut summary =
        format!("{} in this thread.", fit::count(thread.messages.len(), "message", "messages"));
    if !thread.complete {
        summary += " Not all of the mailbox could be searched, so some may be missing.";
    }
    let rest = thread.messages.get(skip..).unwrap_or_default();
    let mut room = room_beside(&(&summary, UNTRUSTED));
    let mut messages = Vec::new();
    for (index, message) in rest.iter().enumerate() {
        let Opened { mut heading, pieces, mut notes } =
            open(&mailbox, message, Some(&thread.messages))?;
        let beside_text = cost(&(&heading, &pieces.signature, &notes)) + 200;
        let left = room.saturating_sub(beside_text);
        let share = (room / (rest.len() - index)).saturating_sub(beside_text).max(LEAST_SHARE);
        let text = fit::start(&pieces.text, if index == 0 { share.min(left) } else { share });
        if text.len() < pieces.text.len() {
            heading.incomplete = true;
            notes.push("The text is cut: get_message has the rest.".into());
        }
        if !pieces.quoted.is_empty() {
            notes.push("Earlier mail that it quotes is left out: get_message has it.".into());
        }
        let turn =
            Turn { heading, text: text.into(), signature: pieces.signature, note: notes.join(" ") };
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
    Ok(Conversation { summary, untrusted: UNTRUSTED, messages, partial: !thread.complete, cursor })
}
