//! The record of what a call did with its handles. Only the gate adds to it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_telemetry::{Span, TraceContext};
use haft_types::{Code, Mark, Marks, ToolError, lock, text::clip};
use serde::{Deserialize, Serialize};

use crate::{CommandEnd, HandleUses, Subject, links::Sighting, spans::Spans, uses::MAX_TARGETS};

const MAX_LINKS: usize = 10_000;
const MAX_COMMANDS: usize = 16;
const TARGET_CHARS: usize = 200;

/// What is known of a call's writes. The gate saw each of them, so a plugin has no say in this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    /// No write went through.
    #[default]
    None,
    /// It wrote, each write was answered, and the tool gave its own verdict on that.
    Done,
    /// It wrote, and was then stopped, crashed, or failed over a later step. It may have done only a part of its job.
    Partial,
    /// A write was begun and got no answer, so it may or may not have taken effect.
    Unanswered,
}

impl Writes {
    /// Whether only a look at the thing itself can tell what state the call left it in.
    pub fn is_uncertain(self) -> bool {
        matches!(self, Self::Partial | Self::Unanswered)
    }
}

/// How a tool's run ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Succeeded,
    /// With an error of its own.
    Failed,
    /// It was kept from giving its own answer.
    CutShort,
}

/// The targets of the writes that went through.
#[derive(Clone, Default)]
pub struct Written {
    /// The first few, each once.
    pub targets: Vec<String>,
    pub has_more: bool,
}

/// What the gate can tell about a write.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteKind {
    Whole,
    Preparing,
    Opening,
}

/// One call's record, over all of its attempts. It is shared, so that it outlasts a call that is stuck or has panicked.
#[derive(Clone, Default)]
pub struct Trail(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    handles: HandleUses,
    /// The slot and the name of each grant that is known to have been used.
    grants: Vec<(String, Arc<str>)>,
    commands: Vec<CommandEnd>,
    spans: Option<Box<Spans>>,
    under_way: Vec<(u64, Operation)>,
    begun: u64,
    /// The target of the last write that went through.
    written: Option<String>,
    all_written: Written,
    /// Whether a write was let through, whatever became of it.
    tried_to_write: bool,
    /// Whether a write went out and the server gave no answer.
    lost_answer: bool,
    /// Whether a write was given up halfway.
    abandoned_write: bool,
    /// Whether a write went through that was more than a preparation.
    has_acted: bool,
    /// Whether an operation failed or was denied after that.
    failed_later: bool,
    /// Whether a stream was opened, of whose writes the gate sees nothing.
    has_open_stream: bool,
    met_outage: bool,
    approval: Option<String>,
    marks: Marks,
    links: HashMap<String, Sighting>,
}

/// One use of a handle.
#[derive(Clone)]
pub(crate) struct Operation {
    pub slot: String,
    pub right: &'static str,
    pub target: String,
    pub writes: bool,
    pub kind: WriteKind,
    /// False for a part of a use that is already recorded. Then only a denial is.
    pub is_counted: bool,
    pub is_remote: bool,
}

pub(crate) fn short(target: &str) -> String {
    clip(target, TARGET_CHARS).into()
}

impl Trail {
    /// All that was used and denied, with what is still under way.
    pub fn handles(&self) -> HandleUses {
        let log = lock(&self.0);
        let mut handles = log.handles.clone();
        for (_, operation) in &log.under_way {
            handles.add_use(operation);
        }
        handles.name_grants(&log.grants);
        handles
    }

    /// The latest commands that the call ran or looked at.
    pub fn commands(&self) -> Vec<CommandEnd> {
        lock(&self.0).commands.clone()
    }

    /// Gives each operation from now on a span, below the call's own.
    pub fn trace_below(&self, call: TraceContext) {
        lock(&self.0).spans = Some(Spans::below(call).into());
    }

    /// The call's own span, if it has one.
    pub fn call_span(&self) -> Option<TraceContext> {
        Some(lock(&self.0).spans.as_ref()?.parent().clone())
    }

