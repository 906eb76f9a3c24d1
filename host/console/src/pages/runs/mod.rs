//! Runs, from a conclusion down to its data.

mod list;
mod paused;
mod picture;
mod replay;
mod rows;
mod step;

use axum::response::IntoResponse;
use haft_types::{Caller, time};
use haft_workflow::{
    Run, report,
    store::{RunRow, RunStore},
};
pub(crate) use list::page as list;
use maud::{Markup, html};
pub(crate) use paused::{section as paused, settle};
pub(crate) use replay::page as replay;
pub(crate) use rows::csv as rows;
pub(crate) use step::page as step;

use crate::{
    forms::form,
    layout::{self, badge, document, notice, prose, raw, tag, tone, words},
    visit::{self, Answer, Problem, Visit, each},
};

/// Whether this person may see what a run found. Its starter's role counts both as it was and as it
/// is, since it may have been narrowed since the run began, or widened while it ran.
pub(crate) fn may_see(visit: &Visit, sight: &str, starter: &Caller) -> bool {
    let then = serde_json::from_str(sight).ok();
    let now = visit.registry.visibility_of(starter);
    visit.person.covers(then.as_ref()) && visit.person.covers(now.as_ref())
}

fn is_open(visit: &Visit, row: &RunRow) -> bool {
    may_see(visit, &row.sight, &row.caller)
}

/// The operator also finds the runs of other configs.
async fn find(visit: &Visit, id: &str, with_evidence: bool) -> Result<Run, Problem> {
    let realm = visit.store().realm_of_run(id).await?;
    let realm = realm.filter(|realm| realm == visit.realm() || visit.person.is_operator());
    let realm = realm.ok_or_else(|| Problem::missing("run"))?;
    let run = Run::load(visit.store(), &realm, id, with_evidence).await?;
    Some(run.ok_or_else(|| Problem::missing("run"))?)
        .filter(|run| is_open(visit, &run.row))
        .ok_or_else(|| {
            Problem::closed(
                "This run's starter could see more than your role can: a wider scope, fewer \
                 masks, or an account that your role doesn't list.",
            )
        })
}

/// Names the file after its run, and after `part` of it.
fn download(run: &Run, part: &str, ending: &str, body: impl Into<Vec<u8>>) -> Answer {
    let short_id = &run.row.id[run.row.id.len().saturating_sub(8)..];
    visit::download(&[run.name(), &visit::day(run.row.created_at), short_id, part], ending, body)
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
            @if row.realm != visit.realm() { " It is from another config: " code { (run.project()) } "." }
        }
        (notice(tone(&row.state), result["summary"].as_str().unwrap_or(&run.summary())))
        .columns {
            section {
                (paused::steps(visit, &run).await?)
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
    match name.ends_with(".md") {
        true => download(&run, "report", "md", report::markdown(&run)),
        false => download(&run, "report", "html", report::html(&run)),
    }
}
