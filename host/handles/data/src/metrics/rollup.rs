//! A metric by day and by some of its dimensions, kept in a file beside the state.
//!
//! It is used only where it must give the source's answer: nothing has been written since it was
//! built, or the days are ones that the operator calls settled, and no day in it straddles two periods.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use haft_types::{ToolError, id};
use rusqlite::params;

use crate::{
    calendar::Grain,
    define::Measure,
    derived,
    source::open_sqlite,
    tally::{ALL_TIME, Ask, Cells, Keys, Tally},
};

/// Part of each file's name.
const FORMAT: &str = "2";

const MAX_CELLS: usize = 1_000_000;
const BUILD_TIMEOUT: Duration = Duration::from_secs(1800);

/// In seconds. A view may depend on the clock, and settled rows do get corrected.
const MAX_AGE: i64 = 86_400;

/// 2000. What is earlier goes into one cell.
const FIRST_DAY: i64 = 946_684_800;

#[derive(Clone)]
pub(crate) struct Rollup {
    dimensions: Vec<String>,
    path: PathBuf,
    /// No build starts before then.
    next_build: Arc<Mutex<Option<Instant>>>,
}

pub(super) enum Found {
    /// With the time from which the source must still be asked, if any.
    Cells(Cells, Option<i64>),
    /// It would split a day.
    Unfit,
    Outdated,
}

impl Rollup {
    pub(crate) fn new(dimensions: Vec<String>, meaning: &str, derived: &Path) -> Self {
        let digest = id::digest([format!("{FORMAT}{dimensions:?}{meaning}").as_bytes()]);
        Self {
            dimensions,
            path: derived.join(format!("rollup-{}", &digest[7..31])),
            next_build: Arc::default(),
        }
    }

    pub(super) fn covers(&self, measure: &Measure, ask: &Ask) -> bool {
        let scope = ask.scope(&measure.dimensions);
        let mut asked =
            ask.group_by.iter().chain(ask.filters.iter().chain(&scope).map(|(name, _)| name));
        !ask.shuns_rollup
            && asked
                .all(|name| self.dimensions.contains(name) && !ask.not_from_rollup.contains(name))
    }

    /// Builds it unless it is up to date.
    pub(super) async fn prepare(
        &self,
        measure: &Arc<Measure>,
        afresh: bool,
    ) -> Result<(), ToolError> {
        let nothing = Ask { edges: ALL_TIME.into(), max_cells: 1, ..Ask::default() };
        let version = measure.database.version().await?;
        match self.read(measure, &nothing, version).await? {
            Found::Cells(_, None) if !afresh => Ok(()),
            _ => self.build(measure).await,
        }
    }

    /// Building takes at most a tenth of the source's time, however often it changes.
    pub(super) fn build_meanwhile(&self, measure: &Arc<Measure>) {
        let mut next = haft_types::lock(&self.next_build);
        if next.is_some_and(|next| Instant::now() < next) {
            return;
        }
        *next = Some(Instant::now() + BUILD_TIMEOUT * 2);
        let rollup = self.clone();
        let measure = measure.clone();
        tokio::spawn(async move {
            let started = Instant::now();
            let built = rollup.build(&measure).await;
            let pause = started.elapsed() * 9
                + built.as_ref().map_or(Duration::from_secs(60), |()| Duration::ZERO);
            *haft_types::lock(&rollup.next_build) = Some(Instant::now() + pause);
            if let Err(error) = built {
                tracing::warn!("can't build the rollup of `{}`: {}", measure.name, error.message);
            }
        });
    }

    async fn build(&self, measure: &Arc<Measure>) -> Result<(), ToolError> {
        let version = measure.database.version().await?;
        let now = id::now_ms() / 1000;
        let calendar = &measure.calendar;
        let days = calendar.edges(
            calendar.floor(FIRST_DAY, Grain::Day),
            calendar.floor(now + 400 * 86_400, Grain::Day),
            Some(Grain::Day),
        )?;
        let ask = Ask {
            edges: [&ALL_TIME[..1], &days, &ALL_TIME[1..]].concat(),
            group_by: self.dimensions.clone(),
            splits_undated: true,
            max_cells: MAX_CELLS,
            ..Ask::default()
        };
        let cells = measure.read(&ask, BUILD_TIMEOUT).await.map_err(|error| {
            match error == ask.too_many() {
                true => ToolError::failed(format!(
                    "the rollup of `{}` would have more than {MAX_CELLS} rows. Give it fewer \
                     dimensions.",
                    measure.name
                )),
                false => error,
            }
        })?;
        let path = self.path.clone();
        let aggregate = measure.aggregate;
        let fill = move |connection: &rusqlite::Connection| {
            connection.execute_batch(
                "CREATE TABLE cells (last, first, keys, part, counted, rows); CREATE INDEX \
                 by_time ON cells (last); CREATE TABLE undated (keys, rows)",
            )?;
            let mut insert = connection.prepare("INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?)")?;
            let mut sorted: Vec<_> = cells.by_place.iter().collect();
            sorted.sort_unstable_by_key(|(_, tally)| tally.last);
            for ((_, keys), tally) in &sorted {
                insert.execute(params![
                    tally.last,
                    tally.first,
                    serde_json::to_string(keys)?,
                    tally.part(aggregate),
                    tally.counted as i64,
                    tally.rows as i64
                ])?;
            }
            let mut insert = connection.prepare("INSERT INTO undated VALUES (?, ?)")?;
            for (keys, rows) in &cells.undated_by_group {
                insert.execute(params![serde_json::to_string(keys)?, *rows as i64])?;
            }
            let longest =
                sorted.iter().map(|(_, tally)| tally.last - tally.first).max().unwrap_or(0);
            connection
                .execute("CREATE TABLE facts AS SELECT ?, ?, ?", params![version, now, longest])?;
            Ok(())
        };
        crate::blocking(move || {
            derived::write(&path, fill).map_err(|error| {
                ToolError::unavailable(format!("a rollup can't be kept in Haft's state: {error}."))
            })
        })
        .await
    }