    /// How many operations got no span, as the call had too many.
    pub fn spans_left_out(&self) -> usize {
        lock(&self.0).spans.as_ref().map_or(0, |spans| spans.left_out())
    }

    /// Shows `describe` an operation's span. Returns the parent for what the operation sets off elsewhere.
    pub(crate) fn with_span(
        &self,
        number: u64,
        describe: impl FnOnce(&mut Span),
    ) -> Option<TraceContext> {
        let mut log = lock(&self.0);
        let spans = log.spans.as_mut()?;
        let Some(span) = spans.get(number) else { return Some(spans.parent().clone()) };
        describe(span);
        Some(span.context())
    }

    pub(crate) fn note_grant(&self, slot: &str, name: &Arc<str>) {
        let mut log = lock(&self.0);
        if log.grants.iter().all(|known| known.0 != slot || known.1 != *name) {
            log.grants.push((slot.into(), name.clone()));
        }
    }

    pub(crate) fn note_command(&self, command: CommandEnd) {
        let commands = &mut lock(&self.0).commands;
        commands.retain(|known| known.log != command.log);
        if commands.len() == MAX_COMMANDS {
            // One that failed is worth more than one that didn't.
            commands.remove(commands.iter().position(|known| !known.failed).unwrap_or(0));
        }
        commands.push(command);
    }

    pub fn writes(&self, ending: Ending) -> Writes {
        let log = lock(&self.0);
        let is_writing = log.under_way.iter().any(|(_, operation)| operation.writes);
        if log.lost_answer || log.abandoned_write || is_writing {
            return Writes::Unanswered;
        }
        match ending {
            _ if log.written.is_none() => Writes::None,
            Ending::Succeeded => Writes::Done,
            _ if log.has_open_stream => Writes::Unanswered,
            // The tool has seen each answer, so its error is its verdict on them.
            Ending::Failed if !log.failed_later => Writes::Done,
            Ending::Failed | Ending::CutShort => Writes::Partial,
        }
    }

    /// Whether a write went out and the server gave no answer.
    pub fn has_lost_answer(&self) -> bool {
        lock(&self.0).lost_answer
    }

    /// The target of the last write that went through.
    pub fn last_written(&self) -> Option<String> {
        lock(&self.0).written.clone()
    }

    pub fn written(&self) -> Written {
        lock(&self.0).all_written.clone()
    }

    /// Takes in what became of a call of `tool` that this call made.
    ///
    /// Work that a capability has queued for `approval` counts as a write, since a person's yes
    /// carries it out whether or not this call is made again.
    pub fn add_inner(&self, tool: &str, writes: Writes, approval: Option<&str>, is_queued: bool) {
        let mut log = lock(&self.0);
        if writes != Writes::None || is_queued {
            log.written = Some(short(tool));
            log.tried_to_write = true;
            log.has_acted = true;
            // Whatever this call then fails over, it has done a part of its job.
            log.failed_later = true;
        }
        log.abandoned_write |= writes == Writes::Unanswered;
        if let Some(approval) = approval {
            log.failed_later |= log.has_acted;
            log.approval = Some(approval.into());
        }
    }

    /// Whether what is behind a handle was down since this was last asked.
    pub fn take_outage(&self) -> bool {
        std::mem::take(&mut lock(&self.0).met_outage)
    }

    /// What the call has read so far.
    pub fn marks(&self) -> Marks {
        lock(&self.0).marks.clone()
    }

    /// Adds the marks of something that was stored, such as a cached result.
    pub fn carry(&self, marks: &Marks) {
        lock(&self.0).marks.add_all(marks);
    }

    /// Takes the links that the host found in what the call read.
    pub fn take_links(&self) -> HashMap<String, Sighting> {
        std::mem::take(&mut lock(&self.0).links)
    }

    pub(crate) fn mark(&self, marks: impl Iterator<Item = Mark>) {
        let mut log = lock(&self.0);
        for mark in marks {
            log.marks.add(mark);
        }
    }

