//! The moment at which a lease can no longer be relied on.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use crate::lock;

/// A moment that its clones share, and that each renewal of a lease moves on.
///
/// Whoever is about to write looks at it directly. A task that watches the lease would be too late
/// in a process that was suspended, as all of its threads wake at once.
#[derive(Clone, Debug)]
pub struct Expiry(Arc<Mutex<Moment>>);

/// By both clocks: the first stands still while the machine sleeps, and the second can be set back.
#[derive(Clone, Copy, Debug)]
struct Moment(Instant, SystemTime);

impl Expiry {
    pub fn after(time: Duration) -> Self {
        Self(Arc::new(Mutex::new(Moment(Instant::now() + time, SystemTime::now() + time))))
    }

    pub fn move_to(&self, later: &Self) {
        let later = *lock(&later.0);
        *lock(&self.0) = later;
    }

    pub fn time_left(&self) -> Duration {
        let Moment(instant, time) = *lock(&self.0);
        let by_calendar = time.duration_since(SystemTime::now()).unwrap_or_default();
        instant.saturating_duration_since(Instant::now()).min(by_calendar)
    }

    pub fn has_passed(&self) -> bool {
        self.time_left().is_zero()
    }
}