    /// A file that can't be read is as good as none.
    pub(super) async fn read(
        &self,
        measure: &Arc<Measure>,
        ask: &Ask,
        version: Option<String>,
    ) -> Result<Found, ToolError> {
        // It could never be known to be up to date.
        if version.is_none() && measure.database.settled_after.is_none() {
            return Ok(Found::Unfit);
        }
        let rollup = self.clone();
        let measure = measure.clone();
        let ask = ask.clone();
        crate::blocking(move || {
            Ok(rollup.scan(&measure, &ask, &version).unwrap_or(Found::Outdated))
        })
        .await
    }

    fn scan(
        &self,
        measure: &Measure,
        ask: &Ask,
        version: &Option<String>,
    ) -> Result<Found, derived::Error> {
        let connection = open_sqlite(&self.path, false)?;
        let (built_from, built_at, longest): (Option<String>, i64, i64) =
            connection.query_row("SELECT * FROM facts", [], |row| row.try_into())?;
        let (from, to) = ask.range();
        let is_current = version.is_some() && built_from == *version;
        let end = match measure.database.settled_after {
            _ if id::now_ms() / 1000 - built_at > MAX_AGE => return Ok(Found::Outdated),
            _ if is_current => to,
            Some(settled) => to.min(
                measure
                    .calendar
                    .floor(built_at - settled.as_secs().min(1 << 31) as i64, Grain::Day),
            ),
            None => return Ok(Found::Outdated),
        };
        if end <= from {
            return Ok(Found::Unfit);
        }
        let as_of = (!is_current).then_some(built_at);
        let mut cells = Cells { as_of, from_rollup: true, ..Cells::default() };
        let scope = ask.scope(&measure.dimensions);
        let everywhere = ask.guard.cover(&[]);
        let key = |keys: &Keys, name: &String| {
            self.dimensions
                .iter()
                .position(|known| known == name)
                .and_then(|place| keys[place].clone())
        };
        let is_kept = |keys: &Keys| {
            scope.iter().all(|(name, allowed)| allowed.matches(&key(keys, name)))
                && ask
                    .filters
                    .iter()
                    .all(|(name, filter)| filter.matches(&everywhere.show(&key(keys, name))))
        };
        for row in
            connection.prepare("SELECT * FROM undated")?.query_map([], |row| row.try_into())?
        {
            let (keys, rows): (String, i64) = row?;
            cells.undated += if is_kept(&serde_json::from_str(&keys)?) { rows as u64 } else { 0 };
        }
        let mut statement =
            connection.prepare("SELECT * FROM cells WHERE last >= ? AND last < ? AND first < ?")?;
        let mut rows = statement.query([from, end + longest, end])?;
        while let Some(row) = rows.next()? {
            let (last, first, keys, part, counted, count): (
                i64,
                i64,
                String,
                Option<f64>,
                i64,
                i64,
            ) = row.try_into()?;
            let keys: Keys = serde_json::from_str(&keys)?;
            if !is_kept(&keys) {
                continue;
            }
            let Some(period) =
                ask.period(first).filter(|period| ask.period(last) == Some(*period) && last < end)
            else {
                return Ok(Found::Unfit);
            };
            let tally = Tally::new(part, counted as u64, count as u64, first, last);
            if cells
                .add(
                    &(
                        period,
                        ask.group_by
                            .iter()
                            .map(|name| everywhere.show(&key(&keys, name)))
                            .collect(),
                    ),
                    &tally,
                    measure.aggregate,
                    ask,
                )
                .is_err()
            {
                return Ok(Found::Unfit);
            }
        }
        Ok(Found::Cells(cells, (end < to).then_some(end)))
    }
}
