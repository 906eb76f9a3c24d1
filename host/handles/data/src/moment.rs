//! Dates and times as they are found in data.

use jiff::{
    ToSpan,
    civil::{Date, DateTime, Time, date},
    tz::{Offset, TimeZone},
};

use crate::tally::ALL_TIME;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Day(Date),
    /// With no offset.
    Clock(DateTime),
    /// Seconds since 1970.
    Exact(i64),
}

impl Moment {
    /// What it means with the day first, and with the month first. For most spellings they are the same.
    pub(crate) fn readings(text: &str) -> [Option<Self>; 2] {
        if let Some(iso) = iso(text) {
            return [Some(iso); 2];
        }
        let Some((day, clock)) = split(text).filter(|_| text.len() <= 60) else { return [None; 2] };
        days(day)
            .map(|day| if clock.is_empty() { day.map(Self::Day) } else { with_clock(day?, clock) })
    }

    /// For three numbers of at most two digits, as in `26-01-25`: what it means with the year first.
    pub(crate) fn with_year_first(text: &str) -> Option<Option<Self>> {
        if !text.as_bytes().iter().take(3).any(|byte| b"-/.".contains(byte)) {
            return None;
        }
        let (day, clock) = split(text)?;
        let is_short = |part: &&str| {
            (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        let parts: Vec<_> = day.split(['-', '/', '.']).collect();
        let [year, month, date] = parts[..] else { return None };
        if !parts.iter().all(is_short) || (day.contains('.') && day.len() < 8) {
            return None;
        }
        let day = make_date(year, month, date);
        Some(if clock.is_empty() {
            day.map(Self::Day)
        } else {
            day.and_then(|day| with_clock(day, clock))
        })
    }

    /// The month from 0 and the number of `Jan-26`.
    pub(crate) fn month_and_short_year(text: &str) -> Option<(usize, u8)> {
        let (month, year) =
            text.split_once(['-', ' ', '/', '\'']).filter(|(_, year)| year.len() == 2)?;
        Some((starts(&MONTHS, &month.to_lowercase())?, year.parse().ok()?))
    }

    /// Days since 1970 by its own date, or by UTC's. `None` where a zone could make it a placeholder.
    pub(crate) fn day_number(self) -> Option<i64> {
        let second = match self {
            Self::Day(day) => day.duration_since(date(1970, 1, 1)).as_secs(),
            Self::Clock(time) => return Self::Day(time.date()).day_number(),
            Self::Exact(second) => second,
        };
        (ALL_TIME[0] + 86_400..ALL_TIME[1] - 86_400)
            .contains(&second)
            .then_some(second.div_euclid(86_400))
    }

    /// `None` too if it could be two days.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match Self::readings(text.trim()) {
            _ if Self::with_year_first(text.trim()).flatten().is_some()
                && !text.contains(['/', '.']) =>
            {
                None
            }
            [Some(one), Some(other)] => Some(one).filter(|_| one == other),
            [None, None] => Self::from_number(text.trim().parse().ok()?),
            [one, other] => one.or(other),
        }
    }

    /// Its size says what it is: a year, a spreadsheet's day number, 202601, 20260115, or Unix time down to nanoseconds.
    pub(crate) fn from_number(number: f64) -> Option<Self> {
        let whole = number as i64;
        match whole {
            1900..2200 if number.fract() == 0.0 => Some(Self::Day(date(whole as i16, 1, 1))),
            190_001..220_000 if number.fract() == 0.0 => {
                Date::new((whole / 100) as i16, (whole % 100) as i8, 1).ok().map(Self::Day)
            }
            25_570..73_050 if number.fract() == 0.0 => {
                Some(Self::Day(date(1899, 12, 30) + whole.days()))
            }
            25_570..73_050 => Some(Self::Clock(
                date(1899, 12, 30).at(0, 0, 0, 0) + ((number * 86_400.0).round() as i64).seconds(),
            )),
            19_000_101..22_000_000 => {
                Date::new((whole / 10_000) as i16, (whole / 100 % 100) as i8, (whole % 100) as i8)
                    .ok()
                    .map(Self::Day)
            }
            ..100_000_000 => None,
            _ => [1, 1000, 1_000_000, 1_000_000_000]
                .into_iter()
                .map(|unit| whole / unit)
                .find(|seconds| *seconds < 100_000_000_000)
                .map(Self::Exact),
        }
    }

