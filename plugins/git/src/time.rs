//! Times, as callers write them and as they are shown.

use std::ops::RangeInclusive;

use haft_sdk::{Error, Result};
use jiff::{Timestamp, tz::Offset};

pub fn parse(text: &str, now: i64) -> Result<RangeInclusive<i64>> {
    haft_text::time::parse(text, now).map_err(Error::invalid_arguments)
}

/// As the author's own clock showed it.
pub fn show(seconds: i64, offset_minutes: i32) -> String {
    let offset = Offset::from_seconds(offset_minutes.saturating_mul(60)).unwrap_or(Offset::UTC);
    Timestamp::from_second(seconds)
        .map_or_else(|_| "unknown".into(), |time| time.display_with_offset(offset).to_string())
}
