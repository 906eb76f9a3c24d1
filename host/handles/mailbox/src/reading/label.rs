//! Labels: IMAP keywords where the server keeps them, and rows in Haft's state where it doesn't.

use haft_types::{
    ToolError,
    text::{clip, one_line},
};

use super::Reader;
use crate::{
    account::Account, header::Header, location::MessageLocation, session::Session, store::NoteStore,
};

const MAX_CHARS: usize = 64;
const MAX_PER_MESSAGE: usize = 50;

/// A label that is safe as a bare word in a command.
#[derive(Clone, PartialEq)]
pub(crate) struct Keyword(String);

impl Keyword {
    pub(super) fn new(label: &str) -> Option<Self> {
        let plain = |c: u8| c.is_ascii_alphanumeric() || b"-_./:".contains(&c);
        (!label.is_empty() && label.bytes().all(plain)).then(|| Self(label.into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn check(label: &str) -> Result<&str, ToolError> {
    let label = label.trim();
    // Mail programs act on these: one marks a message for deletion, and another trains the spam filter.
    if label.starts_with(['\\', '$']) || label.eq_ignore_ascii_case("junk") {
        return Err(ToolError::denied(format!(
            "`{}` is a system flag, which no tool may set. Use a plain word.",
            one_line(&clip(label, MAX_CHARS))
        )));
    }
    if label.is_empty() || label.chars().count() > MAX_CHARS || label.contains(char::is_control) {
        return Err(ToolError::invalid(format!(
            "a label is one line of 1 to {MAX_CHARS} characters."
        )));
    }
    Ok(label)
}

pub(super) fn has(header: &Header, label: &str) -> bool {
    header.flags.labels.iter().any(|known| known.to_lowercase() == label.to_lowercase())
}

pub(super) async fn add_kept(account: &Account, headers: &mut [Header]) -> Result<(), ToolError> {
    let prints: Vec<_> = headers.iter().map(Header::fingerprint).collect();
    for (message, label) in account.store()?.labels(&account.key(), &prints).await? {
        for (header, _) in headers.iter_mut().zip(&prints).filter(|(_, print)| **print == message) {
            if !has(header, &label) {
                header.flags.labels.push(label.clone());
            }
        }
    }
    Ok(())
}

impl Reader<'_> {
    /// Returns whether the server keeps it, so that people's mail programs show it too.
    pub(crate) async fn label(
        &mut self,
        place: &MessageLocation,
        label: &str,
    ) -> Result<bool, ToolError> {
        let label = check(label)?;
        let account = &self.grant.account;
        let (folder, mut header) = self.header(place).await?;
        add_kept(account, std::slice::from_mut(&mut header)).await?;
        if header.flags.labels.len() >= MAX_PER_MESSAGE && !has(&header, label) {
            return Err(ToolError::denied(format!(
                "this message has {MAX_PER_MESSAGE} labels, which is the most."
            )));
        }
        if let (Session::Imap(imap), Some(keyword)) = (&mut *self.session, Keyword::new(label))
            && imap.add_keyword(&folder, place, &keyword).await?
        {
            return Ok(true);
        }
        account.store()?.add_label(&account.key(), &header.fingerprint(), label).await?;
        Ok(false)
    }

    /// Takes a label off, wherever it is kept. Returns whether the message had it.
    pub(crate) async fn unlabel(
        &mut self,
        place: &MessageLocation,
        label: &str,
    ) -> Result<bool, ToolError> {
        let label = check(label)?;
        let account = &self.grant.account;
        let (folder, mut header) = self.header(place).await?;
        let on_server = header.flags.labels.iter().find(|known| known.eq_ignore_ascii_case(label));
        if let (Session::Imap(imap), Some(spelled)) = (&mut *self.session, on_server) {
            let keyword = Keyword::new(spelled).ok_or_else(|| {
                ToolError::denied("another program set this label, and only it can take it off.")
            })?;
            let now = imap.set_flag(&folder, place, keyword.as_str(), false).await?;
            if now.labels.contains(spelled) {
                return Err(ToolError::unavailable("the server kept the label."));
            }
        }
        add_kept(account, std::slice::from_mut(&mut header)).await?;
        account.store()?.remove_label(&account.key(), &header.fingerprint(), label).await?;
        Ok(has(&header, label))
    }
}
