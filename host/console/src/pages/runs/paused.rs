//! Runs that wait for a person, and the form that settles a step whose outcome is unknown.

use haft_types::{ToolError, json, text};
use haft_workflow::{
    Record, Run, State, Verdict,
    store::{RunStore, StepStore},
};
use maud::{Markup, html};
use serde_json::json;

use super::{find, is_open};
use crate::{
    forms::{form, text_area},
    layout::{badge, raw, time},
    pages::approvals,
    visit::{Answer, Problem, Visit, go_to},
};

/// The newest are shown. Runs lists them all.
const MAX_LISTED: usize = 50;

fn may_settle(visit: &Visit, run: &Run, record: &Record) -> bool {
    run.row.realm == visit.realm() && visit.person.may_approve(&record.evidence.tool)
}

/// For the Approvals page.
pub(crate) async fn section(visit: &Visit) -> Result<Markup, Problem> {
    let mut rows = visit.store().runs(visit.realm(), "paused", u32::MAX).await?;
    rows.retain(|row| is_open(visit, row));
    let mut cards = Vec::new();
    for row in rows.iter().take(MAX_LISTED) {
        let Some(run) = Run::load(visit.store(), visit.realm(), &row.id, false).await? else {
            continue;
        };
        let steps = steps(visit, &run).await?;
        if steps.0.is_empty() {
            continue;
        }
        cards.push(html! {
            .card {
                h3 {
                    @if visit.person.may_view() { a href={ "/console/runs/" (row.id) } { (run.name()) } } @else { (run.name()) }
                    " " (badge("paused"))
                }
                p.dim { "Started by " (row.caller.subject) " at " (time(row.created_at)) "." }
                (steps)
            }
        });
    }
    Ok(html! {
        @if !cards.is_empty() { h2 #paused { "Paused runs" } }
        @for card in cards { (card) }
        @if rows.len() > MAX_LISTED && visit.person.may_view() { p { a href="/console/runs?state=paused" { "All " (rows.len()) " paused runs" } } }
    })
}

/// What each of a run's steps waits for, as far as that is this person's business.
pub(super) async fn steps(visit: &Visit, run: &Run) -> Result<Markup, Problem> {
    let mut shown = Vec::new();
    let stuck = run.records.iter().filter(|it| matches!(it.state, State::Waiting | State::Unknown));
    for listed in stuck.filter(|_| run.row.ended_at.is_none()).take(MAX_LISTED) {
        let item = listed.item.map_or(-1, |item| item as i64);
        let Some(row) = visit.store().step(&run.row.id, &listed.step, item).await? else {
            continue;
        };
        let record = Record::from(row);
        let may_settle = may_settle(visit, run, &record);
        if may_settle || visit.person.may_view() {
            shown.push(match record.state {
                State::Waiting => waiting(visit, &record).await?,
                _ => unknown(visit, run, &record, may_settle),
            });
        }
    }
    Ok(html! { @for step in shown { (step) } })
}

async fn waiting(visit: &Visit, record: &Record) -> Result<Markup, Problem> {
    let approval = visit.store().approval(&record.approval).await?;
    Ok(html! {
        @if approval.is_some_and(|approval| approvals::is_own(visit, &approval)) {
            p { a.button href={ "/console/approvals/" (record.approval) } { "See what " (record.label()) " waits for" } }
        } @else {
            p { "The step " code { (record.label()) } " waits for an approval that your role can't give." }
        }
    })
}

fn unknown(visit: &Visit, run: &Run, record: &Record, may_settle: bool) -> Markup {
    let choices = html! {
        input type="hidden" name="step" value=(record.label());
        input type="hidden" name="id" value=(record.changed_at);
        details {
            summary { "Give later steps its output" }
            label { "A JSON object, for when it took effect. The default is an empty one." (text_area("output", "", 4)) }
        }
        .row {
            button name="outcome" value="done" { "It took effect" }
            button name="outcome" value="retry" { "It did not: run it again" }
            button name="outcome" value="cancel" { "Cancel the run" }
        }
    };
    html! {
        p {
            (badge("unknown")) " The step " code { (record.label()) } " called " code { (record.evidence.tool) }
            " at " (time(record.started_at)) ", and got no clear answer. Find out whether that took effect."
        }
        details { summary { "Its arguments" } (raw(&record.evidence.arguments)) }
        @if may_settle { (form(visit, &format!("runs/{}/settle", run.row.id), choices)) }
    }
}

fn verdict(visit: &Visit) -> Result<Option<Verdict>, ToolError> {
    match (visit.fields.text("outcome"), visit.fields.given("output")) {
        ("done", None) => Ok(Some(Verdict::Done(json!({})))),
        ("done", Some(typed)) => {
            let output = json::check_shape(typed.as_bytes()).ok();
            let output = output.and_then(|()| serde_json::from_str::<json::Object>(&typed).ok());
            let output = output.ok_or_else(|| {
                ToolError::invalid("the output must be one JSON object, so nothing was recorded.")
            })?;
            Ok(Some(Verdict::Done(output.into())))
        }
        ("retry", None) => Ok(Some(Verdict::Retry)),
        ("cancel", None) => Ok(None),
        _ => Err(ToolError::invalid(
            "an output is only for a step that took effect, so nothing was recorded.",
        )),
    }
}

pub(crate) async fn settle(visit: &Visit, id: &str) -> Answer {
    let run = find(visit, id, true).await?;
    let label = visit.fields.text("step");
    let record = run.records.iter().find(|record| record.label() == label);
    let record = record.ok_or_else(|| Problem::missing("step"))?;
    if !may_settle(visit, &run, record) {
        let tool = text::one_line(&record.evidence.tool);
        return Err(Problem::closed(&format!("Your role may not approve `{tool}`.")));
    }
    // A step that was run again may have lost its answer again.
    let is_of_earlier =
        visit.fields.given("id").is_some_and(|at| at != record.changed_at.to_string());
    if is_of_earlier || record.state != State::Unknown || run.row.ended_at.is_some() {
        let why = "your answer was not recorded, as the step was settled in the meantime, or its run \
                   has ended.";
        return Err(ToolError::conflict(why).into());
    }
    let decisions = visit.decisions();
    decisions.refuse_own(&run.row.caller)?;
    match verdict(visit)? {
        Some(verdict) => {
            let is_retry = matches!(verdict, Verdict::Retry);
            let arguments = json!({ "run": id, "step": label, "retry": is_retry });
            let settling = run.settle(visit.store(), Some(label), &verdict, decisions.person());
            decisions.recorded("haft.resume", arguments, settling).await?;
            visit.console.engine.take_up(id);
        }
        None => {
            let cancelling = run.cancel(visit.store(), decisions.person());
            decisions.recorded("haft.cancel", json!({ "run": id }), cancelling).await?;
        }
    }
    go_to(&if visit.person.may_view() { format!("runs/{id}") } else { "approvals".into() })
}
