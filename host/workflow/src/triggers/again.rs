//! Starting a workflow again for a mail, after a step with `try_again` has met an outage.
//!
//! Such a run leaves a note in the state when it ends. The trigger finds the note at a later look.

use haft_store::{Store, StoreError};
use haft_types::{Code, Marks, ToolError, id};
use serde_json::{Value, json};

use super::Tick;
use crate::{
    Plan, Record,
    store::{RunStore, StepStore, TriggerStore},
};

/// The waits double up to this.
const LONGEST_WAIT_MS: i64 = 3_600_000;

/// Counted from the first run.
const GIVE_UP_MS: i64 = 3 * 86_400_000;

/// A run that is to be followed by another.
pub(super) struct Retry {
    /// The mail's id.
    pub message: Value,
    note: String,
    /// What the new run finds as `inputs.message.retry`.
    history: Value,
}

/// How the notes for one workflow start. The run's id follows.
fn prefix(realm: &str, workflow: &str) -> String {
    format!("again {} ", id::digest([json!([realm, workflow]).to_string().as_bytes()]))
}

/// Leaves the note for a run that has come to its end, if it needs one.
pub(crate) async fn note_if_due(
    store: &Store,
    realm: &str,
    run: &str,
    plan: &Plan,
) -> Result<(), StoreError> {
    if plan.definition.tries_again()
        && met_outage(store, run, plan).await?
        && let Some(row) = store.run(realm, run).await?
    {
        store.note_event(&(prefix(realm, &row.workflow) + run), GIVE_UP_MS).await?;
    }
    Ok(())
}

/// Whether a step with `try_again`, or one of its items, found its tool unavailable or timed out.
async fn met_outage(store: &Store, run: &str, plan: &Plan) -> Result<bool, StoreError> {
    for listed in store.steps(run, false).await? {
        if plan.definition.steps.get(&listed.step).is_some_and(|step| step.try_again)
            && let Some(row) = store.step(run, &listed.step, listed.item).await?
            && let Some(error) = Record::from(row).evidence.error
            && matches!(error.code, Code::Unavailable | Code::Timeout)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Up to `most` runs whose wait is over. The first wait is the time between two looks.
pub(super) async fn due(tick: &Tick<'_>, most: usize) -> Result<Vec<Retry>, ToolError> {
    let mut due = Vec::new();
    if !tick.entry.plan.definition.tries_again() {
        return Ok(due);
    }
    let prefix = prefix(tick.engine.realm(), &tick.row.workflow);
    let next_look = tick.trigger.schedule.after(tick.now);
    let interval = tick.trigger.schedule.after(next_look) - next_look;
    for note in tick.store.events_starting(&prefix).await? {
        let Some(run) = tick.store.run(tick.engine.realm(), &note[prefix.len()..]).await? else {
            continue;
        };
        let inputs: Value = serde_json::from_str(&run.inputs).unwrap_or_default();
        let earlier = &inputs["message"]["retry"];
        let count = earlier["count"].as_i64().unwrap_or(0);
        let since = earlier["since"].as_i64().unwrap_or(run.created_at);
        let wait = interval.saturating_mul(1 << count.clamp(0, 20)).min(LONGEST_WAIT_MS);
        let is_due = run.ended_at.is_some_and(|ended| ended + wait <= tick.now);
        if is_due && tick.now - since < GIVE_UP_MS && due.len() < most {
            let first_run = earlier["first_run"].as_str().unwrap_or(&run.id);
            let history = json!({ "first_run": first_run, "count": count + 1, "since": since });
            due.push(Retry { message: inputs["message"]["id"].clone(), note, history });
        }
    }
    Ok(due)
}

impl Retry {
    /// The new run is made once, even if Haft stops before the note is gone.
    pub(super) async fn start(
        self,
        tick: &Tick<'_>,
        mut message: Value,
        marks: Marks,
    ) -> Result<(), ToolError> {
        message["retry"] = self.history.clone();
        tick.handle(&[json!({ "after": self.note })], message, marks).await?;
        self.forget(tick).await
    }

    pub(super) async fn forget(self, tick: &Tick<'_>) -> Result<(), ToolError> {
        Ok(tick.store.forget_event(&self.note).await?)
    }
}
