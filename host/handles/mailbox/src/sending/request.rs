//! What a plugin asks to have drafted: its limits, its subject and its recipients.

use haft_text::header::one_line;
use haft_types::ToolError;
use serde::Deserialize;

use super::{
    Attachment,
    frozen::Envelope,
    quoting,
    sources::{Copied, Forward},
};
use crate::{
    account::Account,
    address::Address,
    header::{Header, Person},
};

const MAX_RECIPIENTS: usize = 100;
const MAX_SUBJECT_CHARS: usize = 500;
pub(super) const MAX_EVIDENCE_CHARS: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ATTACHMENTS: usize = 50;
pub(super) const MAX_ATTACHED_BYTES: usize = 25 << 20;

/// As `wit/mailbox.wit` describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Request {
    pub account: Option<String>,
    pub claim: Option<String>,
    pub(super) text: String,
    pub(super) html: Option<String>,
    pub(super) evidence: String,
    subject: Option<String>,
    reply_all: bool,
    to: Vec<String>,
    cc: Vec<String>,
    bcc: Vec<String>,
    pub(super) forward: Option<Forward>,
    pub(super) copies: Vec<Copied>,
    sources: Vec<String>,
    /// A person's edit is never a retry. No plugin can say that it is one.
    #[serde(skip)]
    pub is_edit: bool,
}

impl Request {
    /// The ids of the messages that it takes something from.
    pub(crate) fn source_ids(&self) -> impl Iterator<Item = &str> {
        let forwarded = self.forward.iter().map(|forward| &forward.id);
        let copied = self.copies.iter().map(|copy| &copy.id);
        forwarded.chain(copied).chain(&self.sources).map(String::as_str)
    }

    pub(super) fn check(&self, attachments: &[Attachment]) -> Result<(), ToolError> {
        let attached: usize = attachments.iter().map(|attachment| attachment.content.len()).sum();
        let faults = [
            (
                self.text.trim().is_empty() && self.forward.is_none(),
                "`text` is empty. Give the mail's text, also when there is `html`.".into(),
            ),
            (
                self.evidence.trim().is_empty(),
                "`evidence` is empty. Name the messages and fields that the draft relies on, for \
                 the person who reviews it."
                    .into(),
            ),
            (
                self.evidence.chars().count() > MAX_EVIDENCE_CHARS,
                format!("`evidence` is longer than {MAX_EVIDENCE_CHARS} characters. Shorten it."),
            ),
            (
                self.html.iter().chain([&self.text]).any(|text| text.len() > MAX_TEXT_BYTES),
                "`text` and `html` may have 1MiB each. Attach the rest.".into(),
            ),
            (
                self.forward.iter().any(|forward| forward.text.len() > MAX_TEXT_BYTES),
                "a message with more than 1MiB of text can't be forwarded. Attach it whole.".into(),
            ),
            (
                self.forward.is_some() && self.claim.is_some(),
                "a forward starts a new conversation, so it has no `claim`. To send a message \
                 within a reply, attach it."
                    .into(),
            ),
            (
                self.subject.iter().any(|subject| subject.chars().count() > MAX_SUBJECT_CHARS),
                format!("`subject` is longer than {MAX_SUBJECT_CHARS} characters. Shorten it."),
            ),
            (
                attachments.len() + self.copies.len() > MAX_ATTACHMENTS
                    || self.sources.len() > MAX_ATTACHMENTS
                    || attached > MAX_ATTACHED_BYTES,
                format!(
                    "a mail may have {MAX_ATTACHMENTS} attachments, of 25MiB in all. Attach less."
                ),
            ),
            (
                self.claim.is_none() && self.reply_all,
                "`reply_all` needs a `claim`. Claim the thread first.".into(),
            ),
        ];
        faults
            .into_iter()
            .find(|(found, _)| *found)
            .map_or(Ok(()), |(_, message): (_, String)| Err(ToolError::invalid(message)))
    }

    pub(super) fn subject(
        &self,
        parent: Option<&Header>,
        forwarded: Option<&Header>,
    ) -> Result<String, ToolError> {
        let given = self.subject.as_deref().map(one_line).filter(|subject| !subject.is_empty());
        let of_forward =
            || forwarded.map(|original| one_line(&format!("Fwd: {}", original.subject)));
        match (given.or_else(of_forward), parent) {
            (Some(subject), _) => Ok(subject),
            (None, Some(parent)) if quoting::has_reply_prefix(&parent.subject) => {
                Ok(parent.subject.clone())
            }
            (None, Some(parent)) => Ok(one_line(&format!("Re: {}", parent.subject))),
            (None, None) => Err(ToolError::invalid(
                "a new mail needs a `subject`. To answer a thread, claim it first.",
            )),
        }
    }

    /// `to` replaces whom a reply would go to. `cc` and `bcc` add to it.
    pub(super) fn envelope(
        &self,
        account: &Account,
        parent: Option<&Header>,
    ) -> Result<Envelope, ToolError> {
        let others = |people: &[Person]| -> Vec<String> {
            people
                .iter()
                .map(|person| person.address.clone())
                .filter(|address| !account.is_own(address))
                .collect()
        };
        let mut to = self.to.clone();
        let mut cc = Vec::new();
        if let Some(parent) = parent {
            if to.is_empty() {
                // Our own mail is followed up with those whom it went to.
                to = [&parent.reply_to[..], parent.from.as_slice()]
                    .into_iter()
                    .map(others)
                    .find(|found| !found.is_empty())
                    .unwrap_or_else(|| {
                        if account.is_own(parent.sender()) {
                            others(&parent.to)
                        } else {
                            Vec::new()
                        }
                    });
            }
            if self.reply_all {
                cc = [others(&parent.to), others(&parent.cc)].concat();
            }
        }
        cc.extend_from_slice(&self.cc);
        if to.is_empty() {
            return Err(ToolError::invalid("there is nobody to send this to. Give `to`."));
        }
        if to.len() + cc.len() + self.bcc.len() > MAX_RECIPIENTS {
            return Err(ToolError::invalid(format!(
                "a mail may have {MAX_RECIPIENTS} recipients. Name fewer."
            )));
        }
        let mut taken: Vec<Address> = Vec::new();
        let mut once = |texts: &[String]| -> Result<Vec<Address>, ToolError> {
            let start = taken.len();
            for text in texts {
                let address = Address::parse(text).map_err(|why| {
                    ToolError::invalid(match self.is_edit {
                        true => format!("{why}."),
                        false => format!(
                            "{why}. If it comes from the thread, give `to` and `cc` yourself, \
                             without `reply_all`."
                        ),
                    })
                })?;
                if !taken.iter().any(|known| known.is(address.as_str())) {
                    taken.push(address);
                }
            }
            Ok(taken[start..].to_vec())
        };
        Ok(Envelope {
            from: account.address.clone(),
            to: once(&to)?,
            cc: once(&cc)?,
            bcc: once(&self.bcc)?,
        })
    }
}
