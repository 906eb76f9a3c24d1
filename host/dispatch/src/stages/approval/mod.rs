//! Holds a call back until a person has approved what it will do.
//!
//! To learn that, the tool is rehearsed: see [`Script`]. `ask` puts the question into the queue.

mod ask;

use std::sync::Arc;

pub(crate) use ask::CallDetail;
use ask::{Wanted, ask};
use haft_sandbox::{Effect, Ending, FlowGuard, FlowQuestion, Replay, Script};
use haft_store::{Approval, Store, bounded};
use haft_types::{Code, MarkKind, Span, ToolError, id};
use serde_json::json;

use super::{Call, explain, fingerprint, run};
use crate::{Output, Verb, flow::sensitive, policy::APPROVAL_LASTS};

/// Nobody could review more.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// Why a call needs an approval.
pub(crate) struct Need {
    lasts: Span,
    /// Set if the flow guard asks for it.
    question: Option<FlowQuestion>,
}

/// An approval that the call may now use.
pub(crate) struct Granted {
    pub id: String,
    item: String,
    need: Need,
    detail: CallDetail,
}

pub(crate) enum Obtained {
    Granted(Box<Granted>),
    /// The rehearsal found nothing to approve, so it was the call itself.
    DryRun(Result<Output, ToolError>),
}

pub(crate) async fn need(call: &Call<'_>) -> Result<Option<Box<Need>>, ToolError> {
    let question = match call.guard.as_ref().filter(|_| call.tool.sensitivity.is_set()) {
        Some(guard) => Box::pin(sensitive::question(guard, call.tool, &call.arguments)).await?,
        None => None,
    };
    let always = call.registry.approval_for(call.request.caller, call.tool);
    let Some(lasts) = always.or(question.as_ref().map(|_| APPROVAL_LASTS)) else { return Ok(None) };
    if matches!(call.request.verb, Verb::CompletePrompt | Verb::CompleteTemplate) {
        return Err(ToolError::denied("what needs an approval has no completion. Type the value."));
    }
    if call.json.len() > MAX_ARGUMENT_BYTES {
        return Err(ToolError::invalid(
            "a person must read these arguments, so they can have at most 1MiB. Send less at once.",
        ));
    }
    Ok(Some(Need { lasts, question }.into()))
}

/// Finds the approval that covers this call, or asks for one. The call must have its seat.
pub(crate) async fn obtain(call: &mut Call<'_>, need: Need) -> Result<Obtained, ToolError> {
    let item = item(call);
    let standing = bounded(call.host.store.standing_approval(&item)).await?;
    let earlier = standing.as_ref().and_then(CallDetail::of);
    let mut detail = earlier.unwrap_or_else(CallDetail::new);
    let approved = standing.filter(|approval| approval.state() == "approved");
    if call.tool.is_rehearsed {
        let replay = replay(&call.host.store, &detail).await?;
        let script = match &approved {
            // With one effect, the gate finds any change in time.
            Some(_) if detail.effects.len() < 2 => None,
            Some(_) => Some(Script::approved(replay, &detail.effects, false)),
            None => Some(Script::rehearsal(replay, detail.may_read)),
        };
        if let Some(script) = script.map(Arc::new) {
            let outcome = rehearse(call, &script).await?;
            if approved.is_none() || script.has_lapsed() {
                let is_dry_run = script.noted().is_empty()
                    && call.tool.effects.writes
                    && !call.usage.is_cut_short;
                if is_dry_run {
                    return Ok(Obtained::DryRun(outcome));
                }
                detail.update(&script);
                let id = ask_again(call, &item, &need, &detail).await?;
                return grant(call, Granted { id, item, need, detail }).await;
            }
        }
    }
    let id = match approved {
        Some(approval) => approval.id,
        None => ask_again(call, &item, &need, &detail).await?,
    };
    grant(call, Granted { id, item, need, detail }).await
}

async fn grant(call: &mut Call<'_>, granted: Granted) -> Result<Obtained, ToolError> {
    if call.tool.is_rehearsed {
        let replay = replay(&call.host.store, &granted.detail).await?;
        call.script = Some(Script::approved(replay, &granted.detail.effects, true).into());
    }
    call.record.facts.approval = Some(granted.id.clone());
    Ok(Obtained::Granted(granted.into()))
}

/// The outer error ends the call with no question.
async fn rehearse(
    call: &mut Call<'_>,
    script: &Arc<Script>,
) -> Result<Result<Output, ToolError>, ToolError> {
    call.script = Some(script.clone());
    // The caller hears nothing of a call that isn't approved.
    let notices = call.request.notices.take();
    let outcome = run::run(call).await;
    call.request.notices = notices;
    if let Some(question) = flow_question(call).await {
        return Err(question);
    }
    if script.noted().len() > Script::MAX_EFFECTS {
        return Err(ToolError::invalid(format!(
            "a person can approve at most {} changes in one call. Do less at once.",
            Script::MAX_EFFECTS
        )));
    }
    match outcome {
        Err(error) if matches!(error.code, Code::InputRequired | Code::Cancelled) => {
            Err(explain::failure(&error, call.record, "", call.tool.limits.result as usize))
        }
        outcome => Ok(outcome),
    }
}

