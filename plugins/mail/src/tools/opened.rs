//! A message that has been fetched and read, as `get_message` and `get_thread` share it.

use haft_sdk::{
    Read, Result, context, fit,
    mailbox::{Mailbox, Summary},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{addresses, is_false};
use crate::{
    extract::{Budget, Container},
    mime::{self, Mail},
    split::{Original, Pieces, Sender, may_quote, split},
};

/// A larger attached mail isn't fetched just to name its attachments.
const MAX_LISTED_BYTES: u64 = 2 << 20;

#[derive(Serialize, JsonSchema)]
pub struct Attachment {
    index: usize,
    name: String,
    media_type: String,
    /// In bytes, roughly.
    size: u64,
    /// A picture shown within the text.
    #[serde(skip_serializing_if = "is_false")]
    inline: bool,
    /// For an attached mail, the names of its own attachments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    contains: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Heading {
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
    #[serde(skip_serializing_if = "is_false")]
    automatic: bool,
    pub attachments: Vec<Attachment>,
    /// True when some of it is hidden, cut or unreadable. The summary or its note says what.
    #[serde(skip_serializing_if = "is_false")]
    pub incomplete: bool,
}

pub struct Opened {
    pub heading: Heading,
    pub pieces: Pieces,
    /// A sentence for each thing that was left out.
    pub notes: Vec<String>,
}

/// `thread` is the message's thread, if that is known already.
pub fn open(
    mailbox: &Mailbox<Read>,
    message: &Summary,
    thread: Option<&[Summary]>,
) -> Result<Opened> {
    let mail = Mail::fetch(mailbox, message)?;
    let body = mail.body()?;
    let mut notes = body.notes();

    let each = mail.attachments.iter().enumerate();
    let mut attachments: Vec<_> = each.map(|(index, one)| describe(&mail, index, one)).collect();
    attachments.truncate(fit::items(&attachments, context::result_budget() / 2));
    if attachments.len() < mail.attachments.len() {
        let count = mail.attachments.len();
        notes.push(format!("It has {count} attachments; get the unlisted ones by index."));
    }

    let (from, from_name) =
        message.from.clone().map(|from| (from.address, from.name)).unwrap_or_default();
    let original =
        may_quote(&body.text).then(|| original(mailbox, message, &mail, thread)).flatten();
    let mut pieces = split(&body.text, &Sender::new(&from_name, &from), original.as_ref());
    if let Some(invitation) = mail.invitation()? {
        pieces.text = format!("{}\n\n{}", pieces.text, invitation.text).trim_start().into();
        notes.extend(invitation.notes());
    }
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
        incomplete: !notes.is_empty(),
    };
    Ok(Opened { heading, pieces, notes })
}

fn describe(mail: &Mail<'_>, index: usize, attachment: &mime::Attachment) -> Attachment {
    let is_mail = attachment.media_type == "message/rfc822" || attachment.name.ends_with(".eml");
    let inner_names = || {
        let inner = Container::open(mail.file(attachment).ok()?, &Budget::default()).ok()?;
        Some(inner.names().iter().take(20).map(|name| fit::clip(name, 100)).collect())
    };
    Attachment {
        index,
        name: fit::clip(&attachment.name, 200),
        media_type: fit::clip(&attachment.media_type, 100),
        size: attachment.size,
        inline: attachment.is_inline,
        contains: (is_mail && attachment.size <= MAX_LISTED_BYTES)
            .then(inner_names)
            .flatten()
            .unwrap_or_default(),
    }
}

/// The message that `mail` answers, if it is in a granted folder and can be read.
fn original<'a>(
    mailbox: &Mailbox<Read>,
    message: &'a Summary,
    mail: &Mail<'_>,
    thread: Option<&[Summary]>,
) -> Option<Original<'a>> {
    let answered = mail.field("in-reply-to")?;
    let is_answered = |other: &&Summary| {
        let named =
            other.message_id.as_ref().is_some_and(|id| answered.contains(&format!("<{id}>")));
        named && other.message_id != message.message_id
    };
    let parent = match thread {
        Some(thread) => thread.iter().find(is_answered)?.clone(),
        None => mailbox.thread(&message.id).ok()?.messages.iter().find(is_answered)?.clone(),
    };
    let text = Mail::fetch(mailbox, &parent).ok()?.body().ok()?.text;
    Some(Original { text, subject: parent.subject, reply_subject: &message.subject })
}
