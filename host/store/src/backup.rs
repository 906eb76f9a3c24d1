//! Copying one state into another, of either kind.
//!
//! A copy knows nothing of what happened after it was made. So nothing in it may still be waiting to happen.

use std::{path::Path, sync::Arc};

use futures::TryStreamExt;
use haft_types::id;
use sqlx::{
    Arguments, AssertSqlSafe, Column, Row, ValueRef,
    any::{AnyArguments, AnyRow},
};

use crate::{
    Store, StoreError, Tables, Transaction,
    dialect::Dialect,
    sqlite::Sqlite,
    tables::{TableSet, disarm_restored},
};

/// The store's own tables that a copy has. Each comes after those that it refers to.
const COPIED: [&str; 9] = [
    "audit_chains",
    "audit",
    "audit_totals",
    "kept",
    "kept_parts",
    "approvals",
    "keyed_calls",
    "flow_marks",
    "tasks",
];

/// Tokens and unlocks may have been withdrawn since. The rest matter only to running processes.
const DROPPED: [&str; 5] = ["tokens", "unlocks", "turns", "shared_keys", "forms"];

/// Only the audit log has many rows, and its rows are small.
const AUDIT_ROWS_PER_INSERT: usize = 64;

impl Store {
    /// Copies one moment of this state into an empty one, whole or not at all. Returns the number of rows.
    ///
    /// What is in the first of the `realms` here is in the second there, as a config's realm depends on where its state is.
    pub async fn copy_to(&self, empty: &Self, realms: [&str; 2]) -> Result<u64, StoreError> {
        let mut from = self.begin_read().await?;
        let mut to = empty.begin_own_rows().await.map_err(unwritten)?;
        let mut tables = COPIED.map(String::from).to_vec();
        for set in TableSet::all(&mut *from).await? {
            set.install(&mut to).await.map_err(unwritten)?;
            tables.extend(set.copied);
        }
        let mut total = 0;
        for table in tables {
            let any = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1")));
            if any.fetch_optional(&mut *to).await.map_err(unwritten)?.is_some() {
                return Err(StoreError::NotEmpty(table));
            }
            let mut batches = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                .fetch(&mut *from)
                .try_chunks(if table.starts_with("audit") { AUDIT_ROWS_PER_INSERT } else { 1 });
            while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
                let (sql, values) = insert_statement(empty.dialect, &table, &rows, realms)?;
                sqlx::query_with(sql, values).execute(&mut *to).await.map_err(unwritten)?;
                total += rows.len() as u64;
            }
        }
        disarm(&mut to, self.tables()).await.map_err(unwritten)?;
        to.commit().await.map_err(unwritten)?;
        Ok(total)
    }

    /// Opens a copy of a backup. An empty file or another program's database is refused.
    pub async fn open_backup(path: &Path) -> Result<Self, StoreError> {
        let sqlite = Sqlite::connect(path).await?;
        let is_state =
            sqlx::query("SELECT 1 FROM audit_chains LIMIT 1").execute(&sqlite.pool).await;
        sqlite.close().await;
        match is_state {
            Ok(_) => Self::open(path).await,
            Err(_) => {
                Err(StoreError::Open { path: path.into(), reason: "it is not Haft's state".into() })
            }
        }
    }

    /// For SQLite, which may otherwise leave the latest writes in a second file.
    pub async fn close_into_one_file(self) -> Result<(), StoreError> {
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)")
            .execute(&self.pool)
            .await
            .map_err(unwritten)?;
        self.close().await;
        Ok(())
    }

    /// Cancels all that was waiting to happen, in a state that was brought back by other means.
    pub async fn disarm(&self) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        disarm(&mut transaction, self.tables()).await?;
        Ok(transaction.commit().await?)
    }
}

/// Marks a database's error as that of the state which is copied into.
fn unwritten(error: impl Into<StoreError>) -> StoreError {
    match error.into() {
        StoreError::Database(error) => StoreError::Uncopied(error.to_string()),
        other => other,
    }
}

/// The statement that inserts `rows` into `table`, with the second of the `realms` in place of the first.
fn insert_statement(
    dialect: Dialect,
    table: &str,
    rows: &[AnyRow],
    realms: [&str; 2],
) -> sqlx::Result<(AssertSqlSafe<String>, AnyArguments)> {
    let columns: Vec<_> = rows[0].columns().iter().map(Column::name).collect();
    let mut values = AnyArguments::default();
    let mut lists = Vec::new();
    for row in rows {
        let mut list = Vec::new();
        for (at, name) in columns.iter().enumerate() {
            // A bound NULL has a type, which PostgreSQL would check.
            if row.try_get_raw(at)?.is_null() {
                list.push("NULL".into());
                continue;
            }
            let added = if let Ok(text) = row.try_get::<String, _>(at) {
                let is_renamed = *name == "realm" && text == realms[0];
                values.add(if is_renamed { realms[1].to_owned() } else { text })
            } else if let Ok(number) = row.try_get::<i64, _>(at) {
                values.add(number)
            } else if let Ok(number) = row.try_get::<f64, _>(at) {
                values.add(number)
            } else {
                values.add(row.try_get::<Vec<u8>, _>(at)?)
            };
            added.map_err(sqlx::Error::Encode)?;
            list.push(dialect.placeholder(values.len()));
        }
        lists.push(format!("({})", list.join(", ")));
    }
    let columns = columns.join("\", \"");
    let sql = format!("INSERT INTO {table} (\"{columns}\") VALUES {}", lists.join(", "));
    Ok((AssertSqlSafe(sql), values))
}

/// Cancels all that was waiting to happen. An owner that isn't among `owners` does its part when it
/// next opens the state.
async fn disarm(
    transaction: &mut Transaction,
    owners: &[Arc<dyn Tables>],
) -> Result<(), StoreError> {
    for update in [
        "UPDATE approvals SET state = 'void', decided_by = '', decided_at = $1,
            reason = 'the state is from a backup, and it may have been used after that was made'
         WHERE state = 'pending' OR (state = 'approved' AND kind = 'call')",
        "UPDATE tasks SET state = 'lost', alive_until = 0, updated_at = $1 WHERE state <> 'ended'",
        "UPDATE table_sets SET restored_at = $1",
    ] {
        sqlx::query(update).bind(id::now_ms()).execute(&mut **transaction).await?;
    }
    // Marks stay, but what a person allowed may have been reset since.
    let allowed = sqlx::query("DELETE FROM flow_marks WHERE kind = 'allowed'");
    allowed.execute(&mut **transaction).await?;
    for table in DROPPED {
        sqlx::query(AssertSqlSafe(format!("DELETE FROM {table}")))
            .execute(&mut **transaction)
            .await?;
    }
    disarm_restored(transaction, owners).await
}
