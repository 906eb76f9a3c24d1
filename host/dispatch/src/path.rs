//! The stages of a call, in their order, once its tool is known.
//!
//! Those that few calls need are boxed, as every call's future has room for all that aren't.

use std::{pin::pin, time::Instant};

use futures::future::OptionFuture;
use haft_sandbox::{Ending, Writes};
use haft_types::{Code, Span, ToolError};

use crate::{
    Output, TurnTaking,
    flow::links,
    stages::{
        Call,
        approval::{self, Granted, Obtained},
        arguments, authorize,
        breaker::Pass,
        cache::{self, Found},
        explain, fit, once,
        pace::Admitted,
        reader, retry, turn,
    },
};

type Outcome = Result<Output, ToolError>;

pub(crate) async fn follow(
    call: &mut Call<'_>,
    key: Option<String>,
    admitted: Option<&Admitted<'_>>,
) -> Outcome {
    arguments::check(call).await?;
    let key = key.map(|key| once::Key::new(call, &key));
    if let Some(key) = &key
        && let Some(outcome) = Box::pin(key.earlier(call)).await?
    {
        return outcome;
    }
    let need = approval::need(call).await?;
    let found = if need.is_some() { Found::Uncached } else { cache::find(call).await };
    let vacancy = match found {
        Found::Hit(output) => {
            call.record.facts.cached = true;
            return Ok(output);
        }
        Found::Miss(vacancy) => Some(vacancy),
        Found::Uncached => None,
    };

    // The breaker is asked twice: for a quick refusal, and because it may open during the wait.
    let tool = call.tool;
    pass_breaker(call)?;
    let queued = tool.queue.join(call.request.caller)?;
    let (lease, admission) = loop {
        reader::wait(call).await?;
        let in_order = pin!(async {
            let turn = match tool.serialize {
                TurnTaking::Never => None,
                _ => Some(Box::pin(turn::take(call)).await?),
            };
            let lease = turn.as_ref().map(|turn| (turn.cancel.clone(), turn.expiry.clone()));
            let of_tool = queued.seat().await;
            let of_outer = call.host.outer_seats.take(tool).await;
            let of_caller = OptionFuture::from(admitted.map(Admitted::share)).await;
            let held = (turn, of_tool, of_outer, of_caller);
            Ok((lease, call.registry.runtime.admit(held).await))
        });
        let seated = wait(call, in_order).await?;
        // The calls ahead may have left their answers unread. This one then gives its seats back.
        if !reader::is_behind(call) {
            break seated;
        }
    };
    call.admission = Some(admission);
    if let Some((cancel, expiry)) = lease {
        call.request.cancel = cancel;
        call.request.expiries.push(expiry);
    }
    authorize::confirm(call)?;
    let granted = match need {
        None => None,
        Some(need) => match Box::pin(approval::obtain(call, *need)).await? {
            Obtained::Granted(granted) => Some(granted),
            Obtained::DryRun(outcome) => {
                call.record.facts.ran = true;
                return Box::pin(deliver(call, outcome)).await;
            }
        },
    };
    let pass = pass_breaker(call)?;

    let outcome = match key {
        Some(key) => Box::pin(run_once(call, &key, pass, granted)).await,
        None => run(call, pass, granted).await.flatten(),
    };
    if let (Some(vacancy), Ok(output)) = (vacancy, &outcome) {
        call.registry.cache.fill(vacancy, output, call.record.trail.marks());
    }
    outcome
}

fn pass_breaker<'a>(call: &mut Call<'a>) -> Result<Pass<'a>, ToolError> {
    call.tool.breaker.pass().inspect_err(|_| call.record.facts.paused = true)
}

/// A call may wait as long as it may run.
async fn wait<T>(
    call: &Call<'_>,
    turn: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let started = Instant::now();
    tokio::select! {
        biased;
        turn = turn => turn,
        () = call.request.cancel.cancelled() => {
            Err(ToolError::new(Code::Cancelled, "the call was cancelled while it waited, and was not run."))
        }
        () = async { tokio::time::sleep(call.tool.limits.timeout.0).await } => Err(ToolError::unavailable(format!(
            "the call waited {} for its turn, and was not run. Try again in a few seconds.",
            Span(started.elapsed())
        ))),
    }
}

async fn run_once(
    call: &mut Call<'_>,
    key: &once::Key,
    pass: Pass<'_>,
    granted: Option<Box<Granted>>,
) -> Outcome {
    let claim = loop {
        if let Some(claim) = key.claim(call.host, &call.record.trace).await? {
            break claim;
        }
        if let Some(outcome) = key.earlier(call).await? {
            return outcome;
        }
    };
    let ran = run(call, pass, granted).await;
    let marks = call.record.trail.marks();
    claim.settle(call.host, ran.as_ref().ok(), call.record.facts.writes, marks).await;
    ran.flatten()
}

/// The outer error is for a call that has done nothing, and so may be repeated.
async fn run(
    call: &mut Call<'_>,
    pass: Pass<'_>,
    granted: Option<Box<Granted>>,
) -> Result<Outcome, ToolError> {
    let store = &call.host.store;
    if call.tool.effects.writes {
        call.record.declare_intent().await?;
    }
    if let Some(granted) = &granted {
        approval::spend(store, &granted.id, &call.record.trace).await?;
    }
    call.record.facts.ran = true;
    let mut outcome = retry::run(call, pass).await;
    if let Some(granted) = &granted
        && let Some(question) = Box::pin(approval::question_after_lapse(call, granted)).await
    {
        return Err(question);
    }
    // The caller hears of this even if the tool has made light of it.
    let held = approval::flow_question(call).await;
    let was_held = held.is_some();
    if let Some(question) = held {
        outcome = Err(question);
        call.advice.clear();
    }
    let ending = match &outcome {
        Ok(_) => Ending::Succeeded,
        Err(error) if call.usage.is_cut_short || error.code == Code::Timeout => Ending::CutShort,
        Err(_) => Ending::Failed,
    };
    call.record.facts.writes = call.record.trail.writes(ending);
    cache::clear(call).await;
    // After a question, the next round is the same call. A tool can't ask its client after a write.
    if let Err(error) = &outcome
        && (was_held || error.code == Code::InputRequired || waits_for_inner_call(call, error))
        && !call.record.facts.writes.is_uncertain()
    {
        if let Some(granted) = granted.filter(|_| call.record.facts.writes == Writes::None) {
            haft_store::bounded(store.return_approval(&granted.id)).await?;
        }
        return Err(match call.tool.calls_tools() {
            true => explain::failure(error, call.record, "", call.tool.limits.result as usize),
            false => error.clone(),
        });
    }
    Ok(deliver(call, outcome).await)
}

/// Whether the call ended because one that it made needs an approval.
fn waits_for_inner_call(call: &Call<'_>, error: &ToolError) -> bool {
    call.tool.calls_tools() && error.approval.is_some()
}

/// Makes a tool's outcome ready for its caller.
async fn deliver(call: &Call<'_>, outcome: Outcome) -> Outcome {
    let budget = call.tool.limits.result as usize;
    let output =
        outcome.map_err(|error| explain::failure(&error, call.record, &call.advice, budget))?;
    if let Some(guard) = &call.guard {
        links::remember(guard, call.registry, &output).await;
    }
    fit::fit(call, output).await
}
