//! The audit log: each process's records form a hash chain.

mod chain;
mod filter;
mod insert;
mod packed;
mod prune;
mod query;
mod record;
mod summing;
mod totals;
mod verify;
mod writer;

pub use filter::{AuditFilter, Position};
pub use prune::AuditPolicy;
pub use query::{AuditPages, Tally};
pub use record::{Kind, Record, Stored};
pub(crate) use summing::move_totals;
pub use totals::Totals;
pub use verify::{ChainReport, Checkpoint};
pub use writer::AuditLog;
