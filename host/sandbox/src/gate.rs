//! The one gate that every use of a grant passes.
//!
//! An [`Action`] names a right, whether it writes, and a target. The gate checks that the tool holds
//! the right, and refuses a write once the call is cancelled or has lost its turn. When the
//! operation has ended, it records a use or a denial, and what is known of a write.
//!
//! Haft's own interfaces reach it through a [`Handle`](crate::Handle). WASI's name no slot, so
//! they find their grant first and then call [`Gate::admit`].

use std::sync::{Arc, OnceLock, Weak};

use haft_types::{ToolError, text::clip};

use crate::{
    Admission, Grant, SlotAccess, Stop, Trail,
    trail::{Operation, WriteKind, short},
};

/// What an operation is about to do.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    right: &'static str,
    also: Option<&'static str>,
    writes: bool,
    kind: WriteKind,
    /// `None` for a part of a use that is already recorded.
    target: Option<&'a str>,
}

impl<'a> Action<'a> {
    /// Something that changes nothing. `target` is what the audit log shows, such as a path.
    pub fn read(right: &'static str, target: &'a str) -> Self {
        Self { right, also: None, writes: false, kind: WriteKind::Whole, target: Some(target) }
    }

    /// Something that changes, or may change, what is behind the handle.
    pub fn write(right: &'static str, target: &'a str) -> Self {
        Self { writes: true, ..Self::read(right, target) }
    }

    /// A write that only prepares or takes notes, such as saving a draft. If the tool then fails,
    /// that doesn't count as a job half done.
    pub fn prepare(right: &'static str, target: &'a str) -> Self {
        Self { kind: WriteKind::Preparing, ..Self::write(right, target) }
    }

    /// Opening a stream to write to, such as a socket. The gate can't see what becomes of the bytes,
    /// so unless the tool succeeds, the write counts as unanswered.
    pub fn open_stream(right: &'static str, target: &'a str) -> Self {
        Self { kind: WriteKind::Opening, ..Self::write(right, target) }
    }

    /// More of a read that is already recorded, such as the next block of an open file.
    pub fn read_on(right: &'static str) -> Self {
        Self { target: None, ..Self::read(right, "") }
    }

    /// Asks for a second right too. The use is recorded under the first.
    pub fn and(self, right: impl Into<Option<&'static str>>) -> Self {
        Self { also: right.into(), ..self }
    }

    /// The rights that it needs. The first is the one that is recorded.
    pub fn rights(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.right].into_iter().chain(self.also)
    }

    fn in_slot(self, slot: &str) -> Operation {
        Operation {
            slot: clip(slot, 64).into(),
            right: self.right,
            target: short(self.target.unwrap_or_default()),
            writes: self.writes,
            kind: self.kind,
            is_counted: self.target.is_some(),
        }
    }
}

/// One call's gate. Clones can go to other tasks.
#[derive(Clone)]
pub struct Gate {
    pub(crate) stop: Stop,
    pub(crate) trail: Trail,
    pub(crate) admission: Weak<Admission>,
}

impl Gate {
    /// Lets one operation begin, if the tool may do it through `slot`. A refusal is recorded.
    pub fn admit(&self, slot: &Arc<SlotAccess>, action: Action<'_>) -> Result<Permit, ToolError> {
        self.admit_under(slot, None, action)
    }

    /// With `only`, that grant must allow the rights too: the slot may have them from another.
    pub(crate) fn admit_under(
        &self,
        slot: &Arc<SlotAccess>,
        only: Option<&dyn Grant>,
        action: Action<'_>,
    ) -> Result<Permit, ToolError> {
        let operation = Operation { writes: false, ..action.in_slot(&slot.name) };
        let permit = Permit {
            number: self.trail.begin(operation),
            gate: self.clone(),
            slot: slot.clone(),
            admission: OnceLock::new(),
        };
        let mut checked = action.rights().try_for_each(|right| require(slot, only, right));
        if checked.is_ok() && action.writes {
            checked = permit.begin_write();
        }
        match checked {
            Ok(()) => Ok(permit),
            Err(error) => permit.end(Err(error)),
        }
    }

    /// Records that something was refused for which the tool has no grant at all. Returns `error`.
    pub fn refuse(&self, slot: &str, action: Action<'_>, error: ToolError) -> ToolError {
        self.trail.deny(&action.in_slot(slot), &error);
        error
    }

    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Whether any write has been let through, whatever became of it.
    pub fn may_have_written(&self) -> bool {
        self.trail.tried_to_write()
    }
}

fn require(slot: &SlotAccess, only: Option<&dyn Grant>, right: &str) -> Result<(), ToolError> {
    if !slot.has(right) {
        return Err(ToolError::denied(format!(
            "this tool has no `{right}` right on `{}`. It must both declare the right and be \
             granted it.",
            slot.name
        )));
    }
    match only {
        Some(grant) if !grant.allows(right) => Err(ToolError::denied(format!(
            "`{right}` is not granted for {}. Ask the operator.",
            clip(&grant.summary(), 300)
        ))),
        _ => Ok(()),
    }
}

/// One operation that the gate has let through. If it is dropped before it [ends](Self::end), a
/// write counts as unanswered.
pub struct Permit {
    gate: Gate,
    slot: Arc<SlotAccess>,
    number: u64,
    /// A write keeps the call's turn from passing on, even if it outlasts the call.
    admission: OnceLock<Option<Arc<Admission>>>,
}

impl Permit {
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
        self.admission.get_or_init(|| self.gate.admission.upgrade());
        // Marked first, so that whoever gives up on the call either sees the write or prevents it.
        self.gate.trail.amend(self.number, |operation| operation.writes = true);
        self.gate.stop.allow_write()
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
