//! How long each kind of thing is kept.

use haft_types::{ByteSize, Span, id};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use sqlx::AssertSqlSafe;

use crate::{AuditPolicy, Store, StoreError};

const DAY: u64 = 86_400;

/// The `[retention]` table.
#[derive(Clone, Copy, Deserialize, PartialEq, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "retention")]
pub struct Retention {
    /// Audit records.
    pub audit: Span,
    /// The whole of a cut result, and a command's output.
    pub results: Span,
    /// Idempotency keys, and their results.
    pub idempotency: Span,
    /// Workflow runs and their evidence, after they have ended.
    pub runs: Span,
    /// What files held before a tool changed them.
    pub undo: Span,
    /// How much of that is kept in all. One call keeps at most a quarter of it.
    pub undo_size: ByteSize,
    /// Approvals, after they have expired.
    ///
    /// This, `tokens` and `drafts` count from the expiry so that a late caller is told what
    /// happened.
    pub approvals: Span,
    /// Tokens, after they have expired.
    pub tokens: Span,
    /// Drafts of mail and claims, after they have expired. At least 1d.
    #[serde(deserialize_with = "a_day_or_more")]
    pub drafts: Span,
    /// Plugins' stored values, from their last write. Without it, for ever.
    pub values: Option<Span>,
    /// Mail labels that Haft keeps, from their last write. Without it, for ever.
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
