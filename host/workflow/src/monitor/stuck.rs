//! Keeps a monitor's trigger going while an earlier run is stuck on telling people.

use haft_store::{Store, StoreError};

use super::Standing;
use crate::{
    Flag, Run, State,
    store::{RunRow, RunStore},
};

/// The kind of flag on a run that skips its notifications, and on each step that it skips.
pub(crate) const ONLY_JUDGES: &str = "watching";

/// What a trigger's runs that haven't ended mean for its next one.
pub(crate) enum Earlier {
    NoneInTheWay,
    /// One hasn't judged yet, so the tick has no run.
    Judging,
    /// One is telling people, or waits for an approval to. The next only judges, and has this flag.
    Telling(Flag),
}

/// A run whose notification got no answer is cancelled, since it would wait for a person for ever.
/// The next one then tries again, as hearing twice is better than never hearing.
pub(crate) async fn earlier_runs(store: &Store, rows: &[RunRow]) -> Result<Earlier, StoreError> {
    let mut earlier = Earlier::NoneInTheWay;
    for row in rows {
        let Some(run) = Run::load(store, &row.realm, &row.id, true).await? else { continue };
        if run.row.ended_at.is_some() {
            continue;
        }
        let judged = run.plan().ok().and_then(|plan| {
            let is_through = |step: &&str| {
                let mut records = run.records.iter().filter(|record| record.item.is_none());
                records.any(|record| record.step == *step && record.state.is_through())
            };
            let is_done = plan.judging_steps().iter().all(is_through);
            Standing::of(&plan.definition, &run.result_so_far(&plan)).filter(|_| is_done)
        });
        let has = |state| run.records.iter().any(|record| record.state == state);
        if judged.is_none() {
            return Ok(Earlier::Judging);
        } else if run.row.state == "paused" && has(State::Unknown) && !has(State::Waiting) {
            let note = "Its notification got no answer, so the monitor's next run took over.";
            store.cancel_run(&row.id, note).await?;
        } else {
            let note = format!("It only judges, as the run {} is still telling people.", row.id);
            earlier = Earlier::Telling(Flag::new(ONLY_JUDGES, note));
        }
    }
    Ok(earlier)
}
