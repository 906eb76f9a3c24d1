//! What became of an approval, and of the thing that it was for.

use haft_dispatch::{
    call_outcome,
    review::{Outcome, OutcomeState},
};
use haft_store::Approval;
use maud::{Markup, html};

use crate::{
    layout::prose,
    visit::{Problem, Visit},
};

pub(super) struct Verdict {
    pub tone: &'static str,
    /// A word or two, for a list.
    pub label: String,
    pub sentence: Markup,
}

fn tone(state: OutcomeState) -> &'static str {
    match state {
        OutcomeState::Done => "good",
        OutcomeState::UnderWay => "busy",
        OutcomeState::Unknown => "warn",
        OutcomeState::NotDone => "bad",
    }
}

/// The approval must no longer be pending.
pub(super) async fn of(visit: &Visit, approval: &Approval) -> Result<Verdict, Problem> {
    let said = |tone, label: &str, sentence: &str| Verdict {
        tone,
        label: label.into(),
        sentence: prose(sentence),
    };
    let Some(decision) = &approval.decision else {
        let sentence = "Nobody decided in time, so nothing was done. The agent can ask again.";
        return Ok(said("quiet", "expired", sentence));
    };
    let by = &decision.by;
    if let Some(outcome) = call_outcome(visit.store(), approval).await? {
        let sentence = html! {
            (prose(&format!("{by} approved it. {}", outcome.sentence)))
            @if let Some(trace) = outcome.trace.filter(|_| visit.person.may_view()) {
                " " a href={ "/console/calls/" (trace) } { "See the call" }
            }
        };
        return Ok(Verdict { tone: tone(outcome.state), label: outcome.label, sentence });
    }
    let reason = decision.reason.trim_end_matches('.');
    let kind = visit.registry.approval_kinds().find(approval)?;
    let outcome = match kind {
        Some(kind) => kind.outcome(visit.store(), approval).await?,
        None => None,
    };
    let wording = kind.map(|kind| kind.wording());
    Ok(match (&*decision.state, outcome.zip(wording)) {
        (_, Some((Outcome::Replaced { person, item }, wording))) => Verdict {
            tone: "quiet",
            label: format!("edited by {person}"),
            sentence: html! {
                (person) " replaced it with " a href={ "/console/approvals/" (item) } { "an edited " (wording.noun) } "."
            },
        },
        ("void", _) => said("bad", "void", &format!("This can no longer be approved: {reason}.")),
        ("rejected", _) => said("quiet", "rejected", &format!("{by} rejected it. {reason}")),
        (_, None) => said("quiet", "approved", &format!("{by} approved it.")),
        (_, Some((Outcome::Reached { state, clause, note }, wording))) => {
            let label = match state {
                OutcomeState::Done => wording.done.into(),
                OutcomeState::UnderWay => "under way".into(),
                OutcomeState::Unknown => "unknown".into(),
                OutcomeState::NotDone => format!("not {}", wording.done),
            };
            said(tone(state), &label, &format!("{by} approved it, and {clause}. {note}"))
        }
    })
}
