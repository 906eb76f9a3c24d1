//! Mail. `wit/mailbox.wit` has each operation's errors and limits.

mod data;

use std::marker::PhantomData;

pub use data::*;
pub use host::{Attachment, Part};

use crate::{
    Error, Read, Result, Rights, bindings::haft::plugin::mailbox as host, error::decode, rights,
    tool::handle,
};

rights! {
    Label = ["label"];
    /// The right to move messages, and to mark them as read or flagged.
    Organize = ["organize"];
    /// The right to make drafts.
    Draft = ["draft"];
    /// The right to read, claim threads and make drafts.
    ReadDraft = ["read", "draft"];
    /// The right to look at the caller's own drafts.
    Inspect = ["preview"];
}

/// The right to make drafts and commit them, and to send without approval if that was granted.
pub struct Commit;

impl Rights for Commit {
    const NAMES: &[&str] = &["draft"];
    const IF_GRANTED: &[&str] = &["send"];
}

/// The right to make drafts, and to take from other messages for them if `read` was granted.
pub struct DraftFromMail;

impl Rights for DraftFromMail {
    const NAMES: &[&str] = &["draft"];
    const IF_GRANTED: &[&str] = &["read"];
}

pub trait CanRead {}
pub trait CanDraft {}

impl CanRead for Read {}
impl CanRead for ReadDraft {}
impl CanDraft for Draft {}
impl CanDraft for ReadDraft {}
impl CanDraft for Commit {}
impl CanDraft for DraftFromMail {}
impl CanRead for DraftFromMail {}

/// The mailboxes in one slot.
pub struct Mailbox<R> {
    handle: host::Mailbox,
    rights: PhantomData<R>,
}

handle!(Mailbox, "mailbox");

/// The providers whose servers Haft knows, with the settings for an address at `domain`.
pub fn providers(domain: &str) -> Result<Vec<Provider>> {
    decode(Ok(host::providers(domain)))
}

impl<R> Mailbox<R> {
    pub fn accounts(&self) -> Result<Vec<Account>> {
        decode(Ok(self.handle.accounts()))
    }
}

impl<R: CanRead> Mailbox<R> {
    pub fn folders(&self, account: Option<&str>) -> Result<Vec<Folder>> {
        decode(self.handle.folders(account))
    }

    pub fn search(&self, filter: &Filter) -> Result<Page> {
        decode(self.handle.search(&serde_json::to_string(filter)?))
    }

    /// As [`search`](Self::search), with more conditions.
    pub fn find(&self, search: &Search) -> Result<Page> {
        decode(self.handle.search(&serde_json::to_string(search)?))
    }

    pub fn summary(&self, id: &str) -> Result<Summary> {
        decode(self.handle.summary(id))
    }

    pub fn thread(&self, id: &str) -> Result<Thread> {
        decode(self.handle.thread(id))
    }

    /// Empty when only the whole message can be read.
    pub fn parts(&self, id: &str) -> Result<Vec<Part>> {
        self.handle.parts(id).map_err(Error::from_host)
    }

    /// The empty section is the whole message.
    pub fn read(&self, id: &str, section: &str, limit: u32) -> Result<Vec<u8>> {
        self.handle.read(id, section, limit).map_err(Error::from_host)
    }

    pub fn probe(
        &self,
        account: Option<&str>,
        incoming: bool,
        outgoing: bool,
    ) -> Result<Vec<Probe>> {
        decode(self.handle.probe(account, incoming, outgoing))
    }
}

impl Mailbox<Label> {
    /// Returns whether the server keeps it. If not, Haft does.
    pub fn label(&self, id: &str, label: &str) -> Result<bool> {
        self.handle.label(id, label).map_err(Error::from_host)
    }

    /// Returns whether the message had it.
    pub fn unlabel(&self, id: &str, label: &str) -> Result<bool> {
        self.handle.unlabel(id, label).map_err(Error::from_host)
    }
}

impl Mailbox<Organize> {
    /// `folder` is a name or a role. The message gets a new id.
    pub fn move_to(&self, id: &str, folder: &str) -> Result<Moved> {
        decode(self.handle.move_to(id, folder))
    }

    /// `None` leaves that mark as it is.
    pub fn mark(&self, id: &str, read: Option<bool>, flagged: Option<bool>) -> Result<()> {
        self.handle.mark(id, read, flagged).map_err(Error::from_host)
    }
}

impl Mailbox<ReadDraft> {
    pub fn claim(&self, id: &str) -> Result<Claim> {
        decode(self.handle.claim(id))
    }
}

impl<R: CanDraft> Mailbox<R> {
    pub fn draft(&self, request: &Request, attachments: &[Attachment]) -> Result<Preview> {
        decode(self.handle.draft(&serde_json::to_string(request)?, attachments))
    }

    /// As [`draft`](Self::draft), with a forwarded message or copied attachments. Those need `read` too.
    pub fn compose(&self, outgoing: &Outgoing, attachments: &[Attachment]) -> Result<Preview> {
        decode(self.handle.draft(&serde_json::to_string(outgoing)?, attachments))
    }

    /// Only [`Commit`] can send with no approval. An `approval_required` error is for the caller: return it as it is.
    pub fn commit(&self, draft: &str) -> Result<Sent> {
        decode(self.handle.commit(draft))
    }
}

impl Mailbox<Inspect> {
    pub fn preview(&self, draft: &str) -> Result<Preview> {
        decode(self.handle.preview(draft))
    }
}
