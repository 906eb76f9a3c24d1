//! Brings the schema up to date.
//!
//! sqlx's own migrator takes no lock on SQLite, and desktop clients start several servers at once.

use crate::{Store, StoreError, dialect::Dialect};

/// Released migrations never change. Add one at the end.
///
/// The first nine also make tables that other crates now own. Changes to those go in their
/// owners' [`Layout`](crate::Layout)s.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_audit_and_results.sql"),
    include_str!("../migrations/0002_approvals_and_mail.sql"),
    include_str!("../migrations/0003_metric_definitions.sql"),
    include_str!("../migrations/0004_values.sql"),
    include_str!("../migrations/0005_teams.sql"),
    include_str!("../migrations/0006_runs.sql"),
    include_str!("../migrations/0007_console.sql"),
    include_str!("../migrations/0008_run_plans.sql"),
    include_str!("../migrations/0009_undo.sql"),
    include_str!("../migrations/0010_table_sets.sql"),
    include_str!("../migrations/0011_flow.sql"),
    include_str!("../migrations/0012_tasks.sql"),
    include_str!("../migrations/0013_totals.sql"),
    include_str!("../migrations/0014_packed_audit.sqlite.sql"),
];

/// The versions that change nothing in PostgreSQL.
const ONLY_IN_SQLITE: [i64; 1] = [14];

const VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM migrations";

pub(crate) async fn run(store: &Store) -> Result<(), StoreError> {
    let known = MIGRATIONS.len() as i64;
    if sqlx::query_scalar::<_, i64>(VERSION)
        .fetch_one(&store.pool)
        .await
        .is_ok_and(|found| found == known)
    {
        return Ok(());
    }
    let mut transaction = store.begin_write().await?;
    sqlx::query(
        "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT \
         NULL)",
    )
    .execute(&mut *transaction)
    .await?;
    let found: i64 = sqlx::query_scalar(VERSION).fetch_one(&mut *transaction).await?;
    if found > known {
        return Err(StoreError::TooNew { part: "the state".into(), found, known });
    }
    for (version, sql) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        if store.dialect == Dialect::Sqlite || !ONLY_IN_SQLITE.contains(&version) {
            sqlx::raw_sql(*sql).execute(&mut *transaction).await?;
        }
        sqlx::query("INSERT INTO migrations (version, applied_at) VALUES ($1, $2)")
            .bind(version)
            .bind(haft_types::id::now_ms())
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}
