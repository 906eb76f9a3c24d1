//! A hard link gives a closed file an innocent name.
//!
//! A file can't list its other names. So when a call first meets a file that has several, the
//! closed files are looked for instead.

use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Freshness, Guard, Protection};

/// A file's device and inode.
type FileId = (u64, u64);

/// The closed files that have more than one name.
#[derive(Default)]
pub(crate) struct SharedFiles {
    hidden: HashSet<FileId>,
    locked: HashSet<FileId>,
}

impl Guard {
    /// Whether one of a file's names is hidden. Ask only about a file that has several.
    pub fn hides_file(&self, device: u64, inode: u64) -> bool {
        self.shared_files().hidden.contains(&(device, inode))
    }

    /// Whether one of a file's names may not be changed. Ask only about a file that has several.
    pub fn locks_file(&self, device: u64, inode: u64) -> bool {
        self.shared_files().locked.contains(&(device, inode))
    }

    /// Whether any hidden file has a second name. If not, no file needs asking about.
    pub fn hides_any_file(&self) -> bool {
        !self.shared_files().hidden.is_empty()
    }

    fn shared_files(&self) -> &SharedFiles {
        self.shared_files.get_or_init(|| {
            let mut found = SharedFiles::default();
            let mut pending = self.closed_paths();
            while let Some(path) = pending.pop() {
                let Ok(metadata) = path.symlink_metadata() else { continue };
                let id = (metadata.dev(), metadata.ino());
                if metadata.is_dir() {
                    let entries = path.read_dir().into_iter().flatten().flatten();
                    pending.extend(entries.map(|entry| entry.path()));
                } else if metadata.is_file() && metadata.nlink() > 1 {
                    found.hidden.extend(self.hides(&path).map(|_| id));
                    found.locked.extend(self.locks(&path).map(|_| id));
                }
            }
            found
        })
    }

    /// Paths that between them hold every closed file. None is inside another.
    fn closed_paths(&self) -> Vec<PathBuf> {
        let surveys = self.survey(Freshness::Now);
        let listed = surveys.iter().flat_map(|survey| survey.closed.iter().cloned());
        let own = [Protection::Hidden, Protection::Frozen]
            .into_iter()
            .flat_map(|protection| self.fences.own.paths(protection))
            // Nothing there has a second name, and much of it can't be listed.
            .filter(|path| *path != Path::new("/proc"));
        let git = self.fences.rules.iter().map(|rules| rules.root.join(".git"));
        let mut paths: Vec<_> = listed.chain(own.map(Path::to_path_buf)).chain(git).collect();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    }
}
