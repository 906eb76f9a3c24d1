//! A series in a few numbers.

use schemars::JsonSchema;
use serde::Serialize;

use crate::words::rounded;

const MAX_CHANGE_POINTS: usize = 3;

/// A level must last this many periods.
const SHORTEST: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Digest {
    count: usize,
    min: Point,
    max: Point,
    mean: f64,
    /// Where the level shifts and stays shifted.
    pub change_points: Vec<ChangePoint>,
}

#[derive(Serialize, JsonSchema)]
struct Point {
    at: String,
    value: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct ChangePoint {
    /// The first period at the new level.
    pub at: String,
    pub before: f64,
    pub after: f64,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl Digest {
    /// `in_order` are the points that follow one another in time and cover whole periods.
    pub fn of(points: &[(String, f64)], in_order: &[(String, f64)]) -> Option<Self> {
        let point =
            |(at, value): &(String, f64)| Point { at: haft_sdk::fit::clip(at, 60), value: *value };
        let values =
            |points: &[(String, f64)]| points.iter().map(|(_, value)| *value).collect::<Vec<_>>();
        let series = values(in_order);
        let bounds = [vec![0], splits(&series), vec![series.len()]].concat();
        let change = |three: &[usize]| ChangePoint {
            at: in_order[three[1]].0.clone(),
            before: rounded(mean(&series[three[0]..three[1]]), 4),
            after: rounded(mean(&series[three[1]..three[2]]), 4),
        };
        Some(Self {
            count: points.len(),
            min: point(points.iter().min_by(|a, b| a.1.total_cmp(&b.1))?),
            max: point(points.iter().max_by(|a, b| a.1.total_cmp(&b.1))?),
            mean: rounded(mean(&values(points)), 10),
            change_points: bounds.windows(3).map(change).collect(),
        })
    }
}

/// Splits again and again where that explains most, while it explains more than the scatter that remains could.
fn splits(series: &[f64]) -> Vec<usize> {
    let mut found = Vec::new();
    let scatter = |values: &[f64]| {
        let middle = mean(values);
        values.iter().map(|value| (value - middle).powi(2)).sum::<f64>()
    };
    let mut bounds = vec![0, series.len()];
    let count = series.len() as f64;
    for _ in 0..MAX_CHANGE_POINTS {
        let Some((gain, at)) = bounds
            .windows(2)
            .filter_map(|pair| {
                best_split(&series[pair[0]..pair[1]]).map(|(gain, at)| (gain, pair[0] + at))
            })
            .max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            break;
        };
        bounds.insert(bounds.partition_point(|bound| *bound < at), at);
        let remaining: f64 = bounds.windows(2).map(|pair| scatter(&series[pair[0]..pair[1]])).sum();
        let noise =
            (remaining / (count - bounds.len() as f64 + 1.0)).max((mean(series) * 1e-6).powi(2));
        // A dip's first edge explains little until its second is found, so a later split vouches for the earlier ones.
        if gain > noise * (10.0 + 2.0 * count.ln()) * (1.0 + 5.0 / count) {
            found = bounds[1..bounds.len() - 1].to_vec();
        }
    }
    found
}

/// By how much it lessens the squared error, and where it is.
fn best_split(values: &[f64]) -> Option<(f64, usize)> {
    let middle = mean(values);
    let count = values.len();
    let mut sum = 0.0;
    let gains = values.iter().zip(1..).map(|(value, left)| {
        sum += value - middle;
        (sum * sum * count as f64 / (left * (count - left).max(1)) as f64, left)
    });
    gains
        .filter(|(_, left)| *left >= SHORTEST && count - left >= SHORTEST)
        .max_by(|a, b| a.0.total_cmp(&b.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shift_and_a_dip_are_found_and_noise_and_weekends_are_not() {
        let series = |level: fn(usize) -> f64| {
            (0..60).map(|day| level(day) + (day * 7919 % 13) as f64).collect::<Vec<_>>()
        };
        assert_eq!(splits(&series(|day| if day < 40 { 100.0 } else { 80.0 })), [40]);
        assert_eq!(
            splits(&series(|day| if (25..32).contains(&day) { 60.0 } else { 100.0 })),
            [25, 32]
        );
        for steady in [
            series(|_| 100.0),
            series(|day| if day % 7 < 5 { 100.0 } else { 40.0 }),
            vec![0.1; 30],
            vec![0.0; 30],
            Vec::new(),
        ] {
            assert!(splits(&steady).is_empty());
        }
    }
}
