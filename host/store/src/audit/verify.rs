//! Checks each chain from its checkpoint to its head.

use futures::TryStreamExt;
use serde::Serialize;
use sqlx::FromRow;

use super::Stored;
use crate::{Store, StoreError, pool::Transaction};

#[derive(Debug, Serialize)]
pub struct ChainReport {
    pub chain: String,
    /// How many were found sound.
    pub records: u64,
    pub head_seq: i64,
    /// Whoever can write the database can rewrite a whole chain, so keep this somewhere else.
    pub head: String,
    pub checkpoint: Option<Checkpoint>,
    pub problem: Option<String>,
}

/// The last record that pruning removed.
#[derive(Debug, Serialize)]
pub struct Checkpoint {
    pub seq: i64,
    pub hash: String,
}

impl Store {
    pub async fn verify_audit(&self) -> Result<Vec<ChainReport>, StoreError> {
        let mut transaction = self.begin_read().await?;
        let chains: Vec<(String, i64, String, i64, String)> = sqlx::query_as(
            "SELECT id, head_seq, head_hash, pruned_seq, pruned_hash FROM audit_chains ORDER BY id",
        )
        .fetch_all(&mut *transaction)
        .await?;
        let mut reports = Vec::new();
        for (chain, head_seq, head, seq, hash) in chains {
            let checkpoint = (seq > 0).then_some(Checkpoint { seq, hash });
            let mut report =
                ChainReport { chain, records: 0, head_seq, head, checkpoint, problem: None };
            report.problem = follow(&mut transaction, &mut report).await?;
            reports.push(report);
        }
        let strays: Vec<String> = sqlx::query_scalar(
            "SELECT DISTINCT chain FROM audit WHERE chain NOT IN (SELECT id FROM audit_chains)",
        )
        .fetch_all(&mut *transaction)
        .await?;
        reports.extend(strays.into_iter().map(|chain| ChainReport {
            chain,
            records: 0,
            head_seq: 0,
            head: String::new(),
            checkpoint: None,
            problem: Some("it has records, but its head is missing".into()),
        }));
        Ok(reports)
    }
}

/// Returns the first problem.
async fn follow(
    transaction: &mut Transaction,
    report: &mut ChainReport,
) -> sqlx::Result<Option<String>> {
    let (mut seq, mut hash) = report
        .checkpoint
        .as_ref()
        .map_or((0, String::new()), |point| (point.seq, point.hash.clone()));
    let mut rows = sqlx::query("SELECT * FROM audit WHERE chain = $1 ORDER BY seq")
        .bind(&report.chain)
        .fetch(&mut **transaction);
    while let Some(row) = rows.try_next().await? {
        seq += 1;
        match Stored::from_row(&row) {
            Ok(stored) if stored.seq > seq => return Ok(Some(format!("record {seq} is missing"))),
            Ok(stored)
                if stored.hash
                    == stored.record.hash(&hash, &stored.chain, stored.seq, stored.at) =>
            {
                hash = stored.hash
            }
            _ => return Ok(Some(format!("record {seq} was changed"))),
        }
        report.records += 1;
    }
    Ok(if seq < report.head_seq {
        Some(format!("records {} to {} are missing", seq + 1, report.head_seq))
    } else {
        (seq > report.head_seq || hash != report.head)
            .then(|| format!("it ends at record {seq}, which is not its head"))
    })
}
