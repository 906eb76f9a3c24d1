//! Keeps a monitor's trigger going while an earlier run is stuck on telling people.

use haft_store::{Store, StoreError};
use haft_types::Caller;

use super::Standing;
use crate::{
    Flag, Run, State,
    store::{RunRow, RunStore},
};

/// The kind of flag on each step that a run skips because it only judges.
pub(crate) const ONLY_JUDGES: &str = "watching";

/// The runs of a trigger that haven't ended, with their evidence.
async fn unfinished(store: &Store, realm: &str, trigger: &Caller) -> Result<Vec<Run>, StoreError> {
    let mut all = Vec::new();
    for row in store.unfinished_runs(realm, trigger).await? {
        let run = Run::load(store, realm, &row.id, true).await?;
        all.extend(run.filter(|run| run.row.ended_at.is_none()));
    }
    Ok(all)
}

/// `None` until the steps that judge are through.
fn judgement(run: &Run) -> Option<Standing> {
    let plan = run.plan().ok()?;
    let is_through = |step: &&str| {
        let mut records = run.records.iter().filter(|record| record.item.is_none());
        records.any(|record| record.step == *step && record.state.is_through())
    };
    let is_done = plan.judging_steps().iter().all(is_through);
    Standing::of(&plan.definition, &run.result_so_far(&plan)).filter(|_| is_done)
}

/// Whether one of the trigger's runs hasn't judged yet, so that the tick has no run.
pub(crate) async fn is_judging(
    store: &Store,
    realm: &str,
    trigger: &Caller,
) -> Result<bool, StoreError> {
    Ok(unfinished(store, realm, trigger).await?.iter().any(|run| judgement(run).is_none()))
}

/// Gives the flag for a run that has found `standing`, if an earlier one is still telling people.
///
/// An earlier run is cancelled if it waits for approval of what no longer holds. So is one whose
/// notification got no answer: this one tries again, as hearing twice is better than never hearing.
pub(super) async fn take_over(
    store: &Store,
    own: &RunRow,
    standing: Standing,
) -> Result<Option<Flag>, StoreError> {
    let mut flag = None;
    for run in unfinished(store, &own.realm, &own.caller).await? {
        let RunRow { id, state, .. } = &run.row;
        let waits = run.records.iter().any(|record| record.state == State::Waiting);
        if *id >= own.id {
            continue;
        } else if state == "paused" && !waits {
            let note = "Its notification got no answer, so the monitor's next run took over.";
            store.cancel_run(id, note).await?;
        } else if state == "paused" && judgement(&run) != Some(standing) {
            let note = "Its notification was out of date before anyone approved it.";
            store.cancel_run(id, note).await?;
        } else {
            let note = format!("It only judges, as the run {id} is still telling people.");
            flag = Some(Flag::new(ONLY_JUDGES, note));
        }
    }
    Ok(flag)
}