    pub(crate) fn note_links(&self, subject: &Arc<Subject>, changed_at: i64, links: Vec<String>) {
        let mut log = lock(&self.0);
        let room = MAX_LINKS - log.links.len();
        for link in links.into_iter().take(room) {
            log.links.entry(link).or_insert(Sighting { subject: subject.clone(), changed_at });
        }
    }

    /// The right and the target of an operation that is under way.
    pub(crate) fn describe(&self, number: u64) -> String {
        let log = lock(&self.0);
        let found = log.under_way.iter().find(|(own, _)| *own == number);
        found.map(|(_, it)| format!("{} {}", it.right, it.target)).unwrap_or_default()
    }

    pub(crate) fn tried_to_write(&self) -> bool {
        let log = lock(&self.0);
        log.tried_to_write || log.under_way.iter().any(|(_, operation)| operation.writes)
    }

    /// The last approval that an operation was queued for.
    pub fn approval(&self) -> Option<String> {
        lock(&self.0).approval.clone()
    }

    pub(crate) fn note_outage(&self) {
        lock(&self.0).met_outage = true;
    }

    pub(crate) fn note_lost_answer(&self) {
        lock(&self.0).lost_answer = true;
    }

    pub(crate) fn deny(&self, operation: &Operation, error: &ToolError) {
        let mut log = lock(&self.0);
        log.failed_later |= log.has_acted;
        log.handles.add_denial(operation, error);
        if let Some(spans) = &mut log.spans {
            spans.refuse(operation.right, error);
        }
    }

    /// Returns the number by which the operation is known until it ends.
    pub(crate) fn begin(&self, operation: Operation) -> u64 {
        let mut log = lock(&self.0);
        log.begun += 1;
        let number = log.begun;
        if let Some(spans) = &mut log.spans {
            spans.begin(number, &operation);
        }
        log.under_way.push((number, operation));
        number
    }

    pub(crate) fn amend(&self, number: u64, change: impl FnOnce(&mut Operation)) {
        let mut log = lock(&self.0);
        if let Some((_, operation)) = log.under_way.iter_mut().find(|(own, _)| *own == number) {
            change(operation);
        }
    }

    /// `result` is `None` for an operation that was abandoned halfway. One that has already ended is left as it is.
    pub(crate) fn end(&self, number: u64, result: Option<Result<(), &ToolError>>) {
        let mut log = lock(&self.0);
        let Some(at) = log.under_way.iter().position(|(own, _)| *own == number) else { return };
        let (_, operation) = log.under_way.remove(at);
        if let Some(spans) = &mut log.spans {
            spans.end(number, result);
        }
        let error = result.and_then(Result::err);
        log.failed_later |= log.has_acted && error.is_some_and(|error| error.approval.is_none());
        // The gate holds an operation before there is an approval to name.
        let is_held =
            |error: &ToolError| error.code == Code::ApprovalRequired && error.approval.is_none();
        match error {
            Some(error) if (error.code == Code::Denied && !error.answer_lost) || is_held(error) => {
                return log.handles.add_denial(&operation, error);
            }
            Some(error) if error.code == Code::Unavailable => log.met_outage = true,
            Some(error) if error.approval.is_some() => log.approval = error.approval.clone(),
            _ => {}
        }
        log.handles.add_use(&operation);
        if operation.writes {
            log.tried_to_write = true;
            match result {
                Some(Ok(())) => {
                    log.all_written.add(&operation.target);
                    log.written = Some(operation.target);
                    log.has_acted |= operation.kind != WriteKind::Preparing;
                    log.has_open_stream |= operation.kind == WriteKind::Opening;
                }
                Some(Err(error)) if error.answer_lost => log.lost_answer = true,
                Some(Err(error)) if error.code != Code::Timeout => {}
                _ => log.abandoned_write = true,
            }
        }
    }
}

impl Written {
    fn add(&mut self, target: &str) {
        if self.targets.iter().any(|known| known == target) {
            return;
        }
        match self.targets.len() {
            MAX_TARGETS => self.has_more = true,
            _ => self.targets.push(target.into()),
        }
    }
}
