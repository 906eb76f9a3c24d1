//! The one attempt to send a draft. Its outcome goes into the state, where every caller reads it.

use haft_store::Store;
use haft_types::ToolError;
use tokio::sync::oneshot::Sender;

use super::{commit::fresh, filing::file, frozen::Frozen, instant};
use crate::{
    grant::MailboxGrant,
    session::Lease,
    smtp::{Smtp, Unsent},
    store::{Blocked, DraftState, DraftStore, Permit, SIGN_OF_LIFE, SendOrder, SendStore},
};

/// An error means that this attempt sent nothing. `approval` is its id, and who gave it.
/// `going_ahead` is told just before the message may go. If nobody listens any more, it doesn't.
pub(super) async fn transmit(
    grant: &MailboxGrant,
    draft: &Frozen,
    approval: Option<(String, String)>,
    going_ahead: Sender<()>,
) -> Result<(), ToolError> {
    let account = &grant.account;
    let store = grant.account.store()?;
    let envelope = &draft.facts.envelope;
    // Signing in comes first, so that the check is as late as it can be. Its verdict counts for more, though.
    let mut lease = Lease::new(account.clone());
    lease.take_seat().await;
    let smtp = Smtp::connect(account).await;
    let Some(marks) = fresh(grant, draft, &mut lease).await? else { return Ok(()) };
    let mut smtp = smtp.map_err(|error| {
        ToolError::new(error.code, format!("nothing was sent: {}", error.message))
    })?;

    if let Err(unsent) = smtp.envelope(&envelope.from, &envelope.recipients()).await {
        smtp.quit().await;
        return Err(refused(unsent));
    }
    if going_ahead.send(()).is_err() {
        return Err(ToolError::failed("the call ended before the mail was sent."));
    }
    let Some(permit) = begin(grant, draft, approval).await? else { return Ok(()) };
    let (state, note) = match while_alive(store, &permit, smtp.data(&draft.message)).await {
        Ok(answer) => (DraftState::Sent, format!("the server said \"{answer}\"")),
        Err(Unsent::Unknown(why)) => (DraftState::Unknown, why),
        Err(Unsent::Later(why)) => (DraftState::Open, why),
        Err(Unsent::Never(why)) => {
            store.end_send(&permit, DraftState::Closed, &why).await?;
            return Err(refused(Unsent::Never(why)));
        }
    };
    record(store, &permit, state, &note).await;
    if state == DraftState::Sent {
        smtp.quit().await;
        if let Err(error) = file(account, draft, &marks, &mut lease).await {
            record(store, &permit, state, &format!("{note}, but {error}")).await;
        }
    }
    Ok(())
}

fn refused(unsent: Unsent) -> ToolError {
    match unsent {
        Unsent::Never(why) => ToolError::failed(format!(
            "nothing was sent, to anyone: {why}. Correct that in a new draft."
        )),
        Unsent::Later(why) | Unsent::Unknown(why) => ToolError::unavailable(format!(
            "nothing was sent: {why}. The draft is kept, so commit it again later."
        )),
    }
}

/// `None` when the draft is no longer open.
async fn begin(
    grant: &MailboxGrant,
    draft: &Frozen,
    approval: Option<(String, String)>,
) -> Result<Option<Permit>, ToolError> {
    let store = grant.account.store()?;
    let thread = draft.facts.claim.iter().flat_map(|claim| &claim.thread);
    let seen: Vec<_> = thread.filter_map(|header| header.message_id.as_deref()).collect();
    let approval = approval.as_ref().map(|(id, person)| (&**id, &**person));
    let order = SendOrder {
        draft: &draft.record,
        seen_at: draft.facts.marks.at,
        seen: &seen,
        per_hour: grant.sends_per_hour,
        approval,
    };
    let alike =
        if draft.facts.claim.is_some() { "another draft for this thread" } else { "the same mail" };
    Err(match store.begin_send(order).await? {
        Ok(permit) => return Ok(Some(permit)),
        Err(Blocked::NotOpen) => return Ok(None),
        Err(Blocked::NotPending) => ToolError::conflict(
            "nothing was sent, as this approval is no longer pending. See `haft approvals`.",
        ),
        Err(Blocked::Rate { until }) => ToolError::denied(format!(
            "nothing was sent: the grant allows {} an hour, and they are used up. The draft is \
             kept, so commit it again after {}.",
            grant.sends_per_hour,
            instant(until + 1000)
        )),
        Err(Blocked::Rival(rival)) => match rival.state {
            DraftState::Sent => {
                store
                    .close_draft(
                        &draft.record.id,
                        &format!("{alike} was sent at {}", instant(rival.started_at.unwrap_or(0))),
                    )
                    .await?;
                return Ok(None);
            }
            DraftState::Sending => ToolError::conflict(format!(
                "nothing was sent, as {alike} is being sent now. Read the thread again."
            )),
            _ => ToolError::conflict(format!(
                "nothing was sent, as {alike} may have gone already: its outcome is unknown. Ask \
                 the user to settle it; `haft mail unknown` lists it."
            )),
        },
    })
}

/// Tells other processes that this one hasn't died.
async fn while_alive<T>(store: &Store, permit: &Permit, work: impl Future<Output = T>) -> T {
    let signs = async {
        loop {
            tokio::time::sleep(SIGN_OF_LIFE).await;
            let _ = store.still_sending(permit).await;
        }
    };
    tokio::select! {
        result = work => result,
        never = signs => never,
    }
}

/// If this never succeeds, the draft stays `sending`, which reads as unknown. It is not sent again.
async fn record(store: &Store, permit: &Permit, state: DraftState, note: &str) {
    for _ in 0..3 {
        match store.end_send(permit, state, note).await {
            Ok(()) => return,
            Err(error) => {
                tracing::warn!("can't record that a mail's state is {}: {error}", state.as_str())
            }
        }
    }
}
