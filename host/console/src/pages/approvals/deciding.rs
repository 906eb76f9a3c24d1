//! Carries out the form on an approval's page.

use axum::{http::StatusCode, response::IntoResponse};
use haft_dispatch::review::{Editor, Input, Review};
use haft_store::Approval;
use haft_types::{ToolError, text};

use super::{
    find,
    item::{Remark, show},
};
use crate::visit::{Answer, Problem, Visit, go_to};

/// As a browser sends it back if nobody touches it.
fn as_sent(input: &Input, text: &str) -> String {
    let lines = text.replace("\r\n", "\n").replace('\r', "\n").replace(['\0', '\u{fffd}'], "");
    lines.replace('\n', if input.is_multiline { "\n" } else { "" })
}

/// Whether the form that was sent has changes to what waits.
pub(super) fn has_edits(visit: &Visit, review: &Review) -> bool {
    review.editor.iter().flat_map(|editor| &editor.inputs).any(|input| {
        let typed = visit.fields.all().get(input.key);
        typed.is_some_and(|typed| as_sent(input, typed) != as_sent(input, &input.value))
    })
}

/// Shows the page again with what was typed, for a form that can't be trusted to be this person's own.
pub(crate) async fn bring_back(visit: &Visit, id: &str, Problem(status, why): Problem) -> Answer {
    let remark = Remark::Typed("warn", format!("{why} Check what stands below, and decide again."));
    Ok((status, show(visit, &find(visit, id).await?, remark).await?).into_response())
}

pub(crate) async fn decide(visit: &Visit, id: &str, verb: &str) -> Answer {
    let approval = find(visit, id).await?;
    // An item's id leads to its latest approval, which may not be the one that was shown.
    if approval.id != id {
        return Err(Problem::missing("approval"));
    }
    let review = visit.registry.approval_kinds().review(&approval)?;
    let is_edited = has_edits(visit, &review);
    let has_reason = visit.fields.given("reason").is_some();
    let form = Form { visit, approval: &approval, review: &review };
    match (verb, &review.editor) {
        ("reject", _) => form.reject(is_edited).await,
        ("enter", _) if has_reason && !is_edited => form.reject(false).await,
        ("approve" | "remember" | "edit" | "enter", _) if has_reason => {
            let why = "you have typed a reason to reject it, so nothing was done. Press Reject, or \
                       clear the reason.";
            form.refuse(ToolError::invalid(why)).await
        }
        ("edit", Some(editor)) => form.save(editor, "").await,
        ("enter", Some(editor)) if is_edited => form.save(editor, "").await,
        // The edit may bring new warnings, which its approver must see.
        ("approve" | "remember", Some(editor)) if is_edited => form.save(editor, "?edited=1").await,
        ("approve" | "remember", _) => form.approve(verb == "remember").await,
        ("enter", _) => go_to(&format!("approvals/{id}")),
        _ => Err(Problem::missing("page")),
    }
}

struct Form<'a> {
    visit: &'a Visit,
    approval: &'a Approval,
    review: &'a Review,
}

impl Form<'_> {
    fn is_pending(&self) -> bool {
        self.approval.state() == "pending"
    }

    fn done(&self) -> Answer {
        go_to(&format!("approvals/{}", self.approval.id))
    }

    fn too_late(&self, what: &str) -> ToolError {
        ToolError::conflict(format!(
            "{what}, as the {} no longer waited.",
            self.review.wording.noun
        ))
    }

    /// The page comes again with what was typed, so that nothing is lost.
    async fn again(&self, status: StatusCode, remark: Remark) -> Answer {
        let approval = find(self.visit, &self.approval.id).await?;
        Ok((status, show(self.visit, &approval, remark).await?).into_response())
    }

    async fn refuse(&self, error: ToolError) -> Answer {
        let Problem(status, why) = error.into();
        self.again(status, Remark::Typed("bad", why)).await
    }

    async fn approve(&self, remember: bool) -> Answer {
        let Self { visit, approval, .. } = self;
        let mut result = Ok(String::new());
        if self.is_pending() {
            result = visit.decisions().approve(&visit.registry, approval, remember).await;
        }
        let after = find(visit, &approval.id).await?;
        let is_own = after.decision.as_ref().is_some_and(|it| it.by == visit.person.caller.subject);
        match (after.state(), result) {
            ("pending", Err(error)) => self.refuse(error).await,
            ("pending", Ok(_)) => self.done(),
            // Its page says what came of it.
            ("approved" | "used", _) if is_own => self.done(),
            _ => self.refuse(self.too_late("your approval was not recorded")).await,
        }
    }

    async fn reject(&self, is_edited: bool) -> Answer {
        let Self { visit, approval, .. } = self;
        let reason = text::prefix(visit.fields.text("reason"), 2000);
        let mut result = Ok(String::new());
        if self.is_pending() {
            result = visit.decisions().reject(approval, reason).await;
        }
        let after = find(visit, &approval.id).await?;
        let is_own = after.decision.as_ref().is_some_and(|decision| {
            decision.by == visit.person.caller.subject && decision.reason == reason
        });
        match (after.state(), result) {
            ("pending", Err(error)) => self.refuse(error).await,
            ("rejected", _) if is_own && is_edited => {
                self.again(StatusCode::OK, Remark::Typed("quiet", String::new())).await
            }
            ("rejected", _) if is_own => self.done(),
            _ => self.refuse(self.too_late("your rejection was not recorded")).await,
        }
    }

    /// `query` goes on the address of the new approval.
    async fn save(&self, editor: &Editor, query: &str) -> Answer {
        let Self { visit, approval, .. } = self;
        if !self.is_pending() {
            return self.refuse(self.too_late("your edit was not saved")).await;
        }
        let keys = editor.inputs.iter().map(|input| input.key);
        let edit = keys.map(|key| (key, visit.fields.text(key).to_owned())).collect();
        match visit.decisions().revise(&visit.registry, approval, edit).await {
            Ok(next) => go_to(&format!("approvals/{next}{query}")),
            Err(error) => self.refuse(error).await,
        }
    }
}
