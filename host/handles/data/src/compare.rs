//! Which earlier range a range is compared with, and which of its periods with which.

use haft_types::ToolError;
use jiff::{Span, ToSpan};
use serde::Deserialize;

use crate::calendar::{Calendar, Grain};

const WEEK: i64 = 7 * 86_400;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shift {
    /// By the range's own length.
    Previous,
    Year,
    Month,
    Week,
    /// By one period of the grain.
    Period,
    /// By whole weeks, so that weekdays and hours match, unless the range is whole months.
    Comparable,
}

/// A step back through the calendar.
pub(crate) struct Step<'a> {
    calendar: &'a Calendar,
    /// It is negative.
    span: Span,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        calendar: &'a Calendar,
        shift: Shift,
        (from, to): (i64, i64),
        grain: Option<Grain>,
    ) -> Result<Self, ToolError> {
        let length = calendar.length(from, to);
        let span = match (shift, grain) {
            (Shift::Previous, _) => length,
            // So that weeks stay whole.
            (Shift::Year, Some(Grain::Week)) => 364.days(),
            (Shift::Year, _) => 1.year(),
            (Shift::Month, _) => 1.month(),
            (Shift::Week, _) => 7.days(),
            (Shift::Period, Some(grain)) => grain.span(),
            (Shift::Period, None) => {
                return Err(ToolError::invalid(
                    "give a `grain`, to compare each row with the one before it.",
                ));
            }
            (Shift::Comparable, _) if length.get_months() > 0 => length,
            // A week with a change of the clocks may be an hour longer.
            (Shift::Comparable, _) => (((to - from - 3601).max(0) / WEEK + 1) * 7).days(),
        };
        Ok(Self { calendar, span: span.negate() })
    }

    /// `None` for a day that the earlier month doesn't have.
    fn exactly(&self, time: i64) -> Option<i64> {
        let earlier = self.calendar.add(time, self.span);
        let is_by_months = self.span.get_months() != 0 || self.span.get_years() != 0;
        (!is_by_months || self.calendar.day(earlier) == self.calendar.day(time)).then_some(earlier)
    }

    /// A day that the earlier month doesn't have lies at that month's end.
    fn edge(&self, time: i64) -> i64 {
        self.exactly(time)
            .unwrap_or_else(|| self.calendar.next(self.calendar.add(time, self.span), Grain::Month))
    }

    pub(crate) fn range(&self, (from, to): (i64, i64)) -> (i64, i64) {
        match (self.edge(from), self.edge(to)) {
            (start, end) if start < end => (start, end),
            // 29 February alone takes the 28th.
            _ => {
                let start = self.calendar.add(from, self.span);
                (start, self.edge(to).max(start + 1).min(start + (to - from)))
            }
        }
    }

    /// For each period of `edges`, the one of `earlier` that it is compared with. A part of a
    /// period is compared only with the same part of another.
    pub(crate) fn counterparts(
        &self,
        edges: &[i64],
        earlier: &[i64],
        grain: Option<Grain>,
    ) -> Vec<Option<usize>> {
        let Some(grain) = grain else { return vec![Some(0)] };
        let is_whole =
            |period: &[i64]| period.iter().all(|edge| self.calendar.floor(*edge, grain) == *edge);
        let mut taken = None;
        let each = edges.windows(2).map(|period| {
            let start = self.exactly(period[0])?;
            let index = earlier.partition_point(|edge| *edge <= start).checked_sub(1)?;
            let other = earlier.get(index..index + 2)?;
            let is_alike =
                (is_whole(period) && is_whole(other)) || other == [start, self.edge(period[1])];
            (is_alike && taken.replace(index) != Some(index)).then_some(index)
        });
        each.collect()
    }
}

#[cfg(test)]
mod tests {
    use jiff::{civil::Weekday, tz::TimeZone};

    use super::*;

    /// Each period with its counterpart, and then the earlier range.
    fn pairs(shift: Shift, [from, to]: [&str; 2], grain: Grain) -> (Vec<[String; 2]>, [String; 2]) {
        let calendar = Calendar {
            zone: TimeZone::get("Europe/Berlin").unwrap(),
            week_start: Weekday::Monday,
            year_start: 1,
        };
        let range = [from, to].map(|text| calendar.parse(text, 0).unwrap()).into();
        let step = Step::new(&calendar, shift, range, Some(grain)).unwrap();
        let [edges, earlier] = [range, step.range(range)]
            .map(|(from, to)| calendar.edges(from, to, Some(grain)).unwrap());
        let show = |time: i64| calendar.show(time, true);
        let each = step.counterparts(&edges, &earlier, Some(grain)).into_iter().zip(&edges);
        let each = each.map(|(other, start)| {
            [show(*start), other.map(|other| show(earlier[other])).unwrap_or_default()]
        });
        (each.collect(), [earlier[0], earlier[earlier.len() - 1]].map(show))
    }

    #[test]
    fn each_day_of_a_year_meets_the_same_day_of_the_year_before() {
        for year in [2024, 2025] {
            let (days, _) =
                pairs(Shift::Year, [&year.to_string(), &(year + 1).to_string()], Grain::Day);
            for [day, other] in days {
                let expected = if day.ends_with("02-29") {
                    String::new()
                } else {
                    format!("{}{}", year - 1, &day[4..])
                };
                assert_eq!(other, expected);
            }
        }
    }

    #[test]
    fn a_part_of_a_month_meets_the_same_days() {
        for (shift, range, expected) in [
            (Shift::Month, ["2026-03-01", "2026-03-15"], ["2026-02-01", "2026-02-15"]),
            (Shift::Month, ["2026-03-01", "2026-03-31"], ["2026-02-01", "2026-03-01"]),
            (Shift::Year, ["2024-02-01", "2024-02-29"], ["2023-02-01", "2023-03-01"]),
            (Shift::Year, ["2024-02-29", "2024-03-01"], ["2023-02-28", "2023-03-01"]),
            (Shift::Comparable, ["2026-03-30", "2026-04-01"], ["2026-03-23", "2026-03-25"]),
            (Shift::Comparable, ["2026-10-19", "2026-10-26"], ["2026-10-12", "2026-10-19"]),
        ] {
            assert_eq!(pairs(shift, range, Grain::Month).1, expected);
        }
        let (months, _) = pairs(Shift::Period, ["2026-01-01", "2026-03-15"], Grain::Month);
        assert_eq!(
            months.iter().map(|[_, other]| other).collect::<Vec<_>>(),
            ["2025-12-01", "2026-01-01", "2026-02-01"]
        );
    }
}
