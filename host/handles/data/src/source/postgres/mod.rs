//! PostgreSQL. Each statement runs in a transaction of its own, read-only unless it is marked, with a timeout.

mod metric;
mod statement;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use haft_store::postgres;
use haft_types::{SecretRef, ToolError, text::clip};
use sqlx::{
    AssertSqlSafe, Column, Executor, PgPool, SqlSafeStr, Statement, TypeInfo,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgSslMode},
};
use tokio::sync::Mutex;

use super::{Bound, Mode, Table, timed_out};
use crate::define::Database;

const CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Transaction = sqlx::Transaction<'static, sqlx::Postgres>;

pub(crate) struct Postgres {
    url: Result<String, (SecretRef, PathBuf)>,
    ca_file: Option<PathBuf>,
    pool: Mutex<Option<PgPool>>,
}

impl Postgres {
    pub(crate) fn at(url: &str, ca_file: Option<PathBuf>) -> Result<Self, &'static str> {
        if !postgres::is_url(url) {
            return Err("is \"sqlite:PATH\", \"postgres://USER@HOST/NAME\", or a secret such as \
                        { env = \"DATABASE_URL\" }");
        }
        if postgres::has_password(url) {
            return Err(
                "has a password in it. Make it a secret, such as { env = \"DATABASE_URL\" }",
            );
        }
        Ok(Self { url: Ok(url.into()), ca_file, pool: Mutex::default() })
    }

    /// For a URL that is in no config.
    pub(crate) fn given(url: &str) -> Self {
        Self { url: Ok(url.into()), ca_file: None, pool: Mutex::default() }
    }

    pub(crate) fn behind(secret: SecretRef, base: &Path, ca_file: Option<PathBuf>) -> Self {
        Self { url: Err((secret, base.into())), ca_file, pool: Mutex::default() }
    }

    async fn options(&self) -> Result<PgConnectOptions, String> {
        let url = match &self.url {
            Ok(url) => url.clone(),
            Err((secret, base)) => secret.read(base).await?,
        };
        let options = url.parse::<PgConnectOptions>().ok().filter(|_| url.starts_with("postgres"));
        let mut options = options
            .ok_or("its `url` is not of the form postgres://USER:PASSWORD@HOST/NAME")?
            .application_name("haft");
        if !postgres::has_key(&url, "sslmode")
            && (!postgres::is_near(&options) || self.ca_file.is_some())
        {
            options = options.ssl_mode(PgSslMode::VerifyFull);
        }
        Ok(self.ca_file.iter().fold(options, PgConnectOptions::ssl_root_cert))
    }

    /// After a failure the next call starts afresh, and so reads the secret again.
    async fn begin(
        &self,
        database: &Database,
        start: &'static str,
    ) -> Result<Transaction, ToolError> {
        let away = |why: String| {
            ToolError::unavailable(format!(
                "can't connect to the database `{}`: {}. Try again, or have the operator run \
                 `haft check`.",
                database.name,
                clip(&why, 300)
            ))
        };
        let pool = {
            let mut kept = self.pool.lock().await;
            if kept.is_none() {
                // A pool would retry a refused connection until its timeout, and then not say why.
                let options = self.options().await.map_err(away)?;
                let first = tokio::time::timeout(
                    CONNECT_TIMEOUT,
                    <sqlx::PgConnection as sqlx::Connection>::connect_with(&options),
                )
                .await;
                let first = first
                    .map_err(|_| away(format!("no answer within {CONNECT_TIMEOUT:?}")))?
                    .map_err(|error| away(error.to_string()))?;
                let _ = sqlx::Connection::close(first).await;
                *kept = Some(
                    PgPoolOptions::new()
                        .max_connections(CONNECTIONS)
                        .acquire_timeout(database.timeout.max(CONNECT_TIMEOUT))
                        .connect_lazy_with(options),
                );
            }
            kept.clone().expect("it was just made")
        };
        let begun = pool.begin_with(start).await;
        if begun.is_err() && pool.size() < CONNECTIONS {
            *self.pool.lock().await = None;
        }
        begun.map_err(|error| away(error.to_string()))
    }

    async fn begin_timed(
        &self,
        database: &Database,
        writes: bool,
        timeout: Duration,
    ) -> Result<Transaction, ToolError> {
        let mut transaction =
            self.begin(database, if writes { "BEGIN" } else { "BEGIN READ ONLY" }).await?;
        set(
            &mut transaction,
            "statement_timeout",
            &timeout.as_millis().min(i32::MAX as u128).to_string(),
        )
        .await
        .map_err(|error| explain(database, error))?;
        Ok(transaction)
    }

    /// It changes with each transaction that writes, anywhere on the server.
    pub(super) async fn version(&self, database: &Database) -> Result<String, ToolError> {
        let mut transaction = self.begin(database, "BEGIN READ ONLY").await?;
        let query = sqlx::query_scalar(
            "SELECT concat_ws(' ', txid_current_snapshot(), extract(epoch FROM \
             pg_postmaster_start_time()), current_database(), current_user)",
        );
        query.fetch_one(&mut *transaction).await.map_err(|error| explain(database, error))
    }

    pub(super) async fn run(
        &self,
        database: &Database,
        bound: &Bound,
        mode: Mode,
        max_rows: usize,
    ) -> Result<Table, ToolError> {
        let mut transaction =
            self.begin_timed(database, mode == Mode::Write, database.timeout).await?;
        let table = statement::fetch(&mut transaction, bound, mode, max_rows)
            .await
            .map_err(|error| explain(database, error))?;
        transaction.commit().await.map_err(|error| match error.as_database_error() {
            None if mode == Mode::Write => ToolError::failed(format!(
                "the connection was lost while committing, so whether anything changed is \
                 unknown. {} Look before you try again.",
                ToolError::MAY_HAVE_ACTED
            )),
            _ => explain(database, error),
        })?;
        Ok(table)
    }
}

fn is_number(kind: &str) -> bool {
    matches!(kind, "INT2" | "INT4" | "INT8" | "NUMERIC" | "FLOAT4" | "FLOAT8")
}

/// Not kept prepared, as the table may change shape, and a plan should suit its range.
fn query(sql: String, bound: &Bound) -> sqlx::query::Query<'static, sqlx::Postgres, PgArguments> {
    bound
        .values
        .iter()
        .fold(sqlx::query(AssertSqlSafe(sql)).persistent(false), |query, (_, value)| {
            query.bind(value.clone())
        })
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
    sqlx::Connection::clear_cached_statements(&mut **transaction).await?;
    Ok(columns)
}

fn explain(database: &Database, error: sqlx::Error) -> ToolError {
    let name = &database.name;
    let Some(said) = error.as_database_error() else {
        return ToolError::unavailable(format!(
            "the connection to the database `{name}` failed: {}. Try again.",
            clip(&error.to_string(), 200)
        ));
    };
    let (code, message) = (said.code().unwrap_or_default(), clip(said.message(), 300));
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
