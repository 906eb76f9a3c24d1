//! A series in a step's output: `rows` that each have a `period` and a `value`.

use std::{collections::BTreeSet, fmt::Write};

use indexmap::IndexMap;
use serde_json::Value;

use super::html::escape;

/// It needs the colours `--soft` and `--dim`.
pub const STYLE: &str = include_str!("chart.css");

const MAX_LINES: usize = 6;
const NOT_KEYS: [&str; 6] = ["period", "value", "numerator", "denominator", "previous", "change"];

pub struct Chart {
    periods: Vec<String>,
    /// Each has a value, or a gap, for every period.
    lines: Vec<(String, Vec<Option<f64>>)>,
}

/// To three significant digits, or whole.
pub fn number(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 12.0) }
            as usize;
    let text = format!("{value:.decimals$}");
    if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

impl Chart {
    pub fn of(output: &Value, name: &str) -> Option<Self> {
        let rows = || {
            output["rows"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|row| Some((row.as_object()?, row["period"].as_str()?)))
        };
        let periods: Vec<_> =
            rows().map(|(_, period)| period).collect::<BTreeSet<_>>().into_iter().collect();
        let mut lines = IndexMap::<String, Vec<_>>::new();
        for (row, period) in rows() {
            let keys: Vec<_> = row
                .iter()
                .filter(|(key, _)| !NOT_KEYS.contains(&key.as_str()))
                .map(|(_, value)| super::words(value))
                .collect();
            let label = if keys.is_empty() { name.into() } else { keys.join(", ") };
            if lines.len() < MAX_LINES || lines.contains_key(&label) {
                lines.entry(label).or_insert_with(|| vec![None; periods.len()])
                    [periods.binary_search(&period).ok()?] =
                    row.get("value").and_then(Value::as_f64);
            }
        }
        lines.retain(|_, values| values.iter().any(Option::is_some));
        (periods.len() > 1 && !lines.is_empty()).then(|| Self {
            periods: periods.into_iter().map(String::from).collect(),
            lines: lines.into_iter().collect(),
        })
    }

    /// It takes in zero, so that a small change looks small.
    fn range(&self) -> (f64, f64) {
        let values = self.lines.iter().flat_map(|(_, values)| values).flatten();
        let (low, high) =
            values.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        (low, if high > low { high } else { low + 1.0 })
    }

    fn ends(&self) -> [&str; 2] {
        [&self.periods[0], &self.periods[self.periods.len() - 1]]
    }

    /// In block characters, which survive being pasted anywhere.
    pub(super) fn text(&self) -> String {
        let (low, high) = self.range();
        let [first, last] = self.ends();
        let bar = |value: &Option<f64>| {
            value
                .and_then(|value| {
                    "▁▂▃▄▅▆▇█".chars().nth(((value - low) / (high - low) * 7.0).round() as usize)
                })
                .unwrap_or(' ')
        };
        let lines = self.lines.iter().map(|(label, values)| {
            let [from, to] = [values.iter().flatten().next(), values.iter().flatten().last()]
                .map(|value| number(value.copied().unwrap_or_default()));
            format!("{}  {label}: {from} → {to}\n", values.iter().map(bar).collect::<String>())
        });
        format!("{}{first} to {last}", lines.collect::<String>())
    }

    /// All text in it is escaped.
    pub fn svg(&self) -> String {
        let (low, high) = self.range();
        let [first, last] = self.ends().map(escape);
        let x = |index: usize| 60.0 + 570.0 * index as f64 / (self.periods.len() - 1) as f64;
        let y = |value: f64| 170.0 - 155.0 * (value - low) / (high - low);
        let mut svg = format!(
            r#"<figure><svg viewBox="0 0 640 195" role="img" aria-label="{}">"#,
            escape(&self.text())
        );
        for value in [low, (low + high) / 2.0, high] {
            let _ = write!(
                svg,
                r#"<path class="grid" d="M60 {0:.1}H630"/><text x="52" y="{0:.1}" dy="4" text-anchor="end">{1}</text>"#,
                y(value),
                number(value)
            );
        }
        let _ = write!(
            svg,
            r#"<text x="60" y="190">{first}</text><text x="630" y="190" text-anchor="end">{last}</text>"#
        );
        let mut legend = String::new();
        for (line, (label, values)) in self.lines.iter().enumerate() {
            let mut path = String::new();
            let mut dots = String::new();
            for (index, value) in
                values.iter().enumerate().filter_map(|(index, value)| Some((index, (*value)?)))
            {
                let x = x(index);
                let y = y(value);
                let joins = index > 0 && values[index - 1].is_some();
                let _ = write!(path, "{}{x:.1} {y:.1}", if joins { 'L' } else { 'M' });
                let _ = write!(
                    dots,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="3"><title>{}: {}</title></circle>"#,
                    escape(&self.periods[index]),
                    number(value)
                );
            }
            let _ = write!(svg, r#"<g class="line c{line}"><path d="{path}"/>{dots}</g>"#);
            let _ = write!(legend, r#"<span class="c{line}">●</span> {} "#, escape(label));
        }
        format!("{svg}</svg><figcaption>{legend}</figcaption></figure>")
    }
}
