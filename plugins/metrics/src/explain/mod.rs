//! `explain`

mod model;
mod search;

use haft_sdk::{
    Error, Read, Result, fit,
    metrics::{Answer, Metrics, Request, Shift},
    tool,
};
use model::{Cause, Kind, Model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    filters::{Filtered, Filters},
    funnel::given_baseline,
    quality::{caveat, where_the_data_is},
    words::{change, number, range, rounded, signed},
};

const MAX_DIMENSIONS: usize = 12;

#[derive(Deserialize, JsonSchema)]
pub struct Explain {
    /// A sum, a count, an average, or a ratio of sums and counts.
    metric: String,
    /// The start of the range in which the number is off, as for query.
    from: String,
    /// Its end, which is not included.
    to: String,
    /// The range in which it was normal. It may have another length. Default: the nearest earlier range with the same weekdays and hours.
    baseline_from: Option<String>,
    baseline_to: Option<String>,
    /// Up to 12 dimensions to search. Default: all that aren't masked.
    #[serde(default)]
    dimensions: Vec<String>,
    /// As for query.
    #[serde(default)]
    filters: Filters,
}

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    summary: String,
    baseline_from: String,
    baseline_to: String,
    /// A sum's is scaled to the length of the later range.
    before: Option<f64>,
    after: Option<f64>,
    /// In percent.
    change: Option<f64>,
    /// For a ratio: the part of the change that is due to groups' own rates, and the part due to their weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_effect: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mix_effect: Option<f64>,
    /// Likeliest first. They are alternatives and may overlap, so don't add their shares.
    causes: Vec<Cause>,
}

impl Explain {
    /// The baseline's answer, and then the other's.
    fn both(&self, metrics: &Filtered<'_>, request: &Request) -> Result<[Answer; 2]> {
        let after = metrics.query(request)?;
        if let Some(given) =
            given_baseline(metrics, request, (&self.baseline_from, &self.baseline_to))?
        {
            return Ok([given, after]);
        }
        let comparable = metrics.earlier(request, &after, Shift::Comparable)?;
        // The data may not go back so far.
        if comparable.total.rows == 0 || comparable.quality.starts_late {
            return Ok([metrics.earlier(request, &after, Shift::Previous)?, after]);
        }
        Ok([comparable, after])
    }
}

fn tell(cause: &Cause) -> String {
    let slice = |slice: &std::collections::BTreeMap<String, Option<String>>| {
        slice
            .iter()
            .map(|(name, value)| {
                format!("{name} = {}", fit::clip(value.as_deref().unwrap_or("null"), 60))
            })
            .collect::<Vec<_>>()
            .join(" and ")
    };
    let what = match (&cause.parts, cause.kind) {
        (Some(parts), Kind::Mix) => format!(
            "whose weight went from {:.1}% to {:.1}%",
            parts.weight_before * 100.0,
            parts.weight_after * 100.0
        ),
        _ => format!("where it went from {} to {}", number(cause.before), number(cause.after)),
    };
    let share = cause
        .share
        .filter(|share| share.abs() < 10.0)
        .map(|share| format!(": {:.0}% of the change", share * 100.0))
        .unwrap_or_default();
    format!(
        "The likeliest cause is {}, {what}{share}.",
        cause.slices.iter().map(slice).collect::<Vec<_>>().join(", with ")
    )
}

/// Find where a metric's change between two ranges comes from. It returns up to five `causes`,
/// likeliest first, each with its `slices` and its `share` of the change, where 1 is all. They may
/// overlap, so don't add shares. For a ratio, `kind` tells the slices' own rate from their weight
/// (mix). A sum's `before` is scaled to the later range's length, and `change` is in percent. It
/// shows where a number moved, which isn't proof of why. Use query first, to find when. No causes
/// means that nothing stands out.
#[tool(fuel = 100_000_000_000)]
pub fn explain(metrics: Metrics<Read>, args: Explain) -> Result<Explanation> {
    let mut request = Request {
        group_by: args.dimensions.clone(),
        ..Request::new(&args.metric, &args.from, &args.to)
    };
    // One that isn't in the catalog gets the host's own refusal below.
    if let Some(outline) =
        metrics.catalog()?.into_iter().find(|outline| outline.name == args.metric)
    {
        if !outline.additive {
            return Err(Error::invalid_arguments(format!(
                "`{}` doesn't add up over its groups, so a change can't be shared out. Use query \
                 with `group_by` and `compare`.",
                args.metric
            )));
        }
        if request.group_by.is_empty() {
            request.group_by = outline
                .dimensions
                .iter()
                .filter(|name| !outline.masked.contains(name))
                .cloned()
                .collect();
        }
        if !(1..=MAX_DIMENSIONS).contains(&request.group_by.len()) {
            return Err(Error::invalid_arguments(format!(
                "explaining takes from 1 to {MAX_DIMENSIONS} dimensions, and this has {}. Give \
                 `dimensions`.",
                request.group_by.len()
            )));
        }
    }
    let answers =
        args.both(&Filtered::new(&metrics, &[&args.filters])?, &request).map_err(|error| {
            match error.message.starts_with("the result has more") {
                true => Error::invalid_arguments(
                    "these dimensions have too many combinations. Give fewer `dimensions`, \
                     leaving out those with many values.",
                ),
                false => error,
            }
        })?;
    let model = Model::new(&answers, request.group_by);
    let [before, after] = [0, 1].map(|range| {
        model.overall()[range]
            .filter(|_| answers[range].total.rows > 0)
            .map(|value| rounded(value, 10))
    });
    let empty = answers.iter().find(|answer| answer.total.rows == 0);
    let causes = if before.and(after).is_some() { model.causes() } else { Vec::new() };

    let scaled = if model.is_ratio || model.stretch == 1.0 {
        String::new()
    } else {
        format!(", with the baseline scaled by {} for its length", number(model.stretch))
    };
    let baseline = match crate::given(args.baseline_from.clone()) {
        Some(_) => String::new(),
        None => format!(" The baseline is {}.", range(&answers[0].from, &answers[0].to)),
    };
    let moved = format!(
        "{} went from {} to {} ({}){scaled}.{baseline}",
        args.metric,
        number(before),
        number(after),
        signed(change(before, after))
    );
    let found = causes
        .first()
        .map_or("Nothing stands out: no slice moved clearly more than the rest.".into(), tell);
    let summary = match empty {
        Some(empty) => where_the_data_is(empty, !args.filters.is_empty()),
        None => {
            format!("{moved} {found}{}", caveat([("the baseline", &answers[0]), ("", &answers[1])]))
        }
    };
    let [rate_effect, mix_effect] =
        model.effects().filter(|_| after.is_some()).map_or([None; 2], |effects| {
            effects.map(|effect| Some(rounded((effect * 1e12).round() / 1e12, 6)))
        });
    Ok(Explanation {
        summary,
        baseline_from: answers[0].from.clone(),
        baseline_to: answers[0].to.clone(),
        before,
        after,
        change: change(before, after).map(|percent| rounded(percent, 4)),
        rate_effect,
        mix_effect,
        causes,
    })
}
