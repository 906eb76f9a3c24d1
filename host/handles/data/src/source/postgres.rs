//! PostgreSQL. Each statement runs in a transaction of its own, read-only unless it is marked, with a timeout.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use futures::TryStreamExt;
use haft_store::postgres;
use haft_types::{SecretRef, ToolError, text::clip};
use serde_json::Value;
use sqlx::{
    AssertSqlSafe, Column, Executor, PgPool, Row, SqlSafeStr, Statement, TypeInfo,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgSslMode},
};
use tokio::sync::Mutex;

use super::{Bound, Mode, Table, select::Select, timed_out};
use crate::{
    define::{Database, Kind, Measure, Rows},
    tally::{Aggregate, Ask, Cells, Tally},
};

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
        if !url.contains("sslmode=") && (!postgres::is_near(&options) || self.ca_file.is_some()) {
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
        let table = fetch(&mut transaction, bound, mode, max_rows)
            .await
            .map_err(|error| explain(database, error))?;
        transaction.commit().await.map_err(|error| match error.as_database_error() {
            None if mode == Mode::Write => ToolError::failed(
                "the connection was lost while committing, so whether anything changed is \
                 unknown. Look before you try again.",
            ),
            _ => explain(database, error),
        })?;
        Ok(table)
    }

    pub(super) async fn read(
        &self,
        measure: &Measure,
        rows: &Rows,
        ask: &Ask,
        timeout: Duration,
    ) -> Result<Cells, ToolError> {
        let (database, failed) = (&*measure.database, |error| explain(&measure.database, error));
        let mut transaction = self.begin_timed(database, false, timeout).await?;
        let names: Vec<_> = columns(&mut transaction, &rows.select("*"))
            .await
            .map_err(failed)?
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let mut select = Select::new(measure, rows, ask, &names)?;
        let types =
            columns(&mut transaction, &rows.select(&format!("{}, {}", select.time, select.value)))
                .await
                .map_err(failed)?;
        let zone = if types[0].1 == "DATE" || is_number(&types[0].1) {
            measure.calendar.zone_name()
        } else {
            &rows.stored_zone
        };
        set(&mut transaction, "TimeZone", zone).await.map_err(failed)?;
        let sql = grouping(measure, rows, ask, &mut select, [&types[0].1, &types[1].1]);

        let (mut cells, count) = (Cells::default(), ask.group_by.len());
        let found = query(sql, &select.bound).fetch_all(&mut *transaction).await.map_err(failed)?;
        if found.len() > ask.max_cells + 1 {
            return Err(ask.too_many());
        }
        for row in found {
            let decode = || -> sqlx::Result<_> {
                let whole = |index| {
                    row.try_get::<Option<i64>, _>(count + index).map(Option::unwrap_or_default)
                };
                let tally = Tally::new(
                    row.try_get(count + 1)?,
                    whole(2)? as u64,
                    whole(3)? as u64,
                    whole(4)?,
                    whole(5)?,
                );
                Ok((
                    row.try_get::<Option<i32>, _>(0)?,
                    (1..=count).map(|index| row.try_get(index)).collect::<sqlx::Result<_>>()?,
                    tally,
                ))
            };
            match decode().map_err(failed)? {
                (Some(period), keys, tally) => {
                    cells.add(&(period as usize - 1, keys), &tally, measure.aggregate, ask)?
                }
                (None, _, tally) => cells.undated += tally.rows,
            }
        }
        Ok(cells)
    }
}

fn is_number(kind: &str) -> bool {
    matches!(kind, "INT2" | "INT4" | "INT8" | "NUMERIC" | "FLOAT4" | "FLOAT8")
}

