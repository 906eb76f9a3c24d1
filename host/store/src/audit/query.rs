//! Reading records.

use super::Stored;
use crate::{Store, StoreError};

impl Store {
    /// The newest `limit` records, oldest first.
    pub async fn recent_audit(&self, limit: u32) -> Result<Vec<Stored>, StoreError> {
        let newest =
            sqlx::query_as("SELECT * FROM audit ORDER BY at DESC, chain DESC, seq DESC LIMIT $1")
                .bind(i64::from(limit));
        let mut records = newest.fetch_all(&self.pool).await?;
        records.reverse();
        Ok(records)
    }

    /// The records with one trace id, oldest first.
    pub async fn trace(&self, id: &str) -> Result<Vec<Stored>, StoreError> {
        Ok(sqlx::query_as("SELECT * FROM audit WHERE trace = $1 ORDER BY at, chain, seq")
            .bind(id)
            .fetch_all(&self.pool)
            .await?)
    }
}
