//! The list of runs, and its filters.

use haft_types::text;
use haft_workflow::{
    Run,
    store::{RunFilter, RunSearch},
};
use maud::{Markup, html};

use super::is_open;
use crate::{
    layout::{self, PAGE, badge, empty, filter_box, filter_choice, notice, older, plain, table},
    visit::{Answer, Problem, Visit},
};

const STATES: [&str; 5] = ["running", "paused", "done", "failed", "cancelled"];

fn filter(visit: &Visit) -> Result<RunFilter, String> {
    let fields = &visit.fields;
    let [since, until] = fields.range()?;
    let is_of_all = visit.person.is_operator() && fields.given("all").is_some();
    Ok(RunFilter {
        realm: (!is_of_all).then(|| visit.realm().into()),
        workflow: fields.given("workflow"),
        state: fields.given("state"),
        by: fields.given("by"),
        since,
        until,
        search: fields.given("q"),
        before: fields.given("before"),
    })
}

fn search(visit: &Visit) -> Markup {
    let catalog = visit.console.engine.catalog();
    let names = catalog.entries.keys().map(String::as_str).chain(["plan"]);
    html! {
        form.row role="search" {
            (filter_box(visit, "Search", "q", "words or an id"))
            (filter_choice("Workflow", "workflow", visit.fields.given("workflow").as_deref(), names))
            (filter_choice("State", "state", visit.fields.given("state").as_deref(), STATES.into_iter()))
            (filter_box(visit, "By", "by", ""))
            (filter_box(visit, "Since", "since", "2h"))
            (filter_box(visit, "Until", "until", "2026-03-01"))
            button { "Filter" }
            @if visit.person.is_operator() && !visit.realm().is_empty() {
                label.check {
                    input type="checkbox" name="all" value="1" checked[visit.fields.given("all").is_some()];
                    " Also the runs of other configs"
                }
            }
        }
    }
}

/// One more than a page. A search passes over closed runs, as a match would say what is in them.
async fn read(visit: &Visit, mut filter: RunFilter) -> Result<Vec<Run>, Problem> {
    let mut runs = Vec::new();
    while runs.len() <= PAGE as usize {
        let rows = visit.store().find_runs(&filter, PAGE + 1).await?;
        let is_last = rows.len() <= PAGE as usize;
        filter.before = rows.last().map(|last| last.id.clone());
        let shown = rows.into_iter().filter(|row| filter.search.is_none() || is_open(visit, row));
        runs.extend(shown.map(|row| Run { row, records: Vec::new() }));
        if is_last {
            break;
        }
    }
    Ok(runs)
}

fn row(visit: &Visit, run: &Run) -> [Markup; 5] {
    let row = &run.row;
    let is_open = is_open(visit, row);
    [
        layout::time(row.created_at),
        html! {
            @if is_open { a href={ "/console/runs/" (row.id) } { (run.name()) } } @else { (run.name()) }
            @if row.realm != visit.realm() { div.dim { (run.project()) } }
        },
        plain(&row.caller.subject),
        html! { (badge(&row.state)) @if is_open && run.result()["is_off"] == true { " " (badge("firing")) } },
        html! {
            @if is_open { (text::one_line(&text::clip(run.result()["summary"].as_str().unwrap_or(&row.note), 140))) }
            @else { span.dim { "Closed to your role." } }
        },
    ]
}

pub(crate) async fn page(visit: &Visit) -> Answer {
    let filter = match filter(visit) {
        Ok(filter) => filter,
        Err(why) => {
            return layout::page(visit, "Runs", html! { (search(visit)) (notice("bad", &why)) });
        }
    };
    let mut runs = read(visit, filter).await?;
    let has_more = !runs.split_off(runs.len().min(PAGE as usize)).is_empty();
    let next = runs.last().filter(|_| has_more).map(|last| last.row.id.clone());
    let is_narrowed = visit.fields.all().values().any(|value| !value.is_empty());
    let content = html! {
        (search(visit))
        @if !runs.is_empty() { (table(["Started", "Workflow", "By", "State", "Summary"], 1, runs.iter().map(|run| row(visit, run)))) }
        @else if is_narrowed { (empty("No run matches.")) }
        @else { (empty("No workflow has run under this config. Start one with `haft run NAME`, or give it a trigger.")) }
        (older(visit, next))
    };
    layout::page(visit, "Runs", content)
}
