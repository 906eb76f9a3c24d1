//! Removes old records from the start of each chain, leaving a checkpoint.

use haft_types::{Span, id};

use super::{Stored, packed::prune_patterns, summing::Sums};
use crate::{Pruning, StoreError, Transaction, dialect::Dialect};

/// The most records and chains in one transaction, so that other writers don't wait long.
const BATCH_RECORDS: i64 = 2000;
const BATCH_CHAINS: i64 = 200;

/// Whose records a chain has, and how long they are kept.
#[derive(Clone)]
pub struct AuditPolicy {
    /// The config's path, or empty for none.
    pub config: String,
    /// What a person is told of where the records come from: that path, or the flags in its place.
    pub project: String,
    pub retention: Span,
}

impl Pruning<'_> {
    pub(crate) async fn prune_audit(&self, policy: &AuditPolicy) -> Result<(), StoreError> {
        let mut finished = String::new();
        loop {
            let due = self.chains_due(policy, &finished).await?;
            if due.is_empty() {
                return Ok(());
            }
            let mut transaction = self.store.begin_write().await?;
            let mut room = BATCH_RECORDS;
            for (chain, cutoff) in due {
                room -=
                    prune_chain(&mut transaction, self.store.dialect, &chain, cutoff, room).await?;
                if room == 0 {
                    break;
                }
                finished = chain;
            }
            transaction.commit().await?;
            // Damaged chains stay due for ever, so a batch of only those doesn't end the round.
            if room < BATCH_RECORDS && !self.has_time() {
                return Ok(());
            }
        }
    }

    /// The next chains after `after` that have old records, each with the time before which a record is old.
    ///
    /// Chains written under another config keep the retention that they were written with, so
    /// that one config's short retention can't erase another's records.
    async fn chains_due(
        &self,
        policy: &AuditPolicy,
        after: &str,
    ) -> sqlx::Result<Vec<(String, i64)>> {
        sqlx::query_as(
            "SELECT id, cutoff FROM (
                SELECT id, started_at, pruned_seq,
                    $1 - CASE WHEN config = $2 THEN $3 ELSE retention END AS cutoff
                FROM audit_chains WHERE id > $4 AND pruned_seq < head_seq
            ) AS chains
            WHERE started_at < cutoff AND EXISTS (
                SELECT 1 FROM audit WHERE chain = chains.id AND seq = pruned_seq + 1 AND at < cutoff
            )
            ORDER BY id LIMIT $5",
        )
        .bind(self.now)
        .bind(&policy.config)
        .bind(policy.retention.as_ms())
        .bind(after)
        .bind(BATCH_CHAINS)
        .fetch_all(self.store.pool())
        .await
    }
}

/// Removes up to `most` records from before `cutoff`, and returns how many.
///
/// It stops at a record that doesn't verify, so that pruning never hides a change.
async fn prune_chain(
    transaction: &mut Transaction,
    dialect: Dialect,
    chain: &str,
    cutoff: i64,
    most: i64,
) -> sqlx::Result<i64> {
    let checkpoint: Option<(i64, String, i64, String)> = sqlx::query_as(
        "SELECT pruned_seq, pruned_hash, summed_seq, config FROM audit_chains WHERE id = $1",
    )
    .bind(chain)
    .fetch_optional(&mut **transaction)
    .await?;
    let Some((start, mut hash, summed, config)) = checkpoint else { return Ok(0) };
    let oldest: Vec<Stored> =
        sqlx::query_as("SELECT * FROM audit WHERE chain = $1 ORDER BY seq LIMIT $2")
            .bind(chain)
            .bind(most)
            .fetch_all(&mut **transaction)
            .await?;
    let mut seq = start;
    let mut removed = Sums::default();
    for stored in oldest {
        if stored.at >= cutoff
            || stored.hash != stored.record.hash(&hash, chain, seq + 1, stored.at)
        {
            break;
        }
        seq += 1;
        if seq <= summed {
            removed.count(stored.at, &stored.record);
        }
        hash = stored.hash;
    }
    if seq > start {
        removed.apply(transaction, &config, -1).await?;
        sqlx::query("DELETE FROM audit WHERE chain = $1 AND seq <= $2")
            .bind(chain)
            .bind(seq)
            .execute(&mut **transaction)
            .await?;
        if dialect == Dialect::Sqlite {
            prune_patterns(transaction, chain, seq).await?;
        }
        sqlx::query(
            "UPDATE audit_chains SET pruned_seq = $2, pruned_hash = $3, pruned_at = $4,
                summed_seq = $5 WHERE id = $1",
        )
        .bind(chain)
        .bind(seq)
        .bind(hash)
        .bind(id::now_ms())
        .bind(summed.max(seq))
        .execute(&mut **transaction)
        .await?;
    }
    Ok(seq - start)
}
