//! Finds the incidents in the runs of a monitor that has no watch, as after an upgrade.

use haft_store::{Store, StoreError};

use super::{Progress, Telling, noting::note};
use crate::{
    Run,
    store::{MonitorStore, RunFilter, RunSearch},
};

const MAX_RUNS: u32 = 1000;

/// Does nothing once the monitor has a watch.
pub async fn catch_up(store: &Store, realm: &str, workflow: &str) -> Result<(), StoreError> {
    if store.has_watch(realm, workflow).await? {
        return Ok(());
    }
    let own = RunFilter {
        realm: Some(realm.into()),
        workflow: Some(workflow.into()),
        ..RunFilter::default()
    };
    let mut found = Vec::new();
    for row in store.find_runs(&own, MAX_RUNS).await?.into_iter().rev() {
        let Some(run) = Run::load(store, realm, &row.id, row.state != "done").await? else {
            continue;
        };
        let Some(plan) = run.plan().ok().filter(|plan| plan.definition.is_monitor()) else {
            continue;
        };
        let result = run.result().as_object().cloned().unwrap_or_else(|| run.result_so_far(&plan));
        found.push((run.row, plan.definition, result));
    }
    if found.is_empty() {
        return Ok(());
    }
    // If another process was first, this changes nothing: each of these runs is then old news.
    let mut transaction = store.begin_write().await?;
    for (run, definition, result) in &found {
        let progress =
            if run.state == "failed" { Progress::Failed(&run.note) } else { Progress::Sound };
        note(store, &mut transaction, run, definition, result, &progress, Telling::Free).await?;
    }
    Ok(transaction.commit().await?)
}
