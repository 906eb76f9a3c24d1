//! Haft's state, in a SQLite database that several processes can share.
//!
//! [`Store::open`] migrates it. An [`AuditLog`] appends [`Record`]s to this process's hash chain,
//! and the [`Store`] reads, verifies and prunes the chains of all. It also keeps text that was too
//! long for one result, each [`Approval`] that waits for a person, drafts of [`mail`], and
//! plugins' [`values`].
//!
//! Statements keep to what SQLite and PostgreSQL share. What is SQLite's alone is in `sqlite`.
//!
//! ```no_run
//! # async fn example() -> Result<(), haft_store::StoreError> {
//! let store = haft_store::Store::open("state/haft.db".as_ref()).await?;
//! assert!(store.verify_audit().await?.iter().all(|chain| chain.problem.is_none()));
//! # Ok(()) }
//! ```

mod approvals;
mod audit;
mod definitions;
mod kept;
pub mod mail;
mod migrate;
mod sqlite;
pub mod values;

use std::path::{Path, PathBuf};

pub use approvals::{Approval, Binding, Decision};
pub use audit::{AuditLog, AuditPolicy, ChainReport, Checkpoint, Kind, Record, Stored};
pub use kept::KeptPage;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("can't open the state in {}: {reason}", path.display())]
    Open { path: PathBuf, reason: String },
    #[error(
        "the state has format {found}, but this Haft knows only up to {known}. Use the newer Haft \
         that wrote it"
    )]
    TooNew { found: i64, known: i64 },
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("{0}")]
    Unwritten(String),
}

impl From<StoreError> for haft_types::ToolError {
    fn from(error: StoreError) -> Self {
        Self::unavailable(format!(
            "Haft's state can't be used ({error}). Try again, or ask the operator to check it."
        ))
    }
}

#[derive(Clone)]
pub struct Store {
    pool: sqlx::SqlitePool,
}

impl Store {
    /// Opens the database at `path`, creating and migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self, StoreError> {
        let unopened = |reason| StoreError::Open { path: path.into(), reason };
        let store = Self { pool: sqlite::connect(path).await.map_err(unopened)? };
        match migrate::run(&store).await {
            Err(StoreError::Database(error)) => Err(unopened(error.to_string())),
            result => result.map(|()| store),
        }
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
