//! The memory that all running calls may have together.
//!
//! A call takes its part as it grows, and waits when there is none. If all calls could do that to
//! the last byte, each might wait for ever on what the others hold. So the total has three layers:
//!
//! - The lowest is for any call.
//! - The next is only for small calls, so that quick tools answer while large ones wait.
//! - The top is for one call at a time. That call never waits for memory again, so it ends, and frees its part.
//!
//! A call that waits for calls of its own, as a script does, stays out of the top layer, which those
//! may need. If only such calls hold the rest and all of them want more, one is stopped.

use std::{
    pin::pin,
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use haft_types::{ByteSize, Limits, lock};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::MAX_RUNNING;

/// The most that a small call has.
pub(crate) const SMALL: usize = 4 << 20;

pub(crate) struct Memory {
    layers: Mutex<Layers>,
    freed: Notify,
    /// The right to use the top layer.
    top_seat: Arc<Semaphore>,
}

/// All in bytes.
#[derive(Default)]
struct Layers {
    total: usize,
    top_size: usize,
    /// All that the call in the top layer has.
    in_top: usize,
    /// What the other calls have.
    below: usize,
    /// The part of that whose calls wait for more, and can't move into the top layer.
    stalled: usize,
}

/// Why a call didn't get more memory. Each has the total.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Shortage {
    #[error("one call needed more than all may have")]
    Beyond(ByteSize),
    #[error("other calls hold the memory")]
    Taken(ByteSize),
    #[error("the rest of the memory is kept for the calls that this one makes")]
    Reserved(ByteSize),
}

/// A quarter of what this process may have, or half on a small machine. The rest is for results on
/// their way out, for compiling, and for other programs.
fn usual_total() -> ByteSize {
    static OWN: LazyLock<u64> = LazyLock::new(|| {
        let Ok(mut system) = System::new() else { return 0 };
        system.refresh_memory();
        let own = Pid::from_u32(std::process::id());
        let only_own = ProcessesToUpdate::Some(&[own]);
        system.refresh_processes_specifics(only_own, false, ProcessRefreshKind::nothing());
        let group = system.process(own).and_then(|process| process.cgroup_limits());
        group.map_or(u64::MAX, |group| group.total_memory).min(system.total_memory())
    });
    ByteSize(*OWN / 4).max(ByteSize(*OWN / 2).min(ByteSize::mib(512)))
}

impl Memory {
    pub(crate) fn new() -> Self {
        let memory = Self {
            layers: Mutex::default(),
            freed: Notify::new(),
            top_seat: Arc::new(Semaphore::new(1)),
        };
        memory.limit(None, Limits::default().memory);
        memory
    }

    /// `largest` is the most that any one call may have. The usual total is never less than that.
    pub(crate) fn limit(&self, total: Option<ByteSize>, largest: ByteSize) {
        let total = total.unwrap_or_else(|| usual_total().max(largest)).as_usize();
        let mut layers = lock(&self.layers);
        layers.total = total;
        layers.top_size = largest.as_usize().min(total / 4 * 3);
        self.freed.notify_waiters();
    }

    fn total(&self) -> ByteSize {
        ByteSize(lock(&self.layers).total as u64)
    }
}

impl Layers {
    /// How far a call of this size may fill what is below the top layer.
    fn ceiling(&self, size: usize) -> usize {
        self.most_below(size).saturating_sub(self.in_top.saturating_sub(self.top_size))
    }

    /// The same while the call in the top layer keeps within it.
    fn most_below(&self, size: usize) -> usize {
        let below_top = self.total.saturating_sub(self.top_size);
        let for_small = (below_top / 2).min(SMALL * MAX_RUNNING as usize);
        if size <= SMALL { below_top } else { below_top - for_small }
    }

    fn is_stuck(&self) -> bool {
        self.stalled == self.below && self.in_top <= self.top_size
    }
}

/// Counts a call's bytes as [stalled](Layers::stalled) until it is dropped.
struct Stalled<'a>(&'a Memory, usize);

impl<'a> Stalled<'a> {
    fn new(memory: &'a Memory, bytes: usize) -> Self {
        lock(&memory.layers).stalled += bytes;
        Self(memory, bytes)
    }
}

impl Drop for Stalled<'_> {
    fn drop(&mut self) {
        lock(&self.0.layers).stalled -= self.1;
    }
}

/// One call's part of the total. Dropping it gives that back.
pub(crate) struct Share {
    memory: Arc<Memory>,
    bytes: usize,
    pub(crate) waits_for_calls: bool,
    top_seat: Option<OwnedSemaphorePermit>,
    /// When its present wait began, and how long the earlier ones took.
    waiting_since: Option<Instant>,
    waited: Duration,
}

