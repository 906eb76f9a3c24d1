//! A run as one document that can be forwarded. It loads nothing from elsewhere, and all of a run's text stays text.

mod chart;
mod html;
mod markdown;
mod numbers;
mod svg;

pub use chart::Chart;
use haft_types::{text, time::instant};
pub use numbers::number;
use serde_json::Value;
pub use svg::STYLE as CHART_STYLE;

use crate::{Record, Run};

/// Of each step's arguments and output.
const RAW_CHARS: usize = 20_000;

enum Block {
    Title(String),
    Section(&'static str),
    /// With the name that citations use.
    Step(String),
    Text(String),
    Aside(String),
    /// Each with the steps that it cites.
    Points(Vec<(String, Vec<String>)>),
    Chart(Chart),
    /// A label, and JSON.
    Raw(&'static str, String),
}

/// The run must have been loaded with its evidence.
pub fn markdown(run: &Run) -> String {
    markdown::render(&blocks(run))
}

pub fn html(run: &Run) -> String {
    html::render(&blocks(run))
}

fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| text::clip(&value.to_string(), 2000).into(), String::from)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn blocks(run: &Run) -> Vec<Block> {
    let row = &run.row;
    let result = run.result();
    let definition = run.definition();
    let mut blocks = vec![
        Block::Title(result["title"].as_str().unwrap_or(run.name()).into()),
        Block::Aside(format!(
            "Run {} of {}, started by {} at {}.",
            row.id,
            run.name(),
            row.caller.subject,
            instant(row.created_at / 1000 * 1000)
        )),
        Block::Text(result["summary"].as_str().map_or_else(|| run.summary(), String::from)),
    ];
    let known = |cited: &String| definition.steps.contains_key(cited);
    let claims = list(&result["claims"]).map(|claim| {
        (words(&claim["text"]), list(&claim["cites"]).map(words).filter(known).collect())
    });
    let limits = list(&result["limits"]).map(|limit| (words(limit), Vec::new()));
    let flags = run
        .flags()
        .into_iter()
        .map(|(step, flag)| (flag.note, step.map(String::from).into_iter().collect()));
    let inputs = run.inputs().as_object().cloned().unwrap_or_default();
    let inputs = inputs
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (format!("{name}: {}", words(value)), Vec::new()));
    let sections: [(_, Vec<_>); 4] = [
        ("Findings", claims.collect()),
        ("Limits", limits.collect()),
        ("Flags", flags.collect()),
        ("Inputs", inputs.collect()),
    ];
    for (title, points) in sections.into_iter().filter(|(_, points)| !points.is_empty()) {
        blocks.extend([Block::Section(title), Block::Points(points)]);
    }
    blocks.extend(raw("The whole result", &result));

    blocks.push(Block::Section("Evidence"));
    let mut records: Vec<_> = run.records.iter().collect();
    records.sort_by_key(|record| (definition.steps.get_index_of(&record.step), record.item));
    let mut records = records.into_iter().peekable();
    while let Some(record) = records.next() {
        blocks.extend(record.item.is_none().then(|| Block::Step(record.step.clone())));
        // A list's items say all that it does.
        if record.item.is_some() || records.peek().is_none_or(|next| next.step != record.step) {
            evidence(run, record, &mut blocks);
        }
    }
    blocks
}

fn evidence(run: &Run, record: &Record, blocks: &mut Vec<Block>) {
    let evidence = &record.evidence;
    let took = record.changed_at - record.started_at;
    let is_expression = evidence.arguments["variables"].is_object();
    blocks.push(Block::Text(record.summary.clone()));
    blocks.extend(
        Chart::of(&evidence.output, evidence.arguments["metric"].as_str().unwrap_or(&record.step))
            .map(Block::Chart),
    );
    if !evidence.trace.is_empty() {
        blocks.push(Block::Aside(format!(
            "{}: {} at {}, in {took} ms. Call {}.",
            evidence.tool,
            run.state_of(record),
            instant(record.changed_at),
            evidence.trace
        )));
    }
    blocks.extend(match is_expression {
        true => Some(Block::Raw("Expression", words(&evidence.arguments["expression"]))),
        false => raw("Arguments", &evidence.arguments),
    });
    blocks.extend(
        raw("Exchange with the model", &evidence.exchange)
            .into_iter()
            .chain(raw("Data", &evidence.output)),
    );
}

fn raw(label: &'static str, value: &Value) -> Option<Block> {
    let json = format!("{value:#}");
    let shown = match text::clip(&json, RAW_CHARS) {
        cut if cut != json => {
            format!("{cut}\n(The rest is left out. `haft runs ID STEP` has it all.)")
        }
        whole => whole.into(),
    };
    (!value.is_null()).then_some(Block::Raw(label, shown))
}
