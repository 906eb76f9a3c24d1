//! One step's evidence.

use haft_types::{ToolError, text};
use haft_workflow::{Record, Run, store::StepStore};
use maud::{Markup, html};
use serde_json::Value;

use super::find;
use crate::{
    layout::{self, badge, chart, notice, raw, table, words},
    visit::{Answer, Problem, Visit, download, each},
};

const MAX_ROWS_SHOWN: usize = 200;
const ITEMS_IN_A_PAGE: usize = 20;

async fn load(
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
        @for record in &records { (evidence(&run, record)) }
        @if items.len().saturating_sub(first) > ITEMS_IN_A_PAGE { a.button href={ "?from=" (first + ITEMS_IN_A_PAGE) } { "More items" } }
    };
    layout::page(visit, &format!("Step {step}"), content)
}

fn evidence(run: &Run, record: &Record) -> Markup {
    let evidence = &record.evidence;
    let (columns, rows) = grid(&record.evidence.output);
    let item = record.item.map(|item| format!("?item={item}")).unwrap_or_default();
    html! {
        .card {
            p.dim {
                (badge(run.state_of(record))) " " (record.label()) ", at " (layout::time(record.changed_at))
                @if !evidence.trace.is_empty() { ", by " a href={ "/console/calls/" (evidence.trace) } { (evidence.tool) } }
            }
            p.text { (text::printable(&record.summary)) }
            @for flag in &record.flags { (notice("warn", &flag.note)) }
            (chart(&evidence.output, evidence.arguments["metric"].as_str().unwrap_or(&record.step)))
            @if !rows.is_empty() {
                (table(&columns, html! { @for row in rows.iter().take(MAX_ROWS_SHOWN) { tr { @for column in &columns { td { (text::clip(&words(&row[*column]), 300)) } } } } }))
                p { a href={ (record.step) "/rows.csv" (item) } { "Download all " (rows.len()) " rows as CSV" } }
            }
            @for (name, value) in [("Raw data", &evidence.output), ("Arguments", &evidence.arguments), ("Exchange with the model", &evidence.exchange)] {
                @if !value.is_null() { details open[name == "Raw data" && rows.is_empty()] { summary { (name) } (raw(value)) } }
            }
        }
    }
}

/// Its `rows`, or else its first list of objects, with the names of their fields.
fn grid(output: &Value) -> (Vec<&str>, Vec<&Value>) {
    let lists = [&output["rows"], output]
        .into_iter()
        .chain(output.as_object().into_iter().flat_map(|fields| fields.values()));
    let rows: Vec<_> =
        lists.into_iter().find(|list| list[0].is_object()).into_iter().flat_map(each).collect();
    let mut seen = std::collections::HashSet::new();
    let names = rows.iter().filter_map(|row| row.as_object()).flat_map(|row| row.keys());
    (names.map(String::as_str).filter(|name| seen.insert(*name)).take(100).collect(), rows)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Number(_) => words(value),
        Value::String(text) => haft_text::inert(text),
        _ => haft_text::inert(&words(value)),
    }
}

pub(crate) async fn rows(visit: &Visit, id: &str, step: &str) -> Answer {
    let record =
        load(visit, &find(visit, id, false).await?, step, visit.fields.text("item").parse().ok())
            .await?;
    let (columns, rows) = grid(&record.evidence.output);
    // Excel needs the mark to read UTF-8. Quotes keep a cell whole where it splits at semicolons.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::from("\u{feff}"));
    let header = columns.iter().map(|name| cell(&(*name).into())).collect::<Vec<_>>();
    let lines = rows.iter().map(|row| columns.iter().map(|column| cell(&row[*column])).collect());
    let written = std::iter::once(header).chain(lines).try_for_each(|line| csv.write_record(line));
    let bytes = written.ok().and_then(|()| csv.into_inner().ok());
    download("rows.csv", bytes.ok_or_else(|| ToolError::failed("the rows can't be written."))?)
}
