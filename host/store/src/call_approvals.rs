//! The approval of one call: pending, then approved, then used.

use haft_types::id;

use crate::{Approval, Store, StoreError, Stored, approvals};

const LAPSED: &str = "what the call would do has changed since it asked";

impl Store {
    /// The latest approval of this item that is pending, approved or rejected, and hasn't expired.
    pub async fn standing_approval(&self, item: &str) -> Result<Option<Approval>, StoreError> {
        let latest = sqlx::query_as(
            "SELECT * FROM approvals WHERE item = $1 AND expires_at > $2
                AND state IN ('pending', 'approved', 'rejected') ORDER BY id DESC LIMIT 1",
        );
        Ok(latest.bind(item).bind(id::now_ms()).fetch_optional(&self.pool).await?)
    }

    /// The approval that stands for the item and payload of `wanted`, or else `wanted`, newly
    /// queued. One for another payload lapses. `None` if its caller already has `most` waiting.
    pub async fn ask_for_call(
        &self,
        wanted: Approval,
        most: i64,
    ) -> Result<Option<Approval>, StoreError> {
        let mut transaction = self.begin_write().await?;
        let now = id::now_ms();
        let payload = &wanted.binding.payload_digest;
        let lapse = sqlx::query(
            "UPDATE approvals SET state = 'void', decided_by = '', decided_at = $4,
                reason = $3 || CASE WHEN state = 'pending' THEN ''
                    ELSE ', though ' || decided_by || ' had approved it' END
             WHERE item = $1 AND payload_digest <> $2 AND state IN ('pending', 'approved')",
        );
        let lapse = lapse.bind(&wanted.item).bind(payload).bind(LAPSED).bind(now);
        lapse.execute(&mut *transaction).await?;
        let standing = sqlx::query_as(
            "SELECT * FROM approvals WHERE item = $1 AND expires_at > $2 AND payload_digest = $3
                AND state IN ('pending', 'approved', 'rejected')",
        );
        let standing = standing.bind(&wanted.item).bind(now).bind(payload);
        let standing = standing.fetch_optional(&mut *transaction).await?;
        if standing.is_some() {
            transaction.commit().await?;
            return Ok(standing);
        }
        let waiting: i64 = sqlx::query_scalar(
            "SELECT COUNT(*) FROM approvals WHERE state = 'pending' AND kind = $1 AND issuer = $2
                AND subject = $3 AND expires_at > $4",
        )
        .bind(Approval::CALL)
        .bind(&wanted.binding.caller.issuer)
        .bind(&wanted.binding.caller.subject)
        .bind(now)
        .fetch_one(&mut *transaction)
        .await?;
        if waiting >= most {
            return Ok(None);
        }
        approvals::insert(&mut transaction, &wanted).await?;
        transaction.commit().await?;
        Ok(Some(wanted))
    }

    /// Returns whether it was undecided.
    pub async fn approve_call(&self, id: &str, by: &str) -> Result<bool, StoreError> {
        let mut transaction = self.begin_write().await?;
        let was_pending = approvals::decide(&mut transaction, id, "approved", by, "").await?;
        transaction.commit().await?;
        Ok(was_pending)
    }

    /// Returns whether the call with this `trace` is the one that gets to use it.
    pub async fn use_approval(&self, id: &str, trace: &str) -> Result<bool, StoreError> {
        self.move_approval(id, "approved", "used", trace).await
    }

    /// The last record of the call that used an approval up, while the audit log has it.
    pub async fn call_that_used(&self, approval: &Approval) -> Result<Option<Stored>, StoreError> {
        match approval.decision.as_ref().filter(|decision| !decision.used_by.is_empty()) {
            Some(decision) => Ok(self.trace(&decision.used_by).await?.pop()),
            None => Ok(None),
        }
    }

    /// For a call that did nothing after all.
    pub async fn return_approval(&self, id: &str) -> Result<bool, StoreError> {
        self.move_approval(id, "used", "approved", "").await
    }

    /// For a call that was stopped before it did anything, as it would have done something else.
    pub async fn lapse_approval(&self, id: &str) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE approvals SET state = 'void', decided_by = '', decided_at = $3,
                reason = $2 || ', though ' || decided_by || ' had approved it'
             WHERE id = $1",
        );
        update.bind(id).bind(LAPSED).bind(id::now_ms()).execute(&self.pool).await?;
        Ok(())
    }

    async fn move_approval(
        &self,
        id: &str,
        from: &str,
        to: &str,
        used_by: &str,
    ) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE approvals SET state = $3, used_by = $5
             WHERE id = $1 AND state = $2 AND expires_at > $4",
        );
        let update = update.bind(id).bind(from).bind(to).bind(id::now_ms()).bind(used_by);
        Ok(update.execute(&self.pool).await?.rows_affected() == 1)
    }
}
