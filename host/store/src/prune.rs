//! Removing what has passed its retention.

use std::time::{Duration, Instant};

use haft_types::id;
use sqlx::AssertSqlSafe;

use crate::{AuditPolicy, Store, StoreError};

/// Rows removed by one statement, so that other writers don't wait long.
const BATCH: u64 = 500;

/// One round of pruning.
pub struct Pruning<'a> {
    pub store: &'a Store,
    /// The time to compare expiries with. It leaves out a recent jump of the clock, which may be wrong.
    pub now: i64,
    deadline: Option<Instant>,
}

impl Pruning<'_> {
    /// Whether to start another batch. Each table gets its first regardless, so that none is starved.
    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// Deletes the rows whose `expires_at` was at least `grace_ms` ago. `condition` is empty, or
    /// goes on from there, as in `AND state = 'done'`.
    pub async fn delete_expired(
        &self,
        table: &'static str,
        grace_ms: i64,
        condition: &'static str,
    ) -> Result<(), StoreError> {
        let pool = self.store.pool();
        let query = |sql| sqlx::query(AssertSqlSafe(sql)).bind(self.now - grace_ms);
        let due = format!("FROM {table} WHERE expires_at <= $1 {condition}");
        // Looking first spares most starts a write.
        if query(format!("SELECT 1 {due} LIMIT 1")).fetch_optional(pool).await?.is_none() {
            return Ok(());
        }
        let row = self.store.dialect.row_id();
        loop {
            let delete = format!("DELETE {due} AND {row} IN (SELECT {row} {due} LIMIT {BATCH})");
            if query(delete).execute(pool).await?.rows_affected() < BATCH || !self.has_time() {
                return Ok(());
            }
        }
    }
}

impl Store {
    /// Removes all that has passed its retention.
    pub async fn prune(&self, policy: &AuditPolicy) -> Result<(), StoreError> {
        self.prune_within(policy, Duration::MAX).await
    }

    /// As `prune`, but what isn't done in about this `time` is left for the next round.
    pub async fn prune_within(
        &self,
        policy: &AuditPolicy,
        time: Duration,
    ) -> Result<(), StoreError> {
        let deadline = Instant::now().checked_add(time);
        // Some expiries are by this process's clock, which may be behind the database's.
        let now = self.sure_time().await?.min(id::now_ms());
        let pruning = Pruning { store: self, now, deadline };
        for (table, grace_ms, condition) in [
            ("kept", 0, ""),
            ("keyed_calls", 0, "AND alive_until <= $1"),
            ("tasks", 0, ""),
            ("unlocks", 0, ""),
            ("forms", 0, ""),
            ("flow_marks", 0, ""),
            ("approvals", self.retention.approvals.as_ms(), ""),
            ("tokens", self.retention.tokens.as_ms(), ""),
        ] {
            pruning.delete_expired(table, grace_ms, condition).await?;
        }
        // One owner's failure mustn't keep the other tables from being pruned.
        let mut result = Ok(());
        for owner in self.tables() {
            result = result.and(owner.prune(&pruning).await);
        }
        result.and(pruning.prune_audit(policy).await).and(pruning.sum_up_audit().await)
    }
}
