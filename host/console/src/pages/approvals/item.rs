//! The page of one approval.

use haft_dispatch::review::{Editor, Review};
use haft_store::Approval;
use maud::{Markup, html};

use super::{
    deciding::has_edits,
    find, marks,
    review::{self, PATIENCE},
    verdict,
};
use crate::{
    forms::{self, form, text_area},
    layout::{notice, page, time},
    visit::{Answer, Visit},
};

/// What the page says at its top, about the request that led to it.
pub(super) enum Remark {
    None,
    Note(&'static str, String),
    /// The form wasn't carried out, or only in part. The page has what was typed into it.
    Typed(&'static str, String),
}

pub(crate) async fn one(visit: &Visit, id: &str) -> Answer {
    let approval = find(visit, id).await?;
    let remark = match recheck(visit, &approval).await {
        Some(trouble) => Remark::Note("bad", trouble),
        None if visit.fields.given("edited").is_some() && approval.state() == "pending" => {
            let note = "You had typed an edit, so it was saved and nothing was approved. Check it \
                        as it stands here, and then approve it.";
            Remark::Note("warn", note.into())
        }
        None => Remark::None,
    };
    show(visit, &find(visit, &approval.id).await?, remark).await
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

pub(super) async fn show(visit: &Visit, approval: &Approval, remark: Remark) -> Answer {
    let review = visit.registry.approval_kinds().review(approval)?;
    let is_pending = approval.state() == "pending";
    let is_retry = matches!(remark, Remark::Typed(..));
    let has_typed = has_edits(visit, &review) || visit.fields.given("reason").is_some();
    let caller = &approval.binding.caller;
    let controls = html! { @if is_pending { (controls(visit, approval, &review, is_retry)) } };
    let content = html! {
        @match &remark {
            Remark::Note(tone, words) if is_pending => (notice(tone, words)),
            Remark::Typed(tone, words) if !words.is_empty() => (notice(tone, words)),
            _ => {}
        }
        @if !is_pending {
            @let verdict = verdict::of(visit, approval).await?;
            p class={ "notice " (verdict.tone) } role="status" #verdict { (verdict.sentence) }
            @if is_retry && has_typed { (forms::to_copy(&visit.fields)) }
        }
        p.dim {
            "Asked for by " (caller.subject)
            @if let Some(role) = &caller.role { " (" (role) ")" }
            " at " (time(approval.created_at)) ", in " code { (approval.project()) } "."
            @if is_pending { " It expires at " (time(approval.expires_at)) "." }
        }
        (review::render(visit, approval, &review, controls).await)
        @if is_pending && review.to_remember.is_empty() { (marks::of_caller(visit, approval).await?) }
    };
    page(visit, &review.title, content)
}

/// They are all one form, so whichever button is pressed brings all that was typed.
fn controls(visit: &Visit, approval: &Approval, review: &Review, is_retry: bool) -> Markup {
    let to = |verb: &str| format!("/console/approvals/{}/{verb}", approval.id);
    let reason = visit.fields.given("reason").filter(|_| is_retry);
    let all = html! {
        // Enter in a box presses a form's first button, which must never be the one that approves.
        button.on-enter tabindex="-1" aria-hidden="true" {}
        .row { button.primary #approve formaction=(to("approve")) { (review.wording.button) } }
        @if !review.to_remember.is_empty() {
            .row { button #remember formaction=(to("remember")) { "Approve, and allow its destinations until the caller's marks end" } }
        }
        details #rejecting open[reason.is_some()] {
            summary { "Reject" }
            .row {
                label { "Why? The agent is told." input name="reason" maxlength="2000" value=[reason]; }
                button #reject formaction=(to("reject")) { "Reject" }
            }
        }
        @if let Some(editor) = &review.editor {
            details #edit open[is_retry && has_edits(visit, review)] {
                summary { "Edit" }
                (inputs(visit, editor, is_retry))
                p.dim { (editor.note) }
                button #save formaction=(to("edit")) { (editor.button) }
            }
        }
    };
    form(visit, &format!("approvals/{}/enter", approval.id), all)
}

fn inputs(visit: &Visit, editor: &Editor, is_retry: bool) -> Markup {
    html! {
        @for input in &editor.inputs {
            @let value = visit.fields.all().get(input.key).filter(|_| is_retry).unwrap_or(&input.value);
            label {
                (input.label)
                @if input.is_multiline { (text_area(input.key, value, 10)) }
                @else { input name=(input.key) aria-required=[input.is_required.then_some("true")] value=(value); }
            }
        }
    }
}
