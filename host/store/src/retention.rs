//! How long each kind of thing is kept.

use haft_types::{ByteSize, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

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
    /// How much of those results is kept in all. A key outlasts its result.
    pub idempotency_size: ByteSize,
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
            idempotency_size: ByteSize::mib(256),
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
