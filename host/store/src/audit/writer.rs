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

/// Making, hashing and binding more records than this would hold up calls, so it is done on another thread.
const LARGE_BATCH: usize = 32;

/// With this many bytes of records waiting, no call starts until they are written.
const MAX_BACKLOG: usize = 16 << 20;

/// What a record takes beside its detail.
const RECORD_BYTES: usize = size_of::<Pending>() + 128;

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
    /// Those that have been tried, and are older than the rest.
    failed: Vec<Pending>,
    records: Vec<Queued>,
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

/// A record, which is put into words only when it is about to be written.
struct Queued {
    at: i64,
    make: Box<dyn FnOnce() -> Record + Send>,
    retry: bool,
    bytes: usize,
}

impl Queued {
    fn new(bytes: usize, make: impl FnOnce() -> Record + Send + 'static) -> Self {
        Self { at: 0, make: Box::new(make), retry: true, bytes: RECORD_BYTES + bytes }
    }

    fn of(record: Record) -> Self {
        Self::new(record.detail.len(), || record)
    }

    fn into_pending(self) -> Pending {
        Pending { at: self.at, record: (self.make)(), retry: self.retry, bytes: self.bytes }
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
        self.enqueue(Some(Queued::of(record)), None);
    }

    /// The same for a record that the writer makes, so that the call needn't. Its detail will have about this many `bytes`.
    pub fn append_lazily(&self, bytes: usize, make: impl FnOnce() -> Record + Send + 'static) {
        self.enqueue(Some(Queued::new(bytes, make)), None);
    }

    /// Returns once the record is on disk. On an error it may or may not be there.
    pub async fn append_durably(&self, record: Record) -> Result<(), StoreError> {
        self.commit(Some(Queued { retry: false, ..Queued::of(record) })).await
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

    async fn commit(&self, record: Option<Queued>) -> Result<(), StoreError> {
        let (done, wait) = oneshot::channel();
        self.enqueue(record, Some(done));
        self.shared.urgent.notify_one();
        wait.await
            .unwrap_or_else(|_| Err("the audit writer has stopped. Restart Haft".into()))
            .map_err(StoreError::Unwritten)
    }

    fn enqueue(&self, record: Option<Queued>, done: Option<oneshot::Sender<Result<(), String>>>) {
        let mut queue = self.shared.queue();
        if queue.stopped {
            return;
        }
        if queue.records.is_empty() {
            self.shared.arrived.notify_one();
        }
        if let Some(record) = record {
            queue.bytes += record.bytes;
            queue.records.push(Queued { at: id::now_ms(), ..record });
        }
        queue.waiting.extend(done);
    }
}

async fn write_forever(mut chain: Chain, guard: StopGuard) {
    let shared = &guard.0;
    let size = |records: &[Pending]| records.iter().map(|record| record.bytes).sum::<usize>();
    let mut failing = false;
    loop {
        shared.arrived.notified().await;
        let pause = if failing { RETRY } else { LINGER };
        let _ = tokio::time::timeout(pause, shared.urgent.notified()).await;
        let (mut records, queued, waiting) = {
            let Queue { failed, records, waiting, .. } = &mut *shared.queue();
            (std::mem::take(failed), std::mem::take(records), std::mem::take(waiting))
        };
        let taken = size(&records) + queued.iter().map(|record| record.bytes).sum::<usize>();
        let is_large = records.len() + queued.len() > LARGE_BATCH;
        let writing = async move {
            records.extend(queued.into_iter().map(Queued::into_pending));
            let result = chain.write(&mut records).await;
            records.retain(|pending| result.is_err() && pending.retry);
            (result, chain, records)
        };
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
        queue.bytes = queue.bytes - taken + size(&records);
        queue.failing = failing;
        if failing {
            queue.failed = records;
            shared.arrived.notify_one();
        }
        for done in waiting {
            let _ = done.send(result.clone());
        }
    }
}
