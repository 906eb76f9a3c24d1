//! Query governed metrics, check rules, and explain why a number moved.
//!
//! The host runs the queries, within the caller's scope. This plugin does the statistics: `digest`
//! sums up a series, `rules` gives verdicts, and `explain` searches for the slices behind a change.

mod catalog;
mod check;
mod digest;
mod explain;
mod export;
mod funnel;
mod quality;
mod query;
mod rules;
mod words;

use std::collections::BTreeMap;

use haft_sdk::Slot;
use schemars::JsonSchema;
use serde::Deserialize;

haft_sdk::plugin! {
    name: "metrics",
    slots: [
        Slot::new("metrics", "The metrics that the agent may query."),
        Slot::new("exports", "Optional: the directory that CSV files are written to."),
    ],
    validate: check::validate,
    tools: [catalog::list, catalog::describe, query::query, check::check, explain::explain, funnel::funnel, export::export],
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Whole(i64),
    Number(f64),
    Truth(bool),
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Filters(BTreeMap<String, Vec<Option<Scalar>>>);

impl Filters {
    fn as_text(&self) -> BTreeMap<String, Vec<Option<String>>> {
        let text = |value: &Scalar| match value {
            Scalar::Text(text) => text.clone(),
            Scalar::Whole(whole) => whole.to_string(),
            Scalar::Number(number) => number.to_string(),
            Scalar::Truth(truth) => truth.to_string(),
        };
        self.0
            .iter()
            .map(|(name, values)| {
                (name.clone(), values.iter().map(|value| value.as_ref().map(text)).collect())
            })
            .collect()
    }
}

/// Some clients send "" for what they mean to leave out.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
