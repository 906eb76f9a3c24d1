//! A metric's tallies, by one `GROUP BY`.

use haft_types::ToolError;
use sqlx::{Row, postgres::PgRow};

use super::{Transaction, columns, explain, is_number, query, set};
use crate::{
    define::{Measure, Rows},
    source::select::{SEQUENCE, Select, TIME, VALUE},
    tally::{ALL_TIME, Aggregate, Ask, Cells, Keys, Latest, Tally},
};

pub(in crate::source) async fn read(
    measure: &Measure,
    rows: &Rows,
    mut transaction: Transaction,
    mut select: Select,
    ask: &Ask,
) -> Result<Cells, ToolError> {
    let failed = |error| explain(&measure.database, error);
    let both = select.bound.finish(&format!("SELECT {TIME}, {VALUE} {}", select.rows));
    let types = columns(&mut transaction, &both.text).await.map_err(failed)?;
    let is_day = types[0].1 == "DATE" || is_number(&types[0].1);
    let zone = if is_day { measure.calendar.zone_name() } else { &rows.stored_zone };
    set(&mut transaction, "TimeZone", zone).await.map_err(failed)?;
    let draft = grouping(measure, ask, &mut select, [&types[0].1, &types[1].1]);
    let sql = select.bound.finish(&draft);

    let found = query(sql.text.clone(), &sql).fetch_all(&mut *transaction).await.map_err(failed)?;
    if found.len() > ask.max_cells + 1 {
        return Err(ask.too_many());
    }
    let mut cells = Cells::default();
    for row in found {
        match decode(&row, measure.aggregate, ask.group_by.len()).map_err(failed)? {
            (Some(period), keys, tally) => {
                cells.add(&(period as usize - 1, keys), &tally, measure.aggregate, ask)?
            }
            (None, keys, tally) => cells.add_undated(&keys, tally.rows, ask)?,
        }
    }
    Ok(cells)
}

fn decode(
    row: &PgRow,
    aggregate: Aggregate,
    dimensions: usize,
) -> sqlx::Result<(Option<i32>, Keys, Tally)> {
    let whole = |name: &str| row.try_get::<Option<i64>, _>(name).map(Option::unwrap_or_default);
    let part = row.try_get("part")?;
    let mut tally = Tally::new(
        part,
        whole("counted")? as u64,
        whole("rows")? as u64,
        whole("first")?,
        whole("last")?,
    );
    if let (Aggregate::Last, Some(value)) = (aggregate, part) {
        let is_tied = row.try_get::<Option<bool>, _>("is_tied")? == Some(true);
        tally.latest = Some(Latest { order: (whole("latest")?, 0.0), value, is_tied });
    }
    let keys = (1..=dimensions).map(|index| row.try_get(index)).collect::<sqlx::Result<_>>()?;
    Ok((row.try_get(0)?, keys, tally))
}

/// As [`Moment::from_number`](crate::moment::Moment::from_number) reads it.
fn time_of_number(t: &str) -> String {
    let digits = format!("{t}::int8::text");
    format!(
        "CASE WHEN {t} BETWEEN 1900 AND 2199 THEN to_date({digits}, 'YYYY')::timestamptz \
         WHEN {t} BETWEEN 190001 AND 219912 AND {t}::int8 % 100 BETWEEN 1 AND 12 THEN \
         to_date({digits}, 'YYYYMM')::timestamptz \
         WHEN {t} BETWEEN 19000101 AND 21991231 THEN to_date({digits}, 'YYYYMMDD')::timestamptz \
         WHEN {t} < 1e8 THEN NULL ELSE to_timestamp({t}::float8 / CASE WHEN {t} < 1e11 THEN 1 WHEN \
         {t} < 1e14 THEN 1e3 WHEN {t} < 1e17 THEN 1e6 ELSE 1e9 END) END"
    )
}

