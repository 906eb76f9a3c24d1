//! Times as callers write them, and periods in a metric's own time zone.

use haft_types::{ToolError, text::clip};
use jiff::{
    Span, Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime, Time, Weekday},
    tz::TimeZone,
};
use serde::Deserialize;

use crate::tally::ALL_TIME;

pub(crate) const MAX_PERIODS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Grain {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Grain {
    pub(crate) fn span(self) -> Span {
        match self {
            Self::Minute => 1.minute(),
            Self::Hour => 1.hour(),
            Self::Day => 1.day(),
            Self::Week => 7.days(),
            Self::Month => 1.month(),
            Self::Quarter => 3.months(),
            Self::Year => 1.year(),
        }
    }

    fn from_unit(unit: &str) -> Option<Self> {
        Some(match unit {
            "m" | "min" => Self::Minute,
            "h" => Self::Hour,
            "d" => Self::Day,
            "w" => Self::Week,
            "M" | "mo" => Self::Month,
            "q" | "Q" => Self::Quarter,
            "y" => Self::Year,
            _ => return None,
        })
    }
}

/// Times are seconds since 1970, within [`ALL_TIME`] or not far outside, so arithmetic on them can't overflow.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calendar {
    pub zone: TimeZone,
    pub week_start: Weekday,
    /// The month in which a year, and so its first quarter, begins.
    pub year_start: i8,
}

impl Calendar {
    pub(crate) fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    fn at(&self, time: i64) -> ZonedDateTime {
        Timestamp::from_second(time).unwrap_or_default().to_zoned_datetime(self.zone.clone())
    }

    /// Of the month.
    pub(crate) fn day(&self, time: i64) -> i8 {
        self.at(time).day()
    }

    fn local(&self, time: DateTime) -> i64 {
        self.zone.to_timestamp(time).map_or(0, |time| time.as_second())
    }

    /// A date where it is the start of one, and otherwise RFC 3339.
    pub(crate) fn show(&self, time: i64, allow_date: bool) -> String {
        let at = self.at(time);
        if allow_date && self.floor(time, Grain::Day) == time {
            at.date().to_string()
        } else if at.offset().seconds() % 60 != 0 {
            // RFC 3339 has no room for the seconds in an old local time's offset.
            at.timestamp().to_string()
        } else {
            at.timestamp().display_with_offset(at.offset()).to_string()
        }
    }

    pub(crate) fn parse(&self, text: &str, now: i64) -> Result<i64, ToolError> {
        let text = text.trim();
        let relative = || {
            let rest = match text {
                "today" => "/d",
                "yesterday" => "-1d/d",
                "tomorrow" => "+1d/d",
                _ => text.strip_prefix("now")?,
            };
            let (offset, unit) =
                rest.split_once('/').map_or((rest, None), |(offset, unit)| (offset, Some(unit)));
            let (count, step) = offset.split_at(offset.find(char::is_alphabetic).unwrap_or(0));
            let time = match step {
                "" => now,
                "s" => now + i64::from(count.replace(' ', "").parse::<i32>().ok()?),
                step => self.add(
                    now,
                    Grain::from_unit(step)?
                        .span()
                        .checked_mul(count.replace(' ', "").parse().ok()?)
                        .ok()?,
                ),
            };
            unit.map_or(Some(time), |unit| Some(self.floor(time, Grain::from_unit(unit)?)))
        };
        let start_of = || {
            let (year, rest) =
                text.split_at_checked(4).filter(|_| !text.starts_with(['-', '+']))?;
            let month = match rest.trim_start_matches(['-', ' ']) {
                "" => 1,
                rest => rest.strip_prefix(['Q', 'q']).map_or(rest.parse().ok(), |quarter| {
                    quarter.parse::<i8>().ok()?.checked_mul(3)?.checked_sub(2)
                })?,
            };
            Some(self.local(Date::new(year.parse().ok()?, month, 1).ok()?.into()))
        };
        let exact = text
            .parse::<Timestamp>()
            .ok()
            .map(|time| time.as_second() + i64::from(time.subsec_nanosecond() > 0));
        let time = exact
            .or_else(|| Some(self.local(text.parse().ok()?)))
            .or_else(relative)
            .or_else(start_of);
        time.map(|time| time.clamp(ALL_TIME[0], ALL_TIME[1])).ok_or_else(|| {
            ToolError::invalid(format!(
                "`{}` is not a time. Write 2026-01-15, 2026-01-15T09:00:00Z, 2026-01, 2026-Q1, \
                 today, now, now-7d, or now-1M/M for the start of last month.",
                clip(text, 60)
            ))
        })
    }

