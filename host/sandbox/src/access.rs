//! What a call may touch.

use std::sync::{Arc, OnceLock};

use crate::{Effects, Exposure, Grant, OtherTools, Reach, Source, Subject, Trust};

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
        let sources = || self.slots.iter().flat_map(|slot| slot.sources());
        Exposure {
            private: sources().any(|source| source.is_private),
            untrusted: sources().any(|source| source.is_untrusted),
            outward: self.reaches().any(|reach| reach.exposure.outward),
        }
    }

    /// Whether any of its grants gives it the caller's other tools in this way.
    pub fn has(&self, way: OtherTools) -> bool {
        self.reaches().any(|reach| reach.other_tools == way)
    }

    pub fn waiting_time(&self) -> std::time::Duration {
        self.slots.iter().filter_map(|slot| slot.reaches().map(|reach| reach.wait).max()).sum()
    }
}

/// What the host itself reads from a grant's table.
#[derive(Clone, Default)]
pub struct GrantNote {
    /// The value of its kind's key, such as `project` in `{ dir = "project" }`. The audit log has
    /// it, to tell a slot's grants apart.
    pub name: Arc<str>,
    pub trust: Trust,
}

pub struct SlotAccess {
    pub name: String,
    /// The tool's rights. A grant may allow fewer, so a handle checks both.
    pub rights: Vec<String>,
    /// The named parts of the grants that the tool may use.
    pub items: Vec<String>,
    pub grants: Vec<Arc<dyn Grant>>,
    /// Whether the tool is offered only if this slot has a grant.
    pub is_required: bool,
    /// What the operator said of each grant.
    notes: Vec<GrantNote>,
    /// These two are worked out at first use, when the rights are complete.
    sources: OnceLock<Vec<Source>>,
    writes: OnceLock<bool>,
}

impl SlotAccess {
    /// With no rights yet. `notes` has an entry for each grant.
    pub fn new(name: String, grants: Vec<Arc<dyn Grant>>, notes: Vec<GrantNote>) -> Self {
        Self {
            name,
            rights: Vec::new(),
            items: Vec::new(),
            grants,
            is_required: false,
            notes,
            sources: OnceLock::new(),
            writes: OnceLock::new(),
        }
    }

    /// What reading through each of its grants marks a caller with.
    pub fn sources(&self) -> &[Source] {
        self.sources.get_or_init(|| {
            let each = self.grants.iter().zip(&self.notes);
            each.map(|(grant, note)| Source::new(&**grant, self, note.trust)).collect()
        })
    }

    /// The same for one grant, which must be among its own.
    pub fn source_of(&self, grant: &dyn Grant) -> &Source {
        &self.sources()[self.position_of(grant)]
    }

    /// The [name](GrantNote::name) of one of its own grants.
    pub(crate) fn name_of(&self, grant: &dyn Grant) -> &Arc<str> {
        &self.notes[self.position_of(grant)].name
    }

    fn position_of(&self, grant: &dyn Grant) -> usize {
        let is_it = |own: &Arc<dyn Grant>| std::ptr::addr_eq(&**own, grant);
        self.grants.iter().position(is_it).expect("the grant is the slot's")
    }

    fn reaches(&self) -> impl Iterator<Item = Reach> {
        self.grants.iter().map(|grant| grant.reach(self))
    }

    /// Whether the tool can change anything through this slot.
    pub fn writes(&self) -> bool {
        *self.writes.get_or_init(|| self.reaches().any(|reach| reach.effects.writes))
    }

    /// What its grants are of.
    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        self.sources().iter().map(|source| (*source.subject).clone())
    }

    pub fn has(&self, right: &str) -> bool {
        self.rights.iter().any(|held| held == right)
    }
}
