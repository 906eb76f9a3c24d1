//! From a stored approval to what a person is shown, through the capability that queued it.

mod call;
mod lines;

use std::{sync::Arc, time::Duration};

pub use call::flow_question_in;
use call::{CALL, add_flow, review_call};
use haft_sandbox::{
    Capability,
    review::{ApprovalKind, Excerpt, Review, Settling},
};
use haft_store::Approval;
use haft_types::{Caller, ToolError, text};
pub use lines::review_lines;

use crate::{Dispatcher, MarksOf, Request};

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

/// Fetches as much of the text of a review's context as comes within `patience`.
///
/// The calls have `person`'s name and the role of whoever asked for the approval, so they show what the agent could see.
pub async fn read_context(
    dispatcher: Arc<Dispatcher>,
    person: &Caller,
    approval: &Approval,
    review: &Review,
    patience: Duration,
) -> Vec<Excerpt> {
    let Some(reader) = review.context.as_ref().and_then(|context| context.reader.as_ref()) else {
        return Vec::new();
    };
    let plugin = approval.binding.tool.split('.').next().unwrap_or_default();
    let tool = format!("{plugin}.{}", reader.tool);
    if dispatcher.registry().get(&tool).is_none_or(|tool| tool.effects.writes) {
        return Vec::new();
    }
    let caller = Arc::new(Caller { role: approval.binding.caller.role.clone(), ..person.clone() });
    let mut arguments = reader.arguments.clone();
    let parse = reader.parse;
    // In a task, as a call that is dropped would lose its record.
    let (sender, mut pages) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let request = Request {
                whole: true,
                marks_of: MarksOf::Nobody,
                ..Request::new(&caller, &tool, arguments.clone())
            };
            let output = dispatcher.call(request).await.result.ok();
            let Some(page) = output.and_then(|output| output.structured) else { return };
            if sender.send(parse(&page)).is_err() || !page["cursor"].is_string() {
                return;
            }
            arguments.insert("cursor".into(), page["cursor"].clone());
        }
    });
    let mut excerpts = Vec::new();
    let reading = async {
        while let Some(page) = pages.recv().await {
            excerpts.extend(page);
        }
    };
    let _ = tokio::time::timeout(patience, reading).await;
    excerpts
}
