//! A tool's concurrency limit, and its bounded queue.
//!
//! A caller has no more calls in the shared line than the tool has seats. The rest wait in a line
//! of its own, so another caller's call never stands behind them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_types::{Caller, Limits, ToolError};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::lock;

pub(crate) struct Queue {
    concurrency: usize,
    waiting: usize,
    seats: Semaphore,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    /// Each caller's line, and how many calls it has here.
    own: HashMap<String, (Arc<Semaphore>, usize)>,
    total: usize,
}

pub(crate) struct Place<'a> {
    queue: &'a Queue,
    who: String,
    own: Arc<Semaphore>,
}

impl Queue {
    pub(crate) fn new(limits: &Limits) -> Self {
        let (concurrency, waiting) = (limits.concurrency as usize, limits.queue as usize);
        Self { concurrency, waiting, seats: Semaphore::new(concurrency), lines: Mutex::default() }
    }

    pub(crate) fn len(&self) -> usize {
        lock(&self.lines).total
    }

    /// When others have filled the queue, a caller with nothing in it still gets one place.
    pub(crate) fn join(&self, caller: &Caller) -> Result<Place<'_>, ToolError> {
        let (mut lines, who) = (lock(&self.lines), caller.identity());
        let spare = if lines.own.contains_key(&who) { 0 } else { self.waiting };
        if lines.total >= self.concurrency + self.waiting + spare {
            return Err(ToolError::unavailable(format!(
                "the tool is busy, at its limit of {} running and {} waiting, so the call was not \
                 run. Try again in a few seconds.",
                self.concurrency, self.waiting
            )));
        }
        lines.total += 1;
        let (own, count) = lines
            .own
            .entry(who.clone())
            .or_insert_with(|| (Semaphore::new(self.concurrency).into(), 0));
        *count += 1;
        Ok(Place { queue: self, who, own: own.clone() })
    }
}

impl Place<'_> {
    pub(crate) async fn seat(&self) -> [Option<SemaphorePermit<'_>>; 2] {
        // Neither is ever closed.
        [self.own.acquire().await.ok(), self.queue.seats.acquire().await.ok()]
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = lock(&self.queue.lines);
        lines.total -= 1;
        if let Some((_, count)) = lines.own.get_mut(&self.who) {
            *count -= 1;
            if *count == 0 {
                lines.own.remove(&self.who);
            }
        }
    }
}
