//! A tool's concurrency limit, and its bounded queue.
//!
//! A caller has no more calls in the shared line than the tool has seats. The rest wait in a line
//! of its own, so another caller's call never stands behind them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_types::{Caller, Limits, ToolError, lock};

use super::seats::{Seat, Seats};
use crate::Tool;

/// The queue of each tool, by its id. A reload keeps them, so calls from before it still count.
#[derive(Default)]
pub(crate) struct Queues(Mutex<HashMap<String, Arc<Queue>>>);

pub(crate) struct Queue {
    seats: Arc<Seats>,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    concurrency: usize,
    waiting: usize,
    /// Each caller's line, and how many calls it has here.
    own: HashMap<String, (Arc<Seats>, usize)>,
    total: usize,
}

/// A call that counts towards a queue's length, whether it waits or runs.
pub(crate) struct Queued<'a> {
    queue: &'a Queue,
    who: String,
    own: Arc<Seats>,
}

impl Queues {
    /// Gives each tool the queue that its id already has, with the tool's limits.
    pub(crate) fn assign(&self, tools: &mut [Tool]) {
        let mut all = lock(&self.0);
        // One that no registry and no stuck call holds is empty.
        all.retain(|_, queue| Arc::strong_count(queue) > 1 || Arc::strong_count(&queue.seats) > 1);
        for tool in tools {
            tool.queue = all.entry(tool.id.clone()).or_insert_with(|| tool.queue.clone()).clone();
            tool.queue.resize(&tool.limits);
        }
    }
}

impl Queue {
    pub(crate) fn new(limits: &Limits) -> Arc<Self> {
        let queue = Self { seats: Seats::new(0), lines: Mutex::default() };
        queue.resize(limits);
        Arc::new(queue)
    }

    fn resize(&self, limits: &Limits) {
        let mut lines = lock(&self.lines);
        lines.concurrency = limits.concurrency as usize;
        lines.waiting = limits.queue as usize;
        self.seats.resize(lines.concurrency);
        for (own, _) in lines.own.values() {
            own.resize(lines.concurrency);
        }
    }

    pub(crate) fn len(&self) -> usize {
        lock(&self.lines).total
    }

    /// When others have filled the queue, a caller with nothing in it still gets one place.
    pub(crate) fn join(&self, caller: &Caller) -> Result<Queued<'_>, ToolError> {
        let who = caller.identity();
        let mut lines = lock(&self.lines);
        let Lines { concurrency, waiting, .. } = *lines;
        let spare = if lines.own.contains_key(&who) { 0 } else { waiting };
        if lines.total >= concurrency + waiting + spare {
            return Err(ToolError::unavailable(format!(
                "the tool is busy, at its limit of {concurrency} running and {waiting} waiting, \
                 so the call was not run. Try again in a few seconds."
            )));
        }
        lines.total += 1;
        let (own, count) =
            lines.own.entry(who.clone()).or_insert_with(|| (Seats::new(concurrency), 0));
        *count += 1;
        Ok(Queued { queue: self, who, own: own.clone() })
    }
}

impl Queued<'_> {
    pub(crate) async fn seat(&self) -> [Seat; 2] {
        [self.own.take().await, self.queue.seats.take().await]
    }
}

impl Drop for Queued<'_> {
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
