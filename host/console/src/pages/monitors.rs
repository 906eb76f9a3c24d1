//! Each monitored metric, with its baseline, its incidents and who was told.

use haft_workflow::{
    Entry, Record, Run,
    report::number,
    store::{RunStore, StepStore},
};
use maud::{Markup, html};
use serde_json::Value;

use super::runs::is_open;
use crate::{
    layout::{self, chart, empty, fact, notice, table, tag, words},
    visit::{Answer, Problem, Visit},
};

/// Of each monitor.
const MAX_RUNS: u32 = 1000;
const MAX_CHANGES: usize = 20;

/// Whether a workflow declares the result that this page reads. Its name and its steps' names don't matter.
fn is_monitor(entry: &Entry) -> bool {
    ["metric", "is_off"].iter().all(|key| entry.plan.definition.has_result(key))
}

/// The output of a run's first step that gave a series of periods.
async fn series_of(visit: &Visit, run: &Run, entry: &Entry) -> Result<Value, Problem> {
    for step in entry.plan.outline() {
        if let Some(row) = visit.store().step(&run.row.id, step.name, -1).await? {
            let output = Record::from(row).evidence.output;
            if output["rows"][0]["period"].is_string() {
                return Ok(output);
            }
        }
    }
    Ok(Value::Null)
}

pub(crate) async fn page(visit: &Visit) -> Answer {
    let catalog = visit.console.engine.catalog();
    let mut cards = Vec::new();
    for (name, entry) in &catalog.entries {
        if is_monitor(entry) {
            cards.push(card(visit, name, entry).await?);
        }
    }
    let warnings =
        haft_workflow::triggers::warnings(visit.store(), visit.realm(), &catalog).await?;
    let content = html! {
        @for warning in &warnings { (notice("warn", &format!("{warning}."))) }
        @if cards.is_empty() { (empty("No metric is monitored. Add a workflow with `source = \"builtin:monitor\"` and a `cron` to the config.")) }
        @for card in cards { (card) }
    };
    layout::page(visit, "Monitors", content)
}

fn standing(run: &Run) -> (&'static str, &'static str) {
    match (&run.result(), &*run.row.state) {
        (_, "failed") => ("bad", "failed"),
        (result, _) if result["has_data"] == false => ("warn", "no data"),
        (result, _) if result["is_off"] == true => ("bad", "off"),
        _ => ("good", "normal"),
    }
}

fn notified(result: &Value) -> bool {
    result["notified"] == true || result["notified_of_data"] == true
}

async fn card(visit: &Visit, name: &str, entry: &Entry) -> Result<Markup, Problem> {
    let rows = visit.store().runs_before(visit.realm(), Some(name), None, MAX_RUNS).await?;
    let ended = rows
        .into_iter()
        .filter(|row| matches!(&*row.state, "done" | "failed") && is_open(visit, row));
    let runs: Vec<_> = ended.map(|row| Run { row, records: Vec::new() }).collect();
    let Some(latest) = runs.first() else {
        return Ok(
            html! { .card { h3 { (name) } (empty("It has no run yet that you may see.")) } },
        );
    };
    let series = series_of(visit, latest, entry).await?;
    let result = latest.result();
    let (tone, state) = standing(latest);
    let is_change = |(index, run): &(usize, &Run)| {
        notified(&run.result())
            || standing(run).1 != runs.get(index + 1).map_or("normal", |before| standing(before).1)
    };
    let changes: Vec<_> =
        runs.iter().enumerate().filter(is_change).map(|(_, run)| run).take(MAX_CHANGES).collect();
    let summary = |run: &Run| {
        run.result()["summary"].as_str().map_or_else(|| run.row.note.clone(), String::from)
    };
    let figure = |name: &str| result["verdict"][name].as_f64().map(number).unwrap_or_default();
    let rows = html! {
        @for run in &changes {
            @let (tone, state) = standing(run);
            tr {
                td { a href={ "/console/runs/" (run.row.id) } { (layout::time(run.row.created_at)) } }
                td { (tag(tone, state)) }
                td { @if notified(&run.result()) { "Sent" } @else { span.dim { "None" } } }
                td { (words(&summary(run).into())) }
            }
        }
    };
    Ok(html! {
        .card {
            h3 { (name) " " (tag(tone, state)) }
            .columns {
                dl {
                    (fact("Metric", &words(&result["metric"])))
                    (fact("Period", &words(&result["verdict"]["period"])))
                    (fact("Value", &figure("value")))
                    (fact("Baseline", &figure("reference")))
                    (fact("Runs", &entry.trigger.as_ref().map_or("only when it is started".into(), ToString::to_string)))
                    dt { "Last run" } dd { a href={ "/console/runs/" (latest.row.id) } { (layout::time(latest.row.created_at)) } }
                }
                div { (chart(&with_baseline(&series, &result), name)) }
            }
            @if changes.is_empty() { p.dim { "It had no incident in its last " (runs.len()) " runs." } }
            @else { (table(&["Since", "State", "Notification", "Why"], rows)) }
        }
    })
}

fn with_baseline(series: &Value, result: &Value) -> Value {
    let point = |row: &Value, line: &Value, value: &Value| serde_json::json!({ "period": row["period"], "line": line, "value": value });
    let points = crate::visit::each(&series["rows"]).flat_map(|row| {
        [
            point(row, &result["metric"], &row["value"]),
            point(row, &"baseline".into(), &result["verdict"]["reference"]),
        ]
    });
    serde_json::json!({ "rows": points.collect::<Value>() })
}
