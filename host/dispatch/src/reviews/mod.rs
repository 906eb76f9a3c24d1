//! From a stored approval to what a person is shown, through the capability that queued it.

mod call;
mod context;
mod lines;
mod outcome;

use std::sync::Arc;

pub use call::flow_question_in;
use call::{CALL, add_flow, review_call};
pub use context::read_context;
use haft_sandbox::{
    Capability,
    review::{ApprovalKind, Review, Settling},
};
use haft_store::Approval;
use haft_types::{ToolError, text};
pub use lines::review_lines;
pub use outcome::call_outcome;

/// The kinds of approval that some capabilities queue. Calls that wait are a further kind, which is always there.
pub struct ApprovalKinds(Vec<&'static dyn ApprovalKind>);

impl ApprovalKinds {
    pub fn of(capabilities: &[Arc<dyn Capability>]) -> Self {
        Self(capabilities.iter().filter_map(|capability| capability.approval_kind()).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static dyn ApprovalKind> {
        self.0.iter().copied()
    }

    /// Those whose actions can have an unknown outcome.
    pub fn settling(&self) -> Vec<(&'static dyn ApprovalKind, &'static Settling)> {
        self.iter().filter_map(|kind| Some((kind, kind.settling()?))).collect()
    }

    /// Names all that can wait, for the text of an empty queue.
    pub fn plurals(&self) -> Vec<&'static str> {
        self.iter().map(|kind| kind.wording().plural).chain([CALL.plural]).collect()
    }

    /// The kind that queued an approval, or `None` for a call. It fails if this build lacks the capability.
    pub fn find(
        &self,
        approval: &Approval,
    ) -> Result<Option<&'static dyn ApprovalKind>, ToolError> {
        if approval.kind == Approval::CALL {
            return Ok(None);
        }
        self.iter().find(|kind| kind.name() == approval.kind).map(Some).ok_or_else(|| {
            ToolError::conflict(format!(
                "it is a `{}`, and this Haft has no capability for those. Use the Haft that \
                 queued it.",
                text::clip(&approval.kind, 80)
            ))
        })
    }

    pub fn review(&self, approval: &Approval) -> Result<Review, ToolError> {
        let mut review = match self.find(approval)? {
            Some(kind) => kind.review(approval)?,
            None => review_call(approval),
        };
        if let Some(question) = flow_question_in(approval) {
            add_flow(&mut review, question);
        }
        Ok(review)
    }
}
