//! One operation that the gate has let through.

use std::sync::{Arc, OnceLock};

use haft_telemetry::{Span, TraceContext};
use haft_types::ToolError;

use crate::{
    Admission, CommandEnd, Destination, Effect, Findings, FlowQuestion, Gate, Grant, Passage,
    Ruling, SlotAccess, Source,
    effect::EffectKind,
    trail::{Operation, short},
};

/// Lets one operation act, and records it. If it is dropped before it [ends](Self::end), a write
/// counts as unanswered.
pub struct Permit {
    gate: Gate,
    slot: Arc<SlotAccess>,
    number: u64,
    is_previewed: bool,
    /// A write keeps the call's turn from passing on, even if it outlasts the call.
    admission: OnceLock<Option<Arc<Admission>>>,
}

impl Permit {
    pub(crate) fn new(
        gate: Gate,
        slot: Arc<SlotAccess>,
        operation: Operation,
        is_previewed: bool,
    ) -> Self {
        let number = gate.trail.begin(operation);
        Self { gate, slot, number, is_previewed, admission: OnceLock::new() }
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// What reading through one of its slot's grants marks a caller with.
    pub fn source_of(&self, grant: &dyn Grant) -> &Source {
        self.slot.source_of(grant)
    }

    /// As [`Gate::note_grant`], for its own slot.
    pub fn note_grant(&self, grant: &dyn Grant) {
        self.gate.note_grant(&self.slot, grant);
    }

    /// Puts what became of a command into the call's record.
    pub fn note_command(&self, command: CommandEnd) {
        self.gate.trail.note_command(command);
    }

    /// While spans are exported, lets `describe` say more in the operation's, and returns the
    /// trace context to pass on with it. Otherwise it does nothing.
    pub fn with_span(&self, describe: impl FnOnce(&mut Span)) -> Option<TraceContext> {
        self.gate.trail.with_span(self.number, describe)
    }

    /// Makes this a write, if the call may still write. It is for an operation that learns only
    /// as it goes whether it is one.
    pub fn begin_write(&self) -> Result<(), ToolError> {
        // Such a tool is advertised as read-only, is retried, and leaves no intent in the audit log.
        if !self.slot.writes() {
            return Err(ToolError::denied(format!(
                "this tool may only read through `{}`.",
                self.slot.name
            )));
        }
        if let Some(script) = self.gate.script.as_ref().filter(|_| !self.is_previewed)
            && self.preview_loosely()? == Passage::Pretend
        {
            return Err(script.end());
        }
        self.admission.get_or_init(|| self.gate.admission.upgrade());
        // Marked first, so that whoever gives up on the call either sees the write or prevents it.
        self.gate.trail.amend(self.number, |operation| operation.writes = true);
        self.gate.stop.allow_write()
    }

    /// In a call that needs an approval, checks that a person has seen this effect. In any other it
    /// costs nothing.
    pub fn preview(&self, effect: impl FnOnce() -> Effect) -> Result<Passage, ToolError> {
        let Some(script) = &self.gate.script else { return Ok(Passage::Allowed) };
        let passage = script.judge(&self.slot.name, effect())?;
        if passage == Passage::Pretend {
            self.gate.trail.amend(self.number, |operation| {
                operation.writes = false;
                operation.is_counted = false;
            });
        }
        Ok(passage)
    }

    /// As [`preview`](Self::preview), where the outcome also depends on how things stand. `look`
    /// finds that out, and fails as the operation would.
    pub fn preview_with<E: From<ToolError>>(
        &self,
        effect: impl FnOnce() -> Effect,
        look: impl FnOnce() -> Result<Findings, E>,
    ) -> Result<Passage, E> {
        let Some(script) = &self.gate.script else { return Ok(Passage::Allowed) };
        let effect = match look() {
            Ok(findings) => effect().with(findings),
            // What it needs may be what an earlier step would have made.
            Err(_) if script.has_pretended() => effect(),
            Err(error) => return Err(error),
        };
        Ok(self.preview(|| effect)?)
    }

    /// As [`preview`](Self::preview), for a write of which only the right and the target are shown.
    /// An approval of it lets the tool write anything through this slot.
    pub fn preview_loosely(&self) -> Result<Passage, ToolError> {
        self.preview(|| {
            let slot = &self.slot.name;
            let title = format!("Through `{slot}`: {}", self.gate.trail.describe(self.number));
            Effect { kind: EffectKind::Loose(slot.clone()), ..Effect::new(title.trim_end(), "") }
        })
    }

    /// As [`preview`](Self::preview), for what sends data. Private data goes to a destination that
    /// no grant names only if a person has agreed.
    pub async fn send(
        &self,
        destination: &Destination,
        effect: impl Fn() -> Effect,
    ) -> Result<Passage, ToolError> {
        match self.send_or_ask(destination, &effect).await? {
            Ruling::Pass(passage) => Ok(passage),
            Ruling::Ask(question) => self.ask(question, effect()).await,
        }
    }

    /// As [`send`](Self::send), for a capability that queues its own approvals. It must then send
    /// nothing, and put the question into its approval's detail, as `flow`.
    pub async fn send_or_ask(
        &self,
        destination: &Destination,
        effect: impl Fn() -> Effect,
    ) -> Result<Ruling, ToolError> {
        let unnamed = &destination.unnamed;
        let passage = self.preview(|| Effect { destinations: unnamed.clone(), ..effect() })?;
        match &self.gate.guard {
            Some(guard) if passage == Passage::Allowed && !unnamed.is_empty() => {
                guard.rule(destination).await
            }
            _ => Ok(Ruling::Pass(passage)),
        }
    }

    async fn ask(&self, question: FlowQuestion, effect: Effect) -> Result<Passage, ToolError> {
        let guard = self.gate.guard.as_ref().ok_or_else(ToolError::own_fault)?;
        guard.ask(question, effect).await.map(|()| Passage::Approved)
    }

    /// Says that the other side has asked a question instead of finishing, and waits for the answer.
    /// The write then belongs to the round of the call that brings it.
    pub fn put_off_write(&self) {
        self.gate.trail.amend(self.number, |operation| operation.writes = false);
    }

    /// Gives the audit log a better target than was known at the start.
    pub fn set_target(&self, target: &str) {
        self.gate.trail.amend(self.number, |operation| operation.target = short(target));
    }

    /// Notes that the server is in trouble, though it did answer.
    pub fn note_outage(&self) {
        self.gate.trail.note_outage();
    }

    /// Notes that a write's answer doesn't say whether it took effect.
    pub fn note_lost_answer(&self) {
        self.gate.trail.note_lost_answer();
    }

    /// Records how the operation ended, and hands its result back.
    pub fn end<T>(&self, result: Result<T, ToolError>) -> Result<T, ToolError> {
        self.gate.trail.end(self.number, Some(result.as_ref().map(drop)));
        result
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.gate.trail.end(self.number, None);
    }
}
