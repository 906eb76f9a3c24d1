//! A search opens a directory's files one after another, and walking from the root to each would be
//! most of its time. So the last directory is kept for a moment.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use cap_std::fs::Dir;
use haft_types::Guard;

use crate::{Workspace, names, read::OpenFile, resolve::Location, rules::Right};

/// Another process may move a directory just after any walk has opened it. This makes that gap no
/// longer than the scheduler can.
const LASTS: Duration = Duration::from_millis(2);

/// How often a call has tried to change anything, through any of its handles.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Changes(pub u64);

/// A directory that no rule hides.
pub(crate) struct Recent {
    path: PathBuf,
    dir: Arc<Dir>,
    walked_at: Instant,
    changes: Changes,
}

/// The regular files in the last listing that no rule concerns. Opening one needn't ask either again.
#[derive(Default)]
pub(crate) struct ListedFiles {
    pub directory: PathBuf,
    /// Sorted.
    pub names: Vec<String>,
    pub changes: Changes,
}

impl ListedFiles {
    fn has(&self, directory: &str, name: &str, changes: Changes) -> bool {
        self.changes == changes
            && self.directory.as_os_str() == directory
            && self.names.binary_search_by(|listed| listed.as_str().cmp(name)).is_ok()
    }
}

impl Recent {
    pub(crate) fn above(location: Location, changes: Changes, guard: &Guard) -> Option<Self> {
        let Location { mut path, dir, .. } = location;
        path.pop();
        guard.hides(&path).is_none().then(|| Self { path, dir, walked_at: Instant::now(), changes })
    }
}

impl Workspace {
    /// Only for a regular file that is named by that directory's own, link-free path. For anything
    /// else, and for each refusal, the whole walk decides.
    pub(crate) fn open_beside(
        &self,
        recent: &Recent,
        asked: &str,
        changes: Changes,
    ) -> Option<OpenFile> {
        let (parent, name) = asked.rsplit_once('/')?;
        if recent.path.as_os_str() != parent
            || recent.changes != changes
            || recent.walked_at.elapsed() > LASTS
            || asked.contains(names::MARK)
        {
            return None;
        }
        let path = Path::new(asked);
        let was_listed = haft_types::lock(&self.listed).has(parent, name, changes);
        if !(was_listed || self.guard.is_ordinary_entry(path)) || !self.has_right(path, Right::Read)
        {
            return None;
        }
        let location = Location {
            path: path.into(),
            dir: recent.dir.clone(),
            missing: Vec::new(),
            name: name.into(),
        };
        if was_listed {
            return self.open_seen(asked, &location).ok();
        }
        let metadata = location.metadata(asked).ok()??;
        self.open_location(asked, &location, &metadata).ok()
    }
}
