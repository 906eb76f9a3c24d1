//! What the flow guard has noted of each caller.

use haft_store::{Approval, Holder};
use haft_types::{Caller, text};
use maud::{Markup, html};

use crate::{
    layout::{plain, prose, table, tag, time},
    visit::{Problem, Visit},
};

const MAX_LISTED: usize = 100;

fn mark(kind: &str) -> Markup {
    tag(if kind == "allowed" { "quiet" } else { "warn" }, kind)
}

/// Only for the operator, as they name sources and destinations of every role.
pub(super) async fn of_all(visit: &Visit) -> Result<Markup, Problem> {
    if !visit.person.is_operator() {
        return Ok(html! {});
    }
    let entries = visit.store().flow_entries(visit.realm()).await?;
    let rows = entries.iter().take(MAX_LISTED).map(|entry| {
        let caller = match entry.holder.split_once(' ').unwrap_or_default() {
            (Caller::LOCAL | Caller::HAFT, subject) => subject.to_owned(),
            (issuer, subject) => format!("{subject} ({issuer})"),
        };
        [plain(caller), mark(&entry.kind), plain(&entry.name), time(entry.expires_at)]
    });
    Ok(html! {
        @if !entries.is_empty() {
            h2 #marks { "Flow marks" }
            p.dim { (prose("While a caller has read private data, it sends only where its grants say. `haft flow reset` ends its marks.")) }
            (table(["Caller", "Mark", "Source or destination", "Until"], 2, rows))
            @if entries.len() > MAX_LISTED { p.dim { (prose(&format!("`haft flow` lists all {}.", entries.len()))) } }
        }
    })
}

/// The marks that an approval's caller has now.
pub(super) async fn of_caller(visit: &Visit, approval: &Approval) -> Result<Markup, Problem> {
    let caller = &approval.binding.caller;
    if !visit.person.covers_data_of(&visit.registry, caller) {
        return Ok(html! {});
    }
    let marks = visit.store().marks(&Holder::caller(visit.realm(), caller)).await?;
    let mut sources: Vec<_> = marks.iter().map(|it| (it.kind.as_str(), &*it.source)).collect();
    sources.sort_unstable();
    sources.dedup();
    Ok(html! {
        @if !sources.is_empty() {
            h2 { "The flow marks that " (caller.subject) " has now" }
            ul { @for (kind, source) in sources.iter().take(MAX_LISTED) { li { (mark(kind)) " " (text::one_line(source)) } } }
            @if sources.len() > MAX_LISTED { p.dim { "And " (sources.len() - MAX_LISTED) " more." } }
        }
    })
}
