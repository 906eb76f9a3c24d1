//! The tokens that Haft issues itself.

use haft_types::id;
use sqlx::{Row, any::AnyRow};

use crate::{Store, StoreError, clock::MOST_SKEW};

#[derive(Clone, Debug)]
pub struct Token {
    pub id: String,
    pub audience: String,
    pub subject: String,
    pub role: String,
    pub created_at: i64,
    pub expires_at: i64,
    pub revoked_at: Option<i64>,
}

impl Token {
    /// Whether it was issued in the future, by a clock that was ahead. It would outlast its lifetime.
    pub fn is_postdated(&self) -> bool {
        self.created_at > id::now_ms() + MOST_SKEW
    }
}

impl Store {
    pub async fn add_token(&self, token: &Token, digest: &str) -> Result<(), StoreError> {
        Ok(insert(&self.pool, token, digest).await?)
    }

    /// Revokes the token `old` and adds `new`, or does neither if `old` was revoked already.
    pub async fn exchange_token(
        &self,
        old: &str,
        new: &Token,
        digest: &str,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        if revoke(&mut *transaction, old).await? {
            insert(&mut *transaction, new, digest).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn token(&self, digest: &str) -> Result<Option<Token>, StoreError> {
        let token = sqlx::query_as("SELECT * FROM tokens WHERE digest = $1").bind(digest);
        Ok(token.fetch_optional(&self.pool).await?)
    }

    /// Oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>, StoreError> {
        Ok(sqlx::query_as("SELECT * FROM tokens ORDER BY id").fetch_all(&self.pool).await?)
    }

    /// Returns whether it had not yet been revoked.
    pub async fn revoke_token(&self, token: &str) -> Result<bool, StoreError> {
        Ok(revoke(&self.pool, token).await?)
    }
}

async fn insert(
    executor: impl sqlx::Executor<'_, Database = sqlx::Any>,
    token: &Token,
    digest: &str,
) -> sqlx::Result<()> {
    let insert = sqlx::query(
        "INSERT INTO tokens (id, digest, audience, subject, role, created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    );
    let texts = [&*token.id, digest, &token.audience, &token.subject, &token.role];
    let insert = texts.into_iter().fold(insert, |insert, text| insert.bind(text));
    insert.bind(token.created_at).bind(token.expires_at).execute(executor).await.map(drop)
}

async fn revoke(
    executor: impl sqlx::Executor<'_, Database = sqlx::Any>,
    token: &str,
) -> sqlx::Result<bool> {
    let revoke =
        sqlx::query("UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
    Ok(revoke.bind(token).bind(id::now_ms()).execute(executor).await?.rows_affected() == 1)
}

impl sqlx::FromRow<'_, AnyRow> for Token {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            audience: row.try_get("audience")?,
            subject: row.try_get("subject")?,
            role: row.try_get("role")?,
            created_at: row.try_get("created_at")?,
            expires_at: row.try_get("expires_at")?,
            revoked_at: row.try_get("revoked_at")?,
        })
    }
}
