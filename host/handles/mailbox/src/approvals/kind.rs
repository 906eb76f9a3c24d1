//! Queued drafts and unknown sends, as far as the state alone can tell of them.

use haft_sandbox::review::{
    ApprovalKind, Field, Outcome, OutcomeState, Review, SettleChoice, Settling, Unsettled, Wording,
};
use haft_store::{Approval, Store, StoreError};
use haft_types::{Asset, ToolError};
use serde_json::Value;

use super::{asset, detail::Detail, review};
use crate::store::{DraftState, DraftStore, SendStore};

const SETTLING: Settling = Settling {
    path: "sends",
    heading: "Sends with an unknown outcome",
    advice: "Haft never sends these again. Look for each in the server's log or ask its \
             recipient, so that its thread can be answered again.",
    happened: SettleChoice { value: "sent", label: "It was sent" },
    did_not_happen: SettleChoice { value: "unsent", label: "It was not sent" },
    doubt: "may or may not have gone",
    command: "haft mail unknown",
    event: "unknown_send",
    id_key: "draft",
};

/// The approvals that the mailbox capability queues: drafts of mail.
pub struct DraftApprovals;

#[async_trait::async_trait]
impl ApprovalKind for DraftApprovals {
    fn name(&self) -> &'static str {
        "draft"
    }

    fn wording(&self) -> &'static Wording {
        &review::WORDING
    }

    fn asset_kind(&self) -> &'static str {
        "mailboxes"
    }

    fn asset_of(&self, approval: &Approval) -> Option<Asset> {
        Some(asset(&Detail::of(approval).ok()?.account))
    }

    /// A message's id starts with its mailbox's name.
    fn asset_in_field(&self, name: &str, value: &Value) -> Option<Asset> {
        let (mailbox, _) = value.as_str().filter(|_| name == "message")?.split_once(':')?;
        Some(asset(mailbox))
    }

    fn review(&self, approval: &Approval) -> Result<Review, ToolError> {
        Ok(review::review(Detail::of(approval)?, approval.summary.clone()))
    }

    async fn download(
        &self,
        store: &Store,
        approval: &Approval,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(store.frozen(&approval.item).await?.map(|(_, message)| message))
    }

    async fn outcome(
        &self,
        store: &Store,
        approval: &Approval,
    ) -> Result<Option<Outcome>, StoreError> {
        let Some(draft) = store.draft(&approval.item).await? else { return Ok(None) };
        if let Some((person, edited)) = draft.replacement() {
            return Ok(Some(Outcome::Replaced { person: person.into(), item: edited.into() }));
        }
        let reached = |state, clause| Outcome::Reached { state, clause, note: draft.note.clone() };
        Ok(Some(match draft.state {
            DraftState::Sent => reached(OutcomeState::Done, "it was sent"),
            DraftState::Sending => reached(OutcomeState::UnderWay, "it is being sent"),
            DraftState::Unknown => reached(OutcomeState::Unknown, "its outcome is unknown"),
            DraftState::Open | DraftState::Rejected | DraftState::Closed => {
                reached(OutcomeState::NotDone, "it was not sent")
            }
        }))
    }

    fn settling(&self) -> Option<&'static Settling> {
        Some(&SETTLING)
    }

    async fn unsettled(&self, store: &Store) -> Result<Vec<Unsettled>, StoreError> {
        let sends = store.unknown_sends().await?.into_iter().map(|draft| Unsettled {
            fields: vec![
                Field::new("From", &draft.account),
                Field::new("Message-ID", draft.message_id),
                Field::new("Why", draft.note),
            ],
            id: draft.id,
            summary: draft.summary,
            owner: draft.holder.owner,
            tool: format!("{}.commit_draft", draft.holder.plugin),
            target: draft.account,
            created_at: draft.created_at,
        });
        Ok(sends.collect())
    }

    async fn settle(
        &self,
        store: &Store,
        draft: &str,
        sent: bool,
        person: &str,
    ) -> Result<String, ToolError> {
        let note = format!("{person} found that it was {}sent", if sent { "" } else { "not " });
        match store.settle_send(draft, sent, &note).await? {
            true => Ok(format!("Recorded that {note}.")),
            false => Err(ToolError::not_found(
                "no send with that id has an unknown outcome. `haft mail unknown` lists them.",
            )),
        }
    }
}
