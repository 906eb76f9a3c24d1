//! All that waits for a person.

mod draft;
mod item;
mod sends;
mod todos;

pub(crate) use draft::{html, message};
use haft_store::Approval;
use haft_types::text;
pub(crate) use item::{decide, one};
use maud::html;
pub(crate) use sends::settle;
use serde_json::Value;
pub(crate) use todos::close as close_todo;

use crate::{
    layout::{empty, page, prose, tag, time, words},
    visit::{Answer, Problem, Visit, each},
};

/// The oldest are shown, and the rest as those are decided.
const MAX_LISTED: usize = 200;

fn detail(approval: &Approval) -> Value {
    serde_json::from_str(&approval.detail).unwrap_or_default()
}

/// One that was asked for under another config can't be checked against this one.
fn is_here(visit: &Visit, approval: &Approval) -> bool {
    visit.realm().is_empty() || approval.setup == visit.dispatcher().place().source
}

async fn find(visit: &Visit, id: &str) -> Result<Approval, Problem> {
    let found = visit.store().approval(id).await?;
    found
        .filter(|approval| {
            is_here(visit, approval) && visit.person.may_decide(&visit.registry, approval)
        })
        .ok_or_else(|| Problem::missing("approval"))
}

pub(crate) async fn list(visit: &Visit) -> Answer {
    let pending = visit.store().pending_approvals().await?;
    let (mut own, others): (Vec<_>, Vec<_>) =
        pending.into_iter().partition(|approval| is_here(visit, approval));
    own.retain(|approval| visit.person.may_decide(&visit.registry, approval));
    let (sends, todos) = (sends::section(visit).await?, todos::sections(visit).await);
    let content = html! {
        @if own.is_empty() { (empty("Nothing waits for your approval. Drafts of mail appear here, and calls of tools that have `approval = true`.")) }
        @for approval in own.iter().take(MAX_LISTED) {
            @let detail = detail(approval);
            a.card href={ "/console/approvals/" (approval.id) } {
                h3 { (text::one_line(&approval.summary)) }
                (tag("busy", if approval.kind == Approval::CALL { "call" } else { "mail" })) " "
                @if each(&detail["external"]).next().is_some() { (tag("warn", "external")) " " }
                @for warning in each(&detail["warnings"]).take(5) { (tag("bad", &words(&warning["code"]).replace('_', " "))) " " }
                span.dim { "From " (approval.binding.caller.subject) ", " (time(approval.created_at)) }
            }
        }
        @if own.len() > MAX_LISTED { p.dim { (own.len() - MAX_LISTED) " newer ones wait behind these." } }
        @if visit.person.is_operator() && !others.is_empty() {
            p.dim { (prose(&format!("Under other configs, {} more wait. `haft approvals` lists them.", others.len()))) }
        }
        (sends)
        (todos)
    };
    page(visit, "Approvals", content)
}
