//! What a commit answers: what became of the draft, or that this isn't known yet.

use std::time::Duration;

use haft_types::{Code, ToolError};
use serde::Serialize;
use tokio::time::Instant;

use super::{frozen::Frozen, instant};
use crate::{
    account::Account,
    address::Address,
    grant::MailboxGrant,
    store::{DraftRecord, DraftState, DraftStore},
};

const POLL: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub(crate) struct Sent {
    pub summary: String,
    draft: String,
    state: &'static str,
    message_id: String,
    recipients: Vec<Address>,
    sent_at: String,
}

/// What became of a draft that is no longer open. It is the same for every caller, however late.
/// It waits for a send that is under way, until `deadline`.
pub(super) async fn outcome(
    grant: &MailboxGrant,
    draft: &Frozen,
    deadline: Option<Instant>,
) -> Result<Sent, ToolError> {
    let record = loop {
        match grant.account.store()?.draft(&draft.record.id).await? {
            Some(DraftRecord { state: DraftState::Sending, .. }) => {
                if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return Err(under_way(draft));
                }
                tokio::time::sleep(POLL).await;
            }
            record => break record.unwrap_or_else(|| draft.record.clone()),
        }
    };
    let DraftRecord { id, note, .. } = &record;
    match record.state {
        DraftState::Sent => {
            let recipients: Vec<_> =
                draft.facts.envelope.recipients().into_iter().cloned().collect();
            let names = recipients.iter().map(Address::as_str).collect::<Vec<_>>().join(", ");
            let sent_at = instant(record.started_at.unwrap_or(0));
            Ok(Sent {
                summary: format!("Sent to {names} at {sent_at}; {note}."),
                draft: record.id,
                state: "sent",
                message_id: record.message_id,
                recipients,
                sent_at,
            })
        }
        DraftState::Open | DraftState::Sending => Err(ToolError::unavailable(format!(
            "nothing was sent: {note}. The draft is kept, so commit it again later."
        ))),
        DraftState::Unknown => Err(ToolError::lost_answer(
            Code::Failed,
            &format!("the outcome is unknown: {note}."),
            &format!(
                "So Haft will never send the mail again, and you must not write another. Ask the \
                 user to find out, and to run `haft mail settle {id} sent` or `… unsent`."
            ),
        )),
        DraftState::Rejected if note.is_empty() => {
            Err(ToolError::denied("a person rejected this draft. Ask the user what to change."))
        }
        DraftState::Rejected => Err(ToolError::denied(format!(
            "a person rejected this draft: {}. Write a new one only if that can be put right.",
            note.trim_end_matches('.')
        ))),
        DraftState::Closed => {
            let next = if draft.facts.claim.is_some() {
                "Read the thread and claim it again before you write a new one"
            } else {
                "Write a new one if it is still wanted"
            };
            Err(ToolError::conflict(format!(
                "this draft was not sent, and can't be: {note}. {next}."
            )))
        }
    }
}

/// The error for a call whose `wait` ran out before anything could be sent. `next` says what to do.
pub(crate) fn too_slow(account: &Account, next: &str) -> ToolError {
    ToolError::unavailable(format!(
        "nothing was sent, as the mail servers took more than {}. {next}. If they are always this \
         slow, the operator can raise the mailbox's `wait`.",
        account.wait
    ))
}

/// The error for a call whose `wait` ran out while the message was on its way.
pub(super) fn under_way(draft: &Frozen) -> ToolError {
    let id = &draft.record.id;
    ToolError::lost_answer(
        Code::Failed,
        &format!("the draft {id} is still being sent, and the server hasn't answered yet."),
        "Don't write another. Commit the same draft again to learn the result: that never sends \
         it twice.",
    )
}
