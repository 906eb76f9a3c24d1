//! Keeps connections from using a schema that a migration has since changed.
//!
//! SQLite prepares a statement by the schema that its connection last read, and notices a change
//! only when it runs it. By then sqlx has counted the columns of a `SELECT *`, and panics at a new one.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use haft_types::lock;
use sqlx::{Any, Executor};

/// The schema's version, and when that was last seen to change.
#[derive(Debug, Default)]
pub(super) struct SchemaWatch(Mutex<Option<(i64, Instant)>>);

impl SchemaWatch {
    pub(super) async fn look(
        &self,
        database: impl Executor<'_, Database = Any>,
    ) -> sqlx::Result<()> {
        let version = sqlx::query_scalar("PRAGMA schema_version").fetch_one(database).await?;
        let mut seen = lock(&self.0);
        if seen.is_none_or(|(earlier, _)| earlier != version) {
            *seen = Some((version, Instant::now()));
        }
        Ok(())
    }

    /// Whether a connection of this age was opened after the last change.
    pub(super) fn is_current(&self, age: Duration) -> bool {
        lock(&self.0).is_none_or(|(_, changed)| age < changed.elapsed())
    }
}
