//! When a trigger is due.

use std::{fmt, time::Duration};

use croner::Cron;
use haft_types::Span;
use jiff::{Timestamp, tz::TimeZone};

/// Past this many, missed ticks aren't counted one by one.
const MAX_COUNTED: usize = 10_000;

/// A clock that is set back by less than this is simply waited for.
const SMALL_CORRECTION_MS: i64 = 5000;

pub(super) enum Schedule {
    Cron(Box<Cron>, TimeZone),
    Every(Span),
}

type Refusal = (&'static str, String);

impl Schedule {
    pub(super) fn cron(pattern: &str, zone: Option<&str>) -> Result<Self, Refusal> {
        let wrong = |why: String| {
            (
                "cron",
                format!(
                    "{why}. Write minute, hour, day, month and weekday, such as \"30 9 * * \
                     MON-FRI\""
                ),
            )
        };
        let cron = pattern
            .parse::<Cron>()
            .map_err(|error| wrong(error.to_string().trim_end_matches('.').into()))?;
        let zone = zone.map_or(Ok(TimeZone::UTC), TimeZone::get);
        let zone = zone.map_err(|_| {
            ("timezone", "this is the name of a zone, such as \"Asia/Shanghai\"".to_owned())
        })?;
        let schedule = Self::Cron(cron.into(), zone);
        if schedule.after(haft_types::id::now_ms()) == i64::MAX {
            Err(wrong("that time never comes".into()))
        } else {
            Ok(schedule)
        }
    }

    pub(super) fn every(span: Span, zone: Option<&str>) -> Result<Self, Refusal> {
        match zone {
            Some(_) => Err((
                "timezone",
                "an interval is the same in every zone. For a time of day, use `cron`".into(),
            )),
            None if span.0 < Duration::from_secs(1) => {
                Err(("every", "it can be at most once a second".into()))
            }
            None => Ok(Self::Every(span)),
        }
    }

    /// The first tick later than `time`. An interval's are at its multiples, so they don't drift.
    pub(super) fn after(&self, time: i64) -> i64 {
        match self {
            Self::Every(span) => (time / span.as_ms() + 1) * span.as_ms(),
            Self::Cron(cron, zone) => {
                let from = Timestamp::from_millisecond(time - time % 1000)
                    .unwrap_or_default()
                    .to_zoned_datetime(zone.clone());
                let ticks = cron.iter_after(from).map(|tick| tick.timestamp().as_millisecond());
                // In the hour that comes twice, a tick of the first may be offered during the second.
                ticks.take(4000).find(|tick| *tick > time).unwrap_or(i64::MAX)
            }
        }
    }

    /// Whether `due_at` lies so far ahead that the clock must have been set back.
    ///
    /// Waiting may skip one tick. That one has had its run, early, and shouldn't have a second.
    pub(super) fn is_too_far_off(&self, due_at: i64, now: i64) -> bool {
        let next = self.after(now + SMALL_CORRECTION_MS);
        due_at > next && due_at > self.after(next)
    }

    /// The ticks from `first`, which is one, up to `now`.
    pub(super) fn count(&self, first: i64, now: i64) -> i64 {
        match self {
            _ if first > now => 0,
            Self::Every(span) => (now - first) / span.as_ms() + 1,
            Self::Cron(..) => {
                let ticks = std::iter::successors(Some(first), |tick| {
                    Some(self.after(*tick)).filter(|next| *next <= now)
                });
                ticks.take(MAX_COUNTED).count() as i64
            }
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(span) => write!(f, "every {span}"),
            Self::Cron(cron, zone) => {
                write!(f, "at \"{}\" in {}", cron.as_str(), zone.iana_name().unwrap_or("UTC"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daily_tick_comes_once_on_the_days_that_the_clocks_change() {
        let schedule = Schedule::cron("30 2 * * *", Some("Europe/Berlin")).unwrap();
        let at = |time: &str| time.parse::<Timestamp>().unwrap().as_millisecond();
        assert_eq!(schedule.after(at("2026-03-28T12:00:00Z")), at("2026-03-29T01:00:00Z"));
        assert_eq!(schedule.after(at("2026-10-24T12:00:00Z")), at("2026-10-25T00:30:00Z"));
        for during in ["2026-10-25T00:30:00.250Z", "2026-10-25T01:10:00Z"] {
            assert_eq!(schedule.after(at(during)), at("2026-10-26T01:30:00Z"), "{during}");
        }
        assert_eq!(schedule.count(at("2026-10-24T00:30:00Z"), at("2026-10-26T12:00:00Z")), 3);
    }

    #[test]
    fn after_the_clock_is_set_back_one_tick_is_skipped_and_no_more() {
        let daily = Schedule::cron("30 9 * * *", None).unwrap();
        let at = |time: &str| time.parse::<Timestamp>().unwrap().as_millisecond();
        let now = at("2026-03-01T09:00:00Z");
        assert!(!daily.is_too_far_off(at("2026-03-01T09:30:00Z"), now));
        assert!(!daily.is_too_far_off(at("2026-03-02T09:30:00Z"), now));
        assert!(daily.is_too_far_off(at("2026-03-03T09:30:00Z"), now));
    }
}
