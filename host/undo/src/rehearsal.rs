//! Going through an undo without changing anything, so that it is done whole or not at all.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::MetadataExt;
use haft_types::ToolError;

use crate::{Entry, change::Change, files, revert::quote};

/// The files as they would be after the changes that have been rehearsed so far.
#[derive(Default)]
pub(crate) struct Rehearsal {
    /// Where they differ from the real ones.
    differences: BTreeMap<PathBuf, Source>,
}

#[derive(Clone)]
enum Source {
    /// It will have been put back.
    Restored(Entry),
    /// It is at this path now.
    Real(PathBuf),
}

impl Rehearsal {
    /// Returns whether the change needs reverting. It doesn't if the call never got to make it.
    pub(crate) fn revert(&mut self, change: &Change) -> Result<bool, ToolError> {
        match change {
            Change::Lost { path } => Err(ToolError::conflict(format!(
                "it can't be undone, as what was at {} was not kept.",
                quote(&path.to_path())
            ))),
            // It is removed only if it is empty, so nothing can be lost.
            Change::Replaced { before: Entry::Absent, after: Entry::Directory, .. } => Ok(true),
            Change::Replaced { path, before, after, .. } => {
                let path = path.to_path();
                let now = self.entry(&path, u64::MAX)?;
                if now != *before && now != *after {
                    return Err(changed(&path));
                }
                if now != *before {
                    self.differences.insert(path, Source::Restored(before.clone()));
                }
                Ok(now != *before)
            }
            Change::Moved { from, to, entry } => {
                let from = from.to_path();
                let to = to.to_path();
                let source = self.entry(&from, entry.most_to_read())?;
                let moved = self.entry(&to, entry.most_to_read())?;
                match (source, moved) {
                    (source, Entry::Absent) if source == *entry => return Ok(false),
                    (Entry::Absent, moved) if moved == *entry => self.rename(&to, &from),
                    (Entry::Absent, _) => return Err(changed(&to)),
                    _ => return Err(changed(&from)),
                }
                Ok(true)
            }
            Change::Mode { path, before, after } => {
                let path = path.to_path();
                let Source::Real(real) = self.source(&path) else { return Ok(true) };
                let found = files::open_parent(&real, false)
                    .and_then(|(dir, name)| dir.symlink_metadata(name))
                    .ok()
                    .filter(|found| found.is_file())
                    .map(|found| found.mode() & 0o7777);
                if found != Some(*before) && found != Some(*after) {
                    return Err(changed(&path));
                }
                if let Entry::File { digest, .. } = self.entry(&path, u64::MAX)? {
                    let entry = Entry::File { digest, executable: files::is_executable(*before) };
                    self.differences.insert(path, Source::Restored(entry));
                }
                Ok(true)
            }
        }
    }

    fn source(&self, path: &Path) -> Source {
        let nearest = path.ancestors().find_map(|above| self.differences.get_key_value(above));
        match nearest {
            None => Source::Real(path.into()),
            Some((above, source)) if above == path => source.clone(),
            Some((_, Source::Restored(_))) => Source::Restored(Entry::Absent),
            Some((above, Source::Real(real))) => Source::Real(rebase(path, above, real)),
        }
    }

    fn entry(&self, path: &Path, most: u64) -> Result<Entry, ToolError> {
        let real = match self.source(path) {
            Source::Restored(entry) => return Ok(entry),
            Source::Real(real) => real,
        };
        match files::open_parent(&real, false).and_then(|(dir, name)| Entry::at(&dir, name, most)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Entry::Absent),
            // A link or a file has taken the place of a directory on the way.
            entry => entry.map_err(|_| changed(path)),
        }
    }

    fn rename(&mut self, from: &Path, to: &Path) {
        let source = self.source(from);
        let inside: Vec<_> =
            self.differences.extract_if(.., |path, _| path.starts_with(from)).collect();
        for (path, source) in inside {
            self.differences.insert(rebase(&path, from, to), source);
        }
        self.differences.insert(to.into(), source);
        self.differences.insert(from.into(), Source::Restored(Entry::Absent));
    }
}

/// Where `path` is once `from`, which is at or above it, is at `to`.
fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter().chain(path.iter().skip(from.iter().count())).collect()
}

fn changed(path: &Path) -> ToolError {
    ToolError::conflict(format!(
        "{} has changed since, so nothing was undone. Undo the later change first, or edit the file.",
        quote(path)
    ))
}
