//! Metrics that the operator defined. `wit/metrics.wit` has each operation's errors and limits.

use std::{collections::BTreeMap, marker::PhantomData};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Read, Result, bindings::haft::plugin::metrics as host, error::decode, tool::handle};

pub struct Metrics<R> {
    handle: host::Metrics,
    rights: PhantomData<R>,
}

handle!(Metrics, "metrics");

impl Metrics<Read> {
    /// Those that this caller may query.
    pub fn catalog(&self) -> Result<Vec<Outline>> {
        decode(self.handle.catalog())
    }

    pub fn describe(&self, metric: &str) -> Result<Description> {
        decode(self.handle.describe(metric))
    }

    pub fn query(&self, request: &Request) -> Result<Answer> {
        self.query_where(request, &BTreeMap::new())
    }

    /// Keeps only the rows that also meet each dimension's condition.
    pub fn query_where(
        &self,
        request: &Request,
        conditions: &BTreeMap<String, Condition>,
    ) -> Result<Answer> {
        let mut json = serde_json::to_value(request)?;
        if !conditions.is_empty() {
            json["conditions"] = serde_json::to_value(conditions)?;
        }
        decode(self.handle.query(&json.to_string()))
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Outline {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unit: String,
    /// sum, count, count_distinct, avg, min, max, median, percentile, last, ratio or formula.
    pub kind: String,
    /// How its rows become one figure, such as "average" or "revenue - cost".
    #[serde(default)]
    pub aggregated: String,
    /// Whether a change can be shared out among its groups.
    pub additive: bool,
    pub timezone: String,
    pub dimensions: Vec<String>,
    /// The dimensions that can't be filtered by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Description {
    pub metric: Outline,
    pub span: Option<Span>,
    pub values: Vec<Values>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Span {
    pub first: String,
    pub last: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Values {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    pub commonest: Vec<Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grain {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// Which range to give in place of the one that is named.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shift {
    /// The range of the same length that ends where this one starts.
    Previous,
    Year,
    Month,
    Week,
    /// One period of the `grain` earlier.
    Period,
    /// The nearest earlier range that has the same weekdays and hours, or the months before whole
    /// months.
    Comparable,
}

/// What a dimension's value must be like. All that is given must hold.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Condition {
    /// It is none of these.
    pub not: Vec<Option<String>>,
    /// It starts with one of these.
    pub prefix: Vec<String>,
    /// The least that it may be. A number is compared as a number, and text as text.
    pub min: Option<Limit>,
    /// The most that it may be.
    pub max: Option<Limit>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Limit {
    Number(f64),
    Text(String),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    pub metric: String,
    pub from: Option<String>,
    pub to: String,
    pub grain: Option<Grain>,
    pub group_by: Vec<String>,
    pub filters: BTreeMap<String, Vec<Option<String>>>,
    pub shift: Option<Shift>,
    /// That many periods, ending with the range. With no `from`, the last whole ones before `to`.
    pub last: Option<u32>,
}

impl Request {
    pub fn new(metric: &str, from: &str, to: &str) -> Self {
        Self { metric: metric.into(), from: Some(from.into()), to: to.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    pub metric: Outline,
    pub from: String,
    pub to: String,
    /// The part of the range that has passed.
    pub seconds: i64,
    pub periods: Vec<String>,
    /// With a `shift`: for each period of the range that was named, the index of the one here that
    /// it is compared with. 29 February has none a year before.
    #[serde(default)]
    pub counterparts: Vec<Option<usize>>,
    pub total: Figure,
    /// For each period, over all groups.
    pub series: Vec<Option<Figure>>,
    pub rows: Vec<Row>,
    pub quality: Quality,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Figure {
    pub value: Option<f64>,
    pub numerator: Option<f64>,
    pub denominator: Option<f64>,
    pub rows: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// An index into the answer's `periods`.
    pub period: usize,
    pub keys: Vec<Option<String>>,
    #[serde(flatten)]
    pub figure: Figure,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Quality {
    pub missing_periods: Vec<usize>,
    pub partial_periods: Vec<usize>,
    pub nulls: u64,
    pub undated: u64,
    /// Totals, notes and repeated headers that were left out when the files were imported.
    #[serde(default)]
    pub skipped: u64,
    /// Further reasons for doubt, each as part of a sentence.
    #[serde(default)]
    pub caveats: Vec<String>,
    pub unfinished: bool,
    pub stale: bool,
    /// The data begins well after the range does.
    pub starts_late: bool,
    /// Given when the range's data is missing, starts late or ends early.
    pub span: Option<Span>,
    pub definition_changed: Option<String>,
    pub as_of: Option<String>,
    pub rollup: bool,
}
