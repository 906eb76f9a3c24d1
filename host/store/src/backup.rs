//! Copying one state into another, of either kind.
//!
//! A copy knows nothing of what happened after it was made. So nothing in it may still be waiting to happen.

use std::path::Path;

use futures::TryStreamExt;
use haft_types::id;
use sqlx::{AssertSqlSafe, Column, Row, any::AnyRow};

use crate::{Store, StoreError, dialect::Dialect, pool::Transaction, sqlite};

/// Each comes after those that it refers to.
const COPIED: [&str; 19] = [
    "audit_chains",
    "audit",
    "kept",
    "kept_parts",
    "approvals",
    "mail_claims",
    "mail_drafts",
    "mail_frozen",
    "mail_topics",
    "mail_labels",
    "mail_tokens",
    "metric_definitions",
    "value_spaces",
    "value_entries",
    "keyed_calls",
    "runs",
    "run_plans",
    "run_steps",
    "undo_steps",
];

/// Tokens and unlocks may have been withdrawn since, and triggers may have fired. The rest matter only to running processes.
const DROPPED: [&str; 6] =
    ["tokens", "unlocks", "triggers", "trigger_events", "turns", "shared_keys"];

/// Only the audit log has many rows, and its rows are small.
const AUDIT_ROWS_PER_INSERT: usize = 64;

impl Store {
    /// Copies one moment of this state into an empty one, whole or not at all. Returns the number of rows.
    ///
    /// What is in the first of the `realms` here is in the second there, as a config's realm depends on where its state is.
    pub async fn copy_to(&self, empty: &Self, realms: [&str; 2]) -> Result<u64, StoreError> {
        let (mut from, mut to) = (self.begin_read().await?, empty.begin_own_rows().await?);
        let mut total = 0;
        for table in COPIED {
            let any = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")));
            if any.fetch_optional(&mut *to).await?.is_some() {
                return Err(StoreError::NotEmpty(table));
            }
            let mut batches = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                .fetch(&mut *from)
                .try_chunks(if table == "audit" { AUDIT_ROWS_PER_INSERT } else { 1 });
            while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
                insert(&mut to, empty.dialect, table, &rows).await?;
                total += rows.len() as u64;
            }
        }
        for rename in [
            "UPDATE keyed_calls SET realm = $2 WHERE realm = $1",
            "UPDATE runs SET realm = $2 WHERE realm = $1",
        ] {
            sqlx::query(rename).bind(realms[0]).bind(realms[1]).execute(&mut *to).await?;
        }
        disarm(&mut to, self.retention.runs.as_ms()).await?;
        to.commit().await?;
        Ok(total)
    }

    /// Opens a copy of a backup. An empty file or another program's database is refused.
    pub async fn open_backup(path: &Path) -> Result<Self, String> {
        sqlx::any::install_default_drivers();
        let pool = sqlite::connect(path).await?;
        sqlx::query("SELECT 1 FROM audit_chains")
            .execute(&pool)
            .await
            .map_err(|_| "it is not Haft's state")?;
        pool.close().await;
        Self::open(path).await.map_err(|error| error.to_string())
    }

    /// For SQLite, which may otherwise leave the latest writes in a second file.
    pub async fn close_into_one_file(self) -> Result<(), StoreError> {
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await?;
        self.close().await;
        Ok(())
    }

    /// For a state that was brought back by other means.
    pub async fn disarm(&self) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        disarm(&mut transaction, self.retention.runs.as_ms()).await?;
        Ok(transaction.commit().await?)
    }
}

async fn insert(
    to: &mut Transaction,
    dialect: Dialect,
    table: &str,
    rows: &[AnyRow],
) -> sqlx::Result<()> {
    let columns: Vec<_> = rows[0].columns().iter().map(Column::name).collect();
    let mut insert = sqlx::query(AssertSqlSafe(format!(
        "INSERT INTO {table} ({}) VALUES {}",
        columns.join(", "),
        dialect.rows(rows.len(), columns.len())
    )));
    for row in rows {
        for (at, name) in columns.iter().enumerate() {
            // Each column that can be NULL is a number, but for this one.
            insert = match row.try_get::<Option<i64>, _>(at) {
                Ok(number) if *name != "result" => insert.bind(number),
                _ => match row.try_get::<Option<String>, _>(at) {
                    Ok(text) => insert.bind(text),
                    Err(_) => insert.bind(row.try_get::<Vec<u8>, _>(at)?),
                },
            };
        }
    }
    insert.execute(&mut **to).await.map(drop)
}

/// A run that it cancels is kept for `runs_ms`.
async fn disarm(transaction: &mut Transaction, runs_ms: i64) -> sqlx::Result<()> {
    let cancel = sqlx::query(
        "UPDATE runs SET state = 'cancelled', holder = '', ended_at = $1, expires_at = $2,
            note = 'The state is from a backup, and it may have gone on after that was made.'
         WHERE state IN ('running', 'paused')",
    );
    cancel.bind(id::now_ms()).bind(id::now_ms() + runs_ms).execute(&mut **transaction).await?;
    for update in [
        "UPDATE mail_drafts SET state = 'unknown', started_at = COALESCE(started_at, created_at),
            note = 'the state is from a backup, and it may have been sent after that was made'
         WHERE state = 'sending' OR (state = 'open' AND expires_at > $1)",
        "UPDATE approvals SET state = 'void', decided_by = '', decided_at = $1,
            reason = 'the state is from a backup, and it may have been used after that was made'
         WHERE state = 'pending' OR (state = 'approved' AND kind = 'call')",
        "UPDATE mail_claims SET expires_at = $1 WHERE expires_at > $1",
    ] {
        sqlx::query(update).bind(id::now_ms()).execute(&mut **transaction).await?;
    }
    for table in DROPPED {
        sqlx::query(AssertSqlSafe(format!("DELETE FROM {table}")))
            .execute(&mut **transaction)
            .await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_either_copied_or_left_out_on_purpose() {
        let schema = crate::migrate::MIGRATIONS.concat();
        let mut tables: Vec<_> = schema
            .split("CREATE TABLE ")
            .skip(1)
            .filter_map(|rest| rest.split(' ').next())
            .collect();
        tables.retain(|table| !COPIED.contains(table) && !DROPPED.contains(table));
        assert_eq!(tables, ["write_counts"]);
    }
}
