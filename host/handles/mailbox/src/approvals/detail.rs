//! The unchanging facts of a draft, as its preview has them and its approval stores them.

use haft_store::Approval;
use haft_types::ToolError;
use serde::{Deserialize, Serialize};

use crate::sending::Warning;

/// As JSON this is a stored format, and part of `preview` in `wit/mailbox.wit`. A new field needs a default.
#[derive(Deserialize, Serialize)]
pub(crate) struct Detail {
    pub draft: String,
    /// The mailbox's name in the config.
    pub account: String,
    pub from: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    /// The recipients outside the mailbox's own domains.
    pub external: Vec<String>,
    pub subject: String,
    pub message_id: String,
    pub text: String,
    pub html: Option<String>,
    pub attachments: Vec<Attached>,
    /// The id of the message that it answers.
    pub replies_to: Option<String>,
    pub forwards: Option<String>,
    pub thread: Vec<Earlier>,
    pub last_message_at: Option<String>,
    pub warnings: Vec<Warning>,
    pub evidence: String,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Attached {
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub digest: String,
}

/// A message in the draft's thread.
#[derive(Deserialize, Serialize)]
pub(crate) struct Earlier {
    pub id: String,
    pub date: String,
    pub from: String,
    pub subject: String,
}

impl Detail {
    pub(super) fn of(approval: &Approval) -> Result<Self, ToolError> {
        serde_json::from_str(&approval.detail).map_err(|_| {
            ToolError::conflict("its record in Haft's state is damaged. Run `haft reject` on it.")
        })
    }

    /// Each kind of recipient: its label, its key in an edit, and the addresses.
    pub(super) fn recipients(&self) -> [(&'static str, &'static str, &[String]); 3] {
        [("To", "to", &self.to), ("Cc", "cc", &self.cc), ("Bcc", "bcc", &self.bcc)]
    }
}
