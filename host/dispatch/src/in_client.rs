//! Asking for an approval in the caller's own MCP client.

use haft_sandbox::Writes;
use haft_store::{Approval, bounded};
use haft_types::{Caller, ToolError, text};
use serde_json::json;

use crate::{Dispatcher, Output, Response, review_lines};

/// A dialog can't show more. What is longer waits for `haft approve`.
const MAX_MESSAGE_CHARS: usize = 30_000;

/// What to ask the person.
pub struct ClientQuestion {
    pub approval: String,
    pub message: String,
    /// Whether they may also allow its destinations for as long as the marks last.
    pub can_remember: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ClientAnswer {
    Approve,
    ApproveAndRemember,
    Reject,
}

impl Dispatcher {
    /// Whether this caller's client may be asked. Whoever holds a token needs a second person.
    pub fn asks_in_client(&self, caller: &Caller) -> bool {
        caller.is_local() && self.registry().approve_in_client
    }

    /// `None` if the approval is left to `haft approve` and the console.
    pub async fn client_question(&self, caller: &Caller, id: &str) -> Option<ClientQuestion> {
        let approval = self.own_approval(caller, id).await.ok()?;
        let review = self.registry().approval_kinds().review(&approval).ok()?;
        let mut lines = vec![format!("Haft asks you about a call of {}.", approval.binding.tool)];
        lines.extend(review_lines(&review, None));
        lines.push(format!("\n{}", review.wording.question));
        let message = text::printable(&lines.join("\n")).into_owned();
        let is_fit = approval.state() == "pending" && message.chars().count() <= MAX_MESSAGE_CHARS;
        let can_remember = !review.to_remember.is_empty();
        is_fit.then_some(ClientQuestion { approval: approval.id, message, can_remember })
    }

    /// Records the person's answer. Returns how the call ends, or `None` if it is to be made again.
    pub async fn take_client_answer(
        &self,
        caller: &Caller,
        id: &str,
        answer: ClientAnswer,
        trace: &str,
    ) -> Option<Response> {
        let mut writes = Writes::None;
        let decided = async {
            let approval = self.own_approval(caller, id).await?;
            let is_call = approval.kind == Approval::CALL;
            // Someone has decided elsewhere, or it has lapsed. Making the call again finds out which.
            if is_call && approval.state() != "pending" {
                return Ok(None);
            }
            let decisions = self.decisions(Caller::new("mcp-client", "the user", None).into());
            if answer == ClientAnswer::Reject {
                decisions.reject(&approval, "").await?;
                return Err(ToolError::denied("the user rejected this. Don't repeat it."));
            }
            let remember = answer == ClientAnswer::ApproveAndRemember;
            let summary = decisions.approve(&self.registry(), &approval, remember).await?;
            if is_call {
                return Ok(None);
            }
            // Its capability has carried it out, and no tool runs again.
            writes = Writes::Done;
            Ok(Some(Output::mirror(
                json!({ "summary": format!("The user approved it. {summary}") }),
            )))
        };
        let result = decided.await.transpose()?;
        Some(Response::made_by_host(trace.into(), result, writes))
    }

    async fn own_approval(&self, caller: &Caller, id: &str) -> Result<Approval, ToolError> {
        let is_own = |approval: &Approval| approval.id == id && approval.binding.caller == *caller;
        let found = bounded(self.store.approval(id)).await?.filter(is_own);
        found.filter(|_| self.asks_in_client(caller)).ok_or_else(|| {
            ToolError::denied("this can't be approved in the client. Use `haft approve`.")
        })
    }
}
