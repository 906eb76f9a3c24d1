//! Times as people read and type them. Each is in milliseconds since 1970.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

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
    let local = || {
        Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
    };
    let exact = text.parse::<Timestamp>().ok().or_else(local).map(Timestamp::as_millisecond);
    exact.or_else(ago).ok_or_else(|| {
        format!(
            "`{}` is not a time. Write how long ago, such as 2h, or 2026-03-01, or \
             2026-03-01T09:00:00Z.",
            text::clip(text, 80)
        )
    })
}
