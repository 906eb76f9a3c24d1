//! `idempotency_key`: a call with the key of an earlier one gets that one's result.

use std::sync::Arc;
use std::time::Duration;

use haft_sandbox::{Trail, Writes};
use haft_store::{KeyedCall, Store, bounded};
use haft_types::{Code, Marks, ToolError};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Call, RENEW_EVERY, fingerprint};
use crate::{Dispatcher, Output, Tool};

pub(crate) const ARGUMENT: &str = "idempotency_key";

const MAX_KEY_BYTES: usize = 256;
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Outcome = Result<Output, ToolError>;

pub(crate) fn schema() -> Value {
    json!({ "type": "string", "description": "A retry with the same unique key won't act twice." })
}

/// Takes the key out of the arguments, unless the tool has one of that name itself.
pub(crate) fn take_key(
    tool: &Tool,
    arguments: &mut Arc<Value>,
) -> Result<Option<String>, ToolError> {
    let key = tool.effects.writes.then(|| arguments.get(ARGUMENT).cloned()).flatten();
    if key.is_some()
        && !tool.input.has_property(ARGUMENT)
        && let Value::Object(all) = Arc::make_mut(arguments)
    {
        all.shift_remove(ARGUMENT);
    }
    match key.unwrap_or_default() {
        // Some models fill every optional argument with nothing.
        none if none.is_null() || none == "" => Ok(None),
        Value::String(key) if key.len() <= MAX_KEY_BYTES => Ok(Some(key)),
        _ => Err(ToolError::invalid(format!(
            "`{ARGUMENT}` must be a string of at most {MAX_KEY_BYTES} bytes, such as a UUID."
        ))),
    }
}

pub(crate) struct Key {
    id: haft_store::Key,
    request: String,
}

/// The right, and the duty, to run the call.
pub(crate) struct Claim {
    id: haft_store::Key,
    trace: String,
    alive: DropGuard,
}

impl Key {
    pub(crate) fn new(call: &Call<'_>, key: &str) -> Self {
        let caller = call.request.caller;
        Self {
            id: haft_store::Key {
                realm: call.host.deployment.realm.clone(),
                id: fingerprint(json!([caller.identity(), key])),
            },
            request: fingerprint(json!([caller.owner(), call.tool.id, *call.arguments])),
        }
    }

    /// What became of the first call with this key, if there was one. It waits for one that still runs.
    pub(crate) async fn earlier(&self, call: &mut Call<'_>) -> Result<Option<Outcome>, ToolError> {
        let until = tokio::time::Instant::now() + call.tool.limits.timeout.0;
        loop {
            let Some(KeyedCall { request, trace, alive, result }) =
                bounded(call.host.store.keyed_call(&self.id)).await?
            else {
                return Ok(None);
            };
            if request == self.request && result.as_deref() == Some("") {
                let message = format!(
                    "the first call with this key (trace {trace}) has run, and it is not run \
                     again. Its result is no longer kept. Check what it did before you use a new \
                     key."
                );
                call.record.facts.writes = Writes::Unanswered;
                call.record.facts.replay_of = Some(trace);
                return Ok(Some(Err(ToolError::conflict(message))));
            }
            if request != self.request {
                return Err(ToolError::conflict(format!(
                    "this `{ARGUMENT}` was used for a call with other arguments, another tool or \
                     other rights. Use a new key for a new action."
                )));
            }
            if result.is_some() || !alive {
                let (outcome, writes) = decode(result, &call.record.trail)
                    .unwrap_or_else(|| (Err(unknown(&trace)), Writes::Unanswered));
                call.record.facts.writes = writes;
                call.record.facts.replay_of = Some(trace);
                return Ok(Some(outcome));
            }
            let pause = call.request.cancel.run_until_cancelled(tokio::time::sleep(LOOK_EVERY));
            if pause.await.is_none() || tokio::time::Instant::now() > until {
                call.record.facts.writes = Writes::Unanswered;
                return Err(ToolError::unavailable(
                    "the first call with this key is still running. Repeat this call in a few \
                     seconds for its result.",
                ));
            }
        }
    }

    /// `None` if another call got there first.
    pub(crate) async fn claim(
        &self,
        host: &Dispatcher,
        trace: &str,
    ) -> Result<Option<Claim>, ToolError> {
        if !bounded(host.store.claim_key(&self.id, &self.request, trace)).await? {
            return Ok(None);
        }
        let ended = CancellationToken::new();
        let store = host.store.clone();
        let id = self.id.clone();
        let trace = trace.to_owned();
        let claim =
            Claim { id: id.clone(), trace: trace.clone(), alive: ended.clone().drop_guard() };
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                let _ = bounded(store.renew_key(&id, &trace)).await;
            }
        }));
        Ok(Some(claim))
    }
}

impl Claim {
    /// `outcome` is `None` if the tool didn't run, which frees the key.
    pub(crate) async fn settle(
        self,
        host: &Dispatcher,
        outcome: Option<&Outcome>,
        writes: Writes,
        marks: Marks,
    ) {
        let result = outcome.map(|outcome| match outcome {
            Ok(output) => json!({ "output": output, "writes": writes, "marks": marks }).to_string(),
            Err(error) if matches!(error.code, Code::Cancelled | Code::Timeout) => "{}".into(),
            Err(error) => {
                json!({ "error": error, "writes": writes, "approval": error.approval, "marks": marks }).to_string()
            }
        });
        let Self { id, trace, alive } = self;
        let write = move |store: Store| {
            let id = id.clone();
            let trace = trace.clone();
            let result = result.clone();
            let _alive = &alive;
            async move {
                match result {
                    Some(result) => store.settle_key(&id, &trace, &result).await,
                    None => store.release_key(&id, &trace).await,
                }
            }
        };
        host.write_or_keep_trying(write).await;
    }
}

/// `None` if the outcome wasn't known. Its marks go onto `trail`.
fn decode(result: Option<String>, trail: &Trail) -> Option<(Outcome, Writes)> {
    #[derive(serde::Deserialize)]
    struct Kept {
        output: Option<Output>,
        error: Option<ToolError>,
        writes: Option<Writes>,
        approval: Option<String>,
        marks: Option<Marks>,
    }
    let Kept { output, error, writes, approval, marks } = serde_json::from_str(&result?).ok()?;
    if output.is_some() || error.is_some() {
        trail.carry(&marks.unwrap_or_else(|| Marks::unknown("an earlier result")));
    }
    if let Some(output) = output {
        return Some((Ok(output), writes.unwrap_or(Writes::Done)));
    }
    let error = error?;
    let message = format!(
        "{} That was the first call with this key, and it wasn't run again. To try again, use a \
         new key.",
        error.message
    );
    Some((Err(ToolError { message, approval, ..error }), writes.unwrap_or(Writes::Unanswered)))
}

fn unknown(trace: &str) -> ToolError {
    ToolError::conflict(format!(
        "the outcome is unknown: the first call with this key (trace {trace}) was interrupted, \
         and it is not run again. Check whether it took effect. If it didn't, call again with a \
         new key."
    ))
}
