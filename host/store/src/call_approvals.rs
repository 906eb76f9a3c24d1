//! The approval of one call: pending, then approved, then used.

use haft_types::id;

use crate::{Approval, Store, StoreError, approvals};

impl Store {
    /// The approval that stands for `wanted.item`, or else `wanted`, newly queued. `None` if its
    /// caller already has `most` waiting.
    pub async fn ask_for_call(
        &self,
        wanted: Approval,
        most: i64,
    ) -> Result<Option<Approval>, StoreError> {
        let mut transaction = self.begin_write().await?;
        let now = id::now_ms();
        let standing = sqlx::query_as(
            "SELECT * FROM approvals WHERE item = $1 AND expires_at > $2
                AND state IN ('pending', 'approved', 'rejected')",
        );
        let standing =
            standing.bind(&wanted.item).bind(now).fetch_optional(&mut *transaction).await?;
        if standing.is_some() {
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

    /// Returns whether this caller is the one who gets to use it.
    pub async fn use_approval(&self, id: &str) -> Result<bool, StoreError> {
        self.move_approval(id, "approved", "used").await
    }

    /// For a call that did nothing after all.
    pub async fn return_approval(&self, id: &str) -> Result<bool, StoreError> {
        self.move_approval(id, "used", "approved").await
    }

    async fn move_approval(&self, id: &str, from: &str, to: &str) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE approvals SET state = $3 WHERE id = $1 AND state = $2 AND expires_at > $4",
        );
        let update = update.bind(id).bind(from).bind(to).bind(id::now_ms());
        Ok(update.execute(&self.pool).await?.rows_affected() == 1)
    }
}
