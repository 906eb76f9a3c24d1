//! A metric's tallies. SQLite filters the rows, and the host adds them up, as SQLite has neither
//! time zones nor decimals.

use std::{path::Path, time::Duration};

use haft_types::ToolError;
use rusqlite::{
    Row, params_from_iter,
    types::{Value, ValueRef},
};
use tokio_util::sync::CancellationToken;

use super::{connect, explain, functions, values};
use crate::{
    define::{Engine, Measure},
    moment::Moment,
    source::{
        collect::Collector,
        no_number,
        select::{SEQUENCE, Select, TIME, VALUE},
    },
    tally::{Aggregate, Ask, Cells, Latest, Tally},
};

pub(in crate::source) fn read(
    measure: &Measure,
    path: &Path,
    select: &Select,
    ask: &Ask,
    timeout: Duration,
    stop: CancellationToken,
) -> Result<Cells, ToolError> {
    let database = &*measure.database;
    let mut collector = Collector::new(measure, ask);
    let failed = |error| explain(database, error);
    let keys: String = select.dimensions.iter().map(|key| format!(", {key}")).collect();
    let mut draft = format!("SELECT {TIME}, {VALUE}, {SEQUENCE}{keys} {}", select.rows);
    // An import has an index on this, so that the time taken follows the range.
    if matches!(database.engine, Engine::Files(_))
        && let [Some(first), Some(last)] =
            collector.dates().map(|date| Moment::Day(date).day_number())
    {
        draft += &format!(
            " AND (haft_day({TIME}) BETWEEN {first} AND {last} OR haft_day({TIME}) IS NULL)"
        );
    }
    let sql = select.bound.finish(&draft);
    let connection = connect(database, path, false, timeout, stop)?;
    let mut statement = connection.prepare(&sql.text).map_err(failed)?;
    let mut rows = statement.query(params_from_iter(values(&sql))).map_err(failed)?;
    while let Some(row) = rows.next().map_err(failed)? {
        let time = collector.second(functions::moment(row.get_ref_unwrap(0)));
        if time.is_some_and(|time| !collector.locate(time)) {
            continue;
        }
        for (key, index) in collector.place.1.iter_mut().zip(3..) {
            match row.get_ref_unwrap(index) {
                ValueRef::Text(text) => {
                    (*String::from_utf8_lossy(text)).clone_into(key.get_or_insert_default())
                }
                _ => *key = None,
            }
        }
        match time {
            Some(time) => add(&mut collector, measure, row, time)?,
            None => collector.add_undated(1)?,
        }
    }
    Ok(collector.finish())
}

fn add(
    collector: &mut Collector<'_>,
    measure: &Measure,
    row: &Row<'_>,
    time: i64,
) -> Result<(), ToolError> {
    let number = |value| match functions::number(value) {
        Some(Value::Integer(whole)) => Ok(Some(whole as f64)),
        Some(Value::Real(real)) => Ok(Some(real)),
        Some(_) => Ok(None),
        None => Err(no_number(&measure.database)),
    };
    let value = match (measure.aggregate, row.get_ref_unwrap(1)) {
        (_, ValueRef::Null) => None,
        (Aggregate::Count, _) => Some(1.0),
        (Aggregate::CountDistinct, value) => Some(match value {
            ValueRef::Real(real) if real.fract() != 0.0 => {
                collector.count_if_new((0, real.to_bits()))?
            }
            ValueRef::Real(whole) => collector.count_if_new(whole as i64)?,
            ValueRef::Integer(whole) => collector.count_if_new(whole)?,
            other => collector.count_if_new(other.as_bytes().unwrap_or_default())?,
        }),
        (_, value) => number(value)?,
    };
    let mut tally = Tally::of_row(value, time);
    match (measure.aggregate, value) {
        (Aggregate::Percentile, Some(value)) => collector.sample(value, 1)?,
        (Aggregate::Last, Some(value)) => {
            let order = (time, number(row.get_ref_unwrap(2))?.unwrap_or(f64::MIN));
            tally.latest = Some(Latest { order, value, is_tied: false });
        }
        _ => {}
    }
    collector.add(&tally)
}
