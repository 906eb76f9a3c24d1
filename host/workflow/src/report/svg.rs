//! Draws a chart for a browser.

use std::fmt::Write;

use super::{
    Chart,
    chart::course,
    html::escape,
    number,
    numbers::{tick_label, ticks},
};

/// It needs the colours `--soft` and `--dim`.
pub const STYLE: &str = include_str!("chart.css");

/// People can't tell more colours apart, so further lines get further pictures, on the same scale.
const LINES_IN_A_PICTURE: usize = 6;

/// With more periods, dots would hide the line.
const MAX_DOTS: usize = 62;

const RIGHT: f64 = 625.0;
const TOP: f64 = 15.0;
const BOTTOM: f64 = 170.0;

/// At least as wide as any character of a label, in the larger type that a phone gets.
const CHARACTER_WIDTH: f64 = 12.0;

type Line = (String, Vec<Option<f64>>);

struct Scale {
    ticks: Vec<f64>,
    left: f64,
    places: Vec<f64>,
    /// The least distance between two places.
    step: f64,
}

impl Scale {
    fn x(&self, index: usize) -> f64 {
        self.left + (RIGHT - self.left) * self.places[index]
    }

    /// Whether no period is missing before this one. Months differ a little in length.
    fn follows_on(&self, index: usize) -> bool {
        index > 0 && self.places[index] - self.places[index - 1] < self.step * 1.5
    }

    fn y(&self, value: f64) -> f64 {
        let low = self.ticks[0] / 2.0;
        let high = self.ticks[self.ticks.len() - 1] / 2.0;
        BOTTOM - (BOTTOM - TOP) * ((value / 2.0 - low) / (high - low))
    }
}

impl Chart {
    /// All text in it is escaped.
    pub fn svg(&self) -> String {
        let (low, high) = self.range();
        let ticks = ticks(low, high);
        let widest = ticks.iter().map(|tick| tick_label(*tick).len()).max().unwrap_or(0);
        let left = 12.0 + CHARACTER_WIDTH * widest as f64;
        let places = self.places();
        let step = places.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f64::min);
        let scale = Scale { ticks, left, places, step };
        let pictures =
            self.lines.chunks(LINES_IN_A_PICTURE).map(|lines| self.picture(&scale, lines));
        let mut all: String = pictures.collect();
        if !self.notes.is_empty() {
            let _ = write!(all, r#"<p class="chart-notes">{}</p>"#, escape(&self.notes.join(" ")));
        }
        all
    }

    fn picture(&self, scale: &Scale, lines: &[Line]) -> String {
        let [first, last] = self.ends().map(escape);
        let courses: Vec<_> = lines.iter().map(|(label, values)| course(label, values)).collect();
        let mut svg = format!(
            r#"<figure><svg viewBox="0 0 640 198" role="img" aria-label="{}, {first} to {last}">"#,
            escape(&courses.join("; "))
        );
        let left = scale.left;
        for &tick in &scale.ticks {
            let y = scale.y(tick);
            let _ = write!(
                svg,
                r#"<path class="grid" d="M{left} {y:.1}H{RIGHT}"/><text x="{}" y="{y:.1}" dy="4" text-anchor="end">{}</text>"#,
                left - 8.0,
                tick_label(tick)
            );
        }
        let _ = write!(
            svg,
            r#"<text x="{left}" y="192">{first}</text><text x="{RIGHT}" y="192" text-anchor="end">{last}</text>"#
        );
        let mut legend = String::new();
        for (colour, (label, values)) in lines.iter().enumerate() {
            let _ = write!(svg, r#"<g class="line c{colour}">{}</g>"#, self.line(scale, values));
            let _ = write!(
                legend,
                r#"<span><span class="c{colour}">●</span> {}</span> "#,
                escape(label)
            );
        }
        if let Some([low, high]) = self.expected {
            let top = scale.y(high);
            let height = (scale.y(low) - top).max(2.0);
            let _ = write!(
                svg,
                r#"<rect class="expected" x="{}" y="{top:.1}" width="24" height="{height:.1}"/>"#,
                RIGHT - 12.0
            );
            legend += r#"<span><span class="expected">■</span> expected in the last period</span>"#;
        }
        format!("{svg}</svg><figcaption>{legend}</figcaption></figure>")
    }

    fn line(&self, scale: &Scale, values: &[Option<f64>]) -> String {
        let mut path = String::new();
        let mut dots = String::new();
        for (index, value) in values.iter().enumerate() {
            let Some(value) = *value else { continue };
            let x = scale.x(index);
            let y = scale.y(value);
            let joins = scale.follows_on(index) && values[index - 1].is_some();
            let _ = write!(path, "{}{x:.1} {y:.1}", if joins { 'L' } else { 'M' });
            let is_alone = !joins
                && (values.get(index + 1).is_none_or(Option::is_none)
                    || !scale.follows_on(index + 1));
            if is_alone || values.len() <= MAX_DOTS {
                let _ = write!(
                    dots,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="3"><title>{}: {}</title></circle>"#,
                    escape(&self.periods[index]),
                    number(value)
                );
            }
        }
        format!(r#"<path d="{path}"/>{dots}"#)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_is_broken_where_periods_are_missing_and_ignores_figures_beside_its_value() {
        let row = |day: u32| json!({ "period": format!("2026-03-{day:02}"), "value": 1, "running_total": day });
        let chart = Chart::of(&json!({ "rows": ([1, 2, 10, 11].map(row)) }), "orders").unwrap();
        assert_eq!((chart.places(), chart.lines.len()), (vec![0.0, 0.1, 0.9, 1.0], 1));
        let svg = chart.svg();
        let line = svg.split("<path d=\"").nth(1).unwrap().split('"').next().unwrap();
        assert_eq!(line.matches(['M', 'L']).collect::<String>(), "MLML");
    }
}
