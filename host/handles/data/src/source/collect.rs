//! Adding up rows in the host, for the databases that know no time zones.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, Hash, RandomState},
};

use haft_types::ToolError;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{
    define::{Measure, Origin},
    moment::Moment,
    tally::{ALL_TIME, Ask, Cells, Keys, Tally},
};

/// Values that a distinct count or a percentile holds in memory, at about 20 bytes each.
const MAX_HELD: usize = 20_000_000;

pub(super) struct Collector<'a> {
    measure: &'a Measure,
    ask: &'a Ask,
    /// Of times that have no offset.
    pub stored: TimeZone,
    /// Where the next rows go: the caller fills in the keys, and [`Self::locate`] the period.
    pub place: (usize, Keys),
    cells: Cells,
    /// The values that each cell has had, as hashes.
    distinct: HashMap<(usize, Keys), HashSet<u64>>,
    hasher: RandomState,
    /// The values of each cell, with how many rows have each.
    samples: HashMap<(usize, Keys), Vec<(f64, u64)>>,
    held: usize,
}

impl<'a> Collector<'a> {
    pub(super) fn new(measure: &'a Measure, ask: &'a Ask) -> Self {
        let stored = match &measure.origin {
            Origin::Table(rows) => TimeZone::get(&rows.stored_zone).ok(),
            Origin::Promql { .. } => None,
        };
        Self {
            measure,
            ask,
            stored: stored.unwrap_or(TimeZone::UTC),
            place: (0, vec![None; ask.group_by.len()]),
            cells: Cells::default(),
            distinct: HashMap::new(),
            hasher: RandomState::new(),
            samples: HashMap::new(),
            held: 0,
        }
    }

    /// The first and the last date that a row of the range can have, in whichever zone it is written.
    pub(super) fn dates(&self) -> [Date; 2] {
        let (from, to) = self.ask.range();
        let zones = [&TimeZone::UTC, &self.stored, &self.measure.calendar.zone];
        let dates = |time| {
            zones.map(|zone| {
                zone.to_datetime(Timestamp::from_second(time).unwrap_or_default()).date()
            })
        };
        // A clock time that was skipped counts as one an hour later.
        let has_gaps = zones.iter().any(|zone| zone.to_fixed_offset().is_err());
        let first = dates(from - if has_gaps { 3600 } else { 0 }).into_iter().min();
        [first, dates(to - 1).into_iter().max()].map(Option::unwrap_or_default)
    }

    /// `None` for a time that is missing or a placeholder.
    pub(super) fn second(&self, time: Option<Moment>) -> Option<i64> {
        let second = time?.second(&self.measure.calendar.zone, &self.stored)?;
        (ALL_TIME[0]..ALL_TIME[1]).contains(&second).then_some(second)
    }

    /// Returns whether the time is in the range.
    pub(super) fn locate(&mut self, second: i64) -> bool {
        self.ask.period(second).map(|period| self.place.0 = period).is_some()
    }

    pub(super) fn add_undated(&mut self, rows: u64) -> Result<(), ToolError> {
        self.cells.add_undated(&self.place.1, rows, self.ask)
    }

    pub(super) fn add(&mut self, tally: &Tally) -> Result<(), ToolError> {
        self.cells.add(&self.place, tally, self.measure.aggregate, self.ask)
    }

    fn hold(&mut self) -> Result<(), ToolError> {
        self.held += 1;
        if self.held > MAX_HELD {
            return Err(ToolError::invalid(
                "that takes more than 20 million values to work out. Use a shorter range.",
            ));
        }
        Ok(())
    }

    /// 1 for a value that this place hasn't had yet, and otherwise 0.
    pub(super) fn count_if_new(&mut self, value: impl Hash) -> Result<f64, ToolError> {
        let hash = self.hasher.hash_one(value);
        if self.distinct.entry(self.place.clone()).or_default().insert(hash) {
            self.hold().map(|()| 1.0)
        } else {
            Ok(0.0)
        }
    }

    /// For a percentile.
    pub(super) fn sample(&mut self, value: f64, rows: u64) -> Result<(), ToolError> {
        match self.samples.get_mut(&self.place) {
            Some(values) => values.push((value, rows)),
            None => drop(self.samples.insert(self.place.clone(), vec![(value, rows)])),
        }
        self.hold()
    }

    pub(super) fn finish(mut self) -> Cells {
        for (place, values) in self.samples {
            if let Some(tally) = self.cells.by_place.get_mut(&place) {
                tally.extreme = percentile(values, self.measure.percentile / 100.0);
            }
        }
        self.cells
    }
}

/// Between two values it lies in proportion, as with `percentile_cont` and a spreadsheet's PERCENTILE.
fn percentile(mut values: Vec<(f64, u64)>, share: f64) -> Option<f64> {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let rank = share * (values.iter().map(|(_, rows)| rows).sum::<u64>() - 1) as f64;
    let at = |rank: f64| {
        let mut passed = 0;
        values.iter().find_map(|(value, rows)| {
            passed += rows;
            (passed > rank as u64).then_some(*value)
        })
    };
    let below = at(rank.floor())?;
    let above = at(rank.ceil())?;
    Some(below + (above - below) * rank.fract())
}
