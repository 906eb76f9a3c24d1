//! The thread that clears used sandboxes and makes [spares](crate::spare), so that no call waits for either.
//!
//! Waking a thread costs a good part of a short call, so it takes its work in batches.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, LazyLock, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use haft_types::lock;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::Store;

use crate::{CallState, memory::Share, program::Linked, spare::MAX_SPARES};

/// The thread begins once this many sandboxes wait, or the first has waited for [`LINGER`].
const BATCH: usize = 8;
const LINGER: Duration = Duration::from_millis(1);

/// A program that has had no call for this long is left with one spare.
const IDLE: Duration = Duration::from_secs(1);

/// How many programs keep spares: those that were called last. The other slots are for a busy one.
const MAX_PROGRAMS: usize = MAX_SPARES as usize / 2;

/// A sandbox whose call has ended. Nothing of the call is left in its store but the guest's memory.
pub(crate) struct Used {
    pub linked: Arc<Linked>,
    pub store: Store<CallState>,
    /// These two stand for the store's memory and its room in the pool, and so outlast it.
    pub share: Share,
    pub slot: OwnedSemaphorePermit,
}

struct Queue {
    used: Vec<Used>,
    /// How many the thread is asleep for, or 0 while it works.
    wanted: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { used: Vec::new(), wanted: 0 });
static FILLED: Condvar = Condvar::new();

pub(crate) fn hand_over(used: Used) {
    static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| {
        std::thread::Builder::new().name("haft-spares".into()).spawn(work).is_ok()
    });
    if !*HAS_THREAD {
        return;
    }
    let is_filled = {
        let mut queue = lock(&QUEUE);
        queue.used.push(used);
        queue.used.len() == queue.wanted
    };
    if is_filled {
        FILLED.notify_one();
    }
}

/// Returns whether `count` sandboxes wait, at the latest after `patience`.
fn wait_for(count: usize, patience: Duration) -> bool {
    let mut queue = lock(&QUEUE);
    queue.wanted = count;
    let waited = FILLED.wait_timeout_while(queue, patience, |queue| queue.used.len() < count);
    let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
    queue.wanted = 0;
    !wait.timed_out()
}

fn work() {
    let mut recent = Recent::default();
    let mut batch = Vec::new();
    loop {
        let is_busy = wait_for(1, IDLE);
        recent.trim();
        if !is_busy {
            wait_for(1, Duration::MAX);
        }
        wait_for(BATCH, LINGER);
        std::mem::swap(&mut batch, &mut lock(&QUEUE).used);
        for used in batch.drain(..) {
            recent.note(&used.linked);
            // Without this thread, what waits for it would keep its memory from other calls for good.
            let _ = catch_unwind(AssertUnwindSafe(|| replace(used)));
        }
    }
}

fn replace(Used { linked, store, share, slot }: Used) {
    drop(store);
    drop(share);
    linked.make_spare(slot);
}

/// The programs that may have spares, each with when it was last called. The latest is at the end.
#[derive(Default)]
struct Recent(VecDeque<(Weak<Linked>, Instant)>);

impl Recent {
    fn note(&mut self, linked: &Arc<Linked>) {
        self.0.retain(|(other, _)| other.as_ptr() != Arc::as_ptr(linked));
        self.0.push_back((Arc::downgrade(linked), Instant::now()));
        if self.0.len() > MAX_PROGRAMS
            && let Some(oldest) = self.0.pop_front().and_then(|(oldest, _)| oldest.upgrade())
        {
            oldest.spares.keep(0);
        }
    }

    fn trim(&self) {
        let idle = self.0.iter().take_while(|(_, called)| called.elapsed() >= IDLE);
        idle.filter_map(|(linked, _)| linked.upgrade()).for_each(|linked| linked.spares.keep(1));
    }
}
