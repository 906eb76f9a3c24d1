//! The rows in a step's output, as a table and as CSV.

use std::collections::HashSet;

use haft_types::{ToolError, text};
use haft_workflow::{Record, report::number};
use maud::{Markup, html};
use serde_json::Value;

use super::{download, find, step::load};
use crate::{
    layout::{notice, words},
    visit::{Answer, Visit, each},
};

const ROWS_IN_A_PAGE: usize = 200;

/// Rows that each have keys of their own would make a table that is nearly all gaps.
const MAX_COLUMNS: usize = 500;

/// An output's `rows`, or else its first list of objects, with the names of their fields.
pub(super) struct Rows<'a> {
    columns: Vec<&'a str>,
    pub rows: Vec<&'a Value>,
    /// Whether the tool had more than it gave.
    is_partial: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn of(output: &'a Value) -> Self {
        let fields = output.as_object().into_iter().flat_map(|fields| fields.values());
        let mut lists = [&output["rows"], output].into_iter().chain(fields);
        let rows: Vec<_> =
            lists.find(|list| list[0].is_object()).into_iter().flat_map(each).collect();
        let mut seen = HashSet::new();
        let names = rows.iter().filter_map(|row| row.as_object()).flat_map(|row| row.keys());
        let columns = names.map(String::as_str).filter(|name| seen.insert(*name)).collect();
        Self { columns, rows, is_partial: output["cursor"].is_string() }
    }

    /// The page that starts with the row at `first`.
    pub(super) fn table(&self, record: &Record, first: usize) -> Markup {
        if self.columns.len() > MAX_COLUMNS {
            return notice(
                "quiet",
                "Its rows have too many different fields for a table. See the raw data.",
            );
        }
        let total = self.rows.len();
        let first = first.min(total.saturating_sub(1));
        let end = total.min(first + ROWS_IN_A_PAGE);
        let item = record.item.map(|item| format!("item={item}"));
        let page = |first: usize| match &item {
            Some(item) => format!("?{item}&row={first}"),
            None => format!("?row={first}"),
        };
        html! {
            .scroll.data tabindex="0" {
                table {
                    thead { tr { @for column in &self.columns { th.number[self.rows[first][*column].is_number()] scope="col" { (text::one_line(column)) } } } }
                    tbody { @for row in &self.rows[first..end] { tr { @for column in &self.columns { (cell(&row[*column])) } } } }
                }
            }
            @if total > ROWS_IN_A_PAGE {
                .row {
                    span.dim { "Rows " (first + 1) " to " (end) " of " (total) "." }
                    @if first > 0 { a.button href=(page(first.saturating_sub(ROWS_IN_A_PAGE))) { "Earlier rows" } }
                    @if end < total { a.button.next-rows href=(page(end)) { "Next rows" } }
                }
            }
            p {
                a href={ (record.step) "/rows.csv" @if let Some(item) = &item { "?" (item) } } {
                    "Download " (if self.is_partial { "these" } else { "all" }) " " (total) " rows as CSV"
                }
                @if self.is_partial { ". The tool had more, which the run didn't keep." }
            }
        }
    }
}

/// A whole number may be an id or a year, so only a fraction is rounded. The CSV has each as it is.
fn cell(value: &Value) -> Markup {
    let exact = words(value);
    html! {
        @match value.as_f64() {
            Some(figure) if value.is_f64() => td.number title=(exact) { (number(figure)) },
            Some(_) => td.number { (exact) },
            None => td.long[exact.chars().count() > 40] { (text::clip(&exact, 300)) },
        }
    }
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Number(_) => words(value),
        Value::String(text) => haft_text::inert(text),
        _ => haft_text::inert(&words(value)),
    }
}

pub(crate) async fn csv(visit: &Visit, id: &str, step: &str) -> Answer {
    let run = find(visit, id, false).await?;
    let record = load(visit, &run, step, visit.fields.text("item").parse().ok()).await?;
    let Rows { columns, rows, .. } = Rows::of(&record.evidence.output);
    if columns.len() > MAX_COLUMNS {
        let why = format!(
            "its rows have over {MAX_COLUMNS} different fields. `haft runs` prints them as JSON."
        );
        return Err(ToolError::invalid(why).into());
    }
    // Excel needs the mark to read UTF-8. Quotes keep a cell whole where it splits at semicolons.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::from("\u{feff}"));
    let header = columns.iter().map(|name| csv_cell(&(*name).into())).collect::<Vec<_>>();
    let lines =
        rows.iter().map(|row| columns.iter().map(|column| csv_cell(&row[*column])).collect());
    let written = std::iter::once(header).chain(lines).try_for_each(|line| csv.write_record(line));
    let bytes = written.ok().and_then(|()| csv.into_inner().ok());
    let bytes = bytes.ok_or_else(|| ToolError::failed("the rows can't be written."))?;
    download(&run, record.label().trim_end_matches(']'), "csv", bytes)
}