    /// Days and months are the calendar's, so the clock time stays the same across a change of daylight saving time.
    pub(crate) fn add(&self, time: i64, span: Span) -> i64 {
        let end = if span.is_negative() { ALL_TIME[0] } else { ALL_TIME[1] };
        let at = self.at(time);
        // A day whose midnight was skipped starts later than the others.
        if self.floor(time, Grain::Day) == time
            && span.get_hours() == 0
            && span.get_minutes() == 0
            && span.get_seconds() == 0
        {
            return at.date().checked_add(span).map_or(end, |date| self.local(date.into()));
        }
        at.checked_add(span).map_or(end, |time| time.timestamp().as_second())
    }

    pub(crate) fn floor(&self, time: i64, grain: Grain) -> i64 {
        let at = self.at(time);
        let date = at.date();
        let first = match grain {
            Grain::Minute => return time - i64::from(at.second()),
            Grain::Hour => return time - i64::from(at.minute()) * 60 - i64::from(at.second()),
            Grain::Day => date,
            Grain::Week => date.saturating_sub(date.weekday().since(self.week_start).days()),
            Grain::Month => date.first_of_month(),
            Grain::Quarter => date
                .first_of_month()
                .saturating_sub((date.month() - self.year_start).rem_euclid(3).months()),
            Grain::Year => date
                .first_of_month()
                .saturating_sub((date.month() - self.year_start).rem_euclid(12).months()),
        };
        self.local(first.to_datetime(Time::midnight()))
    }

    /// The start of the period after the one that `time` is in.
    pub(crate) fn next(&self, time: i64, grain: Grain) -> i64 {
        let later = self.add(self.floor(time, grain), grain.span());
        Some(self.floor(later, grain)).filter(|start| *start > time).unwrap_or(later.max(time + 1))
    }

    /// The first and last periods are cut at `from` and `to`.
    pub(crate) fn edges(
        &self,
        from: i64,
        to: i64,
        grain: Option<Grain>,
    ) -> Result<Vec<i64>, ToolError> {
        let starts = std::iter::successors(Some(from), |time| {
            Some(self.next(*time, grain?)).filter(|next| *next < to)
        });
        let mut edges: Vec<_> = starts.take(MAX_PERIODS + 1).collect();
        if edges.len() > MAX_PERIODS {
            return Err(ToolError::invalid(format!(
                "that is more than {MAX_PERIODS} periods. Use a coarser `grain` or a shorter \
                 range."
            )));
        }
        edges.push(to);
        Ok(edges)
    }

    /// In months if the range is whole months, or else in days, or else in seconds.
    pub(crate) fn length(&self, from: i64, to: i64) -> Span {
        let start = self.at(from);
        let end = self.at(to);
        let whole = |grain| [from, to].iter().all(|time| self.floor(*time, grain) == *time);
        if whole(Grain::Month) {
            let months = |at: &ZonedDateTime| i32::from(at.year()) * 12 + i32::from(at.month());
            return (months(&end) - months(&start)).months();
        }
        if whole(Grain::Day) || (start.time() == end.time() && start.date() < end.date()) {
            return end.date() - start.date();
        }
        (to - from).seconds()
    }

