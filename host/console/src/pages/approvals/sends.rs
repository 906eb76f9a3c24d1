//! Mail that may or may not have gone.

use haft_store::mail::DraftRecord;
use haft_types::text;
use maud::{Markup, html};

use crate::{
    layout::{fact, form},
    visit::{Answer, Problem, Visit, go_to},
};

async fn own(visit: &Visit) -> Result<Vec<DraftRecord>, Problem> {
    let mut unknown = visit.store().unknown_sends().await?;
    unknown.retain(|draft| {
        let mailboxes = visit.registry.mailboxes_at(&draft.holder.plugin, &draft.account);
        visit.person.may_approve(&format!("{}.commit_draft", draft.holder.plugin))
            && mailboxes.iter().any(|name| visit.person.has_mailbox(name))
    });
    Ok(unknown)
}

pub(super) async fn section(visit: &Visit) -> Result<Markup, Problem> {
    let unknown = own(visit).await?;
    let buttons = html! { .row { button name="outcome" value="sent" { "It was sent" } button name="outcome" value="unsent" { "It was not sent" } } };
    Ok(html! {
        @if !unknown.is_empty() {
            h2 { "Sends with an unknown outcome" }
            p.dim { "Haft never sends these again. Look for each in the server's log or ask its recipient, so that its thread can be answered again." }
        }
        @for draft in &unknown {
            .card {
                h3 { (text::one_line(&draft.summary)) }
                dl { (fact("From", &draft.account)) (fact("Message-ID", &draft.message_id)) (fact("Why", &text::one_line(&draft.note))) }
                (form(visit, &format!("sends/{}", draft.id), buttons.clone()))
            }
        }
    })
}

pub(crate) async fn settle(visit: &Visit, draft: &str) -> Answer {
    let outcome = visit.fields.text("outcome");
    if !matches!(outcome, "sent" | "unsent")
        || own(visit).await?.iter().all(|known| known.id != draft)
    {
        return Err(Problem::missing("send"));
    }
    visit.decisions().settle(draft, outcome == "sent").await?;
    go_to("approvals")
}
