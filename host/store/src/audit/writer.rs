//! Appends to this process's chain.
//!
//! Records wait briefly in a queue and are written together, in one synced commit. A record that
//! someone is waiting for goes at once, and takes the queue with it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use haft_types::id;
use tokio::sync::{Notify, oneshot};

use super::{
    AuditPolicy,
    record::{COLUMNS, Record},
};
use crate::{Store, StoreError};

/// The longest that a record waits for company, and so the most that a crash can lose.
const LINGER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(500);

/// With this many bytes of records waiting, no call starts until they are written.
const MAX_BACKLOG: usize = 16 << 20;

/// Few sizes of statement, so that all stay prepared.
const ROWS_PER_INSERT: [usize; 3] = [64, 8, 1];

#[derive(Clone)]
pub struct AuditLog {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    arrived: Notify,
    urgent: Notify,
}

#[derive(Default)]
struct Queue {
    records: Vec<Pending>,
    waiting: Vec<oneshot::Sender<Result<(), String>>>,
    /// Of the records here, and of those being written.
    bytes: usize,
}

struct Pending {
    at: i64,
    record: Record,
    /// Whether to try again after a failure. An intent that failed stops its call, so it is void.
    retry: bool,
}

impl Pending {
    fn bytes(&self) -> usize {
        size_of::<Self>() + 128 + self.record.detail.len()
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AuditLog {
    /// Starts a chain, which appears in the store with its first record.
    pub fn start(store: Store, policy: AuditPolicy) -> Self {
        let shared = Arc::new(Shared::default());
        tokio::spawn(
            Chain { store, policy, id: id::new(), seq: 0, hash: String::new() }
                .write_forever(shared.clone()),
        );
        Self { shared }
    }

    /// Queues a record. It is written within moments, or when the store works again.
    pub fn append(&self, record: Record) {
        self.enqueue(Some((record, true)), None);
    }

    /// Returns once the record is on disk. On an error it is dropped.
    pub async fn append_durably(&self, record: Record) -> Result<(), StoreError> {
        self.commit(Some((record, false))).await
    }

    /// Returns once everything queued so far is on disk.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.commit(None).await
    }

    /// Holds a call back while the log is far behind, and fails if it can't catch up.
    pub async fn make_room(&self) -> Result<(), StoreError> {
        if self.shared.queue().bytes < MAX_BACKLOG { Ok(()) } else { self.flush().await }
    }

    async fn commit(&self, record: Option<(Record, bool)>) -> Result<(), StoreError> {
        let (done, wait) = oneshot::channel();
        self.enqueue(record, Some(done));
        self.shared.urgent.notify_one();
        wait.await
            .unwrap_or_else(|_| Err("the audit writer has stopped".into()))
            .map_err(StoreError::Unwritten)
    }

    fn enqueue(
        &self,
        record: Option<(Record, bool)>,
        done: Option<oneshot::Sender<Result<(), String>>>,
    ) {
        let mut queue = self.shared.queue();
        if queue.records.is_empty() {
            self.shared.arrived.notify_one();
        }
        if let Some((record, retry)) = record {
            let pending = Pending { at: id::now_ms(), record, retry };
            queue.bytes += pending.bytes();
            queue.records.push(pending);
        }
        queue.waiting.extend(done);
    }
}

struct Chain {
    store: Store,
    policy: AuditPolicy,
    id: String,
    /// Of the last record that was committed.
    seq: i64,
    hash: String,
}

impl Chain {
    async fn write_forever(mut self, shared: Arc<Shared>) {
        let mut failing = false;
        loop {
            shared.arrived.notified().await;
            let _ = tokio::time::timeout(
                if failing { RETRY } else { LINGER },
                shared.urgent.notified(),
            )
            .await;
            let (mut records, waiting) = {
                let mut queue = shared.queue();
                (std::mem::take(&mut queue.records), std::mem::take(&mut queue.waiting))
            };
            let result = self.write(&records).await.map_err(|error| error.to_string());
            if let Err(error) = &result
                && !failing
            {
                tracing::error!(
                    "can't write the audit log: {error}. Calls that can write are refused until \
                     it works again."
                );
            }
            failing = result.is_err();

            let mut queue = shared.queue();
            records.retain(|pending| {
                let again = failing && pending.retry;
                queue.bytes -= if again { 0 } else { pending.bytes() };
                again
            });
            if !records.is_empty() {
                records.append(&mut queue.records);
                queue.records = records;
                shared.arrived.notify_one();
            }
            for done in waiting {
                let _ = done.send(result.clone());
            }
        }
    }

    async fn write(&mut self, records: &[Pending]) -> sqlx::Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let (mut seq, mut hash) = (self.seq, self.hash.clone());
        let mut transaction = self.store.begin_write().await?;
        let mut rest = records;
        while let Some(&count) = ROWS_PER_INSERT.iter().find(|&&count| count <= rest.len()) {
            let mut insert = sqlx::QueryBuilder::new(format!("INSERT INTO audit ({COLUMNS}) "));
            insert.push_values(&rest[..count], |mut row, Pending { at, record, .. }| {
                seq += 1;
                hash = record.hash(&hash, &self.id, seq, *at);
                row.push_bind(&self.id).push_bind(seq).push_bind(at);
                for text in [
                    &record.trace,
                    &record.kind,
                    &record.issuer,
                    &record.subject,
                    &record.role,
                    &record.tool,
                    &record.outcome,
                ] {
                    row.push_bind(text);
                }
                row.push_bind(record.duration_us)
                    .push_bind(record.fuel)
                    .push_bind(record.peak_memory);
                row.push_bind(&record.detail).push_bind(&hash);
            });
            insert.build().execute(&mut *transaction).await?;
            rest = &rest[count..];
        }
        sqlx::query(
            "INSERT INTO audit_chains (id, started_at, config, retention, head_seq, head_hash) \
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET head_seq = excluded.head_seq, head_hash = \
             excluded.head_hash",
        )
        .bind(&self.id)
        .bind(first.at)
        .bind(&self.policy.config)
        .bind(self.policy.retention.as_ms())
        .bind(seq)
        .bind(&hash)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        (self.seq, self.hash) = (seq, hash);
        Ok(())
    }
}
