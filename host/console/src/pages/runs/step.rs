//! One step's evidence.

use haft_types::text;
use haft_workflow::{Record, Run, report::Chart, store::StepStore};
use maud::{Markup, html};

use super::{find, rows::Rows};
use crate::{
    layout::{self, badge, chart, notice, raw},
    visit::{Answer, Problem, Visit},
};

const ITEMS_IN_A_PAGE: usize = 20;

pub(super) async fn load(
    visit: &Visit,
    run: &Run,
    step: &str,
    item: Option<usize>,
) -> Result<Record, Problem> {
    let row = visit.store().step(&run.row.id, step, item.map_or(-1, |item| item as i64)).await?;
    row.map(Record::from).ok_or_else(|| Problem::missing("step"))
}

pub(crate) async fn page(visit: &Visit, id: &str, step: &str) -> Answer {
    let run = find(visit, id, false).await?;
    let mut items: Vec<_> = run
        .records
        .iter()
        .filter(|record| record.step == step)
        .filter_map(|record| record.item)
        .collect();
    items.sort_unstable();
    if let Ok(only) = visit.fields.text("item").parse() {
        items = vec![only];
    }
    let row = visit.fields.text("row").parse().unwrap_or(0);
    let first = visit.fields.text("from").parse().unwrap_or(0);
    let mut records = Vec::new();
    // A list's items say all that it does.
    for item in items
        .iter()
        .skip(first)
        .take(ITEMS_IN_A_PAGE)
        .copied()
        .map(Some)
        .chain(items.is_empty().then_some(None))
    {
        records.push(load(visit, &run, step, item).await?);
    }
    let content = html! {
        p { a href={ "/console/runs/" (id) } { "← " (run.name()) } }
        @for record in &records { (evidence(&run, record, row)) }
        @if items.len().saturating_sub(first) > ITEMS_IN_A_PAGE { a.button href={ "?from=" (first + ITEMS_IN_A_PAGE) } { "More items" } }
    };
    layout::page(visit, &format!("Step {step}"), content)
}

/// Its table starts at the row `first`.
fn evidence(run: &Run, record: &Record, first: usize) -> Markup {
    let evidence = &record.evidence;
    let rows = Rows::of(&evidence.output);
    html! {
        .card {
            p.dim {
                (badge(run.state_of(record))) " " (record.label()) ", at " (layout::time(record.changed_at))
                @if !evidence.trace.is_empty() { ", by " a href={ "/console/calls/" (evidence.trace) } { (evidence.tool) } }
            }
            p.text { (text::printable(&record.summary)) }
            @for flag in &record.flags { (notice("warn", &flag.note)) }
            (chart(Chart::of(&evidence.output, evidence.arguments["metric"].as_str().unwrap_or(&record.step))))
            @if !rows.rows.is_empty() { (rows.table(record, first)) }
            @for (name, value) in [("Raw data", &evidence.output), ("Arguments", &evidence.arguments), ("Exchange with the model", &evidence.exchange)] {
                @if !value.is_null() { details open[name == "Raw data" && rows.rows.is_empty()] { summary { (name) } (raw(value)) } }
            }
        }
    }
}
