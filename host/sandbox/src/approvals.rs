//! The part of a grant that queues things for a person to approve.

use std::sync::Arc;

use haft_types::{Asset, ToolError};

use crate::review::Edit;

/// For a grant whose operations can wait for a person. No plugin runs when that person decides.
///
/// Its capability needs an [`ApprovalKind`](crate::review::ApprovalKind) too. The errors here are worded for a person.
#[async_trait::async_trait]
pub trait Approvals: Send + Sync {
    /// Changes whenever what the grant allows does. Each approval is bound to it.
    fn digest(&self) -> &str;

    /// What it leads to. In the console, only a person who has this sees what was done with the grant.
    fn asset(&self) -> Asset;

    /// Whether it leads to this [`Unsettled::target`](crate::review::Unsettled::target).
    fn acts_on(&self, _target: &str) -> bool {
        false
    }

    /// Voids an approval if what it covers has gone stale.
    async fn recheck(self: Arc<Self>, approval: &str) -> Result<(), ToolError>;

    /// Replaces what waits with `person`'s edit of it. Returns the new approval's id.
    async fn revise(
        self: Arc<Self>,
        approval: &str,
        person: &str,
        edit: Edit,
    ) -> Result<String, ToolError>;

    /// Does what `person` has approved, and says what happened.
    async fn carry_out(self: Arc<Self>, approval: &str, person: &str) -> Result<String, ToolError>;
}
