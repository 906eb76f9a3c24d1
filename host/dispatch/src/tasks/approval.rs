//! What a task does once the approval that it waits for is no longer pending.

use haft_store::{Approval, bounded};
use haft_types::{ToolError, id};
use serde_json::json;

use super::{record::Stage, worker::Worker};
use crate::stages::{fingerprint, once};

impl Worker {
    /// If the state can't be read, the task stays as it is, and is taken on again later.
    pub(super) async fn after_approval(&mut self, id: String) {
        let store = &self.host.store;
        let is_cancelled = self.is_cancelled();
        if is_cancelled && bounded(store.cancel_task(&self.id)).await.is_err() {
            return;
        }
        let Ok(approval) = bounded(store.approval(&id)).await else { return };
        let Some(approval) = approval else {
            return self.record.move_to(Stage::refused(expired()));
        };
        let is_call = approval.kind == Approval::CALL;
        let error = match approval.state() {
            // Its capability has carried it out, so it is too late to cancel.
            "approved" if !is_call => return self.learn_outcome(&approval).await,
            _ if is_cancelled => {
                let note = "It was cancelled, and no longer waits for an approval.";
                return self.record.move_to(Stage::Cancelled(note.into()));
            }
            "pending" => return,
            "expired" => expired(),
            _ if !is_call => return self.learn_outcome(&approval).await,
            "approved" if approval.expires_at <= id::now_ms() => expired(),
            "approved" => return self.call(self.cancel.clone()).await,
            _ => refusal(&approval),
        };
        self.record.move_to(Stage::refused(error));
    }

    /// Repeats a call whose work a capability had queued. The capability answers with what became of it.
    async fn learn_outcome(&mut self, approval: &Approval) {
        // Under its first key, the call would only be told again that it waits.
        let registry = self.host.registry();
        let is_tool_s_own =
            registry.get(&self.record.tool).is_some_and(|it| it.input.has_property(once::ARGUMENT));
        if let Some(key) = self.record.arguments.get_mut(once::ARGUMENT)
            && !is_tool_s_own
        {
            *key = fingerprint(json!([key, approval.id])).into();
        }
        drop(registry);
        self.call(self.host.tasks.stop.child_token()).await;
    }
}

fn expired() -> ToolError {
    ToolError::denied(
        "its approval has expired, so it was not done. Call again to ask for another.",
    )
}

/// Why a call whose approval was decided isn't run.
fn refusal(approval: &Approval) -> ToolError {
    let Some(decision) = &approval.decision else { return expired() };
    let reason = match decision.reason.trim_end_matches('.') {
        "" => String::new(),
        reason => format!(": {reason}"),
    };
    match &*decision.state {
        "rejected" => ToolError::denied(format!(
            "{} rejected this call{reason}. Don't repeat it.",
            decision.by
        )),
        "used" => ToolError::conflict(
            "a repeat of this call has used its approval, so the task didn't run it again. See \
             that call's result.",
        ),
        _ => ToolError::conflict(format!(
            "the call was not run, as its approval is void{reason}. Call again to ask for another."
        )),
    }
}
