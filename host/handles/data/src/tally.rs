//! What a source is asked, and the partial results that it answers with.

use std::collections::HashMap;

use haft_types::ToolError;
use serde::{Deserialize, Serialize};

use crate::{filter::Filter, guard::Guard, sql::plain_name};

/// 1900 and 2200, in seconds since 1970. Times outside them are placeholders.
pub(crate) const ALL_TIME: [i64; 2] = [-2_208_988_800, 7_258_118_400];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Aggregate {
    Sum,
    Count,
    CountDistinct,
    Avg,
    Min,
    Max,
    Percentile,
    /// The latest value of each combination of dimensions, added up.
    Last,
}

impl Aggregate {
    /// Whether the result for some rows follows from the results for their parts.
    pub(crate) fn merges(self) -> bool {
        !matches!(self, Self::CountDistinct | Self::Percentile | Self::Last)
    }
}

/// A dimension's values. `None` is NULL.
pub(crate) type Keys = Vec<Option<String>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ask {
    /// Period `n` runs from `edges[n]` up to `edges[n + 1]`.
    pub edges: Vec<i64>,
    pub group_by: Vec<String>,
    pub filters: Vec<(String, Filter)>,
    /// The caller's scope and masks.
    pub guard: Guard,
    /// A rollup, which has neither, would give this caller other rows.
    pub shuns_rollup: bool,
    /// The dimensions of which it would give other values.
    pub not_from_rollup: Vec<String>,
    /// Whether undated rows are also counted for each group.
    pub splits_undated: bool,
    pub max_cells: usize,
}

impl Ask {
    pub(crate) fn period(&self, time: i64) -> Option<usize> {
        self.edges
            .partition_point(|edge| *edge <= time)
            .checked_sub(1)
            .filter(|period| period + 1 < self.edges.len())
    }

    pub(crate) fn range(&self) -> (i64, i64) {
        (self.edges[0], self.edges[self.edges.len() - 1])
    }

    /// For rows that no SQL has narrowed: the caller's scope, on those of `dimensions` that it has.
    pub(crate) fn scope(&self, dimensions: &[(String, String)]) -> Vec<(String, Filter)> {
        let scoped = dimensions.iter().filter_map(|(name, _)| {
            let allowed = self.guard.scope.get(&plain_name(name))?;
            Some((name.clone(), Filter::exactly(allowed)))
        });
        scoped.collect()
    }

    pub(crate) fn too_many(&self) -> ToolError {
        ToolError::invalid(format!(
            "the result has more than {} rows. Use a coarser `grain`, fewer dimensions, or \
             `filters`.",
            self.max_cells
        ))
    }
}

/// A sum that is exact for decimals of up to six places, so that money adds up in any order.
#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    millionths: i128,
    rest: f64,
}

impl Sum {
    fn add(&mut self, value: f64) {
        let scaled = (value * 1e6).round();
        if value.fract() == 0.0 && value.abs() < 1e24 {
            self.millionths += value as i128 * 1_000_000;
        } else if scaled / 1e6 == value && scaled.abs() < 9e15 {
            self.millionths += i128::from(scaled as i64);
        } else if (value * 100.0).round() / 100.0 == value && value.abs() < 9e13 {
            self.millionths += (value * 100.0).round() as i128 * 10_000;
        } else {
            self.rest += value;
        }
    }

    fn value(self) -> f64 {
        let exact = match self.millionths.abs() < 1 << 53 {
            true => self.millionths as f64 / 1e6,
            false => format!("{}e-6", self.millionths).parse().unwrap_or(f64::NAN),
        };
        exact + self.rest
    }
}

pub(crate) fn exact_sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = Sum::default();
    values.into_iter().for_each(|value| sum.add(value));
    sum.value()
}

/// The value that the latest of some rows has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Latest {
    /// Its time, and then the metric's `sequence`.
    pub order: (i64, f64),
    pub value: f64,
    /// Another row is just as late.
    pub is_tied: bool,
}

impl Latest {
    fn later(self, other: Self) -> Self {
        match self.order.partial_cmp(&other.order) {
            Some(std::cmp::Ordering::Greater) => self,
            Some(std::cmp::Ordering::Less) => other,
            _ => Self { is_tied: true, ..self },
        }
    }
}