    /// A date is a day in `zone`, and a time with no offset is in `stored`. A time that the clocks showed twice is the second, as in PostgreSQL.
    pub(crate) fn second(self, zone: &TimeZone, stored: &TimeZone) -> Option<i64> {
        let (time, zone) = match self {
            Self::Exact(second) => return Some(second),
            Self::Day(day) => (day.into(), zone),
            Self::Clock(time) => (time, stored),
        };
        zone.to_ambiguous_timestamp(time).later().ok().map(|time| time.as_second())
    }

    /// As SQLite's own functions read it.
    pub(crate) fn to_text(self) -> String {
        match self {
            Self::Day(day) => day.to_string(),
            Self::Clock(time) => format!("{} {}", time.date(), time.time()),
            Self::Exact(second) => {
                Self::Clock(
                    Offset::UTC
                        .to_datetime(jiff::Timestamp::from_second(second).unwrap_or_default()),
                )
                .to_text()
                    + "Z"
            }
        }
    }
}

/// The usual spellings, without allocating.
fn iso(text: &str) -> Option<Moment> {
    let bytes = text.as_bytes();
    let number = |from: usize, to: usize| {
        bytes.get(from..to)?.iter().try_fold(0_i16, |sum, digit| {
            digit.is_ascii_digit().then(|| sum * 10 + i16::from(digit - b'0'))
        })
    };
    if bytes.len() < 10 || bytes[4] != b'-' || bytes[7] != b'-' {
        return None;
    }
    let day = Date::new(number(0, 4)?, number(5, 7)? as i8, number(8, 10)? as i8).ok()?;
    match bytes[10..] {
        [] => Some(Moment::Day(day)),
        [b'T' | b' ', _, _, b':', _, _, b':', _, _, ref end @ ..] if matches!(end, b"" | b"Z") => {
            let time = day.to_datetime(
                Time::new(number(11, 13)? as i8, number(14, 16)? as i8, number(17, 19)? as i8, 0)
                    .ok()?,
            );
            Some(if end.is_empty() {
                Moment::Clock(time)
            } else {
                Moment::Exact(Offset::UTC.to_timestamp(time).ok()?.as_second())
            })
        }
        _ => None,
    }
}

/// The date, and the clock time that starts with the digits before the first colon.
fn split(text: &str) -> Option<(&str, &str)> {
    let Some(colon) = text.find(':') else { return Some((text, "")) };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let day =
        ["上午", "下午"].iter().find_map(|half| day.trim_end().strip_suffix(half)).unwrap_or(day);
    (day.len() < colon).then(|| (day.trim_end_matches(['T', ' ', ',']), &text[day.len()..]))
}

/// Which of `names` a word in lower case is, or is short for.
fn starts(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

fn make_date(year: &str, month: &str, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year @ 1900..2200) => year,
        (2, year) => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    let month =
        starts(&MONTHS, month).map(|index| index as i8 + 1).or_else(|| month.parse().ok())?;
    Date::new(year, month, day.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse().ok()?).ok()
}

fn days(text: &str) -> [Option<Date>; 2] {
    if text.bytes().filter(u8::is_ascii_digit).nth(1).is_none() {
        return [None; 2];
    }
    let lower = text.to_lowercase();
    let make = make_date;
    let words: Vec<_> = lower
        .split(['-', '/', '.', ' ', ',', '\'', '年', '月', '日'])
        .filter(|word| !word.is_empty() && starts(&DAYS, word).is_none())
        .collect();
    let named = |word: &str| starts(&MONTHS, word).is_some();
    match words[..] {
        [year, month, day] if (year.len() == 4 && !named(year)) || text.contains('年') => {
            [make(year, month, day); 2]
        }
        // 1.2.10 is more likely a version.
        [day, month, year] if text.contains('.') && !named(day) => {
            [make(year, month, day).filter(|_| year.len() == 4 || text.len() >= 8); 2]
        }
        [month, day, year] if named(month) => [make(year, month, day); 2],
        [day, month, year] if named(month) => [make(year, month, day); 2],
        [one, other, year] => [make(year, other, one), make(year, one, other)],
        [month, year] if named(month) => [make(year, month, "1"); 2],
        [year, month] if named(month) && year.len() == 4 => [make(year, month, "1"); 2],
        [year] if text.ends_with('年') && year.len() == 4 => [make(year, "1", "1"); 2],
        [one, other] if let Some((year, month)) = quarter(one, other).or(quarter(other, one)) => {
            [make(year, month, "1"); 2]
        }
        [both]
            if let Some((year, month)) =
                both.split_at_checked(4).and_then(|(year, rest)| quarter(year, rest)) =>
        {
            [make(year, month, "1"); 2]
        }
        [year, month]
            if year.len() == 4
                && (text.contains('月') || (month.len() == 2 && text.contains(['-', '/']))) =>
        {
            [make(year, month, "1"); 2]
        }
        _ => [None; 2],
    }
}

