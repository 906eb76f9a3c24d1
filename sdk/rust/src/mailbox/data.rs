//! What the host says about mail, and what it is asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Account {
    pub account: String,
    pub address: String,
    pub access: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Folder {
    pub name: String,
    /// inbox, sent, drafts, archive, junk or trash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Person {
    /// Whatever the sender wrote. It may be empty, or look like another address.
    #[serde(default)]
    pub name: String,
    pub address: String,
}

/// A message's headers.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    pub id: String,
    pub folder: String,
    /// RFC 3339.
    pub date: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Person>,
    pub to: Vec<Person>,
    pub cc: Vec<Person>,
    pub reply_to: Vec<Person>,
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<bool>,
    pub answered: bool,
    #[serde(default)]
    pub flagged: bool,
    /// Whether a program or a list sent it.
    pub automatic: bool,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Each must occur.
    pub words: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    /// A message's id, or a page's cursor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
}

/// A [`Filter`] with further conditions. Make one with `Search::from(filter)`, and then set them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Search {
    #[serde(flatten)]
    pub filter: Filter,
    /// Part of the address or name of someone in To or Cc.
    pub to: Option<String>,
    /// Only mail that arrived before then, in seconds since 1970.
    pub until: Option<i64>,
    pub has_attachment: Option<bool>,
    /// Part of an attachment's name.
    pub attachment: Option<String>,
}

impl From<Filter> for Search {
    fn from(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Page {
    pub folder: String,
    pub messages: Vec<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    pub searched_bodies: bool,
    /// The reasons why matches may have been missed. It is empty after a full search.
    #[serde(default)]
    pub partial: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Thread {
    /// Oldest first.
    pub messages: Vec<Summary>,
    /// False if only a folder's newest messages could be looked at.
    pub complete: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Claim {
    pub claim: String,
    pub expires_at: String,
    /// The id of the message that a draft will answer.
    pub replies_to: String,
    pub participants: Vec<String>,
    pub messages: Vec<Summary>,
}

/// What to draft.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// For the reviewer. It stays out of the mail.
    pub evidence: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub reply_all: bool,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
}

/// A [`Request`] that takes something from other messages. Make one with `Outgoing::from(request)`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outgoing {
    #[serde(flatten)]
    pub request: Request,
    pub forward: Option<Forward>,
    pub copies: Vec<Copied>,
    /// The ids of any other messages that its attachments came from, so that warnings cover them.
    pub sources: Vec<String>,
}

impl From<Request> for Outgoing {
    fn from(request: Request) -> Self {
        Self { request, ..Self::default() }
    }
}

/// A message that goes below a draft's text. The host writes its sender, date and subject.
#[derive(Clone, Debug, Serialize)]
pub struct Forward {
    pub id: String,
    /// Its text, which the plugin has read.
    pub text: String,
}

/// A part of another message, which the host fetches and attaches.
#[derive(Clone, Debug, Serialize)]
pub struct Copied {
    pub id: String,
    /// From `parts`, or empty for the whole message.
    pub section: String,
    /// The name that the recipient sees.
    pub name: String,
}

/// Where a message is after a move.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Moved {
    pub folder: String,
    /// Its new id, if the server showed it.
    pub id: Option<String>,
}

/// A draft, read back from its frozen bytes.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Preview {
    pub draft: String,
    /// open, queued, expired, sending, sent, unknown, rejected or closed.
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    pub warnings: Vec<Warning>,
    pub from: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    /// The recipients outside the organisation.
    pub external: Vec<String>,
    pub subject: String,
    pub attachments: Vec<Attached>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replies_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_message_at: Option<String>,
    pub thread: Vec<Earlier>,
    pub message_id: String,
    pub expires_at: String,
    pub evidence: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Attached {
    pub name: String,
    pub media_type: String,
    pub size: u64,
}

/// A message in a draft's thread.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Earlier {
    pub id: String,
    pub date: String,
    pub from: String,
    pub subject: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Sent {
    pub summary: String,
    pub draft: String,
    pub state: String,
    pub message_id: String,
    pub recipients: Vec<String>,
    pub sent_at: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Probe {
    pub protocol: String,
    pub server: String,
    pub ok: bool,
    pub detail: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Provider {
    pub provider: String,
    pub title: String,
    pub domains: Vec<String>,
    pub imap: String,
    pub pop3: String,
    pub smtp: String,
    pub sign_in: String,
}