    /// The start of the range that ends at `from` and is as long.
    pub(crate) fn before(&self, from: i64, to: i64) -> i64 {
        self.add(from, self.length(from, to).negate())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{Shift, Step};

    fn calendar(zone: &str) -> Calendar {
        Calendar { zone: TimeZone::get(zone).unwrap(), week_start: Weekday::Sunday, year_start: 1 }
    }

    #[test]
    fn a_time_is_read_in_the_metric_s_zone() {
        let berlin = calendar("Europe/Berlin");
        let now = berlin.parse("2026-04-01T10:30:00Z", 0).unwrap();
        for (text, shown) in [
            ("now-7d", "2026-03-25T12:30:00+01:00"),
            ("now - 90m", "2026-04-01T11:00:00+02:00"),
            ("now-1M/M", "2026-03-01"),
            ("now/w", "2026-03-29"),
            ("yesterday", "2026-03-31"),
            ("2025-Q4", "2025-10-01"),
            ("2026-02", "2026-02-01"),
            ("2026-01-15 09:00", "2026-01-15T09:00:00+01:00"),
        ] {
            assert_eq!(berlin.show(berlin.parse(text, now).unwrap(), true), shown, "{text}");
        }
        assert!(
            [
                "01/02/2026",
                "now-7",
                "2026-13",
                "-128-02",
                "2026-02-30",
                "",
                "now-99999999999999999y"
            ]
            .iter()
            .all(|text| berlin.parse(text, now).is_err())
        );
    }

    #[test]
    fn a_day_is_as_long_as_the_clocks_make_it() {
        // São Paulo skipped midnight itself.
        for (zone, from, to, hours) in [
            ("America/New_York", "2026-10-31", "2026-11-03", [24, 25, 24]),
            ("America/Sao_Paulo", "2018-11-03", "2018-11-06", [24, 23, 24]),
        ] {
            let calendar = calendar(zone);
            let [from, to] = [from, to].map(|text| calendar.parse(text, 0).unwrap());
            let edges = calendar.edges(from, to, Some(Grain::Day)).unwrap();
            assert_eq!(
                edges.windows(2).map(|pair| (pair[1] - pair[0]) / 3600).collect::<Vec<_>>(),
                hours
            );
            assert_eq!(
                calendar.edges(from, to, Some(Grain::Hour)).unwrap().len() as i64,
                hours.iter().sum::<i64>() + 1
            );
            assert_eq!(calendar.before(edges[2], edges[3]), edges[1]);
        }
    }

    #[test]
    fn mutated_ranges_are_refused_or_have_periods_in_order() {
        let examples = [
            "now-7d|now",
            "now - 1M/M|now+90s/h",
            "2018-11-03|2018-11-06T09:00:00.5+01:00",
            "1900|1901-Q4",
            "1900|1127Q4",
            "2199-02|now+3000y/q",
            "yesterday|now+1w/w",
        ];
        let zones = ["America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"].map(calendar);
        haft_random::fuzz_text(2000, &examples, |text| {
            let calendar = &zones[text.len() % 3];
            let Some((from, to)) = text.split_once('|') else { return };
            let [Ok(from), Ok(to)] = [from, to].map(|text| calendar.parse(text, 1_775_039_400))
            else {
                return;
            };
            for time in [from, to] {
                assert!((ALL_TIME[0]..=ALL_TIME[1]).contains(&time));
                assert_eq!(calendar.parse(&calendar.show(time, true), 0).ok(), Some(time));
            }
            let grains = [
                (Grain::Minute, 60),
                (Grain::Hour, 3600),
                (Grain::Day, 86_400),
                (Grain::Week, 604_800),
                (Grain::Quarter, 7_776_000),
            ];
            for (grain, seconds) in grains.into_iter().filter(|_| from < to) {
                let to = to.min(from + 5 * seconds);
                let edges = calendar.edges(from, to, Some(grain)).unwrap();
                assert!(
                    edges.len() <= 9 && edges.is_sorted_by(|a, b| a < b),
                    "{grain:?} {edges:?}"
                );
                assert!(calendar.before(from, to) <= from);
                for shift in
                    [Shift::Previous, Shift::Year, Shift::Month, Shift::Period, Shift::Comparable]
                {
                    let step = Step::new(calendar, shift, (from, to), Some(grain)).unwrap();
                    let (start, end) = step.range((from, to));
                    assert!(start <= from && start < end);
                }
            }
        });
    }

    #[test]
    fn mutated_times_for_mail_and_git_are_a_second_or_a_day() {
        let examples = [
            "January 15, 2024",
            "2024-01-15T08:01:00+08:00",
            "9999-12-31",
            "24.hours.ago",
            "now-1y 2d",
        ];
        haft_random::fuzz_text(3000, &examples, |text| {
            let Ok(range) = haft_text::time::parse(text, 1_775_039_400) else { return };
            assert!([0, 86_399].contains(&(range.end() - range.start())));
        });
    }
}
