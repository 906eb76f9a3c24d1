//! SQLite. It filters the rows, and the host adds them up, as SQLite has neither time zones nor decimals.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    path::Path,
    time::{Duration, Instant},
};

use haft_types::{ToolError, text::clip};
use jiff::tz::TimeZone;
use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    config::DbConfig,
    params_from_iter,
    types::{Value as Sql, ValueRef},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Bound, Mode, Table, select::Select, timed_out};
use crate::{
    define::{Database, Kind, Measure, Origin},
    moment::Moment,
    tally::{ALL_TIME, Aggregate, Ask, Cells, Keys, Tally},
};

/// Values that a distinct count holds in memory, at about 20 bytes each.
const MAX_DISTINCT: usize = 20_000_000;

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
    let (mut connection, deadline) =
        (open(path, writable).map_err(unopened)?, Instant::now() + timeout);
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
    let (name, said) = (&database.name, clip(&said, 300));
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => timed_out(database),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            ToolError::unavailable(format!("the database `{name}` is locked. Try again."))
        }
        Some(ErrorCode::ConstraintViolation) => {
            ToolError::conflict(format!("nothing was changed: {said}."))
        }
        _ => ToolError::failed(format!(
            "the database `{name}` said: {said}. The operator must check the definition."
        )),
    }
}

fn values(bound: &Bound) -> impl Iterator<Item = Sql> {
    bound.values.iter().map(|(kind, value)| match (kind, value) {
        (_, None) => Sql::Null,
        (Kind::Integer | Kind::Boolean, Some(text)) => text.parse().map_or(Sql::Null, Sql::Integer),
        (Kind::Number, Some(text)) => text.parse().map_or(Sql::Null, Sql::Real),
        (_, Some(text)) => Sql::Text(text.clone()),
    })
}

pub(super) fn run(
    database: &Database,
    path: &Path,
    bound: &Bound,
    mode: Mode,
    max_rows: usize,
    stop: CancellationToken,
) -> Result<Table, ToolError> {
    let connection = connect(database, path, mode == Mode::Write, database.timeout, stop)?;
    let fetch = || {
        let mut statement = connection.prepare(&bound.sql)?;
        let mut table = Table {
            columns: statement.column_names().map(String::from).collect(),
            ..Table::default()
        };
        if mode == Mode::Check {
            return Ok(table);
        }
        let mut rows = statement.query(params_from_iter(values(bound)))?;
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

fn moment(value: ValueRef<'_>) -> Option<Moment> {
    match value {
        ValueRef::Integer(whole) => Moment::from_number(whole as f64),
        ValueRef::Real(number) => Moment::from_number(number),
        ValueRef::Text(text) => Moment::parse(str::from_utf8(text).ok()?),
        _ => None,
    }
}

/// The outer `None` is a value that is no number at all.
fn number(value: ValueRef<'_>) -> Option<Option<f64>> {
    let number = match value {
        ValueRef::Null => return Some(None),
        ValueRef::Text(text) if text.trim_ascii().is_empty() => return Some(None),
        ValueRef::Integer(whole) => whole as f64,
        ValueRef::Real(number) => number,
        ValueRef::Text(text) => str::from_utf8(text).ok()?.trim().parse().ok()?,
        ValueRef::Blob(_) => return None,
    };
    Some(Some(number).filter(|number| number.is_finite()))
}

/// The values that each cell has had, as hashes.
#[derive(Default)]
struct Distinct {
    seen: HashMap<(usize, Keys), HashSet<u64>>,
    hasher: RandomState,
    count: usize,
}

impl Distinct {
    fn is_new(&mut self, place: &(usize, Keys), value: ValueRef<'_>) -> Result<bool, ToolError> {
        let hash = match value {
            ValueRef::Real(number) if number.fract() != 0.0 => {
                self.hasher.hash_one((0, number.to_bits()))
            }
            ValueRef::Real(whole) => self.hasher.hash_one(whole as i64),
            ValueRef::Integer(whole) => self.hasher.hash_one(whole),
            other => self.hasher.hash_one(other.as_bytes().unwrap_or_default()),
        };
        let is_new = self.seen.entry(place.clone()).or_default().insert(hash);
        self.count += usize::from(is_new);
        if self.count > MAX_DISTINCT {
            return Err(ToolError::invalid(
                "there are more than 20 million distinct values. Use a shorter range.",
            ));
        }
        Ok(is_new)
    }
}

pub(super) fn read(
    measure: &Measure,
    path: &Path,
    ask: &Ask,
    timeout: Duration,
    stop: CancellationToken,
) -> Result<Cells, ToolError> {
    let (database, Origin::Table(table)) = (&*measure.database, &measure.origin) else {
        return Ok(Cells::default());
    };
    let (connection, failed) =
        (connect(database, path, false, timeout, stop)?, |error| explain(database, error));
    let columns: Vec<String> = connection
        .prepare(&table.select("*"))
        .map_err(failed)?
        .column_names()
        .map(String::from)
        .collect();
    let select = Select::new(measure, table, ask, &columns)?;
    let what = [&[select.time, select.value][..], &select.dimensions].concat().join(", ");
    let mut statement = connection
        .prepare(&format!("{} WHERE {}", table.select(&what), select.condition))
        .map_err(failed)?;
    let mut rows = statement.query(params_from_iter(values(&select.bound))).map_err(failed)?;

    let stored = TimeZone::get(&table.stored_zone).unwrap_or(TimeZone::UTC);
    let (mut cells, mut distinct, mut place) =
        (Cells::default(), Distinct::default(), (0, vec![None::<String>; ask.group_by.len()]));
    while let Some(row) = rows.next().map_err(failed)? {
        let Some(time) = moment(row.get_ref(0).map_err(failed)?)
            .and_then(|time| time.second(&measure.calendar.zone, &stored))
            .filter(|time| (ALL_TIME[0]..ALL_TIME[1]).contains(time))
        else {
            cells.undated += 1;
            continue;
        };
        let Some(period) = ask.period(time) else { continue };
        place.0 = period;
        for (index, key) in place.1.iter_mut().enumerate() {
            match row.get_ref(index + 2).map_err(failed)? {
                ValueRef::Text(text) => {
                    (*String::from_utf8_lossy(text)).clone_into(key.get_or_insert_default())
                }
                _ => *key = None,
            }
        }
        let value = match (measure.aggregate, row.get_ref(1).map_err(failed)?) {
            (_, ValueRef::Null) => None,
            (Aggregate::Count, _) => Some(1.0),
            (Aggregate::CountDistinct, value) => {
                Some(u8::from(distinct.is_new(&place, value)?).into())
            }
            (_, value) => number(value).ok_or_else(|| {
                ToolError::failed(format!(
                    "the metric `{}` adds up `{}`, which holds text that is no number. The \
                     operator must clean it in a view.",
                    measure.name,
                    table.value.as_deref().unwrap_or_default()
                ))
            })?,
        };
        cells.add(&place, &Tally::of_row(value, time), measure.aggregate, ask)?;
    }
    Ok(cells)
}