impl Share {
    pub(crate) fn new(memory: Arc<Memory>) -> Self {
        Self {
            memory,
            bytes: 0,
            waits_for_calls: false,
            top_seat: None,
            waiting_since: None,
            waited: Duration::ZERO,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// For a call that ran out of its `time`: the shortage, if waiting for memory took a tenth of that.
    pub(crate) fn shortage(&self, time: Duration) -> Option<Shortage> {
        let waited = self.waited + self.waiting_since.map_or(Duration::ZERO, |it| it.elapsed());
        (waited >= time / 10).then(|| Shortage::Taken(self.memory.total()))
    }

    /// Moves all that it holds into a new share.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.memory.clone()))
    }

    pub(crate) async fn grow_to(&mut self, size: usize) -> Result<(), Shortage> {
        if self.try_grow(size) {
            return Ok(());
        }
        let total = self.memory.total();
        if size > total.as_usize() {
            return Err(Shortage::Beyond(total));
        }
        if self.waits_for_calls && size > lock(&self.memory.layers).most_below(size) {
            return Err(Shortage::Reserved(total));
        }
        if self.top_seat.is_none() {
            let since = *self.waiting_since.insert(Instant::now());
            match self.waits_for_calls {
                true => Box::pin(self.wait_below(size)).await,
                false => Box::pin(self.wait_for(size)).await,
            }
            self.waiting_since = None;
            self.waited += since.elapsed();
        }
        if self.try_grow(size) { Ok(()) } else { Err(Shortage::Taken(total)) }
    }

    /// Returns once it has grown to `size`, or has moved into the top layer.
    async fn wait_for(&mut self, size: usize) {
        let memory = self.memory.clone();
        let mut seat = pin!(memory.top_seat.clone().acquire_owned());
        self.top_seat = loop {
            let freed = memory.freed.notified();
            if self.try_grow(size) {
                return;
            }
            tokio::select! {
                biased;
                // It is never closed.
                Ok(seat) = &mut seat => break Some(seat),
                () = freed => {}
            }
        };
        let mut layers = lock(&memory.layers);
        layers.below -= self.bytes;
        layers.in_top = self.bytes;
        memory.freed.notify_waiters();
    }

    /// Returns once it has grown to `size`, or no call is left that could free anything for it.
    async fn wait_below(&mut self, size: usize) {
        let memory = self.memory.clone();
        let _stalled = Stalled::new(&memory, self.bytes);
        loop {
            let freed = memory.freed.notified();
            if self.try_grow(size) || lock(&memory.layers).is_stuck() {
                return;
            }
            freed.await;
        }
    }

    fn try_grow(&mut self, size: usize) -> bool {
        if size <= self.bytes {
            return true;
        }
        let mut layers = lock(&self.memory.layers);
        let below = layers.below + (size - self.bytes);
        match self.top_seat {
            Some(_) if size <= layers.total.saturating_sub(layers.below) => layers.in_top = size,
            None if below <= layers.ceiling(size) => layers.below = below,
            _ => return false,
        }
        self.bytes = size;
        true
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut layers = lock(&self.memory.layers);
        match self.top_seat {
            Some(_) => layers.in_top = 0,
            None => layers.below -= self.bytes,
        }
        self.memory.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used(memory: &Memory) -> usize {
        let layers = lock(&memory.layers);
        layers.below + layers.in_top
    }

    #[test]
    fn random_calls_all_end_and_never_pass_the_total() {
        haft_random::cases(200, |random| {
            let largest = 1 + random.index(256);
            let total = (largest.div_ceil(3) * 4 + random.index(1024)) << 20;
            let memory = Arc::new(Memory::new());
            memory.limit(Some(ByteSize(total as u64)), ByteSize::mib(largest as u64));
            let mut calls = tokio::task::JoinSet::new();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                for _ in 0..1 + random.index(128) {
                    let size = 1 + random.index(largest << 20);
                    let steps = 1 + random.index(6);
                    let mut share = Share::new(memory.clone());
                    calls.spawn(async move {
                        for step in 1..=steps {
                            share.grow_to(size * step / steps).await.unwrap();
                            assert!(used(&share.memory) <= total);
                            tokio::task::yield_now().await;
                        }
                    });
                }
                let patience = Duration::from_secs(60);
                tokio::time::timeout(patience, calls.join_all()).await.expect("they deadlocked");
            });
            assert_eq!(used(&memory), 0);
        });
    }

    #[test]
    fn random_scripts_never_keep_their_own_calls_from_memory() {
        haft_random::cases(200, |random| {
            let total = (344 + random.index(1024)) << 20;
            let memory = Arc::new(Memory::new());
            memory.limit(Some(ByteSize(total as u64)), ByteSize::mib(256));
            let mut scripts = tokio::task::JoinSet::new();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                for _ in 0..1 + random.index(32) {
                    let size = 1 + random.index(256 << 20);
                    let of_call = 1 + random.index(256 << 20);
                    let mut share = Share::new(memory.clone());
                    share.waits_for_calls = true;
                    scripts.spawn(async move {
                        for step in 1..=4 {
                            if share.grow_to(size * step / 4).await.is_err() {
                                return;
                            }
                            let mut call = Share::new(share.memory.clone());
                            call.grow_to(of_call).await.unwrap();
                            assert!(used(&share.memory) <= total);
                            tokio::task::yield_now().await;
                        }
                    });
                }
                let patience = Duration::from_secs(60);
                tokio::time::timeout(patience, scripts.join_all()).await.expect("they deadlocked");
            });
            assert_eq!(used(&memory), 0);
        });
    }
}
