//! One rule's verdict on a series. The same numbers always give the same verdict.

use haft_sdk::{Error, Result, metrics::Grain};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    digest::mean,
    seasonal::{self, Expected},
    words::{change, number, rounded, signed},
};

/// Each has its own range, which is learnt afresh.
const MAX_SEASONAL_PERIODS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Seasonal,
    Threshold,
    PeriodOverPeriod,
    YearOverYear,
    MovingAverage,
    Variance,
    Running,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Rule {
    /// What is measured. seasonal: the distance from what this weekday or hour usually has, where 1 is the edge of the expected range. threshold and running: the value. period_over_period, year_over_year and moving_average: its change in percent. variance: its distance from the mean, in standard deviations.
    pub kind: Kind,
    /// It fires when the measure is above this, or below `below`. A fall of over 5% is "below": -5. Default: 1 either way for seasonal, 10 for a change, 20 for moving_average, and 3 for variance.
    above: Option<f64>,
    below: Option<f64>,
    /// How many periods running it must hold. Default 1, and 3 for running. With no bound, running
    /// fires when the value rose, or fell, in each.
    #[schemars(range(min = 1, max = 500))]
    periods: Option<u32>,
    /// How many earlier periods make the mean. Default 7 for moving_average, and 28 for variance.
    #[schemars(range(min = 2, max = 1000))]
    window: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Verdict {
    /// null if the data doesn't say.
    pub fired: Option<bool>,
    pub detail: String,
    pub kind: Kind,
    /// The last period, and the metric's value in it.
    pub period: String,
    pub value: Option<f64>,
    /// What that value is compared with.
    pub reference: Option<f64>,
    /// For seasonal: the range in which the value would be ordinary.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Range")]
    pub expected: Option<Range>,
    pub measure: Option<f64>,
    pub above: Option<f64>,
    pub below: Option<f64>,
    /// The measure in each period, oldest first, when the rule spans several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub measures: Vec<Option<f64>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Range {
    low: f64,
    high: f64,
}

/// The values up to the period to judge.
#[derive(Default)]
pub struct Series {
    pub grain: Option<Grain>,
    pub values: Vec<Option<f64>>,
    /// Of the same periods a year before.
    pub year_ago: Vec<Option<f64>>,
}

/// Where the last of `values` lies, with 1 and -1 at the edges of the range that the others give.
fn surprise(values: &[Option<f64>], grain: Option<Grain>) -> (Option<Expected>, Option<f64>) {
    let Some((value, past)) = values.split_last() else { return (None, None) };
    let (cycles, _) = seasonal::cycles_and_history(grain);
    let Some(value) = value else {
        return (None, seasonal::is_usually_empty(past, cycles).then_some(0.0));
    };
    let expected = seasonal::expect(past, cycles);
    let distance = expected.as_ref().map(|expected| {
        let edge = if *value > expected.value { expected.high } else { expected.low };
        // After a history of zeros any change is far out, and JSON has no infinity.
        rounded(
            ((value - expected.value) / (edge - expected.value).abs().max(1e-300)).clamp(-1e6, 1e6),
            6,
        )
    });
    (expected, distance)
}

impl Rule {
    pub fn of(kind: Kind) -> Self {
        Self { kind, above: None, below: None, periods: None, window: None }
    }

    pub fn validate(&self) -> Result<()> {
        if self.kind == Kind::Threshold && !self.is_bounded() {
            return Err(Error::invalid_arguments("a threshold needs `above` or `below`."));
        }
        if self.kind == Kind::Seasonal && self.periods() > MAX_SEASONAL_PERIODS {
            return Err(Error::invalid_arguments(format!(
                "seasonal takes at most {MAX_SEASONAL_PERIODS} `periods`."
            )));
        }
        if self.window.is_some() && !matches!(self.kind, Kind::MovingAverage | Kind::Variance) {
            return Err(Error::invalid_arguments(
                "`window` is only for moving_average and variance.",
            ));
        }
        Ok(())
    }

    fn is_bounded(&self) -> bool {
        self.above.or(self.below).is_some()
    }

    fn periods(&self) -> usize {
        self.periods.unwrap_or(if self.kind == Kind::Running { 3 } else { 1 }) as usize
    }

    /// How many periods before each one its measure needs.
    fn window(&self) -> usize {
        match self.kind {
            Kind::MovingAverage => self.window.unwrap_or(7) as usize,
            Kind::Variance => self.window.unwrap_or(28) as usize,
            Kind::PeriodOverPeriod => 1,
            Kind::Running => usize::from(!self.is_bounded()),
            Kind::Threshold | Kind::YearOverYear | Kind::Seasonal => 0,
        }
    }

    pub fn history(&self, grain: Option<Grain>) -> u32 {
        let learnt =
            if self.kind == Kind::Seasonal { seasonal::cycles_and_history(grain).1 } else { 0 };
        (self.periods() + self.window() + learnt) as u32
    }

    /// The reference and the measure for one period.
    fn measure(
        &self,
        earlier: &[Option<f64>],
        value: Option<f64>,
        year_ago: Option<f64>,
    ) -> (Option<f64>, Option<f64>) {
        let known: Vec<f64> = earlier.iter().flatten().copied().collect();
        // A mean of under half the window isn't the mean that was asked for.
        let reference = (!known.is_empty() && known.len() * 2 >= self.window())
            .then(|| rounded(mean(&known), 12));
        match self.kind {
            Kind::YearOverYear => (year_ago, change(year_ago, value)),
            Kind::PeriodOverPeriod | Kind::MovingAverage => (reference, change(reference, value)),
            Kind::Running if !self.is_bounded() => (
                reference,
                value.zip(reference).map(|(value, reference)| rounded(value - reference, 12)),
            ),
            Kind::Threshold | Kind::Running | Kind::Seasonal => (None, value),
            Kind::Variance => {
                let distance =
                    value.zip(reference).filter(|_| known.len() >= 2).map(|(value, middle)| {
                        let deviation =
                            (known.iter().map(|known| (known - middle).powi(2)).sum::<f64>()
                                / (known.len() - 1) as f64)
                                .sqrt();
                        // After a flat history any change is far out, and JSON has no infinity.
                        ((value - middle) / deviation.max(middle.abs() * 1e-9).max(1e-300))
                            .clamp(-1e6, 1e6)
                    });
                (reference, distance.map(|distance| rounded(distance, 6)))
            }
        }
    }

    pub fn judge(
        &self,
        period: &str,
        Series { grain, values: series, year_ago }: &Series,
    ) -> Verdict {
        let mut expected = None;
        let back = |series: &[Option<f64>], steps: usize| {
            series.len().checked_sub(steps + 1).and_then(|at| series[at])
        };
        let each = (0..self.periods()).rev().map(|steps| {
            if self.kind == Kind::Seasonal {
                let distance;
                (expected, distance) =
                    surprise(&series[..series.len().saturating_sub(steps)], *grain);
                return (expected.as_ref().map(|expected| rounded(expected.value, 6)), distance);
            }
            let earlier: Vec<_> =
                (1..=self.window()).map(|more| back(series, steps + more)).collect();
            self.measure(&earlier, back(series, steps), back(year_ago, steps))
        });
        let (references, measures): (Vec<_>, Vec<_>) = each.unzip();
        let usual = match self.kind {
            Kind::MovingAverage => 20.0,
            Kind::Variance => 3.0,
            Kind::Running => 0.0,
            Kind::Seasonal => 1.0,
            _ => 10.0,
        };
        let (above, below) = if self.is_bounded() {
            (self.above, self.below)
        } else {
            (Some(usual), Some(0.0 - usual))
        };
        // It must be past the same bound in every period. One period that isn't settles it, whatever is missing.
        let holds = |is_past: &dyn Fn(f64) -> bool| {
            if measures.iter().flatten().all(|measure| is_past(*measure)) {
                measures.iter().all(Option::is_some).then_some(true)
            } else {
                Some(false)
            }
        };
        let sides = [
            above.map(|bound| holds(&|measure| measure > bound)),
            below.map(|bound| holds(&|measure| measure < bound)),
        ];
        let fired = if sides.contains(&Some(Some(true))) {
            Some(true)
        } else {
            (!sides.contains(&Some(None))).then_some(false)
        };

        let value = back(series, 0);
        let reference = references.last().copied().flatten();
        let measure = measures.last().copied().flatten();
        let expected = expected
            .map(|range| Range { low: rounded(range.low, 6), high: rounded(range.high, 6) });
        let found = match self.kind {
            Kind::Seasonal => match &expected {
                Some(Range { low, high }) => {
                    format!(", where {} to {} is expected", number(*low), number(*high))
                }
                None if measure.is_some() => ", which usually has none".into(),
                None => String::new(),
            },
            Kind::Threshold | Kind::Running => String::new(),
            Kind::PeriodOverPeriod => {
                format!(", {} on the period before ({})", signed(measure), number(reference))
            }
            Kind::YearOverYear => {
                format!(", {} on the year before ({})", signed(measure), number(reference))
            }
            Kind::MovingAverage => format!(
                ", {} on the mean of the {} before ({})",
                signed(measure),
                self.window(),
                number(reference)
            ),
            Kind::Variance => format!(
                ", {} standard deviations from the mean of the {} before ({})",
                number(measure),
                self.window(),
                number(reference)
            ),
        };
        let bounds: Vec<_> = [("above", above), ("below", below)]
            .iter()
            .filter_map(|(side, bound)| Some(format!("{side} {}", (*bound)?)))
            .collect();
        let test = match (self.kind, self.is_bounded()) {
            (Kind::Running, false) => "rising or falling".into(),
            (Kind::Seasonal, false) => "unusual".into(),
            (Kind::Seasonal, true) => {
                format!("{} on a scale where the range ends at 1 and -1", bounds.join(" or "))
            }
            _ => bounds.join(" or "),
        };
        let running = if self.periods() > 1 {
            format!(" for {} periods running", self.periods())
        } else {
            String::new()
        };
        let verdict = fired.map_or("there is too little data to say if it is", |fired| {
            if fired { "that is" } else { "that is not" }
        });
        let detail = format!("{} in {period}{found}: {verdict} {test}{running}.", number(value));
        Verdict {
            fired,
            detail,
            kind: self.kind,
            period: period.into(),
            value,
            reference,
            expected,
            measure,
            above,
            below,
            measures: if measures.len() > 1 { measures } else { Vec::new() },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fired(rule: &Rule, values: &[Option<f64>]) -> Option<bool> {
        rule.judge("", &Series { values: values.into(), ..Series::default() }).fired
    }

    #[test]
    fn a_gap_leaves_a_verdict_open_unless_the_rest_settles_it() {
        let rule: Rule = serde_json::from_value(json!({ "kind": "running", "above": 10 })).unwrap();
        let fired = |series: &[Option<f64>]| fired(&rule, series);
        assert_eq!(fired(&[Some(11.0), Some(12.0), Some(11.0)]), Some(true));
        assert_eq!(fired(&[Some(11.0), None, Some(11.0)]), None);
        assert_eq!(fired(&[Some(10.0), None, Some(11.0)]), Some(false));
    }

    #[test]
    fn exactly_five_percent_is_not_over_five_percent() {
        let rule: Rule =
            serde_json::from_value(json!({ "kind": "period_over_period", "below": -5 })).unwrap();
        assert_eq!(fired(&rule, &[Some(0.4), Some(0.38)]), Some(false));
        assert_eq!(fired(&rule, &[Some(0.0), Some(1.0)]), None);
    }
}
