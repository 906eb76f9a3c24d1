//! Committing a draft: it is sent, queued for a person, or refused.

use std::sync::Arc;

use haft_sandbox::{Destination, FlowQuestion, Passage, Ruling, review::ApprovalKind};
use haft_store::{Approval, Binding};
use haft_types::{ToolError, id};
use tokio::time::{Instant, timeout_at};

use super::{
    Author,
    check::{Verdict, check},
    destination::effect,
    frozen::Frozen,
    instant,
    marks::Marks,
    outcome::{Sent, outcome, too_slow, under_way},
    review,
    transmit::transmit,
    warnings,
};
use crate::{
    approvals::DraftApprovals,
    grant::MailboxGrant,
    session::Lease,
    store::{DraftState, DraftStore},
};

const KEPT: &str = "The draft is kept, so commit it again later";

impl Author {
    /// Answers by `deadline`, with what is known then.
    pub(crate) async fn commit(
        &self,
        draft: &str,
        may_send: bool,
        deadline: Instant,
    ) -> Result<Sent, ToolError> {
        let mut draft = self.load(draft).await?;
        let mut preface = String::new();
        while let Some((person, edited)) = draft.record.replacement() {
            preface =
                format!("{person} replaced it with an edited draft, and this is about that one. ");
            draft = self.load(edited).await?;
        }
        // An edit goes only when a person approves it.
        match self.send_or_queue(draft.into(), may_send && preface.is_empty(), deadline).await {
            Ok(mut sent) => {
                sent.summary.insert_str(0, &preface);
                Ok(sent)
            }
            Err(error) => Err(error.reworded(preface + &error.message)),
        }
    }

    async fn send_or_queue(
        &self,
        draft: Arc<Frozen>,
        may_send: bool,
        deadline: Instant,
    ) -> Result<Sent, ToolError> {
        if draft.record.state != DraftState::Open {
            return outcome(&self.grant, &draft, Some(deadline)).await;
        }
        draft
            .facts
            .envelope
            .recipients()
            .into_iter()
            .try_for_each(|address| self.grant.may_write_to(address))?;
        let warnings = warnings::all(&draft, &self.grant);
        // Without the right to send, a person sees it whoever it is for.
        let destination = if may_send { self.destination(&draft) } else { Destination::default() };
        let question =
            match self.gate_permit()?.send_or_ask(&destination, || effect(&draft)).await? {
                Ruling::Pass(Passage::Pretend) => {
                    return Err(ToolError::failed(
                        "the draft waits for a person's approval of this call.",
                    ));
                }
                Ruling::Pass(_) => None,
                Ruling::Ask(question) => Some(question),
            };
        if may_send && warnings.is_empty() && question.is_none() {
            return send(self.grant.clone(), draft, None, Some(deadline)).await;
        }

        let account = &self.grant.account;
        let mut lease = Lease::new(account.clone());
        let checked = timeout_at(deadline, fresh(&self.grant, &draft, &mut lease)).await;
        drop(lease);
        if checked.map_err(|_| too_slow(account, KEPT))??.is_some()
            && let Some(approval) =
                account.store()?.queue_draft(self.approval(&draft, question.as_ref())).await?
        {
            let mut why: Vec<_> =
                warnings.iter().take(10).map(|warning| format!(" {}", warning.message)).collect();
            why.extend(question.map(|question| format!(" {}.", question.reason("You have"))));
            let why = if may_send {
                why.concat()
            } else {
                format!(" This tool may draft, but not send.{}", why.concat())
            };
            return Err(ToolError::awaiting(
                &approval.id,
                format!(
                    "nothing was sent: the draft {} waits for a person, until {}.{why} Ask the \
                     user to run `haft approve {}`, which sends it. Don't write another draft.",
                    draft.record.id,
                    instant(approval.expires_at),
                    approval.id
                ),
            ));
        }
        outcome(&self.grant, &draft, Some(deadline)).await
    }

    pub(super) fn approval(&self, draft: &Frozen, question: Option<&FlowQuestion>) -> Approval {
        let mut detail = review::describe(draft, &self.grant);
        if let Some(question) = question {
            detail["flow"] = serde_json::json!(question);
        }
        let account = &self.grant.account;
        let now = id::now_ms();
        Approval {
            id: id::new(),
            kind: DraftApprovals.name().into(),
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
            detail: detail.to_string(),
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
        return outcome(&grant, &draft, None).await;
    }
    draft
        .facts
        .envelope
        .recipients()
        .into_iter()
        .try_for_each(|address| grant.may_write_to(address))?;
    send(grant, draft.into(), Some((approval.id, person.into())), None).await
}

/// In a task of its own: a call may be cancelled or time out, but a send must reach its end.
async fn send(
    grant: Arc<MailboxGrant>,
    draft: Arc<Frozen>,
    approval: Option<(String, String)>,
    deadline: Option<Instant>,
) -> Result<Sent, ToolError> {
    let sends = grant.account.sends.clone();
    // Dropped with the call. Until the task has gone ahead, that calls the send off.
    let (going_ahead, mut gone_ahead) = tokio::sync::oneshot::channel();
    let task = sends.spawn({
        let grant = grant.clone();
        let draft = draft.clone();
        async move { transmit(&grant, &draft, approval, going_ahead).await }
    });
    let ended = match deadline {
        Some(deadline) => timeout_at(deadline, task).await.ok(),
        None => Some(task.await),
    };
    let Some(ended) = ended else {
        // From here on it can't go ahead, so whether it has is certain.
        gone_ahead.close();
        let state = grant.account.store()?.draft(&draft.record.id).await?.map(|draft| draft.state);
        return match state {
            Some(DraftState::Open) if gone_ahead.try_recv().is_ok() => Err(under_way(&draft)),
            Some(DraftState::Open) => Err(too_slow(&grant.account, KEPT)),
            _ => outcome(&grant, &draft, deadline).await,
        };
    };
    ended.map_err(|_| {
        ToolError::failed(
            "Haft itself failed while sending. Preview the draft to see what became of it.",
        )
    })??;
    outcome(&grant, &draft, deadline).await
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
