//! How long each kind of thing is kept.

use haft_types::{ByteSize, Span, id};
use serde::{Deserialize, Deserializer, de::Error};
use sqlx::AssertSqlSafe;

use crate::{AuditPolicy, Store, StoreError};

const DAY: u64 = 86_400;

/// The `[retention]` table.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub audit: Span,
    pub results: Span,
    pub idempotency: Span,
    pub runs: Span,
    /// How long earlier contents of files are kept, and how much of them in all.
    pub undo: Span,
    pub undo_size: ByteSize,
    /// These three count from a thing's expiry, so that a late caller is told what became of it.
    pub approvals: Span,
    pub tokens: Span,
    #[serde(deserialize_with = "a_day_or_more")]
    pub drafts: Span,
    /// These two count from the last write. `None` is for ever.
    pub values: Option<Span>,
    pub labels: Option<Span>,
}

impl Default for Retention {
    fn default() -> Self {
        let week = Span::seconds(7 * DAY);
        Self {
            audit: Span::seconds(90 * DAY),
            results: Span::seconds(3600),
            idempotency: Span::seconds(DAY),
            runs: Span::seconds(90 * DAY),
            undo: week,
            undo_size: ByteSize::mib(256),
            approvals: week,
            tokens: week,
            drafts: week,
            values: None,
            labels: None,
        }
    }
}

fn a_day_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Span, D::Error> {
    Some(Span::deserialize(from)?).filter(|span| *span >= Span::seconds(DAY)).ok_or_else(|| {
        D::Error::custom("`drafts` must be at least \"1d\", as they keep a mail from going twice")
    })
}

impl Store {
    /// Removes all that has passed its retention. A send whose outcome is unknown stays until a
    /// person settles it.
    pub async fn prune(&self, policy: &AuditPolicy) -> Result<(), StoreError> {
        let Retention { approvals, tokens, drafts, .. } = self.retention;
        for (table, afterlife, condition) in [
            ("kept", 0, ""),
            ("keyed_calls", 0, "AND alive_until <= $1"),
            ("unlocks", 0, ""),
            ("runs", 0, ""),
            ("undo_steps", 0, ""),
            ("trigger_events", 0, ""),
            ("mail_labels", 0, ""),
            ("approvals", approvals.as_ms(), ""),
            ("tokens", tokens.as_ms(), ""),
            ("mail_claims", drafts.as_ms(), ""),
            ("mail_drafts", drafts.as_ms(), "AND state NOT IN ('sending', 'unknown')"),
        ] {
            let due = format!("FROM {table} WHERE expires_at <= $1 {condition}");
            let query = |sql| sqlx::query(AssertSqlSafe(sql)).bind(id::now_ms() - afterlife);
            // Looking first spares most starts a write.
            if query(format!("SELECT 1 {due} LIMIT 1")).fetch_optional(&self.pool).await?.is_some()
            {
                query(format!("DELETE {due}")).execute(&self.pool).await?;
            }
        }
        self.prune_values().await?;
        self.prune_audit(policy).await
    }
}
