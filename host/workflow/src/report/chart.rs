//! A series in a step's output: `rows` that each have a `period` and a `value`.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::Value;

use super::number;

const MAX_LINES: usize = 60;
const NOT_KEYS: [&str; 8] = [
    "period",
    "value",
    "numerator",
    "denominator",
    "previous",
    "previous_period",
    "change",
    "running_total",
];

pub struct Chart {
    pub(super) periods: Vec<String>,
    /// Each has a value, or a gap, for every period.
    pub(super) lines: Vec<(String, Vec<Option<f64>>)>,
    /// The range in which the value of the last period was expected.
    pub(super) expected: Option<[f64; 2]>,
    /// A sentence for each thing that the picture doesn't show by itself.
    pub(super) notes: Vec<String>,
}

impl Chart {
    /// `name` labels a line whose rows have no other columns.
    pub fn of(output: &Value, name: &str) -> Option<Self> {
        let rows = || {
            let rows = output["rows"].as_array().into_iter().flatten();
            rows.filter_map(|row| Some((row.as_object()?, row["period"].as_str()?)))
        };
        let periods: Vec<_> =
            rows().map(|(_, period)| period).collect::<BTreeSet<_>>().into_iter().collect();
        let mut lines = IndexMap::<String, Vec<_>>::new();
        let mut left_out = HashSet::new();
        for (row, period) in rows() {
            let Some(value) = row.get("value").and_then(Value::as_f64) else { continue };
            let keys = row.iter().filter(|(key, _)| !NOT_KEYS.contains(&key.as_str()));
            let keys: Vec<_> = keys.map(|(key, value)| key_label(key, value)).collect();
            let label = if keys.is_empty() { name.into() } else { keys.join(", ") };
            if lines.len() < MAX_LINES || lines.contains_key(&label) {
                let line = lines.entry(label).or_insert_with(|| vec![None; periods.len()]);
                line[periods.binary_search(&period).ok()?] = Some(value);
            } else {
                left_out.insert(label);
            }
        }
        let mut notes = Vec::new();
        notes.extend(output["timezone"].as_str().map(|zone| format!("Periods are in {zone}.")));
        if !left_out.is_empty() {
            let all = MAX_LINES + left_out.len();
            notes.push(format!("These are the first {MAX_LINES} of {all} lines."));
        }
        if output["cursor"].is_string() {
            notes.push("The tool had more rows than these, so the series is not whole.".into());
        }
        (periods.len() > 1 && !lines.is_empty()).then(|| Self {
            periods: periods.into_iter().map(String::from).collect(),
            lines: lines.into_iter().collect(),
            expected: None,
            notes,
        })
    }

    /// Marks the range in which the value of the last period was expected.
    pub fn expecting(self, range: Option<[f64; 2]>) -> Self {
        Self { expected: range, ..self }
    }

    /// It takes in zero, so that a small change looks small.
    pub(super) fn range(&self) -> (f64, f64) {
        let values = self.lines.iter().flat_map(|(_, values)| values).flatten();
        let values = values.chain(self.expected.iter().flatten());
        let (low, high) =
            values.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        (low, if high > low { high } else { low + 1.0 })
    }

    /// Where each period lies, from 0 to 1. Periods that aren't times are evenly spaced.
    pub(super) fn places(&self) -> Vec<f64> {
        let times: Option<Vec<_>> = self.periods.iter().map(|it| seconds_at(it)).collect();
        let times = times.filter(|times| times.is_sorted_by(|one, next| one < next));
        let times = times.unwrap_or_else(|| (0..self.periods.len() as i64).collect());
        let length = times[times.len() - 1] - times[0];
        times.iter().map(|time| (time - times[0]) as f64 / length as f64).collect()
    }

    pub(super) fn ends(&self) -> [&str; 2] {
        [&self.periods[0], &self.periods[self.periods.len() - 1]]
    }

    /// In block characters, which survive being pasted anywhere.
    pub(super) fn text(&self) -> String {
        let (low, high) = self.range();
        let [first, last] = self.ends();
        let bar = |value: &Option<f64>| {
            let height = value.map(|value| ((value - low) / (high - low) * 7.0).round() as usize);
            height.and_then(|height| "▁▂▃▄▅▆▇█".chars().nth(height)).unwrap_or(' ')
        };
        let lines = self.lines.iter().map(|(label, values)| {
            format!("{}  {}\n", values.iter().map(bar).collect::<String>(), course(label, values))
        });
        let notes = self.notes.iter().map(|note| format!("\n{note}"));
        format!("{}{first} to {last}{}", lines.collect::<String>(), notes.collect::<String>())
    }
}

/// Takes an instant, a date with or without a time, or a month.
fn seconds_at(period: &str) -> Option<i64> {
    let on_the_clock = || {
        let time = period.parse::<DateTime>().or_else(|_| format!("{period}-01").parse()).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    };
    period.parse::<Timestamp>().ok().or_else(on_the_clock).map(Timestamp::as_second)
}

fn key_label(key: &str, value: &Value) -> String {
    match value.is_null() || value == "" {
        true => format!("no {key}"),
        false => super::words(value),
    }
}

/// A line's first and last value, in words.
pub(super) fn course(label: &str, values: &[Option<f64>]) -> String {
    let [from, to] = [values.iter().flatten().next(), values.iter().flatten().last()]
        .map(|value| number(value.copied().unwrap_or_default()));
    format!("{label}: {from} → {to}")
}
