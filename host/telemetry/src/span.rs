//! One span.

use std::cell::Cell;

pub use opentelemetry::trace::SpanKind as Kind;
use opentelemetry::{
    Context, KeyValue, Value,
    trace::{Span as _, SpanId, Status, TraceContextExt, TraceId, Tracer},
};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};

use crate::{TraceContext, export};

/// Where a new span goes.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub parent: Option<&'a TraceContext>,
    /// With no parent, the span begins a trace with this id. So Haft's id for a call or a run finds it.
    pub trace: &'a str,
}

impl<'a> Place<'a> {
    pub fn below(parent: &'a TraceContext) -> Self {
        Self { parent: Some(parent), trace: "" }
    }
}

/// A stretch of work, which ends when this is dropped. Give it no argument or result of a call.
pub struct Span(Box<opentelemetry_sdk::trace::Span>);

impl Span {
    /// Returns `None` while the export is off.
    pub fn begin(kind: Kind, place: Place<'_>, name: impl FnOnce() -> String) -> Option<Self> {
        let tracer = export::tracer()?;
        let context = match place.parent.and_then(|parent| parent.to_span(kind == Kind::Server)) {
            Some(parent) => Context::new().with_remote_span_context(parent),
            None => Context::new(),
        };
        NEXT_TRACE.set(TraceId::from_hex(place.trace).ok());
        let span = tracer.span_builder(name()).with_kind(kind).start_with_context(tracer, &context);
        Some(Self(span.into()))
    }

    /// What the spans below it, here or in another program, have as their parent.
    pub fn context(&self) -> TraceContext {
        TraceContext::of(self.0.span_context())
    }

    pub fn rename(&mut self, name: String) {
        self.0.update_name(name);
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.0.set_attribute(KeyValue::new(key, value));
    }

    /// Marks it as failed. It takes no message, since that could quote an argument.
    pub fn fail(&mut self, error_type: impl Into<Value>) {
        self.set("error.type", error_type);
        self.0.set_status(Status::error(""));
    }
}

thread_local! {
    /// The SDK takes the id of a new trace only from its generator, which it asks on the same thread.
    static NEXT_TRACE: Cell<Option<TraceId>> = const { Cell::new(None) };
}

#[derive(Debug, Default)]
pub(crate) struct Ids(RandomIdGenerator);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        NEXT_TRACE.take().unwrap_or_else(|| self.0.new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        self.0.new_span_id()
    }
}
