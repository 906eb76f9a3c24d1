//! SQLite, which also holds imported files.

mod functions;
mod metric;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use haft_types::{ToolError, text::clip};
pub(super) use metric::read;
use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    config::DbConfig,
    params_from_iter,
    types::{Value as Stored, ValueRef},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::functions::add_functions;
use super::{Mode, Sql, Table, timed_out};
use crate::define::{Database, Kind};

/// Runs `work` on another thread. Its token is cancelled if the caller stops waiting.
pub(super) async fn stoppable<T: Send + 'static>(
    work: impl FnOnce(CancellationToken) -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let stop = CancellationToken::new();
    let _on_drop = stop.clone().drop_guard();
    crate::blocking(move || work(stop)).await
}

pub(crate) fn open(path: &Path, writable: bool) -> rusqlite::Result<Connection> {
    let access =
        if writable { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Otherwise a misspelt "column" is taken for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    add_functions(&connection)?;
    Ok(connection)
}

fn connect(
    database: &Database,
    path: &Path,
    writable: bool,
    timeout: Duration,
    stop: CancellationToken,
) -> Result<Connection, ToolError> {
    let unopened = |error| {
        ToolError::unavailable(format!(
            "the database `{}` can't be opened: {error}. The operator must check its `url`.",
            database.name
        ))
    };
    let mut connection = open(path, writable).map_err(unopened)?;
    let deadline = Instant::now() + timeout;
    connection
        .progress_handler(10_000, Some(move || stop.is_cancelled() || Instant::now() > deadline))
        .map_err(unopened)?;
    Ok(connection)
}

fn explain(database: &Database, error: rusqlite::Error) -> ToolError {
    let said = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    let name = &database.name;
    let said = clip(&said, 300);
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => timed_out(database),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            ToolError::unavailable(format!("the database `{name}` is locked. Try again."))
        }
        Some(ErrorCode::ConstraintViolation) => {
            ToolError::conflict(format!("nothing was changed: {said}."))
        }
        _ if said == functions::NO_NUMBER => super::no_number(database),
        _ => ToolError::failed(format!(
            "the database `{name}` said: {said}. The operator must check the definition."
        )),
    }
}

fn values(sql: &Sql) -> impl Iterator<Item = Stored> {
    sql.values.iter().map(|(kind, value)| match (kind, value) {
        (_, None) => Stored::Null,
        (Kind::Integer | Kind::Boolean, Some(text)) => {
            text.parse().map_or(Stored::Null, Stored::Integer)
        }
        (Kind::Number, Some(text)) => text.parse().map_or(Stored::Null, Stored::Real),
        (_, Some(text)) => Stored::Text(text.clone()),
    })
}

pub(super) fn run(
    database: &Database,
    path: &Path,
    sql: &Sql,
    mode: Mode,
    max_rows: usize,
    stop: CancellationToken,
) -> Result<Table, ToolError> {
    let connection = connect(database, path, mode == Mode::Write, database.timeout, stop)?;
    let fetch = || {
        let mut statement = connection.prepare(&sql.text)?;
        let mut table = Table {
            columns: statement.column_names().map(String::from).collect(),
            ..Table::default()
        };
        if mode == Mode::Check {
            return Ok(table);
        }
        let mut rows = statement.query(params_from_iter(values(sql)))?;
        while (!table.cut || mode == Mode::Write)
            && let Some(row) = rows.next()?
        {
            let cells = (0..table.columns.len())
                .map(|index| row.get_ref(index).map(to_json))
                .collect::<Result<_, _>>()?;
            table.push(cells, max_rows);
        }
        table.changed = (mode == Mode::Write).then(|| connection.changes());
        Ok(table)
    };
    fetch().map_err(|error| explain(database, error))
}

fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        // Most readers of JSON would round it.
        ValueRef::Integer(large) if large.unsigned_abs() > 1 << 53 => large.to_string().into(),
        ValueRef::Integer(whole) => whole.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("({} bytes)", bytes.len()).into(),
    }
}