/// The host gives the periods' edges, so that every source agrees on them.
fn grouping(
    measure: &Measure,
    rows: &Rows,
    ask: &Ask,
    select: &mut Select,
    [time_type, value_type]: [&str; 2],
) -> String {
    let (t, v) = (&select.time, &select.value);
    let time = match time_type {
        // These compare with a timestamptz as they are, so their indexes are used.
        "TIMESTAMPTZ" | "TIMESTAMP" | "DATE" => t.clone(),
        kind if is_number(kind) => format!(
            "CASE WHEN {t} BETWEEN 19000101 AND 21991231 THEN to_date({t}::int8::text, \
             'YYYYMMDD')::timestamptz WHEN {t} < 1e8 THEN NULL ELSE to_timestamp({t}::float8 / \
             CASE WHEN {t} < 1e11 THEN 1 WHEN {t} < 1e14 THEN 1e3 WHEN {t} < 1e17 THEN 1e6 ELSE \
             1e9 END) END"
        ),
        _ => format!("NULLIF({t}::text, '')::timestamptz"),
    };
    let value = match (measure.aggregate, value_type) {
        (Aggregate::Count | Aggregate::CountDistinct, _) | (_, "INT2" | "INT4" | "INT8") => {
            v.clone()
        }
        (_, "BOOL") => format!("{v}::int"),
        // Only NaN and the infinities fail this.
        _ => format!("CASE WHEN {v}::numeric - {v}::numeric = 0 THEN {v}::numeric END"),
    };
    let part = match measure.aggregate {
        Aggregate::Sum | Aggregate::Avg => "sum(v)",
        Aggregate::Count => "count(v)",
        Aggregate::CountDistinct => "count(DISTINCT v)",
        Aggregate::Min => "min(v)",
        Aggregate::Max => "max(v)",
    };
    let named: String = select
        .dimensions
        .iter()
        .enumerate()
        .map(|(index, text)| format!(", {text} AS d{index}"))
        .collect();
    let keys: String = (0..select.dimensions.len()).map(|index| format!(", d{index}")).collect();
    let edges = ask.edges.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    let edges = select.bound.bind(&measure.database, Kind::String, Some(format!("{{{edges}}}")));
    let ((from, to), inner) =
        (ask.range(), rows.select(&format!("{time} AS t, {value} AS v{named}")));
    format!(
        "SELECT width_bucket(t::timestamptz, (SELECT array_agg(to_timestamp(edge) ORDER BY edge) \
         FROM unnest({edges}::int8[]) AS edge)){keys}, {part}::float8, count(v), count(*), \
         floor(extract(epoch FROM min(t)::timestamptz))::int8, floor(extract(epoch FROM \
         max(t)::timestamptz))::int8 FROM ({inner} WHERE {}) AS haft_rows WHERE (t >= \
         to_timestamp({from}) AND t < to_timestamp({to})) OR t IS NULL GROUP BY 1{keys} LIMIT {}",
        select.condition,
        ask.max_cells + 2
    )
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

async fn fetch(
    transaction: &mut Transaction,
    bound: &Bound,
    mode: Mode,
    max_rows: usize,
) -> sqlx::Result<Table> {
    let (columns, types): (Vec<_>, Vec<_>) =
        columns(transaction, &bound.sql).await?.into_iter().unzip();
    let mut table = Table { columns, ..Table::default() };
    if mode == Mode::Check {
        return Ok(table);
    }
    if types.is_empty() {
        table.changed = Some(
            query(bound.sql.clone(), bound).execute(&mut **transaction).await?.rows_affected(),
        );
        return Ok(table);
    }
    // Every type has a text form, so that is what is fetched.
    let names: Vec<_> = (0..types.len()).map(|index| format!("c{index}")).collect();
    let limit = if mode == Mode::Write { "ALL".into() } else { (max_rows + 1).to_string() };
    let sql = format!(
        "WITH haft_rows({}) AS ({}) SELECT {}::text FROM haft_rows LIMIT {limit}",
        names.join(", "),
        bound.sql,
        names.join("::text, ")
    );
    let (mut rows, mut count) = (query(sql, bound).fetch(&mut **transaction), 0);
    while let Some(row) = rows.try_next().await? {
        let cells = types.iter().enumerate().map(|(index, kind)| {
            Ok(row
                .try_get::<Option<String>, _>(index)?
                .map_or(Value::Null, |text| typed(text, kind)))
        });
        table.push(cells.collect::<sqlx::Result<_>>()?, max_rows);
        count += 1;
    }
    table.changed = (mode == Mode::Write).then_some(count);
    Ok(table)
}

/// A number that JSON would round stays text.
fn typed(text: String, kind: &str) -> Value {
    let digits = text.trim_matches(['-', '0', '.']).len();
    match kind {
        "BOOL" => (text == "true").into(),
        _ if is_number(kind)
            && (kind.starts_with("FLOAT")
                || (digits <= 15
                    && !text.parse::<i128>().is_ok_and(|whole| whole.abs() > 1 << 53))) =>
        {
            serde_json::from_str(&text).unwrap_or(text.into())
        }
        _ => text.into(),
    }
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
