//! The audit log: each process's records form a hash chain.

mod chain;
mod prune;
mod query;
mod record;
mod verify;
mod writer;

pub use prune::AuditPolicy;
pub use query::{AuditFilter, AuditPages, Position, Tally};
pub use record::{Kind, Record, Stored};
pub use verify::{ChainReport, Checkpoint};
pub use writer::AuditLog;
