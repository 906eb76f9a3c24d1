//! The part of a grant that queues things for a person to approve.

use std::sync::Arc;

use haft_types::ToolError;

/// For a grant whose operations can wait for a person. No plugin runs when that person decides.
#[async_trait::async_trait]
pub trait Approvals: Send + Sync {
    /// Changes whenever what the grant allows does. Each approval is bound to it.
    fn digest(&self) -> &str;

    /// Voids an approval if what it covers has gone stale.
    async fn recheck(self: Arc<Self>, approval: &str) -> Result<(), ToolError>;

    /// Replaces what waits with `person`'s edit of it. Returns the new approval's id.
    async fn revise(
        self: Arc<Self>,
        approval: &str,
        person: &str,
        edit: serde_json::Value,
    ) -> Result<String, ToolError>;

    /// Does what `person` has approved, and says what happened.
    async fn carry_out(self: Arc<Self>, approval: &str, person: &str) -> Result<String, ToolError>;
}
