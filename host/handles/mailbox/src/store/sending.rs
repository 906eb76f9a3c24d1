//! At most once: the transaction that lets one process send a draft, and what follows it.

use std::time::Duration;

use haft_store::{Store, StoreError, approvals, sqlx};
use haft_types::id;

use super::{DraftRecord, DraftState};

/// How often a sender says that it is still at work.
pub const SIGN_OF_LIFE: Duration = Duration::from_secs(1);

/// After this long without a sign, others take the outcome to be unknown. The sender can still report it.
pub(super) const PRESUMED_DEAD_MS: i64 = 6000;

const HOUR_MS: i64 = 3_600_000;

pub struct SendOrder<'a> {
    pub draft: &'a DraftRecord,
    /// When its author last saw the mailbox, and the Message-IDs that they saw in the thread.
    pub seen_at: i64,
    pub seen: &'a [&'a str],
    pub per_hour: u32,
    /// The approval to use up, and who gave it.
    pub approval: Option<(&'a str, &'a str)>,
}

/// Proof that `sending` is on the disk, and that no other process has the same.
pub struct Permit {
    draft: String,
    approval: Option<String>,
}

pub enum Blocked {
    /// Another process has sent it, or it was closed.
    NotOpen,
    /// The approval was decided in the meantime.
    NotPending,
    /// Another draft on the same topic went first, or may have.
    Rival(Box<DraftRecord>),
    /// The hour's sends are used up until then.
    Rate { until: i64 },
}

/// Records the sending of drafts in the state.
#[easy_ext::ext(SendStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn begin_send(
        &self,
        order: SendOrder<'_>,
    ) -> Result<Result<Permit, Blocked>, StoreError> {
        let mut transaction = self.begin_write().await?;
        let draft = order.draft;
        let now = id::now_ms();
        let begin = sqlx::query(
            "UPDATE mail_drafts SET state = 'sending', started_at = $2, alive_at = $2
             WHERE id = $1 AND state = 'open'",
        );
        if begin.bind(&draft.id).bind(now).execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(Err(Blocked::NotOpen));
        }

        let rivals: Vec<DraftRecord> = sqlx::query_as(
            "SELECT * FROM mail_drafts WHERE account = $2 AND id <> $1
                AND (state IN ('sending', 'unknown') OR (state = 'sent' AND alive_at >= $3))
                AND id IN (SELECT draft FROM mail_topics
                           WHERE topic IN (SELECT topic FROM mail_topics WHERE draft = $1))",
        )
        .bind(&draft.id)
        .bind(&draft.account)
        .bind(order.seen_at)
        .fetch_all(&mut *transaction)
        .await?;
        if let Some(rival) =
            rivals.into_iter().find(|rival| !order.seen.contains(&&*rival.message_id))
        {
            return Ok(Err(Blocked::Rival(rival.into())));
        }

        let oldest_that_counts: Option<i64> = sqlx::query_scalar(
            "SELECT started_at FROM mail_drafts
             WHERE account = $1 AND plugin = $2 AND started_at > $3 AND started_at <= $6 AND id <> $4
             ORDER BY started_at DESC LIMIT 1 OFFSET $5",
        )
        .bind(&draft.account)
        .bind(&draft.holder.plugin)
        .bind(now - HOUR_MS)
        .bind(&draft.id)
        .bind(i64::from(order.per_hour) - 1)
        // A later one was sent while the clock was ahead, and would count until that date.
        .bind(now + HOUR_MS)
        .fetch_optional(&mut *transaction)
        .await?;
        if let Some(started_at) = oldest_that_counts {
            return Ok(Err(Blocked::Rate { until: started_at + HOUR_MS }));
        }

        match order.approval {
            Some((id, by)) => {
                if !approvals::decide(&mut transaction, id, "approved", by, "").await? {
                    return Ok(Err(Blocked::NotPending));
                }
            }
            None => {
                approvals::void_for(&mut transaction, &draft.id, "it no longer needed approval")
                    .await?
            }
        }
        transaction.commit().await?;
        Ok(Ok(Permit {
            draft: draft.id.clone(),
            approval: order.approval.map(|(id, _)| id.into()),
        }))
    }

    async fn still_sending(&self, permit: &Permit) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE mail_drafts SET alive_at = $2 WHERE id = $1");
        update.bind(&permit.draft).bind(id::now_ms()).execute(self.pool()).await?;
        Ok(())
    }

    /// Records how a send ended. `Open` is for a server that said "not now": the draft and its
    /// approval can then be used again.
    async fn end_send(
        &self,
        permit: &Permit,
        state: DraftState,
        note: &str,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        let unsent = matches!(state, DraftState::Open | DraftState::Closed);
        sqlx::query(
            "UPDATE mail_drafts SET state = $2, note = $3, alive_at = $4,
                started_at = CASE WHEN $5 THEN NULL ELSE started_at END
             WHERE id = $1",
        )
        .bind(&permit.draft)
        .bind(state.as_str())
        .bind(note)
        .bind(id::now_ms())
        .bind(unsent)
        .execute(&mut *transaction)
        .await?;
        if let (DraftState::Open, Some(approval)) = (state, &permit.approval) {
            sqlx::query(
                "UPDATE approvals SET state = 'pending', decided_by = '', decided_at = NULL WHERE \
                 id = $1",
            )
            .bind(approval)
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Oldest first.
    async fn unknown_sends(&self) -> Result<Vec<DraftRecord>, StoreError> {
        let unsettled = sqlx::query_as(
            "SELECT * FROM mail_drafts WHERE state IN ('sending', 'unknown') ORDER BY id",
        );
        let mut drafts: Vec<DraftRecord> = unsettled.fetch_all(self.pool()).await?;
        drafts.retain(|draft| draft.state == DraftState::Unknown);
        Ok(drafts)
    }

    /// Takes a person's word on a send whose outcome is unknown. Returns whether it was such a one.
    async fn settle_send(&self, id: &str, sent: bool, note: &str) -> Result<bool, StoreError> {
        let state = if sent { DraftState::Sent } else { DraftState::Closed };
        let update = sqlx::query(
            "UPDATE mail_drafts SET state = $2, note = $3, alive_at = $4
             WHERE id = $1 AND (state = 'unknown' OR (state = 'sending' AND alive_at <= $5))",
        );
        let now = id::now_ms();
        let update =
            update.bind(id).bind(state.as_str()).bind(note).bind(now).bind(now - PRESUMED_DEAD_MS);
        Ok(update.execute(self.pool()).await?.rows_affected() == 1)
    }
}
