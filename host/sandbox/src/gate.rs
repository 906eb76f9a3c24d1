//! The one gate that every use of a grant passes.
//!
//! An [`Action`] names a right, whether it writes, and a target. The gate checks that the tool holds
//! the right, and refuses a write once the call is cancelled or has lost its turn. When the
//! operation has ended, it records a use or a denial, and what is known of a write.
//!
//! A use also marks the call with its grants' [sources](crate::Source), for the flow guard. In a call
//! that needs an approval, each write must fit the call's [`Script`].
//!
//! Haft's own interfaces reach it through a [`Handle`](crate::Handle). WASI's name no slot, so
//! they find their grant first and then call [`Gate::admit`].

use std::sync::{Arc, Weak};

use haft_types::{Marks, ToolError, text::clip};

use crate::{
    Admission, FlowGuard, Grant, Permit, Script, SlotAccess, Source, Stop, Trail,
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
    is_previewed: bool,
    marks_itself: bool,
    is_remote: bool,
}

impl<'a> Action<'a> {
    /// Something that changes nothing. `target` is what the audit log shows, such as a path.
    pub fn read(right: &'static str, target: &'a str) -> Self {
        Self {
            right,
            also: None,
            writes: false,
            kind: WriteKind::Whole,
            target: Some(target),
            is_previewed: false,
            marks_itself: false,
            is_remote: false,
        }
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
        Self { target: None, marks_itself: true, ..Self::read(right, "") }
    }

    /// Asks for a second right too. The use is recorded under the first.
    pub fn and(self, right: impl Into<Option<&'static str>>) -> Self {
        Self { also: right.into(), ..self }
    }

    /// Says that the operation calls [`Permit::preview`] or [`Permit::send`] before it acts. For any
    /// other write, an approver is shown only its right and its target.
    pub fn previewed(self) -> Self {
        Self { is_previewed: true, ..self }
    }

    /// Says that the operation calls [`Gate::mark`] for exactly what it reads. Any other use marks
    /// the call with the sources of all the grants that its handle has.
    pub fn marking_itself(self) -> Self {
        Self { marks_itself: true, ..self }
    }

    /// Says that the operation is one request to a server, so that its span is a client's.
    pub fn remote(self) -> Self {
        Self { is_remote: true, ..self }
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
            is_remote: self.is_remote,
        }
    }
}

/// One call's gate. Clones can go to other tasks.
#[derive(Clone)]
pub struct Gate {
    pub(crate) stop: Stop,
    pub(crate) trail: Trail,
    pub(crate) admission: Weak<Admission>,
    /// `None` where the flow guard is off.
    pub(crate) guard: Option<Arc<dyn FlowGuard>>,
    /// Only in a call that needs an approval.
    pub(crate) script: Option<Arc<Script>>,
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
        let permit = Permit::new(self.clone(), slot.clone(), operation, action.is_previewed);
        let mut checked = action.rights().try_for_each(|right| require(slot, only, right));
        if checked.is_ok() && action.writes {
            checked = permit.begin_write();
        }
        if let Err(error) = checked {
            return permit.end(Err(error));
        }
        match (only, &slot.grants[..]) {
            (Some(grant), _) => self.note_grant(slot, grant),
            (None, [grant]) => self.note_grant(slot, &**grant),
            (None, _) => {}
        }
        match only {
            _ if action.marks_itself => {}
            Some(grant) => self.mark(slot.source_of(grant), ""),
            None => {
                for source in slot.sources() {
                    self.mark(source, "");
                }
            }
        }
        Ok(permit)
    }

    /// Notes which of a slot's grants is being used. Where a slot has several and no operation of
    /// a call says which, the call counts as a use of each.
    pub fn note_grant(&self, slot: &SlotAccess, grant: &dyn Grant) {
        self.trail.note_grant(&slot.name, slot.name_of(grant));
    }

    /// Notes that the call has read `part` of a source. An empty one means any of it.
    pub fn mark(&self, source: &Source, part: &str) {
        self.trail.mark(source.marks(part));
    }

    /// Notes that the call has read something that was stored with these marks.
    pub fn carry(&self, marks: &Marks) {
        self.trail.carry(marks);
    }

    /// All that the call and its caller have read. Whatever the call stores must be stored with these.
    pub async fn marks(&self) -> Result<Marks, ToolError> {
        match &self.guard {
            Some(guard) => guard.marks().await,
            None => Ok(Marks::unknown("what was stored with the flow guard off")),
        }
    }

    /// Whether to [note the links](Self::note_links) in what is read.
    pub fn wants_links(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.wants_links())
    }

    /// Notes that links to these servers are about to be sent somewhere. No new link to one of them
    /// is then followed unasked, as it may be one of these, come back through a log or a page.
    pub async fn note_mentions(&self, servers: Vec<String>) -> Result<(), ToolError> {
        match &self.guard {
            Some(guard) if !servers.is_empty() => guard.note_mentions(servers).await,
            _ => Ok(()),
        }
    }

    /// Notes links that the host itself found in a source, in data that last changed at `changed_at`.
    /// Those that the call's result also has may be followed, unless a tool could have put them there.
    pub fn note_links(&self, source: &Source, changed_at: i64, links: Vec<String>) {
        self.trail.note_links(&source.subject, changed_at, links);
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
