//! The soak's phases. Unlike a benchmark, each fails when Haft breaks a promise.

mod calls;
mod gauges;
pub mod memory;
pub mod mixed;
mod rogue;
pub mod stalled;
pub mod suspension;
