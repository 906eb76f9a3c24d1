//! Removes old records from the start of each chain, leaving a checkpoint.

use haft_types::{Span, id};

use super::Stored;
use crate::{Store, StoreError};

/// Records removed in one transaction, so that other writers don't wait long.
const BATCH: i64 = 2000;

/// How long a config's records are kept.
#[derive(Clone)]
pub struct AuditPolicy {
    /// The config's path, or empty for none.
    pub config: String,
    pub retention: Span,
}

impl Store {
    /// Chains written under another config keep the retention that they were written with, so
    /// that one config's short retention can't erase another's records.
    pub(crate) async fn prune_audit(&self, policy: &AuditPolicy) -> Result<(), StoreError> {
        let due: Vec<(String, i64)> = sqlx::query_as(
            "SELECT id, cutoff FROM (
                SELECT id, pruned_seq, $1 - CASE WHEN config = $2 THEN $3 ELSE retention END AS \
             cutoff
                FROM audit_chains WHERE pruned_seq < head_seq
            ) AS chains
            WHERE EXISTS (SELECT 1 FROM audit WHERE chain = chains.id AND seq = pruned_seq + 1 AND \
             at < cutoff)",
        )
        .bind(id::now_ms())
        .bind(&policy.config)
        .bind(policy.retention.as_ms())
        .fetch_all(&self.pool)
        .await?;
        for (chain, cutoff) in due {
            while self.prune_batch(&chain, cutoff).await? == BATCH {}
        }
        Ok(())
    }

    /// Stops at a record that doesn't verify, so that pruning never hides a change.
    async fn prune_batch(&self, chain: &str, cutoff: i64) -> sqlx::Result<i64> {
        let mut transaction = self.begin_write().await?;
        let checkpoint: Option<(i64, String)> =
            sqlx::query_as("SELECT pruned_seq, pruned_hash FROM audit_chains WHERE id = $1")
                .bind(chain)
                .fetch_optional(&mut *transaction)
                .await?;
        let Some((start, mut hash)) = checkpoint else { return Ok(0) };
        let oldest: Vec<Stored> =
            sqlx::query_as("SELECT * FROM audit WHERE chain = $1 ORDER BY seq LIMIT $2")
                .bind(chain)
                .bind(BATCH)
                .fetch_all(&mut *transaction)
                .await?;
        let mut seq = start;
        for stored in oldest {
            if stored.at >= cutoff
                || stored.hash != stored.record.hash(&hash, chain, seq + 1, stored.at)
            {
                break;
            }
            (seq, hash) = (seq + 1, stored.hash);
        }
        if seq > start {
            sqlx::query("DELETE FROM audit WHERE chain = $1 AND seq <= $2")
                .bind(chain)
                .bind(seq)
                .execute(&mut *transaction)
                .await?;
            sqlx::query(
                "UPDATE audit_chains SET pruned_seq = $2, pruned_hash = $3, pruned_at = $4 WHERE \
                 id = $1",
            )
            .bind(chain)
            .bind(seq)
            .bind(hash)
            .bind(id::now_ms())
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        Ok(seq - start)
    }
}
