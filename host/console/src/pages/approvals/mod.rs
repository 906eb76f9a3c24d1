//! All that waits for a person, and what people have decided lately.

mod decided;
mod deciding;
mod item;
mod marks;
mod review;
mod todos;
mod unsettled;
mod verdict;

pub(crate) use deciding::{bring_back, decide};
use haft_dispatch::ApprovalKinds;
use haft_store::Approval;
use haft_types::text;
pub(crate) use item::one;
use maud::{Markup, html};
pub(crate) use review::{download, html};
pub(crate) use todos::close as close_todo;
pub(crate) use unsettled::settle;

use super::runs;
use crate::{
    layout::{empty, page, prose, tag, time},
    visit::{Answer, Problem, Visit},
};

/// The oldest are shown, and the rest as those are decided.
const MAX_LISTED: usize = 200;

/// One that was asked for under another config can't be checked against this one.
fn is_here(visit: &Visit, approval: &Approval) -> bool {
    visit.realm().is_empty() || approval.setup == visit.dispatcher().deployment().source
}

pub(super) fn is_own(visit: &Visit, approval: &Approval) -> bool {
    is_here(visit, approval) && visit.person.may_decide(&visit.registry, approval)
}

async fn find(visit: &Visit, id: &str) -> Result<Approval, Problem> {
    let found = visit.store().approval(id).await?;
    found.filter(|approval| is_own(visit, approval)).ok_or_else(|| Problem::missing("approval"))
}

pub(crate) async fn list(visit: &Visit) -> Answer {
    let pending = visit.store().pending_approvals().await?;
    let (mut own, others): (Vec<_>, Vec<_>) =
        pending.into_iter().partition(|approval| is_here(visit, approval));
    own.retain(|approval| visit.person.may_decide(&visit.registry, approval));
    let mut projects: Vec<_> = others.iter().map(Approval::project).collect();
    projects.sort_unstable();
    projects.dedup();
    let sections = [
        unsettled::sections(visit).await?,
        runs::paused(visit).await?,
        todos::sections(visit).await,
        decided::section(visit).await?,
        marks::of_all(visit).await?,
    ];
    let kinds = visit.registry.approval_kinds();
    let content = html! {
        @if own.is_empty() { (empty(&format!("Nothing waits for your approval. This is where you will find {}.", kinds.plurals().join(", and ")))) }
        @for approval in own.iter().take(MAX_LISTED) { (card(&kinds, approval)) }
        @if own.len() > MAX_LISTED { p.dim { (own.len() - MAX_LISTED) " newer ones wait behind these." } }
        @if visit.person.is_operator() && !others.is_empty() {
            p.dim { (prose(&format!("Under other configs, {} more wait: {}. `haft approvals` lists them.", others.len(), text::clip(&projects.join(", "), 300)))) }
        }
        @for section in sections { (section) }
    };
    page(visit, "Approvals", content)
}

fn card(kinds: &ApprovalKinds, approval: &Approval) -> Markup {
    html! {
        a.card href={ "/console/approvals/" (approval.id) } {
            h3 { (text::one_line(&approval.summary)) }
            @if let Ok(review) = kinds.review(approval) {
                (tag("busy", review.wording.label)) " "
                @for words in &review.tags { (tag("warn", words)) " " }
                @for warning in review.warnings.iter().take(5) { (tag("bad", &text::one_line(&warning.code).replace('_', " "))) " " }
            }
            span.dim { "From " (approval.binding.caller.subject) ", " (time(approval.created_at)) }
        }
    }
}
