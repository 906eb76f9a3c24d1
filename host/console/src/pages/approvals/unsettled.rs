//! Actions that may or may not have happened, and the forms that settle them.

use haft_dispatch::review::{ApprovalKind, Settling, Unsettled};
use haft_types::text;
use maud::{Markup, html};

use super::review::field_list;
use crate::{
    layout::form,
    visit::{Answer, Problem, Visit, go_to},
};

/// Those of one kind that this person may settle.
async fn own(visit: &Visit, kind: &dyn ApprovalKind) -> Result<Vec<Unsettled>, Problem> {
    let mut actions = kind.unsettled(visit.store()).await?;
    actions.retain(|action| {
        let assets = visit.registry.assets_of_unsettled(action);
        visit.person.may_approve(&action.tool)
            && assets.iter().any(|asset| visit.person.has(&asset))
    });
    Ok(actions)
}

pub(super) async fn sections(visit: &Visit) -> Result<Markup, Problem> {
    let kinds = visit.registry.approval_kinds();
    let mut sections = Vec::new();
    for (kind, settling) in kinds.settling() {
        sections.push(section(visit, settling, &own(visit, kind).await?));
    }
    Ok(html! { @for section in sections { (section) } })
}

fn section(visit: &Visit, settling: &Settling, actions: &[Unsettled]) -> Markup {
    let buttons = html! {
        .row { @for choice in [&settling.happened, &settling.did_not_happen] { button name="outcome" value=(choice.value) { (choice.label) } } }
    };
    html! {
        @if !actions.is_empty() { h2 { (settling.heading) } p.dim { (settling.advice) } }
        @for action in actions {
            .card {
                h3 { (text::one_line(&action.summary)) }
                (field_list(action.fields.iter()))
                (form(visit, &format!("{}/{}", settling.path, action.id), buttons.clone()))
            }
        }
    }
}

/// Takes the form that was sent to `/console/PATH/ID`.
pub(crate) async fn settle(visit: &Visit, path: &str, id: &str) -> Answer {
    let kinds = visit.registry.approval_kinds();
    let found = kinds.settling().into_iter().find(|(_, settling)| settling.path == path);
    let (kind, settling) = found.ok_or_else(|| Problem::missing("page"))?;
    let outcome = visit.fields.text("outcome");
    let happened = outcome == settling.happened.value;
    let is_answer = happened || outcome == settling.did_not_happen.value;
    if !is_answer || own(visit, kind).await?.iter().all(|action| action.id != id) {
        return Err(Problem::missing(kind.wording().label));
    }
    visit.decisions().settle(kind, id, happened).await?;
    go_to("approvals")
}
