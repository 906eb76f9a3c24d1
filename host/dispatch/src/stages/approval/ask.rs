//! Puts a call into the queue of approvals, and tells its caller.

use std::time::Duration;

use haft_sandbox::{Effect, FlowQuestion};
use haft_store::{Approval, Binding, bounded};
use haft_types::{Span, ToolError, id, redact, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stages::{Call, fingerprint, roughly};

const MAX_WAITING: i64 = 100;

/// The `detail` of a call's approval. As JSON this is a stored format.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct CallDetail {
    pub arguments: Value,
    pub effects: Vec<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<FlowQuestion>,
    /// Whether the call had done a part of its job when the flow guard held it.
    pub has_written: bool,
    /// Whether an earlier approval of the call has let it make requests that only read.
    pub(super) may_read: bool,
    /// These two give the tool its clock and its random numbers.
    pub(super) time: i64,
    pub(super) nonce: String,
}

impl CallDetail {
    pub(super) fn new() -> Self {
        Self { time: id::now_ms(), nonce: id::new(), ..Self::default() }
    }
}

pub(super) struct Wanted<'a> {
    pub item: &'a str,
    pub lasts: Span,
    pub detail: CallDetail,
}

/// Returns the approval's id if a person has already given it. Otherwise the error is for the caller.
pub(super) async fn ask(call: &Call<'_>, wanted: Wanted<'_>) -> Result<String, ToolError> {
    let why = match &wanted.detail.flow {
        Some(question) => format!("the call was held, as {}. A", question.reason("you have")),
        None => "the call was not run, as a".into(),
    };
    let asked = call.host.store.ask_for_call(approval(call, wanted), MAX_WAITING);
    let approval = bounded(asked).await?.ok_or_else(|| {
        ToolError::unavailable(format!(
            "{MAX_WAITING} of your calls already wait for approval. Try again when a person has \
             decided some."
        ))
    })?;
    match approval.decision {
        Some(decision) if decision.state == "approved" => Ok(approval.id),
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
                "{} person must approve it first, with `haft approve {}`. Then repeat it with \
                 the same arguments, within {}.",
                text::clip(&why, 1500),
                approval.id,
                roughly(Duration::from_millis((approval.expires_at - id::now_ms()).max(0) as u64))
            ),
        )),
    }
}

fn approval(call: &Call<'_>, Wanted { item, lasts, mut detail }: Wanted<'_>) -> Approval {
    let tool = call.tool;
    let now = id::now_ms();
    // The flow guard may hold a call whose arguments are of any size.
    detail.arguments = match call.json.len() {
        ..=super::MAX_ARGUMENT_BYTES => (*call.arguments).clone(),
        _ => crate::stages::summary::summarize(&call.arguments),
    };
    redact::json(&mut detail.arguments);
    let what = match detail.effects.first() {
        Some(effect) => effect.title.clone(),
        None => detail.arguments.to_string(),
    };
    let summary = text::one_line(text::prefix(&format!("{} {what}", tool.id), 200));
    let effects: Vec<_> = detail.effects.iter().map(Effect::digest).collect();
    Approval {
        id: id::new(),
        kind: Approval::CALL.into(),
        item: item.into(),
        setup: call.host.deployment.source.clone(),
        summary: text::clip(&summary, 80).into(),
        detail: json!(detail).to_string(),
        binding: Binding {
            caller: (**call.request.caller).clone(),
            tool: tool.id.clone(),
            plugin_digest: tool.digest().unwrap_or_default().into(),
            grant_digest: tool.grant_digest(),
            payload_digest: fingerprint(json!([item, effects])),
        },
        created_at: now,
        expires_at: now + lasts.as_ms(),
        decision: None,
    }
}
