//! Writes batches of records to the end of one chain.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use haft_types::id;
use sqlx::AssertSqlSafe;

use super::{
    AuditPolicy,
    record::{COLUMNS, Record},
    summing::{Sums, WORTH_SUMMING},
};
use crate::{Store, bounded};

/// A database that has gone silent is given up on after this, and tried again.
const PATIENCE: Duration = Duration::from_secs(15);

/// Few sizes of statement, so that all stay prepared.
fn inserts(store: &Store) -> [(usize, Arc<str>); 3] {
    [64, 8, 1].map(|count| {
        let rows = store.dialect.rows(count, COLUMNS.split(',').count());
        (
            count,
            format!("INSERT INTO audit ({COLUMNS}) VALUES {rows} ON CONFLICT DO NOTHING").into(),
        )
    })
}

pub(super) struct Pending {
    pub at: i64,
    pub record: Record,
    /// Whether to try again after a failure. An intent that failed stops its call, so it is void.
    pub retry: bool,
}

pub(super) struct Chain {
    store: Store,
    policy: AuditPolicy,
    inserts: [(usize, Arc<str>); 3],
    id: String,
    /// Of the last record that is known to be committed.
    seq: i64,
    hash: String,
    /// A batch whose commit got no answer. It may be there, so only the very same may take its places.
    unsure: Vec<Pending>,
    committing: bool,
    /// Those of the records after `summed`.
    sums: Sums,
    summed: i64,
}

impl Chain {
    pub(super) fn new(store: Store, policy: AuditPolicy) -> Self {
        let id = id::new();
        let hash = String::new();
        let inserts = inserts(&store);
        Self {
            store,
            policy,
            inserts,
            id,
            seq: 0,
            hash,
            unsure: Vec::new(),
            committing: false,
            sums: Sums::default(),
            summed: 0,
        }
    }

    /// After an error, what is left in `records` was certainly not written.
    pub(super) async fn write(&mut self, records: &mut Vec<Pending>) -> Result<(), String> {
        let unsure = std::mem::take(&mut self.unsure);
        if let Err(error) = self.try_batch(&unsure).await {
            self.unsure = unsure;
            return Err(error);
        }
        let result = self.try_batch(records).await;
        if result.is_err() && self.committing {
            self.unsure = std::mem::take(records);
        }
        result
    }

    async fn try_batch(&mut self, records: &[Pending]) -> Result<(), String> {
        self.committing = false;
        // The chain changes only after a commit, so a panic leaves it as any other failure does.
        let append = AssertUnwindSafe(self.append(records)).catch_unwind();
        match tokio::time::timeout(PATIENCE, append).await {
            Ok(Ok(result)) => result.map_err(|error| error.to_string()),
            Ok(Err(_)) => Err("writing to the database panicked".into()),
            Err(_) => Err(format!("the database gave no answer within {PATIENCE:?}")),
        }
    }

    async fn append(&mut self, records: &[Pending]) -> sqlx::Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let mut seq = self.seq;
        let mut hash = self.hash.clone();
        let mut transaction = self.store.begin_own_rows().await?;
        let mut rest = records;
        while let Some((count, statement)) =
            self.inserts.iter().find(|(count, _)| *count <= rest.len())
        {
            let mut insert = sqlx::query(AssertSqlSafe(statement.clone()));
            for Pending { at, record, .. } in &rest[..*count] {
                seq += 1;
                hash = record.hash(&hash, &self.id, seq, *at);
                let Record { trace, kind, issuer, subject, role, tool, outcome, .. } = record;
                insert = [trace, kind, issuer, subject, role, tool, outcome]
                    .into_iter()
                    .fold(insert.bind(&self.id).bind(seq).bind(*at), |insert, text| {
                        insert.bind(text)
                    })
                    .bind(record.duration_us)
                    .bind(record.fuel)
                    .bind(record.peak_memory)
                    .bind(&record.detail)
                    .bind(&hash);
            }
            insert.execute(&mut *transaction).await?;
            rest = &rest[*count..];
        }
        sqlx::query(
            "INSERT INTO audit_chains (id, started_at, config, retention, head_seq, head_hash,
                project)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO UPDATE SET head_seq = excluded.head_seq, head_hash = \
             excluded.head_hash",
        )
        .bind(&self.id)
        .bind(first.at)
        .bind(&self.policy.config)
        .bind(self.policy.retention.as_ms())
        .bind(seq)
        .bind(&hash)
        .bind(&self.policy.project)
        .execute(&mut *transaction)
        .await?;
        self.committing = true;
        transaction.commit().await?;
        self.seq = seq;
        self.hash = hash;
        self.sum_up(records);
        Ok(())
    }

    /// The totals are stored apart from the chain, so that no call waits for them. If that fails,
    /// they are made again from the records.
    fn sum_up(&mut self, written: &[Pending]) {
        for Pending { at, record, .. } in written {
            self.sums.count(*at, record);
        }
        if self.seq - self.summed >= WORTH_SUMMING {
            let store = self.store.clone();
            let chain = self.id.clone();
            let sums = std::mem::take(&mut self.sums);
            let to = self.seq;
            let from = std::mem::replace(&mut self.summed, to);
            tokio::spawn(async move { bounded(store.add_own_sums(&chain, sums, from, to)).await });
        }
    }
}
