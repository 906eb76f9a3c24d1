//! When a call must end.

use std::time::{Duration, Instant};

use haft_types::{Expiry, ToolError};
use tokio_util::sync::CancellationToken;

/// Says whether a call has run out of time, been cancelled or lost its turn.
#[derive(Clone)]
pub struct Stop {
    deadline: Instant,
    cancel: CancellationToken,
    /// Those of the leases that it runs under, such as its turn.
    expiries: Vec<Expiry>,
}

impl Stop {
    pub fn new(timeout: Duration, cancel: CancellationToken, expiries: Vec<Expiry>) -> Self {
        Self { deadline: Instant::now() + timeout, cancel, expiries }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether the call must end, for any reason. It is for host functions with long loops.
    pub fn is_due(&self) -> bool {
        self.time_left().is_zero() || self.is_cancelled()
    }

    /// Whether it was cancelled or has lost its turn.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled() || self.has_lost_turn()
    }

    pub(crate) fn has_lost_turn(&self) -> bool {
        self.expiries.iter().any(Expiry::has_passed)
    }

    /// Refuses once the call must end. The gate asks this before each write, and an operation that
    /// is slow to prepare asks again just before its last step.
    pub fn allow_write(&self) -> Result<(), ToolError> {
        if !self.is_due() {
            return Ok(());
        }
        let why = if self.has_lost_turn() { "has lost its turn" } else { "has been stopped" };
        Err(ToolError::denied(format!("the call {why}, so it may write no more.")))
    }

    /// Returns when the time is up or the call is cancelled. Whoever renews a lease cancels its calls when it is lost.
    pub async fn due(&self) {
        self.cancel.run_until_cancelled(tokio::time::sleep_until(self.deadline.into())).await;
    }
}
