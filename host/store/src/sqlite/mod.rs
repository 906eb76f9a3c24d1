//! What is particular to SQLite.

use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::{AnyConnection, AnyPool, Connection, Executor, any::AnyPoolOptions};

/// How long to wait for another process's write. It is sqlx's default too.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// On macOS a plain fsync stops at the drive's cache.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = \
                        ON;
                        PRAGMA journal_size_limit = 16777216; PRAGMA foreign_keys = ON";

pub(crate) async fn connect(path: &Path) -> Result<AnyPool, String> {
    create_private(path).map_err(|error| error.to_string())?;
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let url =
        format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let pool = AnyPoolOptions::new()
        .max_connections(4)
        .test_before_acquire(false)
        .acquire_timeout(BUSY_TIMEOUT * 2)
        .after_connect(|connection, _| Box::pin(configure(connection)))
        .connect_lazy(&url)
        .map_err(|error| error.to_string())?;
    // A pool would try a damaged file again until its timeout, and then not say why.
    let first = async {
        let mut first = AnyConnection::connect_with(&pool.connect_options()).await?;
        configure(&mut first).await.map(|()| first)
    };
    let first = first.await.map_err(|error| error.to_string())?;
    // Closing the only connection would checkpoint the log.
    drop(pool.acquire().await.map_err(|error| error.to_string())?);
    let _ = first.close().await;
    Ok(pool)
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
