//! Works a run out again from its snapshots, and says whether it comes out the same. Nothing is stored.

mod compare;
mod snapshots;

pub use compare::Difference;
use haft_dispatch::Dispatcher;
use haft_types::Caller;
use serde::Serialize;
use serde_json::Value;
use snapshots::{Findings, Snapshots};

use crate::{
    Plan, Run,
    walk::{Ending, Walk},
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayVerdict {
    Same,
    Different,
    CouldNotRun,
}

#[derive(Serialize)]
pub struct Replayed {
    pub verdict: ReplayVerdict,
    /// Whether the run would now end in another way, or with another result. `None` if that can't be told.
    pub conclusion_changed: Option<bool>,
    /// The verdict in words.
    pub summary: String,
    /// How the replay itself ended: `done` or `failed`, with why in `note`.
    pub state: &'static str,
    pub note: String,
    pub result: Value,
    /// If it couldn't run, those in the steps that didn't depend on what stood in its way.
    pub differences: Vec<Difference>,
}

/// Expressions run again, and a model does if `ask_again`. Every other tool gives what it gave then.
/// Those calls have the run's role, and the name of the `person` who asks.
///
/// Of a run that failed or was cancelled, only the steps that it finished are compared.
pub async fn replay(
    dispatcher: &Dispatcher,
    person: &Caller,
    run: &Run,
    plan: &Plan,
    ask_again: bool,
) -> Result<Replayed, String> {
    if run.row.ended_at.is_none() {
        return Err(format!("the run is {}. Replay it when it has ended", run.row.state));
    }
    let mut given = run.given();
    let mut inputs = run.inputs().as_object().cloned().unwrap_or_default();
    inputs.retain(|name, _| plan.definition.inputs.contains_key(name));
    given["inputs"] = plan.definition.bind(inputs)?.0.into();
    let snapshots = Snapshots::of(run, dispatcher, person, ask_again);
    let (state, note, result) = match Walk::new(plan, &snapshots, given, Vec::new()).go().await {
        Ending::Done(result) => ("done", String::new(), result),
        Ending::Failed(why) | Ending::Paused(why) => ("failed", why, Value::Null),
        Ending::Halted => return Err("it was stopped".into()),
    };

    let Findings { made, mut obstacles, asked_otherwise } = snapshots.into_findings();
    let was_done = run.row.state == "done";
    // A run that stopped early has no snapshots for the rest, and that is no obstacle.
    let is_whole = obstacles.is_empty();
    obstacles.retain(|obstacle| was_done || !obstacle.is_past_the_end);
    let blocked = compare::with_later(plan, obstacles.iter().map(|obstacle| &*obstacle.step));
    let mut differences = compare::steps(run, plan, made, &blocked);
    let is_now_done = state == "done" && is_whole && run.row.state == "failed";
    let mut conclusion_changed = obstacles.is_empty().then_some(false);
    if (obstacles.is_empty() || state == "done") && (was_done || is_now_done) {
        differences.extend(compare::results(run, plan, state, &result, &blocked));
        let mut unsure = compare::with_later(plan, asked_otherwise.iter().map(String::as_str));
        unsure.extend(&blocked);
        conclusion_changed = match compare::results(run, plan, state, &result, &unsure).is_empty() {
            false => Some(true),
            true if compare::rests_on(&plan.result, &unsure) => None,
            true => conclusion_changed,
        };
    }

    let count = match differences.len() {
        1 => "1 difference".into(),
        count => format!("{count} differences"),
    };
    let so_far = match &*run.row.state {
        "failed" => ", up to where the run failed",
        "cancelled" => ", up to where the run was cancelled",
        _ => "",
    };
    let (verdict, summary) = match obstacles.first() {
        Some(obstacle) => (
            ReplayVerdict::CouldNotRun,
            format!(
                "The replay couldn't run, as at the step `{}`, {}",
                obstacle.label, obstacle.why
            ),
        ),
        None if differences.is_empty() => {
            (ReplayVerdict::Same, format!("The same. Nothing differs{so_far}."))
        }
        None => {
            let conclusion = match (conclusion_changed, state) {
                (Some(true), "done") if was_done => "and the conclusion has changed.".into(),
                (Some(true), "done") => {
                    "and the conclusion has changed: it no longer fails.".into()
                }
                (Some(true), _) => format!("and the conclusion has changed: it now fails. {note}"),
                (None, _) => format!(
                    "and the conclusion may have changed. The step `{}` would now have other \
                     arguments, and only a real run can tell what it would give.",
                    asked_otherwise.first().map_or("", String::as_str)
                ),
                (Some(false), _) if was_done => "but the conclusion is the same.".into(),
                (Some(false), _) => "and it still has no conclusion.".to_owned(),
            };
            (ReplayVerdict::Different, format!("Different: {count}{so_far}, {conclusion}"))
        }
    };
    Ok(Replayed { verdict, conclusion_changed, summary, state, note, result, differences })
}