/// The year and the first month of `2026` and `q1`.
fn quarter<'a>(year: &'a str, word: &str) -> Option<(&'a str, &'static str)> {
    let place = ["q1", "q2", "q3", "q4"].iter().position(|quarter| *quarter == word)?;
    (year.len() == 4).then_some((year, ["1", "4", "7", "10"][place]))
}

fn with_clock(day: Date, clock: &str) -> Option<Moment> {
    let lower = clock.to_lowercase();
    let afternoon = lower.contains("pm") || lower.contains("下午");
    let morning = lower.contains("am") || lower.contains("上午");
    let bare = ["am", "pm", "上午", "下午", " ", "\u{202f}"]
        .iter()
        .fold(lower, |text, word| text.replace(word, ""));
    let (time, zone) = bare.split_at(
        bare.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(bare.len()),
    );
    let mut numbers = time.split(['.', ',']).next()?.split(':').map(str::parse::<i8>);
    let hour = numbers.next()?.ok()?;
    let minute = numbers.next()?.ok()?;
    let second = numbers.next().unwrap_or(Ok(0)).ok()?;
    let hour = if afternoon || morning { hour % 12 + if afternoon { 12 } else { 0 } } else { hour };
    let time = day.to_datetime(Time::new(hour, minute, second, 0).ok()?);
    if zone.is_empty() {
        return Some(Moment::Clock(time));
    }
    let offset = match ["z", "utc", "gmt"]
        .iter()
        .find_map(|name| zone.strip_prefix(name))
        .unwrap_or(zone)
        .replace(':', "")
        .as_str()
    {
        "" => 0,
        signed if !signed.starts_with(['+', '-']) || signed.len() > 5 => return None,
        hours if hours.len() <= 3 => hours.parse::<i32>().ok()? * 3600,
        both => both.parse::<i32>().ok().map(|both| both / 100 * 3600 + both % 100 * 60)?,
    };
    Some(Moment::Exact(Offset::from_seconds(offset).ok()?.to_timestamp(time).ok()?.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        Moment::parse(text).map(Moment::to_text)
    }

    #[test]
    fn spellings_of_one_time_agree() {
        for day in [
            "2026-01-25",
            "2026/1/25",
            "2026年1月25日",
            "25.01.2026",
            "1/25/2026",
            "25/1/26",
            "25-Jan-26",
            "Sunday, January 25th, 2026",
            "20260125",
            "46047",
        ] {
            assert_eq!(read(day).as_deref(), Some("2026-01-25"), "{day}");
        }
        for start in ["2026", "202601", "Jan-26", "January 2026", "2026-Q1", "Q1 2026", "2026年"] {
            assert_eq!(read(start).as_deref(), Some("2026-01-01"), "{start}");
        }
        for clock in [
            "2026-01-25T13:05:00.250",
            "1/25/2026 1:05 PM",
            "2026/1/25 下午1:05:00",
            "25.01.2026, 13:05",
        ] {
            assert_eq!(read(clock).as_deref(), Some("2026-01-25 13:05:00"), "{clock}");
        }
        for exact in [
            "2026-01-25T21:05:00+08:00",
            "2026-01-25 09:35:00-0330",
            "Sun, 25 Jan 2026 13:05:00 GMT",
            "1769346300",
            "1769346300123",
        ] {
            assert_eq!(read(exact).as_deref(), Some("2026-01-25 13:05:00Z"), "{exact}");
        }
    }

    #[test]
    fn what_is_no_time_or_could_be_two_is_not_guessed() {
        assert!(
            [
                "01/02/2026",
                "2026-02-30",
                "1.2.10",
                "12:30",
                "2026.05",
                "26-01-25",
                "7",
                "2026-01-25 10:00 CST",
                "may"
            ]
            .iter()
            .all(|text| read(text).is_none())
        );
    }

    #[test]
    fn mutated_times_are_stored_as_they_were_read() {
        let examples = [
            "2026-01-25T13:05:00Z",
            "Sunday, January 25th, 2026 1:05 PM",
            "2026年1月25日 下午1:05:00",
            "25.01.26, 13:05:00.250-0330",
            "46047.5",
            "1769346300123",
            "20260125",
        ];
        haft_random::fuzz_text(10_000, &examples, |text| {
            let Some(moment) = Moment::parse(text) else { return };
            assert_eq!(Moment::parse(&moment.to_text()), Some(moment));
        });
    }
}