/// Some rows, summed up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    sum: Sum,
    /// The least, the greatest, or a percentile.
    pub extreme: Option<f64>,
    pub latest: Option<Latest>,
    /// The rows that had a value.
    pub counted: u64,
    pub rows: u64,
    pub first: i64,
    pub last: i64,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            sum: Sum::default(),
            extreme: None,
            latest: None,
            counted: 0,
            rows: 0,
            first: i64::MAX,
            last: i64::MIN,
        }
    }
}

impl Tally {
    /// `part` is a sum, a count or an extreme. For an average it is the sum.
    pub(crate) fn new(part: Option<f64>, counted: u64, rows: u64, first: i64, last: i64) -> Self {
        let mut sum = Sum::default();
        sum.add(part.unwrap_or(0.0));
        Self { sum, extreme: part, latest: None, counted, rows, first, last }
    }

    pub(crate) fn of_row(value: Option<f64>, time: i64) -> Self {
        Self::new(value, value.is_some().into(), 1, time, time)
    }

    pub(crate) fn merge(&mut self, other: &Self, aggregate: Aggregate) {
        self.sum = Sum {
            millionths: self.sum.millionths + other.sum.millionths,
            rest: self.sum.rest + other.sum.rest,
        };
        let pick = if aggregate == Aggregate::Min { f64::min } else { f64::max };
        self.extreme = self.extreme.into_iter().chain(other.extreme).reduce(pick);
        self.latest = self.latest.into_iter().chain(other.latest).reduce(Latest::later);
        self.counted += other.counted;
        self.rows += other.rows;
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    /// As [`Tally::new`] takes it.
    pub(crate) fn part(&self, aggregate: Aggregate) -> Option<f64> {
        match aggregate {
            Aggregate::Min | Aggregate::Max | Aggregate::Percentile => self.extreme,
            Aggregate::Count | Aggregate::CountDistinct => Some(self.sum.value()),
            Aggregate::Sum | Aggregate::Avg | Aggregate::Last => {
                (self.counted > 0).then(|| self.sum.value())
            }
        }
    }

    pub(crate) fn value(&self, aggregate: Aggregate) -> Option<f64> {
        self.part(aggregate)
            .map(|part| if aggregate == Aggregate::Avg { part / self.counted as f64 } else { part })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    pub by_place: HashMap<(usize, Keys), Tally>,
    /// Rows that are in no period, as their time is missing, unreadable or a placeholder.
    pub undated: u64,
    /// The same for each group, if that was asked for.
    pub undated_by_group: HashMap<Keys, u64>,
    /// What the source itself said about its answer.
    pub warnings: Vec<String>,
    /// When it was read from the source, if the source may have changed since.
    pub as_of: Option<i64>,
    pub from_rollup: bool,
}

impl Cells {
    pub(crate) fn add(
        &mut self,
        place: &(usize, Keys),
        tally: &Tally,
        aggregate: Aggregate,
        ask: &Ask,
    ) -> Result<(), ToolError> {
        if let Some(known) = self.by_place.get_mut(place) {
            known.merge(tally, aggregate);
        } else if self.by_place.len() < ask.max_cells {
            self.by_place.insert(place.clone(), *tally);
        } else {
            return Err(ask.too_many());
        }
        Ok(())
    }

    pub(crate) fn add_undated(
        &mut self,
        keys: &Keys,
        rows: u64,
        ask: &Ask,
    ) -> Result<(), ToolError> {
        self.undated += rows;
        if ask.splits_undated {
            *self.undated_by_group.entry(keys.clone()).or_default() += rows;
        }
        if self.undated_by_group.len() > ask.max_cells { Err(ask.too_many()) } else { Ok(()) }
    }

    pub(crate) fn total(&self, aggregate: Aggregate) -> Tally {
        let mut total = Tally::default();
        self.by_place.values().for_each(|tally| total.merge(tally, aggregate));
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_add_up_exactly() {
        for (values, total) in [
            (&[0.1, 0.2][..], 0.3),
            (&[1_000_000.1, -1_000_000.0], 0.1),
            (&[90_000_000_000.01, 0.02], 90_000_000_000.03),
        ] {
            assert_eq!(exact_sum(values.iter().copied()), total);
        }
    }
}
