//! The store's own keys of `[retention]`. Each owner of other tables reads its keys itself.

use haft_types::{ByteSize, Span};
use schemars::JsonSchema;
use serde::Deserialize;

const DAY: u64 = 86_400;

/// How long things are kept in the state.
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
    /// Tasks and their results, from when they begin.
    pub tasks: Span,
    /// Approvals, after they have expired.
    ///
    /// This and `tokens` count from the expiry so that a late caller is told what
    /// happened.
    pub approvals: Span,
    /// Tokens, after they have expired.
    pub tokens: Span,
}

impl Default for Retention {
    fn default() -> Self {
        let week = Span::seconds(7 * DAY);
        Self {
            audit: Span::seconds(90 * DAY),
            results: Span::seconds(3600),
            idempotency: Span::seconds(DAY),
            idempotency_size: ByteSize::mib(256),
            tasks: Span::seconds(2 * DAY),
            approvals: week,
            tokens: week,
        }
    }
}
