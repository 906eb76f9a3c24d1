//! W3C trace context.

use std::fmt;

use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId};
use serde::Serialize;

const MAX_STATE_BYTES: usize = 512;

/// Names a span of a trace, so that other work can be placed below it.
#[derive(Clone, Serialize)]
pub struct TraceContext {
    traceparent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracestate: Option<String>,
}

impl TraceContext {
    /// For the call with this `number` among those that the call with the id `trace` makes.
    pub fn under(trace: &str, number: u32) -> Self {
        let span = u64::from(number) + 1;
        Self { traceparent: format!("00-{trace}-{span:016x}-01"), tracestate: None }
    }

    /// One that isn't valid is ignored, as the standard says.
    pub fn parse(parent: &str, state: Option<&str>) -> Option<Self> {
        let fields: Vec<_> = parent.trim().splitn(5, '-').collect();
        let [version, trace, span, flags, more @ ..] = &fields[..] else { return None };
        let is_hex = |text: &str, length| {
            text.len() == length && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id = |text: &str, length| is_hex(text, length) && text.contains(|c| c != '0');
        let is_valid = is_hex(version, 2)
            && *version != "ff"
            && (more.is_empty() || *version != "00")
            && is_id(trace, 32)
            && is_id(span, 16)
            && is_hex(flags, 2);
        is_valid.then(|| Self {
            traceparent: fields[..4].join("-"),
            tracestate: state.filter(|state| state.len() <= MAX_STATE_BYTES).map(String::from),
        })
    }

    /// Reads what its `Display` wrote.
    pub fn from_text(text: &str) -> Option<Self> {
        let (parent, state) = text.split_once(' ')?;
        Self::parse(parent, Some(state).filter(|state| !state.is_empty()))
    }

    /// The names and values of the headers, or of the keys in MCP's `_meta`, that pass it on.
    /// There are none if `OTEL_PROPAGATORS` says so.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let state = self.tracestate.as_deref().map(|state| ("tracestate", state));
        let all = [("traceparent", &*self.traceparent)].into_iter().chain(state);
        all.filter(|_| crate::export::propagates())
    }

    pub(crate) fn of(span: &SpanContext) -> Self {
        let flags = span.trace_flags() & TraceFlags::SAMPLED;
        Self {
            traceparent: format!("00-{}-{}-{flags:02x}", span.trace_id(), span.span_id()),
            tracestate: Some(span.trace_state().header()).filter(|state| !state.is_empty()),
        }
    }

    pub(crate) fn to_span(&self, is_remote: bool) -> Option<SpanContext> {
        let [_, trace, span, flags] = self.traceparent.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(SpanContext::new(
            TraceId::from_hex(trace).ok()?,
            SpanId::from_hex(span).ok()?,
            TraceFlags::new(u8::from_str_radix(flags, 16).ok()?),
            is_remote,
            self.tracestate.as_deref().and_then(|state| state.parse().ok()).unwrap_or_default(),
        ))
    }
}

impl fmt::Display for TraceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.traceparent, self.tracestate.as_deref().unwrap_or_default())
    }
}
