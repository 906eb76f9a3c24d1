//! Small facts that every process must see alike.

use sqlx::AssertSqlSafe;

use crate::{Store, StoreError, dialect::placeholders};

impl Store {
    /// The key with this name. The first process to ask supplies it.
    pub async fn shared_key(&self, name: &str, fresh: &[u8]) -> Result<Vec<u8>, StoreError> {
        sqlx::query("INSERT INTO shared_keys (name, key) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(name)
            .bind(fresh)
            .execute(&self.pool)
            .await?;
        let key = sqlx::query_scalar("SELECT key FROM shared_keys WHERE name = $1").bind(name);
        Ok(key.fetch_one(&self.pool).await?)
    }

    pub async fn count_write(&self, subject: &str) -> Result<(), StoreError> {
        let count = sqlx::query(
            "INSERT INTO write_counts (subject, writes) VALUES ($1, 1)
             ON CONFLICT (subject) DO UPDATE SET writes = write_counts.writes + 1",
        );
        count.bind(subject).execute(&self.pool).await?;
        Ok(())
    }

    /// It grows with each write to any of them.
    pub async fn writes_to(&self, subjects: &[String]) -> Result<i64, StoreError> {
        if subjects.is_empty() {
            return Ok(0);
        }
        let sum = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT CAST(COALESCE(SUM(writes), 0) AS BIGINT) FROM write_counts WHERE subject IN \
             ({})",
            placeholders(1..subjects.len() + 1)
        )));
        Ok(subjects
            .iter()
            .fold(sum, |sum, subject| sum.bind(subject))
            .fetch_one(&self.pool)
            .await?)
    }
}
