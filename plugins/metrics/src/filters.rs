//! The `filters` that every tool takes.

use std::collections::BTreeMap;

use haft_sdk::{
    Read, Result,
    metrics::{Answer, Condition, Limit, Metrics, Request},
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Whole(i64),
    Number(f64),
    Truth(bool),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Like {
    #[serde(default)]
    not: Vec<Option<Scalar>>,
    prefix: Option<String>,
    min: Option<Limit>,
    max: Option<Limit>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a list of values, or an object with `not` (a list), `prefix`, `min` or `max`"
)]
enum Filter {
    OneOf(Vec<Option<Scalar>>),
    Like(Like),
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Filters(BTreeMap<String, Filter>);

fn as_text(values: &[Option<Scalar>]) -> Vec<Option<String>> {
    let text = |value: &Scalar| match value {
        Scalar::Text(text) => text.clone(),
        Scalar::Whole(whole) => whole.to_string(),
        Scalar::Number(number) => number.to_string(),
        Scalar::Truth(truth) => truth.to_string(),
    };
    values.iter().map(|value| value.as_ref().map(text)).collect()
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The metrics, with filters on every question.
pub struct Filtered<'a> {
    metrics: &'a Metrics<Read>,
    listed: BTreeMap<String, Vec<Option<String>>>,
    conditions: BTreeMap<String, Condition>,
}

impl<'a> Filtered<'a> {
    /// A row must pass each of `all`.
    pub fn new(metrics: &'a Metrics<Read>, all: &[&Filters]) -> Result<Self> {
        let mut filtered = Self { metrics, listed: BTreeMap::new(), conditions: BTreeMap::new() };
        for (dimension, filter) in all.iter().flat_map(|filters| &filters.0) {
            match filter {
                Filter::OneOf(values) => {
                    let values = as_text(values);
                    let both = filtered.listed.entry(dimension.clone()).or_insert(values.clone());
                    both.retain(|value| values.contains(value));
                }
                Filter::Like(like) => {
                    let mut condition = Condition::default();
                    condition.not = as_text(&like.not);
                    condition.prefix = Vec::from_iter(like.prefix.clone());
                    condition.min = like.min.clone();
                    condition.max = like.max.clone();
                    if filtered.conditions.insert(dimension.clone(), condition).is_some() {
                        return Err(haft_sdk::Error::invalid_arguments(format!(
                            "the rule has its own filter on `{dimension}`. Give a list of values for it, or leave it out."
                        )));
                    }
                }
            }
        }
        Ok(filtered)
    }

    pub fn query(&self, request: &Request) -> Result<Answer> {
        self.metrics.query_where(
            &Request { filters: self.listed.clone(), ..request.clone() },
            &self.conditions,
        )
    }

    /// The same question for the range that `answer` is compared with.
    pub fn earlier(
        &self,
        request: &Request,
        answer: &Answer,
        shift: haft_sdk::metrics::Shift,
    ) -> Result<Answer> {
        // `now` must be the same moment in both.
        self.query(&Request {
            from: Some(answer.from.clone()),
            to: answer.to.clone(),
            shift: Some(shift),
            ..request.clone()
        })
    }
}
