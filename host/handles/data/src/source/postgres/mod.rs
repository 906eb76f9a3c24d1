//! PostgreSQL. Each statement runs in a transaction of its own, read-only unless it is marked, with a timeout.

mod metric;
mod statement;

use std::{path::Path, time::Duration};

use haft_store::postgres;
use haft_types::{ToolError, text::clip};
pub(super) use metric::read;
use sqlx::{
    AssertSqlSafe, Column, Executor, PgPool, SqlSafeStr, Statement, TypeInfo,
    postgres::{PgArguments, PgConnectOptions, PgSslMode},
};

use super::{Mode, Sql, Table, timed_out};
use crate::define::Database;

pub(super) type Transaction = sqlx::Transaction<'static, sqlx::Postgres>;

pub(super) fn options(url: &str, ca_file: Option<&Path>) -> Result<PgConnectOptions, String> {
    // No statement is kept prepared: its table may change shape, and a pooler may change the session.
    let options = postgres::options(url)?.statement_cache_capacity(0);
    Ok(match ca_file {
        Some(file) if postgres::has_key(url, "sslmode") => options.ssl_root_cert(file),
        Some(file) => options.ssl_root_cert(file).ssl_mode(PgSslMode::VerifyFull),
        None => options,
    })
}

pub(super) async fn begin(
    pool: &PgPool,
    writes: bool,
    timeout: Duration,
) -> sqlx::Result<Transaction> {
    let start = if writes { "BEGIN" } else { "BEGIN READ ONLY" };
    let milliseconds = timeout.as_millis().min(i32::MAX as u128);
    pool.begin_with(AssertSqlSafe(format!("{start}; SET LOCAL statement_timeout = {milliseconds}")))
        .await
}

/// It changes with each transaction that writes, anywhere on the server.
pub(super) async fn version(
    database: &Database,
    mut transaction: Transaction,
) -> Result<String, ToolError> {
    let query = sqlx::query_scalar(
        "SELECT concat_ws(' ', txid_current_snapshot(), extract(epoch FROM \
         pg_postmaster_start_time()), current_database(), current_user)",
    );
    query.fetch_one(&mut *transaction).await.map_err(|error| explain(database, error))
}

pub(super) async fn run(
    database: &Database,
    mut transaction: Transaction,
    sql: &Sql,
    mode: Mode,
    max_rows: usize,
) -> Result<Table, ToolError> {
    let table = statement::fetch(&mut transaction, sql, mode, max_rows)
        .await
        .map_err(|error| explain(database, error))?;
    transaction.commit().await.map_err(|error| match error.as_database_error() {
        None if mode == Mode::Write => super::server::lost_while_committing(),
        _ => explain(database, error),
    })?;
    Ok(table)
}

fn is_number(kind: &str) -> bool {
    matches!(kind, "INT2" | "INT4" | "INT8" | "NUMERIC" | "FLOAT4" | "FLOAT8")
}

/// `text` has the placeholders of `sql`.
fn query(text: String, sql: &Sql) -> sqlx::query::Query<'static, sqlx::Postgres, PgArguments> {
    let query = sqlx::query(AssertSqlSafe(text));
    sql.values.iter().fold(query, |query, (_, value)| query.bind(value.clone()))
}

async fn set(transaction: &mut Transaction, name: &str, value: &str) -> sqlx::Result<()> {
    sqlx::query("SELECT set_config($1, $2, true)")
        .bind(name)
        .bind(value)
        .execute(&mut **transaction)
        .await
        .map(drop)
}

/// Each name and type.
async fn columns(transaction: &mut Transaction, sql: &str) -> sqlx::Result<Vec<(String, String)>> {
    let prepared = transaction.prepare(AssertSqlSafe(sql.to_owned()).into_sql_str()).await?;
    let columns = prepared
        .columns()
        .iter()
        .map(|column| (column.name().into(), column.type_info().name().into()))
        .collect();
    Ok(columns)
}

fn explain(database: &Database, error: sqlx::Error) -> ToolError {
    let name = &database.name;
    let Some(said) = error.as_database_error() else {
        return super::server::lost(database, &error);
    };
    let code = said.code().unwrap_or_default();
    let message = clip(said.message(), 300);
    match code.get(..2).unwrap_or_default() {
        _ if code == "57014" => timed_out(database),
        "23" => ToolError::conflict(format!("nothing was changed: {message}.")),
        // These quote the value, which the caller may have no right to see.
        "22" => ToolError::failed(format!(
            "the database `{name}` met a value that it can't use: {}. The operator must clean it \
             in a view.",
            message.split([':', '"']).next().unwrap_or_default().trim()
        )),
        "08" | "40" | "53" | "57" => {
            ToolError::unavailable(format!("the database `{name}` said: {message}. Try again."))
        }
        _ => ToolError::failed(format!(
            "the database `{name}` said: {message}. The operator must check the definition."
        )),
    }
}
