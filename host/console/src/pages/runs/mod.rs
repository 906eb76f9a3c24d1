//! Runs, from a conclusion down to its data.

mod picture;
mod step;

use axum::response::IntoResponse;
use haft_types::{ToolError, text, time};
use haft_workflow::{
    Run, report,
    store::{RunRow, RunStore},
};
use maud::{Markup, html};
pub(crate) use step::{page as step, rows};

use crate::{
    layout::{
        self, PAGE, badge, document, empty, form, notice, older, page, prose, raw, table, tag,
        tone, words,
    },
    visit::{Answer, Problem, Visit, download, each},
};

/// Whether this person may see a run. Its starter's role counts both as it was and as it is, since it may have been narrowed since the run began, or widened while it ran.
pub(crate) fn is_open(visit: &Visit, row: &RunRow) -> bool {
    let then = serde_json::from_str(&row.sight).ok();
    let now = visit.registry.visibility_of(&row.caller);
    visit.person.covers(then.as_ref()) && visit.person.covers(now.as_ref())
}

async fn find(visit: &Visit, id: &str, with_evidence: bool) -> Result<Run, Problem> {
    let run = Run::load(visit.store(), visit.realm(), id, with_evidence).await?;
    Some(run.ok_or_else(|| Problem::missing("run"))?)
        .filter(|run| is_open(visit, &run.row))
        .ok_or_else(|| {
            Problem::closed(
                "This run's starter could see more than your role can: a wider scope, fewer \
                 masks, or an account that your role doesn't list.",
            )
        })
}

pub(crate) async fn list(visit: &Visit) -> Answer {
    let workflow = visit.fields.given("workflow");
    let before = visit.fields.given("before");
    let mut rows = visit
        .store()
        .runs_before(visit.realm(), workflow.as_deref(), before.as_deref(), PAGE + 1)
        .await?;
    let has_more = !rows.split_off(rows.len().min(PAGE as usize)).is_empty();
    let next = rows.last().filter(|_| has_more).map(|last| last.id.clone());
    let runs: Vec<_> = rows.into_iter().map(|row| Run { row, records: Vec::new() }).collect();
    let rows = html! {
        @for run in &runs {
            @let row = &run.row;
            @let is_open = is_open(visit, &run.row);
            tr {
                td { (layout::time(row.created_at)) }
                td { @if is_open { a href={ "/console/runs/" (row.id) } { (run.name()) } } @else { (run.name()) } }
                td { (row.caller.subject) }
                td { (badge(&row.state)) }
                td {
                    @if is_open { (text::one_line(&text::clip(run.result()["summary"].as_str().unwrap_or(&row.note), 140))) }
                    @else { span.dim { "Closed to your role." } }
                }
            }
        }
    };
    let content = html! {
        @if runs.is_empty() { (empty("No workflow has run yet. Start one with `haft run NAME`, or give it a trigger.")) }
        @else { (table(&["Started", "Workflow", "By", "State", "Summary"], rows)) }
        (older(visit, next))
    };
    page(visit, "Runs", content)
}

fn cite(run: &Run, step: &str) -> Markup {
    html! {
        @if run.records.iter().any(|record| record.step == step) {
            " " a.tag.busy.cite href={ "/console/runs/" (run.row.id) "/steps/" (step) } { (step) }
        }
    }
}

pub(crate) async fn one(visit: &Visit, id: &str) -> Answer {
    let run = find(visit, id, false).await?;
    let row = &run.row;
    let result = run.result();
    let flags = run.flags();
    let content = html! {
        p.dim {
            (badge(&row.state)) " Started by " (row.caller.subject) " at " (layout::time(row.created_at))
            @if let Some(ended_at) = row.ended_at { ", and took " (time::duration((ended_at - row.created_at) * 1000)) } "."
        }
        (notice(tone(&row.state), result["summary"].as_str().unwrap_or(&run.summary())))
        .columns {
            section {
                @for record in run.records.iter().filter(|record| run.state_of(record) == "waiting") {
                    p { a.button href={ "/console/approvals/" (record.approval) } { "See what " (record.label()) " waits for" } }
                }
                @if each(&result["claims"]).next().is_some() {
                    h2 { "Findings" }
                    @for claim in each(&result["claims"]) {
                        .card { (words(&claim["text"])) @for step in each(&claim["cites"]) { (cite(&run, &words(step))) } }
                    }
                }
                @if !flags.is_empty() {
                    h2 { "Flags" }
                    ul { @for (step, flag) in &flags { li { (tag("warn", &flag.kind)) " " (prose(&flag.note)) (cite(&run, step.unwrap_or_default())) } } }
                }
                @if each(&result["limits"]).next().is_some() {
                    h2 { "Limits" }
                    ul { @for limit in each(&result["limits"]) { li { (words(limit)) } } }
                }
                details { summary { "Inputs" } (raw(&run.inputs())) }
                @if !result.is_null() { details { summary { "The whole result" } (raw(&result)) } }
                .row {
                    a.button href={ (id) "/report.html" } { "Export as HTML" }
                    a.button href={ (id) "/report.md" } { "As Markdown" }
                    @if row.ended_at.is_some() { (form(visit, &format!("runs/{id}/replay"), html! { button #replay { "Replay" } })) }
                }
            }
            section { h2 { "Steps" } (picture::of(&run)) }
        }
    };
    Ok(document(
        Some(visit),
        result["title"].as_str().unwrap_or(run.name()),
        row.state == "running",
        content,
    )
    .into_response())
}

pub(crate) async fn export(visit: &Visit, id: &str, name: &str) -> Answer {
    let run = find(visit, id, true).await?;
    download(name, if name.ends_with(".md") { report::markdown(&run) } else { report::html(&run) })
}

pub(crate) async fn replay(visit: &Visit, id: &str) -> Answer {
    let run = find(visit, id, true).await?;
    let plan = run.plan().map_err(ToolError::failed)?;
    let replayed =
        haft_workflow::replay(visit.dispatcher(), &visit.person.caller, &run, &plan, false)
            .await
            .map_err(ToolError::failed)?;
    let shown = |value| text::clip(&words(value), 300).into_owned();
    let rows = html! {
        @for difference in &replayed.differences {
            tr { td { code { (text::one_line(&difference.at)) } } td { (shown(&difference.before)) } td { (shown(&difference.after)) } }
        }
    };
    let content = html! {
        p.dim { "It was worked out again from its snapshots. No tool and no model was called." }
        @if replayed.differences.is_empty() { (notice("good", "Nothing differs.")) } @else { (table(&["Where", "Then", "Now"], rows)) }
        p { a href={ "/console/runs/" (id) } { "Back to the run" } }
    };
    page(visit, &format!("Replay of {}", run.name()), content)
}