/// Names the call, with the plugin and the grants that it would run under.
fn item(call: &Call<'_>) -> String {
    let tool = call.tool;
    fingerprint(json!([
        call.host.deployment.realm,
        call.request.caller.owner(),
        tool.id,
        tool.digest().unwrap_or_default(),
        tool.grant_digest(),
        fingerprint((*call.arguments).clone()),
    ]))
}

/// The seed isn't in the approval, which many can read.
async fn replay(store: &Store, detail: &CallDetail) -> Result<Replay, ToolError> {
    let key = bounded(store.shared_key("approval-seeds", &rand::random::<[u8; 32]>())).await?;
    let digest = id::digest([&key[..], detail.nonce.as_bytes()]);
    let seed = *digest.as_bytes().last_chunk().ok_or_else(ToolError::own_fault)?;
    Ok(Replay { time: detail.time, seed })
}

async fn ask_again(
    call: &Call<'_>,
    item: &str,
    need: &Need,
    detail: &CallDetail,
) -> Result<String, ToolError> {
    let flow = with_destinations(call, need.question.clone(), &detail.effects).await?;
    let detail = CallDetail { flow, ..detail.clone() };
    ask(call, Wanted { item, lasts: need.lasts, detail }).await
}

/// An approved effect isn't held a second time, so its approval says what the flow guard would.
async fn with_destinations(
    call: &Call<'_>,
    question: Option<FlowQuestion>,
    effects: &[Effect],
) -> Result<Option<FlowQuestion>, ToolError> {
    let mut unnamed: Vec<_> = effects.iter().flat_map(|it| it.destinations.clone()).collect();
    unnamed.sort_unstable();
    unnamed.dedup();
    let Some(guard) = call.guard.as_ref().filter(|_| !unnamed.is_empty()) else {
        return Ok(question);
    };
    let marks = guard.marks().await?;
    if !marks.has(MarkKind::Private) {
        return Ok(question);
    }
    unnamed.extend(question.into_iter().flat_map(|question| question.destinations));
    guard.question(&marks, unnamed).await.map(Some)
}

/// The last step before the tool runs, so that a refusal on the way doesn't use it up.
pub(crate) async fn spend(store: &Store, approval: &str, trace: &str) -> Result<(), ToolError> {
    match bounded(store.use_approval(approval, trace)).await? {
        true => Ok(()),
        false => Err(ToolError::conflict(
            "its approval has expired, or another call has just used it, so this call was not \
             run. Repeat it to ask for another.",
        )),
    }
}

/// After a live run: if the tool set out to do something else, its approval is void, and this asks for a new one.
pub(crate) async fn question_after_lapse(
    call: &mut Call<'_>,
    granted: &Granted,
) -> Option<ToolError> {
    let script = call.script.clone().filter(|script| script.has_lapsed())?;
    call.record.facts.approval = None;
    let mut detail = granted.detail.clone();
    detail.update(&script);
    let asked = async {
        bounded(call.host.store.lapse_approval(&granted.id)).await?;
        ask_again(call, &granted.item, &granted.need, &detail).await
    };
    let error = asked.await.err().unwrap_or_else(approved_meanwhile);
    Some(error.reworded(format!(
        "what the call would do now isn't what was approved, so {}",
        error.message
    )))
}

/// After any run: asks about what the flow guard didn't let it send.
pub(crate) async fn flow_question(call: &Call<'_>) -> Option<ToolError> {
    let guard = call.guard.as_ref()?;
    let held = guard.take_held()?;
    let asked = async {
        for approval in guard.approvals_used_for_reads() {
            bounded(call.host.store.return_approval(&approval)).await?;
        }
        let detail = CallDetail {
            effects: vec![held.effect],
            flow: Some(held.question),
            has_written: call.record.trail.writes(Ending::Failed).is_uncertain(),
            ..CallDetail::new()
        };
        ask(call, Wanted { item: &held.item, lasts: APPROVAL_LASTS, detail }).await
    };
    Some(Box::pin(asked).await.err().unwrap_or_else(approved_meanwhile))
}

fn approved_meanwhile() -> ToolError {
    ToolError::conflict("it was stopped, and has been approved in the meantime. Repeat it.")
}

impl CallDetail {
    fn of(approval: &Approval) -> Option<Self> {
        serde_json::from_str::<Self>(&approval.detail).ok().filter(|it| !it.nonce.is_empty())
    }

    fn update(&mut self, script: &Script) {
        self.effects = script.noted();
        self.may_read = script.may_read();
    }
}
