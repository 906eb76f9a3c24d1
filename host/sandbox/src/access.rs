//! What a call may touch.

use std::sync::Arc;

use crate::{Effects, Exposure, Grant, Reach, Subject};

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
}
