//! One approval, and the decision on it.

use axum::response::IntoResponse;
use haft_dispatch::review::{Outcome, OutcomeState, Review};
use haft_store::Approval;
use haft_types::{ToolError, text};
use maud::{Markup, html};

use super::{
    find,
    review::{self, PATIENCE},
};
use crate::{
    layout::{badge, form, notice, page, time},
    visit::{Answer, Problem, Visit, go_to},
};

pub(crate) async fn one(visit: &Visit, id: &str) -> Answer {
    let approval = find(visit, id).await?;
    let trouble = recheck(visit, &approval).await;
    show(visit, &find(visit, &approval.id).await?, trouble).await
}

/// Voids an approval that has gone stale. Returns why it couldn't be checked, if it couldn't.
async fn recheck(visit: &Visit, approval: &Approval) -> Option<String> {
    if approval.state() != "pending" {
        return None;
    }
    match tokio::time::timeout(PATIENCE, haft_dispatch::recheck(&visit.registry, approval)).await {
        Ok(checked) => checked.err().map(|error| error.message),
        Err(_) => {
            Some("Its server is slow to answer. It is checked again when you approve it.".into())
        }
    }
}

pub(crate) async fn decide(visit: &Visit, id: &str, verb: &str) -> Answer {
    let approval = find(visit, id).await?;
    // An item's id leads to its latest approval, which may not be the one that was shown.
    if approval.id != id {
        return Err(Problem::missing("approval"));
    }
    let registry = &visit.registry;
    let review = registry.approval_kinds().review(&approval)?;
    let decisions = visit.decisions();
    let is_pending = approval.state() == "pending";
    let same = |_| approval.id.clone();
    let decided = match (verb, &review.editor) {
        ("edit", Some(_)) if !is_pending => Err(ToolError::conflict(format!(
            "your edit was not saved, as the {} no longer waits.",
            review.wording.noun
        ))),
        _ if !is_pending => Ok(approval.id.clone()),
        ("approve", _) => decisions.approve(registry, &approval, false).await.map(same),
        ("remember", _) => decisions.approve(registry, &approval, true).await.map(same),
        ("reject", _) => {
            let reason = text::prefix(visit.fields.text("reason"), 2000);
            decisions.reject(&approval, reason).await.map(same)
        }
        ("edit", Some(editor)) => {
            let keys = editor.inputs.iter().map(|input| input.key);
            let edit = keys.map(|key| (key, visit.fields.text(key).to_owned())).collect();
            decisions.revise(registry, &approval, edit).await
        }
        _ => return Err(Problem::missing("page")),
    };
    match decided {
        Ok(next) => go_to(&format!("approvals/{next}")),
        // The page comes again with what was typed, so that nothing is lost.
        Err(error) => {
            let Problem(status, why) = error.into();
            Ok((status, show(visit, &find(visit, id).await?, Some(why)).await?).into_response())
        }
    }
}

async fn show(visit: &Visit, approval: &Approval, trouble: Option<String>) -> Answer {
    let review = visit.registry.approval_kinds().review(approval)?;
    let is_pending = approval.state() == "pending";
    let caller = &approval.binding.caller;
    let action = |verb: &str| format!("approvals/{}/{verb}", approval.id);
    let controls = html! {
        @if is_pending {
            (form(visit, &action("approve"), html! { .row { button.primary #approve { (review.wording.button) } } }))
            @if !review.to_remember.is_empty() {
                (form(visit, &action("remember"), html! { .row { button #remember { "Approve, and allow its destinations until the caller's marks end" } } }))
            }
            details {
                summary { "Reject" }
                (form(visit, &action("reject"), html! {
                    .row {
                        label { "Why? The agent is told." input name="reason" maxlength="2000" required value=(visit.fields.text("reason")); }
                        button #reject { "Reject" }
                    }
                }))
            }
        }
    };
    let content = html! {
        @if is_pending {
            @if let Some(trouble) = &trouble { (notice("bad", trouble)) }
        } @else {
            (verdict(visit, approval, &review).await?)
            @if let Some((trouble, typed)) = trouble.zip(typed_text(visit, &review)) { (notice("bad", &trouble)) pre { (typed) } }
        }
        p.dim {
            (badge(approval.state())) " Asked for by " (caller.subject)
            @if let Some(role) = &caller.role { " (" (role) ")" }
            " at " (time(approval.created_at)) "."
            @if is_pending { " It expires at " (time(approval.expires_at)) "." }
        }
        (review::render(visit, approval, &review, controls).await)
    };
    page(visit, &review.title, content)
}

/// The long text of an edit that came too late, so that its author can copy it.
fn typed_text(visit: &Visit, review: &Review) -> Option<String> {
    let input = review.editor.as_ref()?.inputs.iter().find(|input| input.is_multiline)?;
    visit.fields.given(input.key)
}

async fn verdict(visit: &Visit, approval: &Approval, review: &Review) -> Result<Markup, Problem> {
    let Some(decision) = &approval.decision else {
        return Ok(notice(
            "quiet",
            "Nobody decided in time, so nothing was done. The agent can ask again.",
        ));
    };
    let by = &decision.by;
    let reason = decision.reason.trim_end_matches('.');
    let kind = visit.registry.approval_kinds().find(approval)?;
    let outcome = match kind {
        Some(kind) => kind.outcome(visit.store(), approval).await?,
        None => None,
    };
    Ok(match (&*decision.state, outcome) {
        (_, Some(Outcome::Replaced { person, item })) => html! {
            p.notice.quiet { (person) " replaced it with " a href={ "/console/approvals/" (item) } { "an edited " (review.wording.noun) } "." }
        },
        ("void", _) => notice("bad", &format!("This can no longer be approved: {reason}.")),
        ("rejected", _) => notice("quiet", &format!("{by} rejected it. {reason}")),
        ("used", _) => notice("good", &format!("{by} approved it, and the call has run.")),
        (_, None) if kind.is_none() => {
            notice("good", &format!("{by} approved it. It runs once, when its caller repeats it."))
        }
        (_, None) => notice("quiet", &format!("{by} approved it.")),
        (_, Some(Outcome::Reached { state, clause, note })) => {
            let tone = match state {
                OutcomeState::Done => "good",
                OutcomeState::UnderWay => "busy",
                OutcomeState::Unknown => "warn",
                OutcomeState::NotDone => "bad",
            };
            notice(tone, &format!("{by} approved it, and {clause}. {note}"))
        }
    })
}
