//! What a person can do with a draft that waits for approval.

use std::sync::Arc;

use haft_sandbox::Approvals;
use haft_types::ToolError;

use crate::{grant::MailboxGrant, sending};

#[async_trait::async_trait]
impl Approvals for MailboxGrant {
    fn digest(&self) -> &str {
        &self.digest
    }

    async fn recheck(self: Arc<Self>, approval: &str) -> Result<(), ToolError> {
        sending::recheck(&self, approval).await
    }

    async fn revise(
        self: Arc<Self>,
        approval: &str,
        person: &str,
        edit: serde_json::Value,
    ) -> Result<String, ToolError> {
        sending::revise(self, approval, person, edit).await
    }

    async fn carry_out(self: Arc<Self>, approval: &str, person: &str) -> Result<String, ToolError> {
        Ok(sending::approve(self, approval, person).await?.summary)
    }
}