/// The host gives the periods' edges, so that every source agrees on them.
fn grouping(
    measure: &Measure,
    ask: &Ask,
    select: &mut Select,
    [time_type, value_type]: [&str; 2],
) -> String {
    let time = match time_type {
        // These compare with a timestamptz as they are, so their indexes are used.
        "TIMESTAMPTZ" | "TIMESTAMP" | "DATE" => TIME.into(),
        kind if is_number(kind) => time_of_number(TIME),
        _ => format!(
            "CASE WHEN {TIME}::text ~ '^[0-9]{{4}}(-?[0-9]{{2}})?$' THEN to_date(rpad(replace(\
             {TIME}::text, '-', ''), 8, '01'), 'YYYYMMDD')::timestamptz ELSE NULLIF({TIME}::text, \
             '')::timestamptz END"
        ),
    };
    let value = match (measure.aggregate, value_type) {
        (Aggregate::Count | Aggregate::CountDistinct, _) | (_, "INT2" | "INT4" | "INT8") => {
            VALUE.into()
        }
        (_, "BOOL") => format!("{VALUE}::int"),
        // Only NaN and the infinities fail this.
        _ => format!("CASE WHEN {VALUE}::numeric - {VALUE}::numeric = 0 THEN {VALUE}::numeric END"),
    };
    let seconds = |time: &str| format!("floor(extract(epoch FROM ({time})::timestamptz))::int8");
    let latest = |what: &str, place: u8| {
        format!(
            "(array_agg({what} ORDER BY t DESC, s DESC NULLS LAST) FILTER (WHERE v IS NOT NULL))[{place}]"
        )
    };
    let part = match measure.aggregate {
        Aggregate::Sum | Aggregate::Avg => "sum(v)".into(),
        Aggregate::Count => "count(v)".into(),
        Aggregate::CountDistinct => "count(DISTINCT v)".into(),
        Aggregate::Min => "min(v)".into(),
        Aggregate::Max => "max(v)".into(),
        Aggregate::Percentile => {
            format!(
                "percentile_cont({}) WITHIN GROUP (ORDER BY v::float8)",
                measure.percentile / 100.0
            )
        }
        Aggregate::Last => latest("v", 1),
    };
    let (from, to) = ask.range();
    let [earliest, end] = ALL_TIME;
    let asked = format!("t >= to_timestamp({from}) AND t < to_timestamp({to})");
    let undated = format!("t IS NULL OR t < to_timestamp({earliest}) OR t >= to_timestamp({end})");
    let [first, last] =
        ["min", "max"].map(|end| seconds(&format!("{end}(t) FILTER (WHERE {asked})")));
    let mut results = format!(
        "({part})::float8 AS part, count(v) AS counted, count(*) AS rows, {first} AS first, {last} AS last"
    );
    if measure.aggregate == Aggregate::Last {
        let time = seconds(&format!("max(t) FILTER (WHERE v IS NOT NULL AND {asked})"));
        let [one, next] = [1, 2].map(|place| latest("concat(t, ' ', s)", place));
        results += &format!(", {time} AS latest, {one} = {next} AS is_tied");
    }
    let mut named = String::new();
    let mut keys = String::new();
    let mut positions = String::new();
    for (index, text) in select.dimensions.iter().enumerate() {
        named += &format!(", {text} AS d{index}");
        // Undated rows make one group, with no period and no keys, unless they are to be split.
        keys += &format!(", CASE WHEN {asked} OR {} THEN d{index} END", ask.splits_undated);
        positions += &format!(", {}", index + 2);
    }
    let edges = ask.edges.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    let edges = select.bound.text(&format!("{{{edges}}}"));
    format!(
        "SELECT CASE WHEN {asked} THEN width_bucket(t::timestamptz, (SELECT \
         array_agg(to_timestamp(edge) ORDER BY edge) FROM unnest({edges}::int8[]) AS edge)) \
         END{keys}, {results} FROM (SELECT {time} AS t, {value} AS v, {SEQUENCE} AS s{named} {}) AS \
         haft_timed WHERE ({asked}) OR {undated} GROUP BY 1{positions} LIMIT {}",
        select.rows,
        ask.max_cells + 2
    )
}
