//! Hidden tools that are open to one caller for a while.

use haft_types::{Span, id};

use crate::{Store, StoreError, clock::MOST_SKEW};

#[derive(Clone, Debug, PartialEq)]
pub struct Unlock {
    pub issuer: String,
    pub subject: String,
    /// `PLUGIN.tool`.
    pub tool: String,
    pub expires_at: i64,
}

impl Unlock {
    /// The longest that one lasts.
    pub const LONGEST: Span = Span::seconds(86_400);
}

impl Store {
    /// It replaces an earlier one, so one that has expired locks the tool again.
    pub async fn unlock(&self, realm: &str, unlock: &Unlock) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO unlocks (realm, issuer, subject, tool, expires_at) VALUES ($1, $2, $3, \
             $4, $5)
             ON CONFLICT (realm, issuer, subject, tool) DO UPDATE SET expires_at = $5",
        )
        .bind(realm)
        .bind(&unlock.issuer)
        .bind(&unlock.subject)
        .bind(&unlock.tool)
        .bind(unlock.expires_at)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Those that hold now. One that would last too long was made while a clock was ahead, and is left out.
    pub async fn unlocks(&self, realm: &str) -> Result<Vec<Unlock>, StoreError> {
        let rows = sqlx::query_as(
            "SELECT issuer, subject, tool, expires_at FROM unlocks WHERE realm = $1 AND \
             expires_at > $2 AND expires_at <= $3
             ORDER BY issuer, subject, tool",
        );
        let now = id::now_ms();
        let latest = now + Unlock::LONGEST.as_ms() + MOST_SKEW;
        let rows = rows.bind(realm).bind(now).bind(latest).fetch_all(&self.pool).await?;
        let unlock =
            |(issuer, subject, tool, expires_at)| Unlock { issuer, subject, tool, expires_at };
        Ok(rows.into_iter().map(unlock).collect())
    }
}
