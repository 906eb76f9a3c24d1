//! What a command has done in a layer, in the same form for a copy and for an overlay.

use std::{
    collections::BTreeSet,
    io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use super::{Layer, overlay::is_opaque};
use crate::{
    mounts::survey::MAX_ENTRIES,
    profile::Mount,
    tree::{Kind, Listing, Tree, under},
};

pub(super) struct Changes {
    /// All that is in the layer's top directory now.
    pub present: Listing,
    /// Entries of the project that have gone, or have become another kind.
    pub removed: BTreeSet<PathBuf>,
    /// Entries that are new, or may differ from the project's.
    pub written: Listing,
    /// Directories that couldn't be looked into.
    pub unseen: Vec<PathBuf>,
}

impl Layer {
    pub(super) fn changes(&self, mount: &Mount) -> io::Result<Changes> {
        let mut present = Vec::new();
        let unseen =
            Tree::open(&self.top)?.walk(mount.file_name(), &mut |entry, path, stamp| {
                if present.len() == MAX_ENTRIES {
                    return Err(io::Error::other(format!(
                        "there are more than {MAX_ENTRIES} entries"
                    )));
                }
                entry.unlock(stamp);
                present.push((path.to_owned(), *stamp));
                Ok(true)
            })?;
        let mut present: Listing = present.into_iter().collect();
        let mut removed = BTreeSet::new();
        if self.is_overlay {
            // An overlay has only what was touched. Each such entry hides all that the project has
            // at its path, unless it is a directory that adds to the project's.
            for (path, stamp) in &present {
                let adds = stamp.is_dir()
                    && self.base.get(path).is_none_or(|old| old.is_dir())
                    && !is_opaque(&self.top.join(path));
                if !adds {
                    removed.extend(under(&self.base, path).cloned());
                }
            }
            present.retain(|path, stamp| {
                stamp.kind != Kind::Special || !is_whiteout(&self.top.join(path))
            });
        } else {
            removed.extend(self.seen.keys().filter(|path| self.base.contains_key(*path)).cloned());
        }
        removed.retain(|path| {
            present.get(path).map(|new| new.kind) != self.base.get(path).map(|old| old.kind)
                && !unseen.iter().any(|directory| path.starts_with(directory))
        });
        let mut written = present.clone();
        if !self.is_overlay {
            written.retain(|path, new| self.seen.get(path).is_none_or(|old| !old.matches(new)));
            // A directory that was dropped after an earlier command may be needed now.
            for path in written.keys().cloned().collect::<Vec<_>>() {
                for parent in path.ancestors().take_while(|it| !self.base.contains_key(*it)) {
                    written.extend(present.get(parent).map(|stamp| (parent.into(), *stamp)));
                }
            }
        }
        Ok(Changes { present, removed, written, unseen })
    }
}

/// Whether the entry is an overlay's mark for one that was removed.
fn is_whiteout(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.file_type().is_char_device() && it.rdev() == 0)
}
