//! Appends to this process's chain.
//!
//! Records wait briefly in a queue and are written together, in one synced commit. A record that
//! someone is waiting for goes at once, and takes the queue with it.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use haft_types::id;
use tokio::sync::{Notify, oneshot};

use super::{
    AuditPolicy, Record,
    chain::{Chain, Pending},
};
use crate::{Store, StoreError};

/// The longest that a record waits for company, and so the most that a crash can lose.
const LINGER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(500);

/// Hashing and binding more records than this would hold up calls, so it is done on another thread.
const LARGE_BATCH: usize = 32;

/// With this many bytes of records waiting, no call starts until they are written.
const MAX_BACKLOG: usize = 16 << 20;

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
    failing: bool,
    /// Whether the writer's task has ended, so that nothing more will ever be written.
    stopped: bool,
}

/// Belongs to the writer's task. However that ends, this fails all who wait for it, then and later.
struct StopGuard(Arc<Shared>);

impl Drop for StopGuard {
    fn drop(&mut self) {
        *self.0.queue() = Queue { failing: true, stopped: true, ..Queue::default() };
    }
}

impl Pending {
    fn bytes(&self) -> usize {
        size_of::<Self>() + 128 + self.record.detail.len()
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        haft_types::lock(&self.queue)
    }
}

impl AuditLog {
    /// Starts a chain, which appears in the store with its first record.
    pub fn start(store: Store, policy: AuditPolicy) -> Self {
        let shared = Arc::new(Shared::default());
        tokio::spawn(write_forever(Chain::new(store, policy), StopGuard(shared.clone())));
        Self { shared }
    }

    /// Queues a record. It is written within moments, or when the store works again.
    pub fn append(&self, record: Record) {
        self.enqueue(Some((record, true)), None);
    }

    /// Returns once the record is on disk. On an error it may or may not be there.
    pub async fn append_durably(&self, record: Record) -> Result<(), StoreError> {
        self.commit(Some((record, false))).await
    }

    /// Returns once everything queued so far is on disk.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.commit(None).await
    }

    /// Whether the last write failed.
    pub fn is_failing(&self) -> bool {
        self.shared.queue().failing
    }

    /// Holds a call back while the log is far behind, and fails if it can't catch up.
    pub async fn make_room(&self) -> Result<(), StoreError> {
        let has_room = {
            let queue = self.shared.queue();
            queue.bytes < MAX_BACKLOG && !queue.stopped
        };
        if has_room { Ok(()) } else { self.flush().await }
    }

    async fn commit(&self, record: Option<(Record, bool)>) -> Result<(), StoreError> {
        let (done, wait) = oneshot::channel();
        self.enqueue(record, Some(done));
        self.shared.urgent.notify_one();
        wait.await
            .unwrap_or_else(|_| Err("the audit writer has stopped. Restart Haft".into()))
            .map_err(StoreError::Unwritten)
    }

    fn enqueue(
        &self,
        record: Option<(Record, bool)>,
        done: Option<oneshot::Sender<Result<(), String>>>,
    ) {
        let mut queue = self.shared.queue();
        if queue.stopped {
            return;
        }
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

async fn write_forever(mut chain: Chain, guard: StopGuard) {
    let shared = &guard.0;
    let size = |records: &[Pending]| records.iter().map(Pending::bytes).sum::<usize>();
    let mut failing = false;
    loop {
        shared.arrived.notified().await;
        let pause = if failing { RETRY } else { LINGER };
        let _ = tokio::time::timeout(pause, shared.urgent.notified()).await;
        let (mut records, waiting) = {
            let mut queue = shared.queue();
            (std::mem::take(&mut queue.records), std::mem::take(&mut queue.waiting))
        };
        let taken = size(&records);
        let is_large = records.len() > LARGE_BATCH;
        let writing = async move { (chain.write(&mut records).await, chain, records) };
        let result;
        (result, chain, records) = if is_large {
            let runtime = tokio::runtime::Handle::current();
            let thread = tokio::task::spawn_blocking(move || runtime.block_on(writing));
            let Ok(written) = thread.await else { return };
            written
        } else {
            writing.await
        };
        match &result {
            Err(error) if !failing => tracing::error!(
                "can't write the audit log: {error}. Calls that can write are refused until it \
                 works again."
            ),
            Ok(()) if failing => tracing::info!("the audit log can be written again"),
            _ => {}
        }
        failing = result.is_err();

        let mut queue = shared.queue();
        records.retain(|pending| failing && pending.retry);
        queue.bytes = queue.bytes - taken + size(&records);
        queue.failing = failing;
        if failing {
            records.append(&mut queue.records);
            queue.records = records;
            shared.arrived.notify_one();
        }
        for done in waiting {
            let _ = done.send(result.clone());
        }
    }
}
