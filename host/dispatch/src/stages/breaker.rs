//! Stops calling a tool whose backend keeps failing, and tries one call now and then.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use haft_types::{Limits, ToolError};

use super::{lock, roughly};

pub(crate) struct Breaker {
    /// Zero if it never opens.
    threshold: u32,
    pause: Duration,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    failures: u32,
    open_until: Option<Instant>,
    probing: bool,
}

pub(crate) enum State {
    Closed,
    Open,
    HalfOpen,
}

pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    is_probe: bool,
}

impl Breaker {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { threshold: limits.breaker, pause: limits.breaker_pause.0, record: Mutex::default() }
    }

    pub(crate) fn state(&self) -> State {
        match lock(&self.record).open_until {
            None => State::Closed,
            Some(until) if until > Instant::now() => State::Open,
            Some(_) => State::HalfOpen,
        }
    }

    /// How long it stays open.
    pub(crate) fn wait(&self) -> Duration {
        lock(&self.record)
            .open_until
            .map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn pass(&self) -> Result<Pass<'_>, ToolError> {
        let mut record = lock(&self.record);
        let Some(until) = record.open_until else {
            return Ok(Pass { breaker: self, is_probe: false });
        };
        let left = until.saturating_duration_since(Instant::now());
        if record.probing || !left.is_zero() {
            return Err(ToolError::unavailable(format!(
                "the tool is paused after {} failures of its backend in a row, so the call was not run. Try again \
                 in {}.",
                record.failures,
                roughly(left.max(Duration::from_secs(1)))
            )));
        }
        record.probing = true;
        Ok(Pass { breaker: self, is_probe: true })
    }
}

/// A call that ends in neither way, such as a caller's mistake, changes nothing.
impl Pass<'_> {
    pub(crate) fn succeeded(&self, tool: &str) {
        let mut record = lock(&self.breaker.record);
        record.failures = 0;
        if record.open_until.take().is_some() {
            tracing::info!(tool, "the breaker has closed");
        }
    }

    pub(crate) fn failed(&self, tool: &str) {
        let Breaker { threshold, pause, record } = self.breaker;
        let mut record = lock(record);
        record.failures = record.failures.saturating_add(1);
        if *threshold > 0
            && record.failures >= *threshold
            && record.open_until.replace(Instant::now() + *pause).is_none()
        {
            tracing::warn!(tool, "the breaker has opened, after {threshold} failures in a row");
        }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if self.is_probe {
            lock(&self.breaker.record).probing = false;
        }
    }
}
