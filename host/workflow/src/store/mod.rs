//! The state's tables of runs, their steps, the triggers that start them, and what monitors find.
//!
//! A run has one holder at a time, by a lease that each of the holder's writes checks.

mod lease;
mod monitors;
mod runs;
mod search;
mod steps;
mod triggers;

use haft_store::{Layout, Move, Pruning, Tables, Transaction, Upkeep, lease_ms, sqlx};
use haft_types::Span;
pub use lease::{Lease, LeaseStore};
pub use monitors::MonitorStore;
pub(crate) use monitors::WatchRows;
pub use runs::{RunRow, RunStore};
pub use search::{RunFilter, RunSearch};
pub use steps::{StepRow, StepStore};
pub use triggers::{TriggerRow, TriggerStore};

/// How long a run's marks are kept after it is due, since pruning may take several rounds to reach the run.
const MARKS_OUTLAST_MS: i64 = 7 * 86_400_000;

/// The tables of runs and triggers.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RunTables {
    /// Workflow runs and their evidence, after they have ended.
    #[serde(rename = "runs")]
    pub retention: Span,
}

impl Default for RunTables {
    fn default() -> Self {
        Self { retention: Span::seconds(90 * 86_400) }
    }
}

impl Tables for RunTables {
    fn layout(&self) -> Layout {
        Layout {
            name: "workflows",
            // The store's migrations 6 to 8 made the tables.
            migrations: &[
                include_str!("../../migrations/0001_sure_since.sql"),
                include_str!("../../migrations/0002_marks.sql"),
                include_str!("../../migrations/0003_monitors.sql"),
            ],
            // Not the triggers, which may have fired since.
            copied: &["runs", "run_plans", "run_steps", "monitor_watches", "monitor_incidents"],
        }
    }

    fn prune<'a>(&'a self, pruning: &'a Pruning<'a>) -> Upkeep<'a> {
        Box::pin(async move {
            let due = sqlx::query("SELECT 1 FROM runs WHERE expires_at <= $1 LIMIT 1");
            if due.bind(pruning.now).fetch_optional(pruning.store.pool()).await?.is_some() {
                let end_marks = sqlx::query(
                    "UPDATE flow_marks SET expires_at = $2 WHERE expires_at > $2 AND (realm, holder) IN
                        (SELECT realm, 'run ' || id FROM runs WHERE expires_at <= $1)",
                );
                let end_marks = end_marks.bind(pruning.now).bind(pruning.now + MARKS_OUTLAST_MS);
                end_marks.execute(pruning.store.pool()).await?;
            }
            for table in ["runs", "trigger_events", "monitor_watches", "monitor_incidents"] {
                pruning.delete_expired(table, 0, "").await?;
            }

            // A holder that died while the clock was ahead would keep its run for as long as the jump.
            let store = pruning.store;
            let query = |sql| sqlx::query(store.timed(sql)).bind(lease_ms());
            let any =
                query("SELECT 1 FROM runs WHERE state = 'running' AND alive_until > NOW + $1 * 2");
            if any.fetch_optional(store.pool()).await?.is_some() {
                let shorten = query(
                    "UPDATE runs SET alive_until = NOW + $1
                     WHERE state = 'running' AND alive_until > NOW + $1 * 2",
                );
                shorten.execute(store.pool()).await?;
            }
            Ok(())
        })
    }

    /// A run that a process still holds stays, as that process looks for its marks under the old name.
    fn follow_move<'a>(&'a self, moved: Move<'a>) -> Upkeep<'a> {
        Box::pin(moved.run(&[
            "UPDATE runs SET realm = $2 WHERE realm = $1 AND alive_until <= NOW",
            "UPDATE flow_marks SET realm = $2 WHERE realm = $1
                AND holder IN (SELECT 'run ' || id FROM runs WHERE realm = $2)",
            "UPDATE monitor_incidents SET realm = $2 WHERE realm = $1",
            "UPDATE monitor_watches SET realm = $2 WHERE realm = $1
                AND id NOT IN (SELECT id FROM monitor_watches WHERE realm = $2)",
        ]))
    }

    fn disarm<'a>(&'a self, transaction: &'a mut Transaction, at: i64) -> Upkeep<'a> {
        Box::pin(async move {
            let cancel = sqlx::query(
                "UPDATE runs SET state = 'cancelled', holder = '', ended_at = $1, expires_at = $2,
                    note = 'The state is from a backup, and it may have gone on after that was made.'
                 WHERE state IN ('running', 'paused')",
            );
            cancel.bind(at).bind(at + self.retention.as_ms()).execute(&mut **transaction).await?;
            for delete in ["DELETE FROM triggers", "DELETE FROM trigger_events"] {
                sqlx::query(delete).execute(&mut **transaction).await?;
            }
            Ok(())
        })
    }
}
