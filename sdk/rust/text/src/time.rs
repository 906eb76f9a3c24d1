//! Times as callers write them.

use std::ops::RangeInclusive;

use jiff::{
    Span, Timestamp,
    civil::{Date, DateTime},
    tz::{Offset, TimeZone},
};

const DAY: i64 = 86_400;

/// The seconds that it stands for: a whole day for a date, and otherwise one.
pub fn parse(text: &str, now: i64) -> Result<RangeInclusive<i64>, String> {
    let text = text.trim();
    let in_utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok().map(|time| time.as_second());
    let relative = || {
        let lower = text.to_lowercase();
        let span: Span = lower
            .strip_suffix("ago")
            .or(lower.strip_prefix("now-"))?
            .replace('.', " ")
            .trim()
            .parse()
            .ok()?;
        Some(
            Timestamp::from_second(now)
                .ok()?
                .to_zoned_datetime(TimeZone::UTC)
                .checked_sub(span)
                .ok()?
                .timestamp()
                .as_second(),
        )
    };
    let day = match text.to_lowercase().as_str() {
        "today" => Some(now - now.rem_euclid(DAY)),
        "yesterday" => Some(now - now.rem_euclid(DAY) - DAY),
        _ => {
            let plain = text.replace(',', "");
            let formats = ["%Y-%m-%d", "%Y/%m/%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y"];
            formats
                .iter()
                .find_map(|format| Date::strptime(format, &plain).ok())
                .and_then(|date| in_utc(date.into()))
        }
    };
    let instant = || {
        text.parse::<Timestamp>()
            .ok()
            .map(|time| time.as_second())
            .or_else(|| in_utc(text.parse().ok()?))
            .or_else(relative)
            .or((text == "now").then_some(now))
    };
    day.map(|start| start..=start + DAY - 1)
        .or_else(|| instant().map(|second| second..=second))
        .ok_or_else(|| {
            format!(
                "`{}` is not a time that can be read in only one way. Write 2026-01-15, \
                 2026-01-15T14:30:00Z or \"2 weeks ago\".",
                text.chars().take(80).collect::<String>()
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-01-15T00:00:00Z
    const MONDAY: i64 = 1_705_276_800;

    #[test]
    fn a_date_is_a_whole_day_and_a_time_is_one_second() {
        let now = MONDAY + DAY + 60;
        for date in ["2024-01-15", "Jan 15 2024", "January 15, 2024", "15 Jan 2024", "yesterday"] {
            assert_eq!(parse(date, now), Ok(MONDAY..=MONDAY + DAY - 1), "{date}");
        }
        for time in [
            "2024-01-15T00:01:00",
            "2024-01-15 00:01:00",
            "2024-01-15T08:01:00+08:00",
            "1 day ago",
            "24.hours.ago",
            "now-1d",
        ] {
            assert_eq!(parse(time, now), Ok(MONDAY + 60..=MONDAY + 60), "{time}");
        }
    }

    #[test]
    fn a_date_that_could_be_two_days_is_refused() {
        assert!(parse("01/02/2024", MONDAY).is_err());
    }
}
