//! Actions that may or may not have happened, and the forms that settle them.

use haft_dispatch::review::{Settling, Unsettled};
use haft_types::{Code, ToolError, text};
use maud::{Markup, html};

use super::review::field_list;
use crate::{
    forms::form,
    visit::{Answer, Problem, Visit, go_to},
};

fn may_settle(visit: &Visit, action: &Unsettled) -> bool {
    let assets = visit.registry.assets_of_unsettled(action);
    visit.person.may_approve(&action.tool) && assets.iter().any(|asset| visit.person.has(&asset))
}

pub(super) async fn sections(visit: &Visit) -> Result<Markup, Problem> {
    let kinds = visit.registry.approval_kinds();
    let mut sections = Vec::new();
    for (kind, settling) in kinds.settling() {
        let mut actions = kind.unsettled(visit.store()).await?;
        actions.retain(|action| may_settle(visit, action));
        sections.push(section(visit, settling, &actions));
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
    let too_late = || {
        let why = "your answer was not recorded, as its outcome is no longer unknown. Someone has \
                   settled it in the meantime.";
        Problem::from(ToolError::conflict(why))
    };
    let all = kind.unsettled(visit.store()).await?;
    let action = all.iter().find(|action| action.id == id).ok_or_else(too_late)?;
    if !is_answer || !may_settle(visit, action) {
        return Err(Problem::missing(kind.wording().label));
    }
    match visit.decisions().settle(kind, id, happened).await {
        Ok(_) => go_to("approvals"),
        Err(error) if error.code == Code::NotFound => Err(too_late()),
        Err(error) => Err(error.into()),
    }
}
