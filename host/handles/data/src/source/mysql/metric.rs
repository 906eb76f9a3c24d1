//! A metric's tallies. A MySQL server may know no time zones, so it groups the rows by stretches of
//! time that no period's edge falls in, and the host puts each stretch in its period.

use futures::TryStreamExt;
use haft_types::ToolError;
use jiff::{Timestamp, tz::TimeZone};
use sqlx::{Row, mysql::MySqlRow};

use super::{Transaction, columns, explain, query, require_numbers};
use crate::{
    define::Measure,
    moment::Moment,
    source::{
        collect::Collector,
        select::{SEQUENCE, Select, TIME, VALUE},
    },
    sql::Dialect,
    tally::{ALL_TIME, Aggregate, Ask, Cells, Latest, Tally},
};

/// The longest of a day, an hour, a quarter of one, a minute and a second at which all edges lie.
fn stretch(ask: &Ask, zone: &TimeZone) -> i64 {
    let is_at = |length: i64, edge: &i64| {
        let offset = zone.to_offset(Timestamp::from_second(*edge).unwrap_or_default()).seconds();
        ALL_TIME.contains(edge) || (edge + i64::from(offset)) % length == 0
    };
    let mut lengths = [86_400, 3600, 900, 60].into_iter();
    lengths.find(|length| ask.edges.iter().all(|edge| is_at(*length, edge))).unwrap_or(1)
}

fn grouping(
    measure: &Measure,
    ask: &Ask,
    select: &Select,
    collector: &Collector<'_>,
    [time_type, value_type]: [&str; 2],
) -> String {
    let is_number = value_type.contains("INT") || ["DECIMAL", "BOOLEAN"].contains(&value_type);
    let value = match measure.aggregate {
        Aggregate::Count => VALUE.into(),
        Aggregate::CountDistinct => Dialect::Mysql.exact_text(VALUE),
        _ if is_number => VALUE.into(),
        _ if value_type == "BIT" => format!("({VALUE} + 0)"),
        // By way of its text, so that 0.1 is added as 0.1.
        _ => format!("CAST(NULLIF(TRIM(CAST({VALUE} AS CHAR)), '') AS DECIMAL(65, 24))"),
    };
    let (part, more) = match measure.aggregate {
        Aggregate::Sum | Aggregate::Avg => ("SUM", String::new()),
        Aggregate::Count => ("COUNT", String::new()),
        Aggregate::Min => ("MIN", String::new()),
        Aggregate::Max => ("MAX", String::new()),
        Aggregate::CountDistinct | Aggregate::Percentile => ("MAX", format!(", {value}")),
        Aggregate::Last => ("MAX", format!(", {SEQUENCE} + 0")),
    };
    let stretch = match time_type {
        "DATETIME" | "TIMESTAMP" if measure.aggregate != Aggregate::Last => {
            let zone = if time_type == "DATETIME" { &collector.stored } else { &TimeZone::UTC };
            format!("TO_SECONDS({TIME}) DIV {}", stretch(ask, zone))
        }
        _ => TIME.into(),
    };
    let [first, last] = collector.dates();
    let range = match time_type {
        "DATE" | "DATETIME" | "TIMESTAMP" => format!(
            " AND (({TIME} >= '{first}' AND {TIME} < '{last}' + INTERVAL 1 DAY) OR {TIME} IS NULL OR \
             {TIME} < '1900-01-02' OR {TIME} >= '2199-12-31')"
        ),
        _ => String::new(),
    };
    let keys: String = select.dimensions.iter().map(|key| format!(", {key}")).collect();
    format!(
        "SELECT CAST(MIN({TIME}) AS CHAR), CAST(MAX({TIME}) AS CHAR), CAST({part}({value}) AS \
         BINARY), COUNT({value}), COUNT(*), CAST(MAX({SEQUENCE} + 0) AS CHAR){keys} {}{range} GROUP BY \
         {stretch}{keys}{more}",
        select.rows
    )
}

pub(in crate::source) async fn read(
    measure: &Measure,
    mut transaction: Transaction,
    select: &Select,
    ask: &Ask,
) -> Result<Cells, ToolError> {
    let database = &*measure.database;
    let mut collector = Collector::new(measure, ask);
    let failed = |error| explain(database, error);
    let both = select.bound.finish(&format!("SELECT {TIME}, {VALUE} {}", select.rows));
    let types = columns(&mut transaction, &both.text).await.map_err(failed)?;
    let sql = select.bound.finish(&grouping(
        measure,
        ask,
        select,
        &collector,
        [&types[0].1, &types[1].1],
    ));
    // The session's zone is UTC, and a TIMESTAMP is shown in it.
    let zone = if types[0].1 == "TIMESTAMP" { "Z" } else { "" };
    let mut rows = query(&sql).fetch(&mut *transaction);
    while let Some(row) = rows.try_next().await.map_err(failed)? {
        add(&mut collector, measure.aggregate, &row, zone)?;
    }
    drop(rows);
    require_numbers(database, &mut transaction).await?;
    Ok(collector.finish())
}

fn add(
    collector: &mut Collector<'_>,
    aggregate: Aggregate,
    row: &MySqlRow,
    zone: &str,
) -> Result<(), ToolError> {
    let bytes = |index: usize| row.try_get_unchecked::<Option<&[u8]>, _>(index).ok().flatten();
    let text = |index: usize| bytes(index).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let number = |index: usize| text(index)?.parse::<f64>().ok();
    let [counted, rows] =
        [3, 4].map(|index| row.try_get_unchecked::<i64, _>(index).unwrap_or(0) as u64);
    let [first, last] = [0, 1]
        .map(|index| collector.second(text(index).and_then(|time| Moment::parse(&(time + zone)))));
    for (key, index) in collector.place.1.iter_mut().zip(6..) {
        *key = text(index);
    }
    let (Some(first), Some(last)) = (first, last) else { return collector.add_undated(rows) };
    if !collector.locate(first) {
        return Ok(());
    }
    let part = match (aggregate, bytes(2)) {
        (Aggregate::CountDistinct, Some(value)) => Some(collector.count_if_new(value)?),
        _ => number(2),
    };
    let mut tally = Tally::new(part, counted, rows, first, last);
    match (aggregate, part) {
        (Aggregate::Percentile, Some(value)) => collector.sample(value, counted)?,
        (Aggregate::Last, Some(value)) => {
            let order = (last, number(5).unwrap_or(f64::MIN));
            tally.latest = Some(Latest { order, value, is_tied: counted > 1 });
        }
        _ => {}
    }
    collector.add(&tally)
}
