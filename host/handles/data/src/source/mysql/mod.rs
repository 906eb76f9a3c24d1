//! MySQL and MariaDB. Each statement runs in a transaction of its own, read-only unless it is
//! marked, with a timeout.

mod metric;
mod value;

use std::{path::Path, time::Duration};

use futures::TryStreamExt;
use haft_store::postgres::{has_key, is_own_host};
use haft_types::{ToolError, text::clip};
pub(super) use metric::read;
use sqlx::{
    AssertSqlSafe, Column, Either, Executor, MySql, MySqlPool, Row, SqlSafeStr, Statement,
    TypeInfo,
    mysql::{MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlSslMode},
};

use super::{Mode, Sql, Table, no_number, server, timed_out};
use crate::define::{Database, Kind};

pub(super) type Transaction = sqlx::Transaction<'static, MySql>;

pub(super) fn options(url: &str, ca_file: Option<&Path>) -> Result<MySqlConnectOptions, String> {
    let wrong = "its URL is not of the form mysql://USER:PASSWORD@HOST/NAME";
    let mut options: MySqlConnectOptions = url.parse().map_err(|_| wrong)?;
    let is_near = options.get_socket().is_some() || is_own_host(options.get_host());
    if !has_key(url, "ssl-mode") && !has_key(url, "sslmode") && (!is_near || ca_file.is_some()) {
        options = options.ssl_mode(MySqlSslMode::VerifyIdentity);
    }
    Ok(ca_file.into_iter().fold(options, MySqlConnectOptions::ssl_ca))
}

pub(super) async fn begin(
    pool: &MySqlPool,
    writes: bool,
    timeout: Duration,
) -> sqlx::Result<Transaction> {
    let mut transaction = pool
        .begin_with(if writes { "START TRANSACTION" } else { "START TRANSACTION READ ONLY" })
        .await?;
    // By default a quotient has only four more places, and a long list or a deep recursion is cut
    // short without an error. MariaDB runs the first comment, and MySQL the second.
    let settings = format!(
        "SET div_precision_increment = 20, max_error_count = 1024, group_concat_max_len = 16777216 \
         /*M! , max_recursive_iterations = 4294967295, max_statement_time = {} */ \
         /*!50708 , max_execution_time = {} */",
        timeout.as_secs_f64(),
        timeout.as_millis().min(u32::MAX.into())
    );
    sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut *transaction).await?;
    Ok(transaction)
}

fn query(sql: &Sql) -> sqlx::query::Query<'static, MySql, MySqlArguments> {
    let query = sqlx::query(AssertSqlSafe(sql.text.clone())).persistent(false);
    sql.values.iter().fold(query, |query, (kind, value)| match kind {
        Kind::Integer | Kind::Boolean => {
            query.bind(value.as_ref().and_then(|text| text.parse::<i64>().ok()))
        }
        Kind::Number => query.bind(value.as_ref().and_then(|text| text.parse::<f64>().ok())),
        Kind::String | Kind::Enum | Kind::Date => query.bind(value.clone()),
    })
}

/// Each name and type.
async fn columns(transaction: &mut Transaction, sql: &str) -> sqlx::Result<Vec<(String, String)>> {
    let prepared = transaction.prepare(AssertSqlSafe(sql.to_owned()).into_sql_str()).await?;
    let each = prepared
        .columns()
        .iter()
        .map(|column| (column.name().into(), column.type_info().name().into()));
    let columns = each.collect();
    // Its table may change shape.
    sqlx::Connection::clear_cached_statements(&mut **transaction).await?;
    Ok(columns)
}

/// MySQL reads `'1,200'` as 1, and says so only in a warning.
async fn require_numbers(
    database: &Database,
    transaction: &mut Transaction,
) -> Result<(), ToolError> {
    let warnings = sqlx::raw_sql("SHOW WARNINGS").fetch_all(&mut **transaction).await;
    let is_about_a_number = |message: String| {
        let message = message.to_lowercase();
        ["incorrect double", "incorrect decimal", "incorrect integer", "converting ''"]
            .iter()
            .any(|words| message.contains(words))
    };
    let warnings = warnings.map_err(|error| explain(database, error))?;
    match warnings.iter().any(|warning| warning.try_get_unchecked(2).is_ok_and(is_about_a_number)) {
        true => Err(no_number(database)),
        false => Ok(()),
    }
}

pub(super) async fn run(
    database: &Database,
    mut transaction: Transaction,
    sql: &Sql,
    mode: Mode,
    max_rows: usize,
) -> Result<Table, ToolError> {
    let failed = |error| explain(database, error);
    let (columns, types) =
        columns(&mut transaction, &sql.text).await.map_err(failed)?.into_iter().unzip();
    let mut table = Table { columns, types, ..Table::default() };
    if mode == Mode::Check {
        return Ok(table);
    }
    let mut steps = transaction.fetch_many(query(sql));
    let mut changed = 0;
    while let Some(step) = steps.try_next().await.map_err(failed)? {
        match step {
            Either::Left(result) => changed += result.rows_affected(),
            Either::Right(row) => {
                // MariaDB names what a write returns only as it runs.
                if table.columns.is_empty() {
                    table.columns =
                        row.columns().iter().map(|column| column.name().into()).collect();
                }
                changed += 1;
                let cells = (0..row.len()).map(|index| value::json(&row, index));
                table.push(cells.collect::<sqlx::Result<_>>().map_err(failed)?, max_rows);
            }
        }
    }
    drop(steps);
    require_numbers(database, &mut transaction).await?;
    table.changed = (mode == Mode::Write).then_some(changed);
    transaction.commit().await.map_err(|error| match error.as_database_error() {
        None if mode == Mode::Write => server::lost_while_committing(),
        _ => explain(database, error),
    })?;
    Ok(table)
}

fn explain(database: &Database, error: sqlx::Error) -> ToolError {
    let Some(said) =
        error.as_database_error().and_then(|said| said.try_downcast_ref::<MySqlDatabaseError>())
    else {
        return server::lost(database, &error);
    };
    let name = &database.name;
    let message = clip(said.message(), 300);
    // The rest quotes the value, which the caller may have no right to see.
    let start = message.split([':', '\'']).next().unwrap_or_default().trim();
    match (said.number(), said.code().and_then(|state| state.get(..2))) {
        (1969 | 3024, _) => timed_out(database),
        (1052, _) => ToolError::failed(format!(
            "the database `{name}` said: {message}. The operator must check the definition."
        )),
        (_, Some("23")) => ToolError::conflict(format!("nothing was changed: {start}.")),
        (_, Some("22")) => ToolError::failed(format!(
            "the database `{name}` met a value that it can't use: {start}. The operator must clean it \
             in a view."
        )),
        (1205, _) | (_, Some("08" | "40" | "70")) => {
            ToolError::unavailable(format!("the database `{name}` said: {message}. Try again."))
        }
        _ => ToolError::failed(format!(
            "the database `{name}` said: {message}. The operator must check the definition."
        )),
    }
}
