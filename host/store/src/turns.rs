//! Queues in which processes take turns, first come first served.

use crate::{Store, StoreError, dialect::lease_ms};

impl Store {
    pub async fn join_queue(&self, queue: &str, ticket: &str) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        sqlx::query(self.timed("DELETE FROM turns WHERE alive_until <= NOW"))
            .execute(&mut *transaction)
            .await?;
        // A process that died while the clock was ahead would hold its place for as long as the jump.
        let shorten = "UPDATE turns SET alive_until = NOW + $1 WHERE alive_until > NOW + $1";
        sqlx::query(self.timed(shorten)).bind(lease_ms()).execute(&mut *transaction).await?;
        let join = self.timed(
            "INSERT INTO turns (ticket, queue, place, alive_until)
             VALUES ($1, $2, (SELECT COALESCE(MAX(place), 0) + 1 FROM turns WHERE queue = $2), NOW \
             + $3)",
        );
        sqlx::query(join)
            .bind(ticket)
            .bind(queue)
            .bind(lease_ms())
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn has_turn(&self, queue: &str, ticket: &str) -> Result<bool, StoreError> {
        let first = self.timed(
            "SELECT ticket FROM turns WHERE queue = $1 AND alive_until > NOW ORDER BY place LIMIT \
             1",
        );
        let first: Option<String> =
            sqlx::query_scalar(first).bind(queue).fetch_optional(&self.pool).await?;
        Ok(first.is_some_and(|first| first == ticket))
    }

    /// Returns whether it was still alive. One that has lapsed never comes back.
    pub async fn renew_ticket(&self, ticket: &str) -> Result<bool, StoreError> {
        let renew = self.timed(
            "UPDATE turns SET alive_until = NOW + $2 WHERE ticket = $1 AND alive_until > NOW",
        );
        let done = sqlx::query(renew).bind(ticket).bind(lease_ms()).execute(&self.pool).await?;
        Ok(done.rows_affected() == 1)
    }

    pub async fn leave_queue(&self, ticket: &str) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM turns WHERE ticket = $1").bind(ticket).execute(&self.pool).await?;
        Ok(())
    }
}
