//! Committing a draft: it is sent, queued for a person, or refused.

use std::{sync::Arc, time::Duration};

use haft_store::{
    Approval, Binding,
    mail::{DraftRecord, DraftState},
};
use haft_types::{Code, ToolError, id};
use serde::Serialize;

use super::{
    Author,
    check::{Verdict, check},
    frozen::Frozen,
    instant,
    marks::Marks,
    review,
    transmit::transmit,
    warnings,
};
use crate::{address::Address, grant::MailboxGrant, session::Lease};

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

impl Author {
    pub(crate) async fn commit(&self, draft: &str, may_send: bool) -> Result<Sent, ToolError> {
        let (mut draft, mut preface) = (self.load(draft).await?, String::new());
        while let Some((person, edited)) = draft.record.replacement() {
            preface =
                format!("{person} replaced it with an edited draft, and this is about that one. ");
            draft = self.load(edited).await?;
        }
        // An edit goes only when a person approves it.
        match self.send_or_queue(draft.into(), may_send && preface.is_empty()).await {
            Ok(sent) => Ok(Sent { summary: preface + &sent.summary, ..sent }),
            Err(error) => Err(ToolError::new(error.code, preface + &error.message)),
        }
    }

    async fn send_or_queue(&self, draft: Arc<Frozen>, may_send: bool) -> Result<Sent, ToolError> {
        if draft.record.state != DraftState::Open {
            return outcome(&self.grant, &draft).await;
        }
        draft
            .facts
            .envelope
            .recipients()
            .into_iter()
            .try_for_each(|address| self.grant.may_write_to(address))?;
        let warnings = warnings::all(&draft, &self.grant);
        if may_send && warnings.is_empty() {
            return send(self.grant.clone(), draft, None).await;
        }

        let account = &self.grant.account;
        if fresh(&self.grant, &draft, &mut Lease::new(account.clone())).await?.is_some()
            && let Some(approval) = account.store()?.queue_draft(self.approval(&draft)).await?
        {
            let why: Vec<_> =
                warnings.iter().take(10).map(|warning| format!(" {}", warning.message)).collect();
            let why = if may_send {
                why.concat()
            } else {
                format!(" This tool may draft, but not send.{}", why.concat())
            };
            return Err(ToolError::new(
                Code::ApprovalRequired,
                format!(
                    "nothing was sent: the draft {} waits for a person, until {}.{why} Ask the \
                     user to run `haft approve {}`, which sends it. Don't write another draft.",
                    draft.record.id,
                    instant(approval.expires_at),
                    approval.id
                ),
            ));
        }
        outcome(&self.grant, &draft).await
    }

    pub(super) fn approval(&self, draft: &Frozen) -> Approval {
        let (account, now) = (&self.grant.account, id::now_ms());
        Approval {
            id: id::new(),
            kind: Approval::DRAFT.into(),
            item: draft.record.id.clone(),
            binding: Binding {
                caller: (*self.caller).clone(),
                tool: format!("{}.{}", self.origin.plugin, self.origin.tool),
                plugin_digest: self.origin.digest.clone(),
                grant_digest: self.grant.digest.clone(),
                payload_digest: draft.facts.seal.clone(),
            },
            setup: account.setup.source.clone(),
            summary: draft.record.summary.clone(),
            detail: review::describe(draft, &self.grant).to_string(),
            created_at: now,
            expires_at: now + account.lifetime.as_ms(),
            decision: None,
        }
    }
}

/// An approval, and the very draft that it is for.
pub(super) async fn queued(
    grant: &MailboxGrant,
    approval: &str,
) -> Result<(Approval, Frozen), ToolError> {
    let store = grant.account.store()?;
    let gone = || ToolError::not_found("its draft is no longer in Haft's state.");
    let approval = store.approval(approval).await?.ok_or_else(gone)?;
    let draft = Frozen::load(store, store.draft(&approval.item).await?.ok_or_else(gone)?).await?;
    if draft.facts.seal != approval.binding.payload_digest {
        return Err(ToolError::conflict("the draft is not the one that was queued. Reject it."));
    }
    Ok((approval, draft))
}

/// Sends what a person approved. The caller has checked the plugin and the grant.
pub(crate) async fn approve(
    grant: Arc<MailboxGrant>,
    approval: &str,
    person: &str,
) -> Result<Sent, ToolError> {
    let (approval, draft) = queued(&grant, approval).await?;
    if draft.record.state != DraftState::Open {
        return outcome(&grant, &draft).await;
    }
    draft
        .facts
        .envelope
        .recipients()
        .into_iter()
        .try_for_each(|address| grant.may_write_to(address))?;
    send(grant, draft.into(), Some((approval.id, person.into()))).await
}

/// In a task of its own: a call may be cancelled or time out, but a send must reach its end.
async fn send(
    grant: Arc<MailboxGrant>,
    draft: Arc<Frozen>,
    approval: Option<(String, String)>,
) -> Result<Sent, ToolError> {
    let sends = grant.account.sends.clone();
    // Dropped with the call. Until `sending` is recorded, that calls the send off.
    let (_waiting, wanted) = tokio::sync::oneshot::channel::<()>();
    let task = sends.spawn({
        let (grant, draft) = (grant.clone(), draft.clone());
        async move { transmit(&grant, &draft, approval, wanted).await }
    });
    task.await.map_err(|_| {
        ToolError::failed(
            "Haft itself failed while sending. Preview the draft to see what became of it.",
        )
    })??;
    outcome(&grant, &draft).await
}

/// The mailbox's marks, if the draft may still go. If not, it is no longer open.
pub(super) async fn fresh(
    grant: &MailboxGrant,
    draft: &Frozen,
    lease: &mut Lease,
) -> Result<Option<Marks>, ToolError> {
    match async { check(draft, grant, lease.fresh().await?).await }.await {
        Ok(Verdict::Fresh(marks)) => Ok(Some(marks)),
        // If another process has just sent it, this changes nothing, and its result stands.
        Ok(Verdict::Stale(reason)) => {
            Ok(grant.account.store()?.close_draft(&draft.record.id, &reason).await.map(|_| None)?)
        }
        Err(error) => Err(ToolError::conflict(format!(
            "nothing was sent, as the mailbox couldn't be checked: {}. The draft is kept, so \
             commit it again later.",
            error.message.trim_end_matches('.')
        ))),
    }
}

/// What became of a draft that is no longer open. It is the same for every caller, however late.
async fn outcome(grant: &MailboxGrant, draft: &Frozen) -> Result<Sent, ToolError> {
    let record = loop {
        match grant.account.store()?.draft(&draft.record.id).await? {
            Some(DraftRecord { state: DraftState::Sending, .. }) => tokio::time::sleep(POLL).await,
            record => break record.unwrap_or_else(|| draft.record.clone()),
        }
    };
    let DraftRecord { id, note, .. } = &record;
    match record.state {
        DraftState::Sent => {
            let recipients: Vec<_> =
                draft.facts.envelope.recipients().into_iter().cloned().collect();
            let (names, sent_at) = (
                recipients.iter().map(Address::as_str).collect::<Vec<_>>().join(", "),
                instant(record.started_at.unwrap_or(0)),
            );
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
        DraftState::Unknown => Err(ToolError::failed(format!(
            "the outcome is unknown: {note}. {} So Haft will never send the mail again, and you \
             must not write another. Ask the user to find out, and to run `haft mail settle {id} \
             sent` or `… unsent`.",
            ToolError::MAY_HAVE_ACTED
        ))),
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
