//! One approval, and the decision on it.

use axum::response::IntoResponse;
use haft_store::Approval;
use haft_types::{ToolError, text};
use maud::{Markup, html};

use super::{detail, draft, find};
use crate::{
    layout::{badge, form, notice, page, time, tone},
    visit::{Answer, Problem, Visit, go_to},
};

pub(crate) async fn one(visit: &Visit, id: &str) -> Answer {
    let approval = find(visit, id).await?;
    let trouble = draft::recheck(visit, &approval).await;
    show(visit, &find(visit, &approval.id).await?, trouble).await
}

pub(crate) async fn decide(visit: &Visit, id: &str, verb: &str) -> Answer {
    let (approval, decisions) = (find(visit, id).await?, visit.decisions());
    // A draft's id leads to its latest approval, which may not be the one that was shown.
    if approval.id != id {
        return Err(Problem::missing("approval"));
    }
    let same = |_| approval.id.clone();
    let decided = match (verb, approval.kind == Approval::CALL) {
        ("edit", _) if approval.state() != "pending" => {
            Err(ToolError::conflict("your edit was not saved, as the draft no longer waits."))
        }
        _ if approval.state() != "pending" => Ok(approval.id.clone()),
        ("approve", true) => decisions.approve_call(&visit.registry, &approval).await.map(same),
        ("approve", false) => decisions.approve(&visit.registry, &approval).await.map(same),
        ("reject", _) => decisions
            .reject(&approval, text::prefix(visit.fields.text("reason"), 2000))
            .await
            .map(same),
        ("edit", false) => decisions.revise(&visit.registry, &approval, draft::edit(visit)).await,
        _ => return Err(Problem::missing("page")),
    };
    match decided {
        Ok(next) => go_to(&format!("approvals/{next}")),
        // The page comes again with what was typed, so that nothing is lost.
        Err(error) => {
            let Problem(status, why) = error.into();
            Ok((
                status,
                show(visit, &find(visit, id).await?, Some(draft::for_a_person(&why))).await?,
            )
                .into_response())
        }
    }
}

async fn show(visit: &Visit, approval: &Approval, trouble: Option<String>) -> Answer {
    let (is_call, is_pending) = (approval.kind == Approval::CALL, approval.state() == "pending");
    let (caller, action) =
        (&approval.binding.caller, |verb: &str| format!("approvals/{}/{verb}", approval.id));
    let controls = html! {
        @if is_pending {
            (form(visit, &action("approve"), html! { .row { button.primary #approve { @if is_call { "Approve" } @else { "Approve and send" } } } }))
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
            (verdict(visit, approval).await?)
            @if let Some((trouble, typed)) = trouble.zip(visit.fields.given("text")) { (notice("bad", &trouble)) pre { (typed) } }
        }
        p.dim {
            (badge(approval.state())) " Asked for by " (caller.subject)
            @if let Some(role) = &caller.role { " (" (role) ")" }
            " at " (time(approval.created_at)) "."
            @if is_pending { " It expires at " (time(approval.expires_at)) "." }
        }
        @if is_call {
            h2 { "Its exact arguments" }
            pre.whole { (text::printable(&format!("{:#}", detail(approval)["arguments"]))) }
            (controls)
        } @else {
            (draft::review(visit, approval, controls).await)
        }
    };
    page(visit, if is_call { &approval.binding.tool } else { &approval.summary }, content)
}

async fn verdict(visit: &Visit, approval: &Approval) -> Result<Markup, Problem> {
    let Some(decision) = &approval.decision else {
        return Ok(notice(
            "quiet",
            "Nobody decided in time, so nothing was done. The agent can ask again.",
        ));
    };
    let (by, reason) = (&decision.by, decision.reason.trim_end_matches('.'));
    let draft = visit.store().draft(&approval.item).await?;
    if let Some((person, edited)) = draft.as_ref().and_then(|draft| draft.replacement()) {
        return Ok(
            html! { p.notice.quiet { (person) " replaced it with " a href={ "/console/approvals/" (edited) } { "an edited draft" } "." } },
        );
    }
    Ok(match (&*decision.state, draft) {
        ("void", _) => notice("bad", &format!("This can no longer be approved: {reason}.")),
        ("rejected", _) => notice("quiet", &format!("{by} rejected it. {reason}")),
        ("used", _) => notice("good", &format!("{by} approved it, and the call has run.")),
        (_, None) if approval.kind == Approval::CALL => {
            notice("good", &format!("{by} approved it. It runs once, when its caller repeats it."))
        }
        (_, None) => notice("quiet", &format!("{by} approved it.")),
        (_, Some(draft)) => {
            let outcome = match draft.state.as_str() {
                "sent" => "it was sent",
                "sending" => "it is being sent",
                "unknown" => "its outcome is unknown",
                _ => "it was not sent",
            };
            notice(
                tone(draft.state.as_str()),
                &format!("{by} approved it, and {outcome}. {}", draft.note),
            )
        }
    })
}
