//! Calls with an idempotency key. Whoever claims the key runs the call, and nobody else ever does.

use sqlx::{Any, any::AnyArguments, query::Query};

use crate::{Store, StoreError, dialect::lease_ms};

/// A result of up to this many bytes stays for as long as its key. It takes little more room than that.
const SMALL_RESULT: usize = 1024;

/// The call that has claimed a key.
pub struct KeyedCall {
    pub request: String,
    pub trace: String,
    /// Whether its process still gives signs of life.
    pub alive: bool,
    /// `None` until it has ended, and empty once the result was dropped to make room.
    pub result: Option<String>,
}

#[derive(Clone, Default)]
pub struct Key {
    pub realm: String,
    pub id: String,
}

impl Store {
    /// The key is its first two parameters, and `$3` is the trace id of the call that claims it.
    fn of_key(
        &self,
        statement: &'static str,
        key: &Key,
        trace: &str,
    ) -> Query<'static, Any, AnyArguments> {
        sqlx::query(self.timed(statement)).bind(&key.realm).bind(&key.id).bind(trace)
    }

    pub async fn keyed_call(&self, key: &Key) -> Result<Option<KeyedCall>, StoreError> {
        let find = sqlx::query_as(self.timed(
            "SELECT request, trace, alive_until - NOW, result FROM keyed_calls
             WHERE realm = $1 AND id = $2 AND (expires_at > SURE_TIME OR alive_until > NOW)",
        ));
        let row: Option<(String, String, i64, Option<String>)> =
            find.bind(&key.realm).bind(&key.id).fetch_optional(&self.pool).await?;
        Ok(row.map(|(request, trace, left, result)| KeyedCall {
            request,
            trace,
            // A longer lease was left by a process whose clock was ahead.
            alive: (1..=2 * lease_ms()).contains(&left),
            result,
        }))
    }

    /// Returns whether the key was free. It is on disk when this returns.
    pub async fn claim_key(
        &self,
        key: &Key,
        request: &str,
        trace: &str,
    ) -> Result<bool, StoreError> {
        let claim = "INSERT INTO keyed_calls (realm, id, trace, request, alive_until, expires_at)
             VALUES ($1, $2, $3, $4, NOW + $5, NOW + $6)
             ON CONFLICT (realm, id) DO UPDATE SET trace = $3, request = $4, result = NULL,
                up_to = NULL, alive_until = excluded.alive_until, expires_at = excluded.expires_at
             WHERE keyed_calls.expires_at <= SURE_TIME AND keyed_calls.alive_until <= NOW";
        let claim = self.of_key(claim, key, trace).bind(request).bind(lease_ms());
        Ok(claim
            .bind(self.retention.idempotency.as_ms())
            .execute(&self.pool)
            .await?
            .rows_affected()
            == 1)
    }

    pub async fn renew_key(&self, key: &Key, trace: &str) -> Result<(), StoreError> {
        let renew = "UPDATE keyed_calls SET alive_until = NOW + $4, expires_at = NOW + $5
             WHERE realm = $1 AND id = $2 AND trace = $3 AND result IS NULL";
        self.of_key(renew, key, trace)
            .bind(lease_ms())
            .bind(self.retention.idempotency.as_ms())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Keeps a call's result, and drops the oldest large results that then no longer fit.
    /// Their keys stay, so that a repeat still doesn't run.
    pub async fn settle_key(&self, key: &Key, trace: &str, result: &str) -> Result<(), StoreError> {
        let settle = |up_to: Option<i64>| {
            let settle = "UPDATE keyed_calls
                 SET result = $4, alive_until = 0, expires_at = NOW + $5, up_to = $6
                 WHERE realm = $1 AND id = $2 AND trace = $3";
            let lifetime = self.retention.idempotency.as_ms();
            self.of_key(settle, key, trace).bind(result).bind(lifetime).bind(up_to)
        };
        if result.len() <= SMALL_RESULT {
            settle(None).execute(&self.pool).await?;
            return Ok(());
        }
        let mut transaction = self.begin_write().await?;
        let before: i64 = sqlx::query_scalar(
            "SELECT COALESCE(MAX(up_to), 0) FROM keyed_calls WHERE up_to IS NOT NULL",
        )
        .fetch_one(&mut *transaction)
        .await?;
        let up_to = before + result.len() as i64;
        settle(Some(up_to)).execute(&mut *transaction).await?;
        let total = i64::try_from(self.retention.idempotency_size.0).unwrap_or(i64::MAX);
        sqlx::query("UPDATE keyed_calls SET result = '', up_to = NULL WHERE up_to <= $1")
            .bind(up_to - total)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// For a call that did nothing after all.
    pub async fn release_key(&self, key: &Key, trace: &str) -> Result<(), StoreError> {
        let release = "DELETE FROM keyed_calls WHERE realm = $1 AND id = $2 AND trace = $3";
        self.of_key(release, key, trace).execute(&self.pool).await?;
        Ok(())
    }
}
