//! Times as people read and type them. Each is in milliseconds since 1970.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{Span, id, text};

fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// In RFC 3339.
pub fn instant(milliseconds: i64) -> String {
    timestamp(milliseconds).to_string()
}

/// In this machine's zone.
pub fn local(milliseconds: i64) -> String {
    timestamp(milliseconds)
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// As [`local`], with the zone's short name after it.
pub fn with_zone(milliseconds: i64) -> String {
    timestamp(milliseconds)
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S %Z")
        .to_string()
}

pub fn duration(microseconds: i64) -> String {
    match microseconds as f64 / 1000.0 {
        milliseconds @ ..1000.0 => format!("{milliseconds:.1}ms"),
        milliseconds => format!("{:.1}s", milliseconds / 1000.0),
    }
}

/// How long ago, or a date or a time.
pub fn parse(text: &str) -> Result<i64, String> {
    let ago = || {
        text.trim_start_matches("now-").parse::<Span>().ok().map(|span| id::now_ms() - span.as_ms())
    };
    let exact = text.parse::<Timestamp>().ok().or_else(|| on_the_clock(text));
    let exact = exact.map(Timestamp::as_millisecond);
    exact.or_else(ago).ok_or_else(|| {
        format!(
            "`{}` is not a time. Write how long ago, such as 2h, or 2026-03-01, or \
             2026-03-01T09:00:00Z.",
            text::clip(text, 80)
        )
    })
}

/// As [`parse`], for the end of a range that takes in the day, minute or second that `text` names.
pub fn parse_end(text: &str) -> Result<i64, String> {
    let start = parse(text)?;
    if text.contains(':') {
        let has_seconds = text.as_bytes().windows(4).any(|it| it[0] == b':' && it[3] == b':');
        return Ok(start + if has_seconds { 1000 } else { 60_000 });
    }
    let next_day = text.parse::<Date>().and_then(Date::tomorrow);
    next_day.map_or(Ok(start), |day| parse(&day.to_string()))
}

/// A time with no offset, which may end as [`with_zone`] has it, or in `UTC`.
fn on_the_clock(text: &str) -> Option<Timestamp> {
    let zone = TimeZone::system();
    if let Ok(time) = text.parse::<DateTime>() {
        return zone.to_timestamp(time).ok();
    }
    let (time, name) = text.rsplit_once(' ')?;
    let time = time.parse::<DateTime>().ok()?;
    if name == "UTC" {
        return TimeZone::UTC.to_timestamp(time).ok();
    }
    // When the clocks go back, only the name tells the two hours apart.
    let either = zone.to_ambiguous_timestamp(time);
    let mut both = [either.earlier(), either.later()].into_iter().flatten();
    both.find(|instant| zone.to_offset_info(*instant).abbreviation() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_was_shown_is_read_back_and_a_date_ends_with_its_day() {
        let at = 1_772_355_600_000;
        assert_eq!(parse(&with_zone(at)), Ok(at));
        assert_eq!(parse("2026-03-01 09:00:00 UTC"), Ok(at));
        assert_eq!(parse_end(&with_zone(at)), Ok(at + 1000));
        assert_eq!(parse_end("2026-02-28"), parse("2026-03-01"));
        assert!(parse("2026-03-01 09:00:00 XYZT").is_err());
    }
}
