//! The spans of a call's uses of its handles. They name a slot and a right, and never a target,
//! since that comes from the arguments.

use haft_telemetry::{Kind, Place, Span, TraceContext};
use haft_types::ToolError;

use crate::trail::Operation;

/// For each call. One search can read ten thousand files.
const MAX_SPANS: usize = 128;

/// Only a call that has a span of its own has these.
pub(crate) struct Spans {
    parent: TraceContext,
    /// By the number of their operation.
    open: Vec<(u64, Span)>,
    wanted: usize,
}

impl Spans {
    pub(crate) fn below(parent: TraceContext) -> Self {
        Self { parent, open: Vec::new(), wanted: 0 }
    }

    pub(crate) fn parent(&self) -> &TraceContext {
        &self.parent
    }

    /// How many operations got no span, as the call had too many.
    pub(crate) fn left_out(&self) -> usize {
        self.wanted.saturating_sub(MAX_SPANS)
    }

    fn make(&mut self, kind: Kind, name: impl FnOnce() -> String) -> Option<Span> {
        self.wanted += 1;
        if self.wanted > MAX_SPANS {
            return None;
        }
        Span::begin(kind, Place::below(&self.parent), name)
    }

    pub(crate) fn begin(&mut self, number: u64, operation: &Operation) {
        let Operation { slot, right, .. } = operation;
        let kind = if operation.is_remote { Kind::Client } else { Kind::Internal };
        if operation.is_counted
            && let Some(mut span) = self.make(kind, || format!("{slot} {right}"))
        {
            span.set("haft.slot", slot.clone());
            span.set("haft.right", *right);
            self.open.push((number, span));
        }
    }

    pub(crate) fn get(&mut self, number: u64) -> Option<&mut Span> {
        self.open.iter_mut().find(|(own, _)| *own == number).map(|(_, span)| span)
    }

    /// `result` is `None` for an operation that was abandoned halfway.
    pub(crate) fn end(&mut self, number: u64, result: Option<Result<(), &ToolError>>) {
        let Some(at) = self.open.iter().position(|(own, _)| *own == number) else { return };
        let (_, mut span) = self.open.swap_remove(at);
        match result {
            Some(Ok(())) => {}
            Some(Err(error)) => span.fail(error.code.as_str()),
            None => span.fail("abandoned"),
        }
    }

    /// For what the tool has no grant for. The guest chose the slot's name, so that is left out.
    pub(crate) fn refuse(&mut self, right: &'static str, error: &ToolError) {
        if let Some(mut span) = self.make(Kind::Internal, || format!("refused {right}")) {
            span.set("haft.right", right);
            span.fail(error.code.as_str());
        }
    }
}
