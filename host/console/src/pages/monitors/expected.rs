//! The values that a rule expects, in the metric's own unit.

use std::fmt;

use haft_workflow::report::number;
use serde_json::Value;

pub(super) struct Expected {
    low: Option<f64>,
    high: Option<f64>,
}

impl Expected {
    /// A verdict gives its bounds in the unit of its rule's measure, such as percent.
    pub(super) fn of(verdict: &Value) -> Self {
        let figure = |key: &str| verdict[key].as_f64();
        if verdict["expected"].is_object() {
            let [low, high] = ["low", "high"].map(|end| verdict["expected"][end].as_f64());
            return Self { low, high };
        }
        let as_value = |bound: f64| match (verdict["kind"].as_str()?, figure("reference")) {
            ("threshold" | "running", None) if figure("measure") == figure("value") => Some(bound),
            ("period_over_period" | "year_over_year" | "moving_average", Some(reference)) => {
                Some(reference + reference.abs() * bound / 100.0)
            }
            ("variance", Some(mean)) => {
                let deviation = (figure("value")? - mean) / figure("measure")?;
                Some(mean + deviation * bound).filter(|value| value.is_finite())
            }
            _ => None,
        };
        Self { low: figure("below").and_then(as_value), high: figure("above").and_then(as_value) }
    }

    pub(super) fn range(&self) -> Option<[f64; 2]> {
        Some([self.low?, self.high?])
    }
}

/// Empty if the verdict doesn't say.
impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [self.low, self.high].map(|end| end.map(number)) {
            [Some(low), Some(high)] => write!(f, "{low} to {high}"),
            [Some(low), None] => write!(f, "at least {low}"),
            [None, Some(high)] => write!(f, "at most {high}"),
            [None, None] => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_rule_s_bounds_become_values() {
        for (verdict, expected) in [
            (
                json!({ "kind": "seasonal", "expected": { "low": 8, "high": 12 }, "above": 1 }),
                "8 to 12",
            ),
            (json!({ "kind": "seasonal", "above": 1, "below": -1 }), ""),
            (json!({ "kind": "threshold", "value": 3, "measure": 3, "below": 5 }), "at least 5"),
            (
                json!({ "kind": "moving_average", "reference": 200, "above": 20, "below": -5 }),
                "190 to 240",
            ),
            (
                json!({ "kind": "variance", "value": 4, "reference": 10, "measure": -3, "above": 2 }),
                "at most 14",
            ),
            (
                json!({ "kind": "running", "value": 4, "reference": 3, "measure": 1, "above": 0 }),
                "",
            ),
        ] {
            assert_eq!(Expected::of(&verdict).to_string(), expected, "{verdict}");
        }
    }
}
