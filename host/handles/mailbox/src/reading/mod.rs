//! What the `read`, `label` and `organize` rights allow, within a grant's folders.

mod filter;
mod label;
mod list;
mod organize;
mod sift;
mod thread;

use std::time::Duration;

pub(crate) use filter::Filter;
use haft_types::ToolError;
pub(crate) use label::Keyword;
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use thread::Thread;

use crate::{
    folder::Folder,
    grant::MailboxGrant,
    header::{Header, Person},
    imap::{Counts, Part},
    location::MessageLocation,
    session::Session,
};

/// After this a search returns what it has, with a cursor.
pub(crate) const SEARCH_TIME: Duration = Duration::from_secs(10);

const MAX_READ: usize = 64 << 20;

/// A connection, and the grant that bounds what is read through it.
pub(crate) struct Reader<'a> {
    pub grant: &'a MailboxGrant,
    pub session: &'a mut Session,
}

/// A message as `wit/mailbox.wit` describes it.
#[derive(Serialize)]
pub(crate) struct Summary {
    id: String,
    folder: String,
    date: String,
    from: Option<Person>,
    to: Vec<Person>,
    cc: Vec<Person>,
    reply_to: Vec<Person>,
    subject: String,
    message_id: Option<String>,
    size: u64,
    /// POP3 doesn't say.
    unread: Option<bool>,
    answered: bool,
    flagged: bool,
    automatic: bool,
    labels: Vec<String>,
}

impl Summary {
    fn new(header: Header, grant: &MailboxGrant) -> Self {
        Self {
            id: header.place.id(&grant.account.name),
            date: header.date(),
            folder: header.place.folder,
            from: header.from,
            to: header.to,
            cc: header.cc,
            reply_to: header.reply_to,
            subject: header.subject,
            message_id: header.message_id,
            size: header.size,
            unread: Some(header.flags.unread).filter(|_| !grant.account.is_pop3()),
            answered: header.flags.answered,
            flagged: header.flags.flagged,
            automatic: header.automatic.is_some(),
            labels: header.flags.labels,
        }
    }
}

pub(crate) fn gone() -> ToolError {
    ToolError::not_found(
        "that message has been moved or deleted. List the messages again to find its new id.",
    )
}

impl Reader<'_> {
    pub(crate) async fn folders(&mut self) -> Result<Value, ToolError> {
        let mut folders = self.session.folders();
        folders.retain(|folder| self.grant.sees(folder));
        let counts = match self.session {
            // Counting can be slow, so only the first are counted.
            Session::Imap(imap) => {
                imap.counts(&folders[..folders.len().min(200)], "MESSAGES UNSEEN").await?
            }
            Session::Pop3(pop3) => {
                vec![Counts { messages: Some(pop3.uids.len() as u32), ..Counts::default() }]
            }
        };
        let counts = counts.into_iter().chain(std::iter::repeat(Counts::default()));
        let each = folders.into_iter().zip(counts).map(|(folder, counts)| {
            json!({ "name": folder.name, "role": folder.role, "messages": counts.messages, "unread": counts.unread })
        });
        Ok(each.collect())
    }

    /// Opens a message's folder, if it is granted and its numbers still mean what they did.
    async fn enter(&mut self, place: &MessageLocation) -> Result<Folder, ToolError> {
        let folder = self.grant.folder(self.session.folders(), &place.folder)?;
        if self.session.open(&folder).await? != place.validity {
            return Err(ToolError::conflict(format!(
                "this id is stale: the server has renumbered `{}`, so it may now mean another \
                 message. List the messages again.",
                folder.name
            )));
        }
        Ok(folder)
    }

    pub(crate) async fn header(
        &mut self,
        place: &MessageLocation,
    ) -> Result<(Folder, Header), ToolError> {
        let folder = self.enter(place).await?;
        Ok((folder, self.session.headers(&[place.uid]).await?.pop().ok_or_else(gone)?))
    }

    pub(crate) async fn summary(&mut self, place: &MessageLocation) -> Result<Summary, ToolError> {
        let (_, header) = self.header(place).await?;
        self.summaries(vec![header]).await?.pop().ok_or_else(gone)
    }

    pub(crate) async fn summaries(
        &self,
        mut headers: Vec<Header>,
    ) -> Result<Vec<Summary>, ToolError> {
        label::add_kept(&self.grant.account, &mut headers).await?;
        Ok(headers.into_iter().map(|header| Summary::new(header, self.grant)).collect())
    }

    pub(crate) async fn parts(&mut self, place: &MessageLocation) -> Result<Vec<Part>, ToolError> {
        self.header(place).await?;
        match self.session {
            Session::Imap(imap) => imap.parts(place.uid).await,
            Session::Pop3(_) => Ok(Vec::new()),
        }
    }

    pub(crate) async fn read(
        &mut self,
        place: &MessageLocation,
        section: &str,
        limit: usize,
    ) -> Result<Vec<u8>, ToolError> {
        let numbered = section.len() <= 200
            && section.split('.').all(|number| {
                number.parse::<std::num::NonZeroU16>().is_ok() && !number.starts_with(['+', '0'])
            });
        self.enter(place).await?;
        let bytes = match self.session {
            Session::Pop3(pop3) if section.is_empty() => {
                pop3.read(place.uid, limit.min(MAX_READ)).await?
            }
            Session::Imap(imap) if numbered || matches!(section, "" | "TEXT") => {
                imap.read(place.uid, section, limit.min(MAX_READ)).await?
            }
            _ => {
                return Err(ToolError::invalid(
                    "a section is one that `parts` gave, or empty for the whole message.",
                ));
            }
        };
        bytes.ok_or_else(gone)
    }
}
