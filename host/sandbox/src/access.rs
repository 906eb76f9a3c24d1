//! What a call may touch, and the record of what it did touch.

use std::sync::{Arc, Mutex};

use haft_types::{Code, ToolError, text::clip};
use serde::Serialize;

use crate::{Effects, Exposure, Grant, Reach, Subject};

const MAX_TARGETS: usize = 8;
const MAX_DENIALS: usize = 16;

/// Everything that one tool declared and was granted.
#[derive(Clone, Default)]
pub struct Access {
    pub slots: Vec<Arc<SlotAccess>>,
    pub origin: Origin,
}

/// The code that a call runs, for whatever must be bound to it.
#[derive(Clone, Default)]
pub struct Origin {
    /// The plugin's name in the config.
    pub plugin: String,
    /// The tool's name in the plugin.
    pub tool: String,
    pub digest: String,
}

impl Access {
    /// What each of its grants lets it do.
    pub fn reaches(&self) -> impl Iterator<Item = Reach> {
        self.slots.iter().flat_map(|slot| slot.reaches())
    }

    pub fn effects(&self) -> Effects {
        self.reaches().fold(Effects::default(), |all, one| all | one.effects)
    }

    pub fn exposure(&self) -> Exposure {
        let each = self.reaches().map(|reach| reach.exposure);
        each.fold(Exposure::default(), |all, one| Exposure {
            private: all.private | one.private,
            untrusted: all.untrusted | one.untrusted,
            outward: all.outward | one.outward,
        })
    }

    pub fn waiting_time(&self) -> std::time::Duration {
        self.slots.iter().filter_map(|slot| slot.reaches().map(|reach| reach.wait).max()).sum()
    }
}

pub struct SlotAccess {
    pub name: String,
    /// The tool's rights. A grant may allow fewer, so a handle checks both.
    pub rights: Vec<String>,
    /// The named parts of the grants that the tool may use.
    pub items: Vec<String>,
    pub grants: Vec<Arc<dyn Grant>>,
}

impl SlotAccess {
    fn reaches(&self) -> impl Iterator<Item = Reach> {
        self.grants.iter().map(|grant| grant.reach(self))
    }

    /// Whether the tool can change anything through this slot.
    pub fn writes(&self) -> bool {
        self.reaches().any(|reach| reach.effects.writes)
    }

    /// What its grants are of.
    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        self.grants.iter().map(|grant| {
            grant.reach(self).subject.unwrap_or_else(|| Subject::Named(grant.kind().into()))
        })
    }

    pub fn has(&self, right: &str) -> bool {
        self.rights.iter().any(|held| held == right)
    }

    /// Refuses a right that the tool didn't declare, or that no grant in the slot allows.
    pub fn require(&self, right: &str) -> Result<(), ToolError> {
        if self.has(right) {
            return Ok(());
        }
        Err(ToolError::denied(format!(
            "this tool has no `{right}` right on `{}`. It must both declare the right and be \
             granted it.",
            self.name
        )))
    }
}

/// The handles that a call used and was denied, for the audit log. Its size is bounded.
#[derive(Debug, Default, Serialize)]
pub struct HandleTrail {
    pub used: Vec<Use>,
    pub denied: Vec<Denial>,
    /// Denials beyond those listed.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_denied: u64,
    /// Whether what is behind a handle was down, or too slow.
    #[serde(skip)]
    pub met_outage: bool,
    /// Whether a request that could write went out, and no answer came.
    #[serde(skip)]
    pub lost_answer: bool,
}

#[derive(Debug, Serialize)]
pub struct Use {
    pub slot: String,
    pub right: &'static str,
    pub count: u64,
    /// The first few.
    pub targets: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Denial {
    pub slot: String,
    pub right: &'static str,
    pub target: String,
    pub reason: String,
}

/// For uses that are checked on another task, as WASI's are.
#[derive(Clone, Default)]
pub struct SharedTrail(Arc<Mutex<HandleTrail>>);

impl SharedTrail {
    pub fn note<T>(
        &self,
        slot: &str,
        right: &'static str,
        target: &str,
        result: &Result<T, ToolError>,
    ) {
        haft_types::lock(&self.0).note(slot, right, target, result);
    }

    pub fn note_outage(&self) {
        haft_types::lock(&self.0).met_outage = true;
    }

    /// For a use that was noted before its outcome was known.
    pub fn note_failure(&self, right: &str, error: &ToolError) {
        haft_types::lock(&self.0).note_failure(right, error);
    }

    pub(crate) fn move_to(&self, trail: &mut HandleTrail) {
        let mut own = std::mem::take(&mut *haft_types::lock(&self.0));
        trail.used.append(&mut own.used);
        trail.denied.append(&mut own.denied);
        trail.more_denied += own.more_denied;
        trail.met_outage |= own.met_outage;
        trail.lost_answer |= own.lost_answer;
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl HandleTrail {
    pub fn is_empty(&self) -> bool {
        self.used.is_empty() && self.denied.is_empty()
    }

    /// Notes one operation on a handle.
    pub fn note<T>(
        &mut self,
        slot: &str,
        right: &'static str,
        target: &str,
        result: &Result<T, ToolError>,
    ) {
        if let Err(error) = result {
            self.note_failure(right, error);
        }
        match result {
            Err(error) if error.code == Code::Denied => {
                self.note_denial(slot, right, target, error)
            }
            _ => self.note_use(slot, right, target),
        }
    }

    fn note_failure(&mut self, right: &str, error: &ToolError) {
        self.met_outage |= error.code == Code::Unavailable;
        self.lost_answer |= right != "read" && error.answer_lost;
    }

    pub(crate) fn note_denial(
        &mut self,
        slot: &str,
        right: &'static str,
        target: &str,
        error: &ToolError,
    ) {
        if self.denied.len() == MAX_DENIALS {
            self.more_denied += 1;
            return;
        }
        self.denied.push(Denial {
            slot: clip(slot, 64).into(),
            right,
            target: clip(target, 200).into(),
            reason: clip(&error.message, 300).into(),
        });
    }

    fn note_use(&mut self, slot: &str, right: &'static str, target: &str) {
        let at = self
            .used
            .iter()
            .position(|used| used.slot == slot && used.right == right)
            .unwrap_or_else(|| {
                self.used.push(Use { slot: slot.into(), right, count: 0, targets: Vec::new() });
                self.used.len() - 1
            });
        let used = &mut self.used[at];
        used.count += 1;
        if used.targets.len() < MAX_TARGETS {
            let target = clip(target, 200);
            if !used.targets.iter().any(|known| *known == target) {
                used.targets.push(target.into());
            }
        }
    }
}
