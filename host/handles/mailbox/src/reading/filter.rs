//! What a listing is asked for, and the part of that which headers can answer.

use haft_types::ToolError;
use serde::Deserialize;

use super::label;
use crate::{
    account::Account,
    header::{Header, Person},
};

const MAX_WORDS: usize = 16;
const MAX_TEXT_BYTES: usize = 1000;

/// As `wit/mailbox.wit` describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    pub account: Option<String>,
    pub folder: Option<String>,
    pub words: Vec<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub unread: Option<bool>,
    pub label: Option<String>,
    pub without_label: Option<String>,
    pub has_attachment: Option<bool>,
    pub attachment: Option<String>,
    pub limit: Option<usize>,
    /// A message's id, or a cursor.
    pub before: Option<String>,
}

/// Whether `text` has `wanted`, in any case.
pub(super) fn contains(text: &str, wanted: &str) -> bool {
    text.to_lowercase().contains(&wanted.trim().to_lowercase())
}

fn is_named<'a>(mut people: impl Iterator<Item = &'a Person>, wanted: &str) -> bool {
    people.any(|person| contains(&format!("{} <{}>", person.name, person.address), wanted))
}

/// Whether a word is in a message's subject, or in the name or address of someone on it.
pub(super) fn header_has(header: &Header, word: &str) -> bool {
    contains(&header.subject, word)
        || is_named(header.from.iter().chain(&header.to).chain(&header.cc), word)
}

impl Filter {
    pub(super) fn check(&self, account: &Account) -> Result<(), ToolError> {
        let mut texts = self.words.iter().chain(&self.from).chain(&self.to).chain(&self.attachment);
        if self.words.len() > MAX_WORDS || texts.any(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(ToolError::invalid(format!(
                "a search has at most {MAX_WORDS} words, of {MAX_TEXT_BYTES} bytes each. Use \
                 fewer."
            )));
        }
        if account.is_pop3() && self.unread.is_some() {
            return Err(ToolError::invalid(
                "this mailbox is read over POP3, which doesn't say what is unread. Leave `unread` \
                 out, and mark what is done with a label.",
            ));
        }
        if account.is_pop3() && self.is_about_attachments() {
            return Err(ToolError::invalid(
                "this mailbox is read over POP3, which doesn't say what is attached. Leave \
                 `has_attachment` and `attachment` out, and read each message.",
            ));
        }
        for label in self.label.iter().chain(&self.without_label) {
            label::check(label)?;
        }
        Ok(())
    }

    pub(super) fn is_about_attachments(&self) -> bool {
        self.has_attachment.is_some() || self.attachment.is_some()
    }

    /// Applies all but `words` and the conditions on attachments, whatever the server has said.
    pub(super) fn admits(&self, header: &Header) -> bool {
        !header.flags.deleted
            && self.since.is_none_or(|since| header.arrived >= since)
            && self.until.is_none_or(|until| header.arrived < until)
            && self.unread.is_none_or(|unread| header.flags.unread == unread)
            && self.from.iter().all(|from| is_named(header.from.iter(), from))
            && self.to.iter().all(|to| is_named(header.to.iter().chain(&header.cc), to))
            && self.label.iter().all(|wanted| label::has(header, wanted.trim()))
            && !self.without_label.iter().any(|unwanted| label::has(header, unwanted.trim()))
    }

    pub(super) fn admits_attachments(&self, names: &[String]) -> bool {
        self.has_attachment.is_none_or(|wanted| wanted != names.is_empty())
            && self.attachment.iter().all(|part| names.iter().any(|name| contains(name, part)))
    }
}
