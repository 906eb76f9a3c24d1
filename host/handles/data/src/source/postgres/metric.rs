//! A metric's tallies, by one `GROUP BY`.

use std::time::Duration;

use haft_types::ToolError;
use sqlx::Row;

use super::{Postgres, columns, explain, is_number, query, set};
use crate::{
    define::{Kind, Measure, Rows},
    source::select::Select,
    tally::{ALL_TIME, Aggregate, Ask, Cells, Tally},
};

impl Postgres {
    pub(in crate::source) async fn read(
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
    let ((from, to), [earliest, latest]) = (ask.range(), ALL_TIME);
    let asked = format!("t >= to_timestamp({from}) AND t < to_timestamp({to})");
    let undated =
        format!("t IS NULL OR t < to_timestamp({earliest}) OR t >= to_timestamp({latest})");
    // Undated rows make one group, with no period and no keys.
    let indexes = 0..select.dimensions.len();
    let keys: String =
        indexes.clone().map(|index| format!(", CASE WHEN {asked} THEN d{index} END")).collect();
    let positions: String = indexes.map(|index| format!(", {}", index + 2)).collect();
    let [first, last] = ["min", "max"].map(|end| {
        format!("floor(extract(epoch FROM ({end}(t) FILTER (WHERE {asked}))::timestamptz))::int8")
    });
    let edges = ask.edges.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    let edges = select.bound.bind(&measure.database, Kind::String, Some(format!("{{{edges}}}")));
    let inner = rows.select(&format!("{time} AS t, {value} AS v{named}"));
    format!(
        "SELECT CASE WHEN {asked} THEN width_bucket(t::timestamptz, (SELECT \
         array_agg(to_timestamp(edge) ORDER BY edge) FROM unnest({edges}::int8[]) AS edge)) \
         END{keys}, {part}::float8, count(v), count(*), {first}, {last} FROM ({inner} WHERE {}) AS \
         haft_rows WHERE ({asked}) OR {undated} GROUP BY 1{positions} LIMIT {}",
        select.condition,
        ask.max_cells + 2
    )
}
