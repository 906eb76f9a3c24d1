//! What is particular to SQLite.

use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::{Duration, Instant},
};

use sqlx::{
    Sqlite, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::Store;

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Transaction = sqlx::Transaction<'static, Sqlite>;

pub(crate) async fn connect(path: &Path) -> Result<SqlitePool, String> {
    create_private(path).map_err(|error| error.to_string())?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain fsync stops at the drive's cache.
        .pragma("fullfsync", "ON")
        .pragma("journal_size_limit", "16777216")
        .foreign_keys(true)
        .busy_timeout(BUSY_TIMEOUT);
    let started = Instant::now();
    loop {
        let pool = SqlitePoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .acquire_timeout(BUSY_TIMEOUT * 2);
        match pool.connect_with(options.clone()).await {
            // Turning WAL on ignores the busy timeout, and processes that start together all try.
            Err(error) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            result => return result.map_err(|error| error.to_string()),
        }
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    code.is_some_and(|code| code & 0xff == 5)
}

/// The state holds callers' arguments and results. SQLite gives its other files the same mode.
fn create_private(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    }
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

impl Store {
    /// A transaction that will write. It takes the lock first, as one that reads and then writes
    /// fails at once when another process got in between.
    pub(crate) async fn begin_write(&self) -> sqlx::Result<Transaction> {
        self.pool.begin_with("BEGIN IMMEDIATE").await
    }

    /// A transaction whose reads all see one moment.
    pub(crate) async fn begin_read(&self) -> sqlx::Result<Transaction> {
        self.pool.begin().await
    }
}
