//! What is particular to SQLite.

mod files;
mod schema;

use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use files::Files;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use schema::SchemaWatch;
use sqlx::{AnyConnection, AnyPool, Connection, Executor, any::AnyPoolOptions};

use crate::StoreError;

/// How long to wait for another process's write. It is sqlx's default too.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// SQLite's result codes `SQLITE_BUSY`, `SQLITE_FULL` and `SQLITE_IOERR_SHMSIZE`.
const BUSY: u32 = 5;
const FULL: u32 = 13;
const NO_ROOM_FOR_INDEX: u32 = 4874;

/// On macOS a plain fsync stops at the drive's cache.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = \
                        ON;
                        PRAGMA journal_size_limit = 16777216; PRAGMA foreign_keys = ON";

/// The connections to one SQLite database.
#[derive(Clone, Debug)]
pub struct Sqlite {
    pub(crate) pool: AnyPool,
    pub(crate) files: Arc<Files>,
    /// A connection that is never used. While it is open, no process removes the write-ahead log.
    idle: Arc<Mutex<Option<AnyConnection>>>,
    schema: Arc<SchemaWatch>,
}

impl Sqlite {
    pub(crate) async fn connect(path: &Path) -> Result<Self, StoreError> {
        let unopened = |error: io::Error| match error.kind() {
            io::ErrorKind::StorageFull => StoreError::DiskFull(path.into()),
            _ => StoreError::Open { path: path.into(), reason: error.to_string() },
        };
        create_private(path).map_err(unopened)?;
        let absolute = std::path::absolute(path).map_err(unopened)?;
        sqlx::any::install_default_drivers();
        let mut files = Files::new(&absolute);
        let schema = Arc::default();
        let (pool, first) = connect(&absolute, &schema)
            .await
            .map_err(|error| open_error(path, files.explain(error)))?;
        files.note_identities();
        Ok(Self { pool, files: files.into(), idle: Arc::new(Mutex::new(Some(first))), schema })
    }

    pub(crate) async fn look_at_schema(&self) -> sqlx::Result<()> {
        self.schema.look(&self.pool).await
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
        let idle = haft_types::lock(&self.idle).take();
        if let Some(idle) = idle {
            let _ = idle.close().await;
        }
    }
}

/// Says why the database at `path` can't be opened.
pub(crate) fn open_error(path: &Path, error: sqlx::Error) -> StoreError {
    match error {
        // `Files` has explained it already.
        sqlx::Error::InvalidArgument(_) => error.into(),
        _ if matches!(code(&error), Some(FULL | NO_ROOM_FOR_INDEX)) => {
            StoreError::DiskFull(path.into())
        }
        _ => StoreError::Open { path: path.into(), reason: error.to_string() },
    }
}

/// Returns a pool, and a connection that isn't part of it.
async fn connect(path: &Path, schema: &Arc<SchemaWatch>) -> sqlx::Result<(AnyPool, AnyConnection)> {
    let url =
        format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let watch = schema.clone();
    let pool = AnyPoolOptions::new()
        .max_connections(4)
        .test_before_acquire(false)
        .acquire_timeout(BUSY_TIMEOUT * 2)
        .after_connect(|connection, _| Box::pin(configure(connection)))
        .before_acquire(move |_, held| Box::pin(std::future::ready(Ok(watch.is_current(held.age)))))
        .connect_lazy(&url)?;
    // A pool would try a damaged file again until its timeout, and then not say why.
    let mut first = AnyConnection::connect_with(&pool.connect_options()).await?;
    configure(&mut first).await?;
    // This read also opens the write-ahead log.
    schema.look(&mut first).await?;
    Ok((pool, first))
}

async fn configure(connection: &mut AnyConnection) -> sqlx::Result<()> {
    let started = Instant::now();
    loop {
        match connection.execute(SETTINGS).await {
            // Turning WAL on ignores the busy timeout, and processes that start together all try.
            Err(error) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            result => return result.map(drop),
        }
    }
}

fn code(error: &sqlx::Error) -> Option<u32> {
    error.as_database_error()?.code()?.parse().ok()
}

fn is_busy(error: &sqlx::Error) -> bool {
    code(error).is_some_and(|code| code & 0xff == BUSY)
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
