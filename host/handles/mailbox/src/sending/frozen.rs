//! A draft as it is stored. Nothing in it changes once it is made.

use haft_store::Store;
use haft_types::{ToolError, id};
use serde::{Deserialize, Serialize};

use super::{claim::Claim, from_json, marks::Marks, sources::Sources, to_json, warnings::Warning};
use crate::{
    address::Address,
    location::MessageLocation,
    store::{DraftRecord, DraftStore},
};

#[derive(Deserialize, Serialize)]
pub(super) struct Envelope {
    pub from: Address,
    pub to: Vec<Address>,
    pub cc: Vec<Address>,
    pub bcc: Vec<Address>,
}

impl Envelope {
    pub(super) fn recipients(&self) -> Vec<&Address> {
        self.to.iter().chain(&self.cc).chain(&self.bcc).collect()
    }

    /// A digest of exactly what would be sent, and to whom.
    pub(super) fn seal(&self, message: &[u8]) -> String {
        id::digest([to_json(self).as_bytes(), b"\n", message])
    }
}

/// The copy in the Drafts folder.
#[derive(Deserialize, Serialize)]
pub(super) struct Filed {
    pub place: MessageLocation,
    /// Of the copy as the server returned it, since some rewrite what they are given.
    pub digest: String,
}

/// This is stored. A new field needs a default.
#[derive(Deserialize, Serialize)]
pub(super) struct Facts {
    pub envelope: Envelope,
    pub seal: String,
    pub evidence: String,
    pub claim: Option<Claim>,
    #[serde(default)]
    pub sources: Sources,
    /// The claim's, or else from when the draft was made.
    pub marks: Marks,
    pub filed: Option<Filed>,
    /// Those that come from its text. The others are worked out when they are needed.
    pub warnings: Vec<Warning>,
    /// The flow guard's marks of whoever wrote it.
    #[serde(default = "unknown_reads")]
    pub read: haft_types::Marks,
}

fn unknown_reads() -> haft_types::Marks {
    haft_types::Marks::unknown("an earlier draft")
}

pub(super) struct Frozen {
    pub record: DraftRecord,
    pub facts: Facts,
    pub message: Vec<u8>,
    /// As of when it was loaded.
    pub follows_rejection: bool,
}

impl Frozen {
    pub(super) async fn load(store: &Store, record: DraftRecord) -> Result<Self, ToolError> {
        let (facts, message) = store.frozen(&record.id).await?.unwrap_or_default();
        let facts: Facts = from_json(&facts)?;
        if facts.envelope.seal(&message) != facts.seal {
            return Err(ToolError::conflict(
                "the draft's recipients or its message were changed in Haft's state. Write a new \
                 draft.",
            ));
        }
        Ok(Self {
            follows_rejection: store.follows_rejection(&record).await?,
            record,
            facts,
            message,
        })
    }
}
