//! A watch's incidents, each with whether people were told.

use haft_workflow::{
    Run, State,
    monitor::{Incident, Notice, Stage, Watch},
    report::number,
    store::MonitorStore,
};
use maud::{Markup, html};

use super::is_open;
use crate::{
    layout::{self, badge, prose, table, tag, words},
    visit::{Problem, Visit},
};

pub(super) async fn list(
    visit: &Visit,
    name: &str,
    watch: &Watch,
    most: u32,
) -> Result<Markup, Problem> {
    let before = visit.fields.given("before");
    let found =
        visit.store().incidents(visit.realm(), name, &watch.id, before.as_deref(), most + 1);
    let mut incidents = found.await?;
    let has_more = !incidents.split_off(incidents.len().min(most as usize)).is_empty();
    let mut rows = Vec::new();
    for incident in &incidents {
        rows.push(row(visit, incident).await?);
    }
    Ok(html! {
        @if rows.is_empty() { p.dim { "No incident is on record." } }
        @else { (table(["Began", "Ended", "State", "Value", "Notification", "Why"], 5, rows)) }
        @if let Some(last) = incidents.last().filter(|_| has_more) {
            p { a.button href={ "/console/monitors/" (name) "/" (watch.id) "?before=" (last.first.run) } { "Older" } }
        }
    })
}

async fn row(visit: &Visit, incident: &Incident) -> Result<[Markup; 6], Problem> {
    let Incident { first, end, .. } = incident;
    let link = |run: &str, at| html! { a href={ "/console/runs/" (run) } { (layout::time(at)) } };
    let is_open = is_open(visit, first);
    let notices = html! {
        @match &incident.notice {
            Some(notice) => (told(visit, notice, is_open).await?),
            None => span.dim { "None" },
        }
        @if let Some(notice) = &incident.end_notice {
            div { span.dim { "Of its end: " } (told(visit, notice, is_open).await?) }
        }
    };
    Ok([
        link(&first.run, first.at),
        end.as_ref().map_or_else(|| html! { strong { "Not yet" } }, |end| link(&end.run, end.at)),
        badge(first.standing.as_str()),
        html! { @if let Some(value) = first.verdict["value"].as_f64().filter(|_| is_open) { (number(value)) } },
        notices,
        html! { @if is_open { (words(&first.summary.as_str().into())) } @else { span.dim { "Closed to your role." } } },
    ])
}

/// One that is neither sent nor failed stands as its run does now.
async fn told(visit: &Visit, notice: &Notice, is_open: bool) -> Result<Markup, Problem> {
    match notice.stage {
        Stage::Sent => return Ok(tag("good", "Sent")),
        Stage::Known => return Ok(html! { span.dim { "None, as the last one said the same" } }),
        Stage::Rejected => return Ok(tag("quiet", "Rejected")),
        Stage::Open => {}
    }
    let run = Run::load(visit.store(), visit.realm(), &notice.run, false).await?;
    let has = |state| run.iter().flat_map(|run| &run.records).any(|record| record.state == state);
    let mut flags = run.iter().flat_map(|run| &run.records).flat_map(|record| &record.flags);
    let is_settled = flags.any(|flag| flag.kind == "settled");
    let label = match run.as_ref().map(|run| &*run.row.state) {
        _ if has(State::Unknown) => tag("warn", "Got no answer"),
        Some("paused") if has(State::Waiting) => tag("warn", "Waits for approval"),
        Some("running" | "paused") => tag("busy", "Being sent"),
        _ if has(State::Writing) => tag("warn", "Got no answer"),
        Some("done") if is_settled => tag("good", "Sent"),
        Some("done") => html! { span.dim { "None" } },
        _ => tag("bad", "Not sent"),
    };
    Ok(html! {
        a href={ "/console/runs/" (notice.run) } { (label) }
        @if is_open && !notice.trouble.is_empty() { div.dim { (prose(&haft_types::text::clip(&notice.trouble, 200))) } }
    })
}
