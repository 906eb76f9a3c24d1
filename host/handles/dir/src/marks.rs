//! Tells the gate which of a slot's directories a call has looked into, as one may be public and another not.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cap_std::fs::{Metadata, MetadataExt};
use haft_sandbox::{Gate, SlotAccess, Source, links};

use crate::{DirGrant, Workspace};

/// A call's gate, and the slot that it reads through.
pub(crate) struct Marker {
    gate: Gate,
    slot: Arc<SlotAccess>,
    /// For each root: whether the call has its marks already.
    is_marked: Vec<AtomicBool>,
}

/// Notes the links in what is read of one file.
pub(crate) struct LinkWatch {
    gate: Gate,
    source: Source,
}

impl Workspace {
    /// From now on, each path that is resolved marks the call with its directory.
    pub(crate) fn marking(self, gate: Gate, slot: Arc<SlotAccess>) -> Self {
        let is_marked = self.roots.iter().map(|_| AtomicBool::new(false)).collect();
        Self { marker: Some(Marker { gate, slot, is_marked }), ..self }
    }

    /// `path` is absolute, with no links.
    pub(crate) fn mark(&self, path: &Path) {
        let Some(marker) = &self.marker else { return };
        if marker.is_marked.iter().all(|is_marked| is_marked.load(Ordering::Acquire)) {
            return;
        }
        let Some(innermost) = self.grant_of(path) else { return };
        let is_it = |(grant, _): &(&DirGrant, _)| grant.path == innermost.path;
        for (grant, is_marked) in self.grants().zip(&marker.is_marked).filter(is_it) {
            marker.gate.mark(marker.slot.source_of(grant), "");
            marker.gate.note_grant(&marker.slot, grant);
            is_marked.store(true, Ordering::Release);
        }
    }

    /// `None` if no link could be followed anyway.
    pub(crate) fn watch_links(&self, path: &Path) -> Option<LinkWatch> {
        let marker = self.marker.as_ref().filter(|marker| marker.gate.wants_links())?;
        let source = marker.slot.source_of(self.grant_of(path)?).clone();
        Some(LinkWatch { gate: marker.gate.clone(), source })
    }
}

impl LinkWatch {
    /// `bytes` have just been read from `file`.
    pub(crate) fn note(&self, file: &std::fs::File, bytes: &[u8]) {
        let found = links::find(bytes);
        if !found.is_empty()
            && let Ok(metadata) = Metadata::from_file(file)
        {
            // A file's clock lags a little, and some file systems keep only seconds, or every second one.
            let lag = if metadata.ctime_nsec() == 0 { 2000 } else { 20 };
            let changed_at = metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000 + lag;
            self.gate.note_links(&self.source, changed_at, found);
        }
    }
}
