//! `list` and `describe`

use haft_sdk::{
    Read, Result, context, fit,
    metrics::{Metrics, Outline, Span, Values},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LISTED_VALUES: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct List {
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Catalog {
    summary: String,
    metrics: Vec<Outline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// List the metrics that you may query, with their meanings, units and dimensions. Start here. For
/// one's dimension values and time span use describe.
#[tool]
pub fn list(metrics: Metrics<Read>, args: List) -> Result<Catalog> {
    let skip = fit::skip(args.cursor.as_deref())?;
    let all = metrics.catalog()?;
    let count = fit::items(all.iter().skip(skip), context::result_budget().saturating_sub(200));
    let cursor = (skip + count < all.len()).then(|| (skip + count).to_string());
    Ok(Catalog {
        summary: format!("{}.", fit::count(all.len(), "metric", "metrics")),
        metrics: all.into_iter().skip(skip).take(count).collect(),
        cursor,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Describe {
    /// A name from list.
    metric: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Description {
    summary: String,
    #[serde(flatten)]
    metric: Outline,
    /// The first and the last time that has data.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Span")]
    span: Option<Span>,
    values: Vec<Values>,
}

/// Show one metric: the time span that has data, and each dimension's commonest values, up to 50,
/// spelt as `filters` needs them. Use it before you filter, or when a query comes back empty. No
/// `span` means no data. A dimension with no `count` is masked, or has too many values.
#[tool]
pub fn describe(metrics: Metrics<Read>, args: Describe) -> Result<Description> {
    let mut found = metrics.describe(&args.metric)?;
    let share = context::result_budget().saturating_sub(1000) / found.values.len().max(1);
    for values in &mut found.values {
        values
            .commonest
            .truncate(fit::items(&values.commonest, share.saturating_sub(100)).min(LISTED_VALUES));
    }
    let summary = match &found.span {
        Some(span) => format!("{} has data from {} to {}.", args.metric, span.first, span.last),
        None => format!("{} has no data.", args.metric),
    };
    Ok(Description { summary, metric: found.metric, span: found.span, values: found.values })
}
