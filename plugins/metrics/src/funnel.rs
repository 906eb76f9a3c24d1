//! `funnel`

use haft_sdk::{
    Error, Read, Result,
    metrics::{Answer, Metrics, Request, Shift},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    filters::{Filtered, Filters},
    given,
    quality::{caveat, where_the_data_is},
    words::{change, number, rounded, signed},
};

#[derive(Deserialize, JsonSchema)]
pub struct Funnel {
    /// One for each stage, in order.
    #[schemars(length(min = 2, max = 12))]
    metrics: Vec<String>,
    /// The start of the range to look at, as for query.
    from: String,
    /// Its end, which is not included.
    to: String,
    /// The range to compare with. Default: the one just before.
    baseline_from: Option<String>,
    baseline_to: Option<String>,
    /// As for query.
    #[serde(default)]
    filters: Filters,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Step {
    /// The stage that is converted to, and the one before it.
    stage: String,
    previous_stage: String,
    /// The share that converts.
    before: Option<f64>,
    after: Option<f64>,
    /// In percent of `before`.
    change: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Stage {
    metric: String,
    before: Option<f64>,
    after: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Conversions {
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Step")]
    changed_most: Option<Step>,
    steps: Vec<Step>,
    stages: Vec<Stage>,
}

/// The answer for the baseline that a caller gave, if it gave one.
pub fn given_baseline(
    metrics: &Filtered<'_>,
    request: &Request,
    (from, to): (&Option<String>, &Option<String>),
) -> Result<Option<Answer>> {
    match (given(from.clone()), given(to.clone())) {
        (Some(from), Some(to)) => {
            metrics.query(&Request { from: Some(from), to, ..request.clone() }).map(Some)
        }
        (None, None) => Ok(None),
        _ => Err(Error::invalid_arguments(
            "give both `baseline_from` and `baseline_to`, or neither.",
        )),
    }
}

/// Find the stage of a funnel whose conversion changed most between two ranges. Each conversion is
/// a stage's total over the total of the stage before; a metric that is a ratio is taken as the
/// conversion itself. Then use explain on that stage. `change` is in percent. No `changed_most`
/// means no change, or a range with no data.
#[tool]
pub fn funnel(metrics: Metrics<Read>, args: Funnel) -> Result<Conversions> {
    let metrics = Filtered::new(&metrics, &[&args.filters])?;
    let ask = |metric: &String| {
        let request = Request::new(metric, &args.from, &args.to);
        let after = metrics.query(&request)?;
        let given = given_baseline(&metrics, &request, (&args.baseline_from, &args.baseline_to))?;
        Ok([given.map_or_else(|| metrics.earlier(&request, &after, Shift::Previous), Ok)?, after])
    };
    let answers: Vec<_> = args.metrics.iter().map(ask).collect::<Result<_>>()?;
    let steps = answers.iter().enumerate().filter_map(|(index, stage)| {
        let is_rate = stage[1].metric.kind == "ratio";
        let earlier = index
            .checked_sub(1)
            .map(|index| &answers[index])
            .filter(|earlier| !is_rate && earlier[1].metric.kind != "ratio");
        let [before, after] = [0, 1].map(|range| match earlier {
            Some(earlier) => {
                Some(stage[range].total.value.unwrap_or(0.0) / earlier[range].total.value?)
                    .filter(|rate| rate.is_finite())
            }
            None => stage[range].total.value,
        });
        let previous_stage =
            earlier.map(|earlier| earlier[1].metric.name.clone()).unwrap_or_default();
        (is_rate || earlier.is_some()).then(|| Step {
            stage: stage[1].metric.name.clone(),
            previous_stage,
            before,
            after,
            change: change(before, after).map(|percent| rounded(percent, 4)),
        })
    });
    let steps: Vec<_> = steps.collect();
    // Conversions multiply, so halving one is as large a change as doubling another.
    let size = |step: &Step| {
        step.before
            .zip(step.after)
            .map_or(0.0, |(before, after)| (after / before).ln().abs())
            .max(0.0)
    };
    let changed_most = steps
        .iter()
        .filter(|step| size(step) > 1e-9)
        .max_by(|a, b| size(a).total_cmp(&size(b)))
        .cloned();

    let percent =
        |rate: Option<f64>| format!("{}%", number(rate.map(|rate| rounded(rate * 100.0, 3))));
    let summary = match (&changed_most, answers[0].iter().find(|answer| answer.total.rows == 0)) {
        (_, Some(empty)) => where_the_data_is(empty, !args.filters.is_empty()),
        (Some(step), _) => format!(
            "The conversion to {} changed most: from {} to {} ({}).",
            step.stage,
            percent(step.before),
            percent(step.after),
            signed(step.change)
        ),
        (None, _) => "No conversion changed.".into(),
    };
    let summary = summary
        + &caveat(answers.iter().flatten().map(|answer| (answer.metric.name.as_str(), answer)));
    let stages = answers
        .iter()
        .map(|[before, after]| Stage {
            metric: after.metric.name.clone(),
            before: before.total.value,
            after: after.total.value,
        })
        .collect();
    Ok(Conversions { summary, changed_most, steps, stages })
}
