//! How each tool's calls have fared. Each count links to exactly the calls that it counts.

use haft_dispatch::{Registry, Usage};
use haft_store::Totals;
use haft_types::{text, time};
use haft_workflow::report::number;
use maud::{Markup, html};

use crate::{
    layout::{self, empty, plain, table, tag},
    pages::calls::OWN_CHECK,
};

const MAX_MISTAKES: usize = 15;

/// `more` narrows the list further.
fn count(calls: i64, usage: &Usage, tool: &str, more: &[(&str, &str)]) -> Markup {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(more)
        .append_pair("tool", tool)
        .append_pair("since", &time::with_zone(usage.since))
        .append_pair("agents", "1")
        .finish();
    html! {
        @if calls == 0 { span.dim { "0" } }
        @else { a.count href={ "/console/calls?" (query) } { (number(calls as f64)) } }
    }
}

fn breaker(registry: &Registry, tool: &str, totals: &Totals) -> Markup {
    let (at, was_refused) = totals.latest;
    html! {
        @if registry.get(tool).is_some_and(|tool| tool.is_paused()) { (tag("bad", "open")) }
        @else if was_refused { (tag("warn", "open at its last call")) " " (layout::time(at)) }
        @else { span.dim { "closed" } }
    }
}

pub(super) fn sections(registry: &Registry, usage: &Usage) -> Markup {
    let tools = usage.tools.iter().map(|(id, totals)| {
        [
            plain(id),
            count(totals.calls(), usage, id, &[]),
            count(totals.errors(), usage, id, &[("outcome", "error")]),
            plain(time::duration(totals.percentile(0.5))),
            plain(time::duration(totals.percentile(0.95))),
            breaker(registry, id, totals),
        ]
    });
    let mut mistakes = Vec::new();
    for (id, totals) in &usage.tools {
        mistakes.extend(totals.wrong_arguments.iter().map(|(name, calls)| (id, name, *calls)));
    }
    mistakes.sort_by_key(|(.., calls)| -calls);
    let rows = mistakes.iter().take(MAX_MISTAKES).map(|(id, name, calls)| {
        let argument = if name.is_empty() { OWN_CHECK } else { name };
        [
            plain(id),
            html! { @if name.is_empty() { span.dim { "The tool's own check" } } @else { code { (text::one_line(name)) } } },
            count(*calls, usage, id, &[("outcome", "invalid_arguments"), ("argument", argument)]),
        ]
    });
    html! {
        h2 { "Tools, in the last " (Usage::DAYS) " days" }
        @if usage.tools.is_empty() { (empty("No tool has been called.")) }
        @else { (table(["Tool", "Calls", "Errors", "Median", "95th percentile", "Breaker"], 0, tools)) }
        h2 { "Arguments that callers get wrong" }
        @if mistakes.is_empty() { (empty("No call had wrong arguments.")) }
        @else { (table(["Tool", "Argument", "Calls"], 0, rows)) }
        @if mistakes.len() > MAX_MISTAKES { p.dim { (layout::prose("These are the most common. `haft audit stats` has the rest.")) } }
    }
}
