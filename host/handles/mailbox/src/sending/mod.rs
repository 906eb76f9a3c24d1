//! From a claim on a thread to a mail that is sent at most once.
//!
//! `claim` notes a thread and how far each folder had got. `draft` takes a `request`, fetches
//! any `sources`, has `compose` write the message, and freezes it. `warnings` says why a person should look, and
//! `review` is what they see, and may `revise`. `commit` sends or queues it, once `check` has found nothing changed.

mod check;
mod claim;
mod commit;
mod compose;
mod destination;
mod draft;
mod filing;
mod frozen;
mod look_alike;
mod marks;
mod mentions;
mod outcome;
mod quoting;
mod request;
mod review;
mod revise;
mod signature;
mod sources;
mod transmit;
mod warnings;

use std::sync::Arc;

pub(crate) use commit::approve;
pub(crate) use compose::Attachment;
use haft_sandbox::{Origin, Permit};
use haft_types::{Caller, ToolError};
pub(crate) use outcome::too_slow;
pub(crate) use request::Request;
pub(crate) use revise::{recheck, revise};
pub(crate) use warnings::Warning;

use crate::{grant::MailboxGrant, store::Holder};

/// Who is drafting, through which plugin, and under which grant.
#[derive(Clone)]
pub(crate) struct Author {
    pub caller: Arc<Caller>,
    pub origin: Arc<Origin>,
    pub grant: Arc<MailboxGrant>,
    /// The operation's. `None` for a person's edit, which is no tool's call.
    pub permit: Option<Arc<Permit>>,
}

pub(crate) fn holder(caller: &Caller, origin: &Origin) -> Holder {
    Holder { owner: caller.owner(), plugin: origin.plugin.clone() }
}

impl Author {
    fn gate_permit(&self) -> Result<&Permit, ToolError> {
        self.permit.as_deref().ok_or_else(ToolError::own_fault)
    }

    fn holder(&self) -> Holder {
        holder(&self.caller, &self.origin)
    }
}

/// Milliseconds since 1970, to the second.
pub(crate) fn instant(milliseconds: i64) -> String {
    haft_types::time::instant(milliseconds / 1000 * 1000)
}

fn to_json(facts: &impl serde::Serialize) -> String {
    serde_json::to_string(facts).expect("its maps have only string keys")
}

fn from_json<T: serde::de::DeserializeOwned>(facts: &str) -> Result<T, ToolError> {
    serde_json::from_str(facts).map_err(|_| {
        ToolError::conflict(
            "its record in Haft's state is damaged. Claim the thread again, and write a new draft.",
        )
    })
}
