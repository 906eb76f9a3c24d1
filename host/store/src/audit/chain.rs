//! Writes batches of records to the end of one chain.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use haft_types::id;

use super::{
    AuditPolicy,
    insert::Inserts,
    packed::{Packed, Packer},
    record::{COLUMNS, Chained, Record},
    summing::{Sums, WORTH_SUMMING},
};
use crate::{Store, bounded};

/// A database that has gone silent is given up on after this, and tried again.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct Pending {
    pub at: i64,
    pub record: Record,
    /// Whether to try again after a failure. An intent that failed stops its call, so it is void.
    pub retry: bool,
    /// What it counts for in the backlog.
    pub bytes: usize,
}

pub(super) struct Chain {
    store: Store,
    policy: AuditPolicy,
    whole: Inserts,
    packer: Option<Packer>,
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
        Self {
            whole: Inserts::new(store.dialect, store.dialect.whole_records(), COLUMNS),
            packer: Packer::new(store.dialect),
            store,
            policy,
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
        let mut whole = Vec::new();
        let mut packed = Vec::new();
        for Pending { at, record, .. } in records {
            seq += 1;
            let bytes = record.hash_bytes(&hash, &self.id, seq, *at);
            hash = id::hex(&bytes);
            let chained = Chained { seq, at: *at, record, hash: bytes };
            match self.packer.as_ref().and_then(|_| Packed::of(chained)) {
                Some(parts) => packed.push(parts),
                None => whole.push(chained),
            }
        }
        let mut transaction = self.store.begin_own_rows().await?;
        let inserted = self.whole.run(&mut transaction, &whole, |insert, chained| {
            let Chained { seq, at, record, hash } = chained;
            let Record { trace, kind, issuer, subject, role, tool, outcome, .. } = record;
            [trace, kind, issuer, subject, role, tool, outcome]
                .into_iter()
                .fold(insert.bind(&self.id).bind(seq).bind(at), |insert, text| insert.bind(text))
                .bind(record.duration_us)
                .bind(record.fuel)
                .bind(record.peak_memory)
                .bind(&record.detail)
                .bind(id::hex(hash))
        });
        inserted.await?;
        if let Some(packer) = &self.packer {
            packer.insert(&mut transaction, &self.id, &packed).await?;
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
