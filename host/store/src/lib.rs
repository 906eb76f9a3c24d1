//! Haft's state, which several processes can share: in SQLite, or for replicas in PostgreSQL.
//!
//! [`Store::open`] migrates it. An [`AuditLog`] appends [`Record`]s to this process's hash chain,
//! and the [`Store`] reads, verifies and prunes the chains of all. It also keeps text that was too
//! long for one result, each [`Approval`] that waits for a person, [`Token`]s, the flow guard's
//! marks, tasks, and what lets processes take turns and run a call only once. Other crates add [`Tables`] of their own.
//!
//! Statements keep to what the two databases share. The rest is in `sqlite`, `postgres` and `dialect`.
//!
//! ```no_run
//! # async fn example() -> Result<(), haft_store::StoreError> {
//! let store = haft_store::Store::open("state/haft.db".as_ref()).await?;
//! assert!(store.verify_audit().await?.iter().all(|chain| chain.problem.is_none()));
//! # Ok(()) }
//! ```

pub mod approvals;
mod audit;
mod backup;
mod call_approvals;
mod clock;
mod dialect;
mod flow;
mod forms;
mod kept;
mod keyed;
mod migrate;
mod moves;
mod pool;
pub mod postgres;
mod prune;
mod renewal;
mod retention;
mod shared;
mod sqlite;
mod tables;
mod tasks;
mod tokens;
mod turns;
mod unlocks;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use approvals::{Approval, Binding, Decision};
pub use audit::{
    AuditFilter, AuditLog, AuditPages, AuditPolicy, ChainReport, Checkpoint, Kind, Position,
    Record, Stored, Tally, Totals,
};
use dialect::Dialect;
pub use dialect::{LEASE, lease_ms, like_literal, placeholders};
pub use flow::{FlowEntry, Holder};
pub use forms::FormClaim;
pub use kept::KeptPage;
pub use keyed::{Key, KeyedCall};
pub use moves::Move;
pub use pool::{Pool, Session, Transaction};
pub use prune::Pruning;
pub use renewal::{RENEW_EVERY, keep_renewing, lease_expiry};
pub use retention::Retention;
pub use sqlx;
pub use tables::{Layout, Tables, Upkeep};
pub use tasks::{TaskLimits, TaskProgress, TaskRow, TaskState};
pub use tokens::Token;
pub use unlocks::Unlock;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("can't open the state in {}: {reason}", path.display())]
    Open { path: PathBuf, reason: String },
    #[error("can't open the state in {}, as its disk is full. Free some space there", .0.display())]
    DiskFull(PathBuf),
    #[error("can't open the state in PostgreSQL: {0}")]
    Connect(String),
    #[error(
        "{part} has format {found}, but this Haft knows only up to {known}. Use the newer Haft \
         that wrote it"
    )]
    TooNew { part: String, found: i64, known: i64 },
    #[error("two capabilities call their tables `{0}`. Give each a name of its own")]
    SameName(String),
    #[error("the state already has data, in `{0}`. Restore into a new, empty one")]
    NotEmpty(String),
    /// The state that another is copied into can't be written.
    #[error("{0}")]
    Uncopied(String),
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

/// A connection can go silent in the middle of a statement, and sqlx would wait for it for ever.
///
/// It is boxed, so that the future of a call which never needs the store stays small.
pub fn bounded<T>(
    operation: impl Future<Output = Result<T, StoreError>>,
) -> impl Future<Output = Result<T, StoreError>> {
    let silent =
        |_| Err(StoreError::Unwritten(format!("the database gave no answer within {PATIENCE:?}")));
    Box::pin(async move { tokio::time::timeout(PATIENCE, operation).await.unwrap_or_else(silent) })
}

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(8);

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    dialect: Dialect,
    tables: Arc<[Arc<dyn Tables>]>,
    pub retention: Retention,
}

impl Store {
    /// Opens the SQLite database at `path`, creating and migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self, StoreError> {
        let pool = Pool::Sqlite(sqlite::Sqlite::connect(path).await?);
        Self::migrated(pool, Dialect::Sqlite, |error| sqlite::open_error(path, error)).await
    }

    /// The same for a PostgreSQL database, which must exist.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let pool = postgres::connect(url).await.map_err(StoreError::Connect)?;
        Self::migrated(pool, Dialect::Postgres, |error| StoreError::Connect(error.to_string()))
            .await
    }

    async fn migrated(
        pool: Pool,
        dialect: Dialect,
        unopened: impl Fn(sqlx::Error) -> StoreError,
    ) -> Result<Self, StoreError> {
        let store = Self { pool, dialect, tables: Arc::new([]), retention: Retention::default() };
        match migrate::run(&store).await {
            Err(StoreError::Database(error)) => return Err(unopened(error)),
            result => result?,
        }
        store.pool.after_migrations().await.map_err(unopened)?;
        Ok(store)
    }

    /// Runs statements that need no transaction.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        sqlx::query("SELECT 1 FROM migrations LIMIT 1").execute(&self.pool).await?;
        Ok(())
    }

    pub async fn close(&self) {
        let _ = tokio::time::timeout(PATIENCE / 4, self.pool.close()).await;
    }
}
