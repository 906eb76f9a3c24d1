//! `export`

use haft_sdk::{Dir, Error, Read, ReadWrite, Result, fit, metrics::Metrics, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{quality::where_the_data_is, sheet::Question};

#[derive(Deserialize, JsonSchema)]
pub struct Export {
    #[serde(flatten)]
    question: Question,
    /// The file to write, ending in .csv.
    path: String,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    summary: String,
    path: String,
    rows: usize,
}

fn cell(value: &Value) -> String {
    let Value::String(text) = value else {
        return if value.is_null() { String::new() } else { value.to_string() };
    };
    let text = haft_text::inert(text);
    // Quotes keep an empty text apart from no value.
    if text.is_empty() || text.contains([',', ';', '"', '\t', '\r', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

/// Write a query's whole result to a CSV file, for a person or a spreadsheet. It takes query's
/// arguments, and a `path`. To read numbers yourself, use query.
#[tool]
pub fn export(metrics: Metrics<Read>, exports: Dir<ReadWrite>, args: Export) -> Result<Exported> {
    if !args.path.to_lowercase().ends_with(".csv") {
        return Err(Error::invalid_arguments("`path` must end in .csv."));
    }
    if !args.overwrite && exports.stat(&args.path).is_ok() {
        return Err(Error::conflict(format!(
            "`{}` exists. Give another `path`, or set `overwrite`.",
            args.path
        )));
    }
    let sheet = args.question.ask(&metrics)?;
    let header: Vec<Value> = sheet.columns.iter().cloned().map(Value::from).collect();
    let text: String = [&header]
        .into_iter()
        .chain(&sheet.rows)
        .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(",") + "\r\n")
        .collect();
    // Without the mark, Excel reads UTF-8 as the system's own encoding.
    exports.write(&args.path, if text.is_ascii() { text } else { format!("\u{feff}{text}") })?;
    let more = if sheet.rows.is_empty() {
        format!(" {}", where_the_data_is(&sheet.answer, false))
    } else {
        sheet.caveat()
    };
    Ok(Exported {
        summary: format!(
            "Wrote {} to {}.{more}",
            fit::count(sheet.rows.len(), "row", "rows"),
            args.path
        ),
        path: args.path,
        rows: sheet.rows.len(),
    })
}
