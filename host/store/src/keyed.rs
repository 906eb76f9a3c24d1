//! Calls with an idempotency key. Whoever claims the key runs the call, and nobody else ever does.

use crate::{Store, StoreError, dialect::lease_ms};

pub struct KeyedCall {
    pub request: String,
    pub trace: String,
    /// Whether its process still gives signs of life.
    pub alive: bool,
    pub result: Option<String>,
}

impl Store {
    pub async fn keyed_call(&self, id: &str) -> Result<Option<KeyedCall>, StoreError> {
        let find = self.timed(
            "SELECT request, trace, alive_until - NOW, result FROM keyed_calls
             WHERE id = $1 AND (expires_at > NOW OR alive_until > NOW)",
        );
        let row: Option<(String, String, i64, Option<String>)> =
            sqlx::query_as(find).bind(id).fetch_optional(&self.pool).await?;
        Ok(row.map(|(request, trace, left, result)| KeyedCall {
            request,
            trace,
            alive: left > 0,
            result,
        }))
    }

    /// Returns whether the key was free. It is on disk when this returns.
    pub async fn claim_key(
        &self,
        id: &str,
        request: &str,
        trace: &str,
    ) -> Result<bool, StoreError> {
        let claim = self.timed(
            "INSERT INTO keyed_calls (id, request, trace, alive_until, expires_at)
             VALUES ($1, $2, $3, NOW + $4, NOW + $5)
             ON CONFLICT (id) DO UPDATE SET request = $2, trace = $3, result = NULL,
                alive_until = excluded.alive_until, expires_at = excluded.expires_at
             WHERE keyed_calls.expires_at <= NOW AND keyed_calls.alive_until <= NOW",
        );
        let claim = sqlx::query(claim).bind(id).bind(request).bind(trace).bind(lease_ms());
        let done = claim.bind(self.retention.idempotency.as_ms()).execute(&self.pool).await?;
        Ok(done.rows_affected() == 1)
    }

    pub async fn renew_key(&self, id: &str, trace: &str) -> Result<(), StoreError> {
        let renew = self.timed(
            "UPDATE keyed_calls SET alive_until = NOW + $3, expires_at = NOW + $4
             WHERE id = $1 AND trace = $2 AND result IS NULL",
        );
        let renew = sqlx::query(renew).bind(id).bind(trace).bind(lease_ms());
        renew.bind(self.retention.idempotency.as_ms()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn settle_key(&self, id: &str, trace: &str, result: &str) -> Result<(), StoreError> {
        let settle = self.timed(
            "UPDATE keyed_calls SET result = $3, alive_until = 0, expires_at = NOW + $4
             WHERE id = $1 AND trace = $2",
        );
        let settle = sqlx::query(settle).bind(id).bind(trace).bind(result);
        settle.bind(self.retention.idempotency.as_ms()).execute(&self.pool).await?;
        Ok(())
    }

    /// For a call that did nothing after all.
    pub async fn release_key(&self, id: &str, trace: &str) -> Result<(), StoreError> {
        let release = sqlx::query("DELETE FROM keyed_calls WHERE id = $1 AND trace = $2");
        release.bind(id).bind(trace).execute(&self.pool).await?;
        Ok(())
    }
}
