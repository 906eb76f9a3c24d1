//! Query governed metrics, check rules, and explain why a number moved.
//!
//! The host runs the queries, within the caller's scope. This plugin does the statistics: `digest`
//! sums up a series, `rules` gives verdicts, `seasonal` says what to expect,
//! and `explain` searches for the slices behind a change.

mod catalog;
mod check;
mod digest;
mod explain;
mod export;
mod filters;
mod funnel;
mod quality;
mod query;
mod rules;
mod seasonal;
mod sheet;
mod words;

use haft_sdk::Slot;

haft_sdk::plugin! {
    name: "metrics",
    slots: [
        Slot::new("metrics", "The metrics that the agent may query."),
        Slot::new("exports", "Optional: the directory that CSV files are written to."),
    ],
    validate: check::validate,
    tools: [catalog::list, catalog::describe, query::query, check::check, explain::explain, funnel::funnel, export::export],
}

/// Some clients send "" for what they mean to leave out.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
