//! What a person can do with a draft that waits for approval.

mod detail;
mod kind;
mod review;

use std::sync::Arc;

pub(crate) use detail::{Attached, Detail, Earlier};
use haft_sandbox::{
    Approvals,
    review::{ApprovalKind, Edit},
};
use haft_types::{Asset, ToolError};
pub use kind::DraftApprovals;

use crate::{grant::MailboxGrant, sending};

/// The mailbox with this name in the config.
fn asset(name: &str) -> Asset {
    Asset { kind: DraftApprovals.asset_kind().into(), name: name.into() }
}

/// Rewords the advice in an error from `sending`, which speaks to an agent.
fn for_a_person(mut error: ToolError) -> ToolError {
    error.message = error.message.replace("commit it again", "approve it again");
    error
}

#[async_trait::async_trait]
impl Approvals for MailboxGrant {
    fn digest(&self) -> &str {
        &self.digest
    }

    fn asset(&self) -> Asset {
        asset(&self.account.name)
    }

    fn acts_on(&self, address: &str) -> bool {
        self.account.key() == address
    }

    async fn recheck(self: Arc<Self>, approval: &str) -> Result<(), ToolError> {
        sending::recheck(&self, approval).await.map_err(for_a_person)
    }

    async fn revise(
        self: Arc<Self>,
        approval: &str,
        person: &str,
        edit: Edit,
    ) -> Result<String, ToolError> {
        sending::revise(self, approval, person, review::request(&edit)).await.map_err(for_a_person)
    }

    async fn carry_out(self: Arc<Self>, approval: &str, person: &str) -> Result<String, ToolError> {
        Ok(sending::approve(self, approval, person).await.map_err(for_a_person)?.summary)
    }
}
