//! The `dir` capability: files in granted directories.
//!
//! [`Dirs`] checks each grant into a [`DirGrant`]. When a plugin opens a slot, the slot's grants
//! become a [`Workspace`], which has the operations and needs no WebAssembly to use. Every one of
//! them starts in `resolve`, which walks a path one name at a time from an open directory and asks
//! `rules` about each name, so there is one place where a path is judged. `recent` only spares
//! a search the part of that walk that it has just made. A `mount` takes WASI's paths the same way.
//!
//! ```no_run
//! # fn example(grant: std::sync::Arc<haft_dir::DirGrant>, stop: haft_sandbox::Stop) -> Result<(), haft_types::ToolError> {
//! let workspace = haft_dir::Workspace::open(vec![grant], stop)?;
//! assert!(workspace.stat("../outside.txt").is_err());
//! # Ok(()) }
//! ```

mod errors;
mod grant;
mod host;
mod list;
mod local;
mod marks;
mod mount;
mod names;
mod preview;
mod provider;
mod read;
mod recent;
mod remove;
mod rename;
mod resolve;
mod rules;
mod undo;
mod walk;
mod workspace;
mod write;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, RwLock},
};

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface, WasiInterface};
use haft_types::SharedFences;
use haft_undo::Journal;

pub use grant::DirGrant;
pub use list::{Listed, Listing};
pub use provider::DirProvider;
pub use read::OpenFile;
pub use workspace::Workspace;
pub use write::{Save, Written};

pub struct Dirs {
    shared: Arc<Shared>,
}

/// What all of a process's grants have in common.
struct Shared {
    /// Each grant adds to this, so that no plugin can swap another's root.
    fences: SharedFences,
    /// A move takes this alone, so that nothing is written into a tree between its check and its move.
    moves: RwLock<()>,
    journal: Journal,
    /// The paths of the listings that have stalled, each of which still holds a thread.
    stalled: Mutex<HashSet<String>>,
}

impl Dirs {
    pub fn new(fences: SharedFences, journal: Journal) -> Self {
        let shared =
            Shared { fences, moves: RwLock::default(), journal, stalled: Mutex::default() };
        Self { shared: Arc::new(shared) }
    }
}

impl Capability for Dirs {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        let wasi = WasiInterface {
            import: "wasi:filesystem/",
            slot: "files",
            rights: &["read", "write"],
            needs_mount: true,
        };
        Interface {
            link: |linker| host::link(linker).and_then(|()| mount::link(linker)),
            wasi: Some(wasi),
        }
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(DirGrant::check(site, self.shared.clone())?))
    }
}
