//! Holds a call back until a person has approved exactly that.

use haft_store::{Approval, Binding, Store, bounded};
use haft_types::{Span, ToolError, id, redact, text};
use serde_json::json;

use super::{Call, fingerprint};
use crate::Verb;

/// Nobody could review more.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;
const MAX_WAITING: i64 = 100;

/// The id of the approval that covers this call, if it needs one.
pub(crate) async fn require(call: &Call<'_>) -> Result<Option<String>, ToolError> {
    let caller = call.request.caller;
    let tool = call.tool;
    let Some(lasts) = call.registry.approval_for(caller, tool) else { return Ok(None) };
    if matches!(call.request.verb, Verb::CompletePrompt | Verb::CompleteTemplate) {
        return Err(ToolError::denied("what needs an approval has no completion. Type the value."));
    }
    if call.json.len() > MAX_ARGUMENT_BYTES {
        return Err(ToolError::invalid(
            "a person must read these arguments, so they can have at most 1MiB. Send less at once.",
        ));
    }
    let approval = bounded(call.host.store.ask_for_call(wanted(call, lasts), MAX_WAITING))
        .await?
        .ok_or_else(|| {
        ToolError::unavailable(format!(
            "{MAX_WAITING} of your calls already wait for approval. Try again when a person has \
             decided some."
        ))
    })?;
    match approval.decision {
        Some(decision) if decision.state == "approved" => Ok(Some(approval.id)),
        Some(decision) => Err(ToolError::denied(format!(
            "{} rejected this call{}. Don't repeat it.",
            decision.by,
            if decision.reason.is_empty() {
                String::new()
            } else {
                format!(": {}", decision.reason.trim_end_matches('.'))
            }
        ))),
        None => Err(ToolError::awaiting(
            &approval.id,
            format!(
                "the call was not run, as a person must approve it first, with `haft approve {}`. \
                 Then repeat it with the same arguments, within {}.",
                approval.id,
                super::roughly(std::time::Duration::from_millis(
                    (approval.expires_at - id::now_ms()).max(0) as u64
                ))
            ),
        )),
    }
}

fn wanted(call: &Call<'_>, lasts: Span) -> Approval {
    let caller = call.request.caller;
    let tool = call.tool;
    let deployment = &call.host.deployment;
    let now = id::now_ms();
    let binding = Binding {
        caller: (**caller).clone(),
        tool: tool.id.clone(),
        plugin_digest: tool.digest().unwrap_or_default().into(),
        grant_digest: tool.grant_digest(),
        payload_digest: fingerprint((*call.arguments).clone()),
    };
    let mut detail = json!({ "arguments": *call.arguments });
    redact::json(&mut detail);
    let Binding { plugin_digest, grant_digest, payload_digest, .. } = &binding;
    let summary =
        text::one_line(text::prefix(&format!("{} {}", tool.id, detail["arguments"]), 200));
    Approval {
        id: id::new(),
        kind: Approval::CALL.into(),
        item: fingerprint(json!([
            deployment.realm,
            caller.owner(),
            tool.id,
            plugin_digest,
            grant_digest,
            payload_digest
        ])),
        setup: deployment.source.clone(),
        summary: text::clip(&summary, 80).into(),
        detail: detail.to_string(),
        binding,
        created_at: now,
        expires_at: now + lasts.as_ms(),
        decision: None,
    }
}

/// The last step before the tool runs, so that a refusal on the way doesn't use it up.
pub(crate) async fn spend(store: &Store, approval: &str) -> Result<(), ToolError> {
    match bounded(store.use_approval(approval)).await? {
        true => Ok(()),
        false => Err(ToolError::conflict(
            "its approval has expired, or another call has just used it, so this call was not \
             run. Repeat it to ask for another.",
        )),
    }
}
