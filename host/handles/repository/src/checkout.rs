//! Switching branches.
//!
//! A hidden or locked file is never written: another branch's editor settings would be run here just
//! as an agent's would. The index takes that branch's version and the file stays, so it shows as
//! changed, no commit takes it in, and switching back finds it right. CI files do switch, since they
//! run only once pushed, and from the commit.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use git2::{
    DiffOptions, ErrorCode, FileMode, Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag,
    IndexTime, StatusOptions,
};
use haft_types::Code;

use crate::{
    omissions::{Action, Reason},
    repo::{Repo, Result, as_path, refuse},
    status::paths,
    trees::index_of,
    work_tree::{digest, has_mode},
};

/// A path that differs between the two branches.
struct Step<'a> {
    path: &'a Path,
    old: FileMode,
    new: FileMode,
    /// Why the work tree's file stays as it is.
    stays: Option<Reason>,
}

/// libgit2's mode for a side that has no file.
const ABSENT: FileMode = FileMode::Unreadable;

impl Step<'_> {
    /// Whether the work tree changes. For a submodule that both have, only the pointer does.
    fn writes(&self) -> bool {
        self.stays.is_none() && [self.old, self.new] != [FileMode::Commit; 2]
    }
}

impl Repo<'_> {
    pub(crate) fn checkout(&self, name: &str) -> Result<()> {
        if self.current_branch()?.as_deref() == Some(name) {
            return Ok(());
        }
        self.require_settled()?;
        let tree = self.local_branch(name)?.get().peel_to_commit()?.tree()?;
        self.require_free_to_switch(name)?;
        let changes = self.git.diff_tree_to_tree(
            self.head_tree()?.as_ref(),
            Some(&tree),
            Some(DiffOptions::new().include_typechange(true)),
        )?;
        let steps = self.plan(&changes)?;
        let mut index = self.git.index()?;
        self.require_nothing_lost(name, &steps, &index)?;

        let target = index_of(Some(&tree))?;
        let written = || steps.iter().filter(|step| step.writes());
        let files = self.prepare(&target, written().map(|step| step.path))?;
        // If another git holds the index's lock, this fails while nothing has changed.
        self.write_index(&mut index)?;
        for step in written().filter(|step| step.old != ABSENT) {
            if matches!(step.new, ABSENT | FileMode::Commit) {
                files.remove(step.path)?;
            }
        }
        for step in written() {
            match step.new {
                ABSENT => {}
                FileMode::Commit => files.put_directory(step.path)?,
                _ => files.put(step.path)?,
            }
        }
        for step in steps.iter().filter(|step| step.new == ABSENT) {
            index.remove_path(step.path)?;
        }
        for step in &steps {
            if let Some(entry) = target.get_path(step.path, 0) {
                index.add(&if step.writes() { self.with_stamp(entry) } else { entry })?;
            }
        }
        self.write_index(&mut index)?;
        self.git.set_head(&format!("refs/heads/{name}"))?;

        for step in &steps {
            if let Some(reason) = step.stays
                && !self.is_clean(step.path)
            {
                self.omit(Action::Switch, reason, step.path);
            }
        }
        Ok(())
    }

    fn plan<'d>(&self, changes: &'d git2::Diff<'_>) -> Result<Vec<Step<'d>>> {
        let mut steps = Vec::new();
        for delta in changes.deltas() {
            self.keep_going()?;
            let path = as_path(paths(&delta)[0]);
            let old = delta.old_file().mode();
            let new = delta.new_file().mode();
            let is_link = old == FileMode::Link || new == FileMode::Link;
            let switches =
                [old, new] == [FileMode::Commit; 2] || (self.is_only_ci(path) && !is_link);
            let stays = self.locks(path, is_link).filter(|_| !switches);
            steps.push(Step { path, old, new, stays });
        }
        // A file that stays leaves no room for a directory of its name, nor its directory for a file.
        let standing: Vec<_> = steps
            .iter()
            .filter(|step| self.whole(step.path).symlink_metadata().is_ok())
            .filter_map(|step| Some((step.path, step.stays?)))
            .collect();
        for step in steps.iter_mut().filter(|step| step.stays.is_none()) {
            let nests = |path: &Path| path.starts_with(step.path) || step.path.starts_with(path);
            step.stays = standing.iter().find(|(path, _)| nests(path)).map(|(_, reason)| *reason);
        }
        Ok(steps)
    }

    fn require_nothing_lost(&self, name: &str, steps: &[Step<'_>], index: &Index) -> Result<()> {
        if index.has_conflicts() {
            return refuse(
                Code::Conflict,
                "some files have conflicts. Resolve and add them first.",
            );
        }
        let switched: BTreeSet<_> = steps.iter().map(|step| step.path).collect();
        let written: BTreeSet<_> =
            steps.iter().filter(|step| step.writes()).map(|step| step.path).collect();
        let mut dirty = BTreeSet::new();
        for entry in self.git.statuses(Some(StatusOptions::new().include_untracked(false)))?.iter()
        {
            let path = as_path(entry.path_bytes());
            // Even where the file stays, what is staged of it would be replaced.
            let replaced = if entry.head_to_index().is_some() { &switched } else { &written };
            if path.ancestors().any(|part| replaced.contains(part)) {
                dirty.insert(path.to_owned());
            }
        }
        for step in steps.iter().filter(|step| step.writes()) {
            let whole = self.whole(step.path);
            if step.old == FileMode::Commit
                && fs::read_dir(&whole).is_ok_and(|mut entries| entries.next().is_some())
            {
                return refuse(
                    Code::Conflict,
                    format!(
                        "checking out `{name}` would remove the submodule `{}` and all that is in \
                         it, so nothing was done. A person must switch to it.",
                        step.path.display()
                    ),
                );
            }
            match index.get_path(step.path, 0) {
                Some(entry) if has_unwatched_change(&entry, &whole) => {
                    dirty.insert(step.path.into());
                }
                Some(_) => {}
                None => {
                    let file = self.file_on_the_way(step.path);
                    // A submodule may move into a directory that has files.
                    let start = file.or((step.new != FileMode::Commit).then_some(step.path));
                    dirty.extend(start.and_then(|path| self.stray_file(path, &written, index)));
                }
            }
        }
        if dirty.is_empty() {
            return Ok(());
        }
        let mut shown = Vec::new();
        for path in dirty.iter().take(10) {
            shown.push(if self.hides(path) {
                "a hidden one".into()
            } else {
                path.to_string_lossy()
            });
        }
        refuse(
            Code::Conflict,
            format!(
                "checking out `{name}` would overwrite changed, untracked or ignored files ({}), \
                 so nothing was done. Commit or move them first.",
                shown.join(", ")
            ),
        )
    }

    /// The outermost file or link at `path` or above it.
    pub(crate) fn file_on_the_way<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors()
            .filter(|part| self.whole(part).symlink_metadata().is_ok_and(|found| !found.is_dir()))
            .last()
    }

    /// A file at or under `path` that isn't a tracked one which the checkout removes.
    fn stray_file(&self, path: &Path, written: &BTreeSet<&Path>, index: &Index) -> Option<PathBuf> {
        let whole = self.whole(path);
        if !whole.symlink_metadata().ok()?.is_dir() {
            let is_removed = written.contains(path) && index.get_path(path, 0).is_some();
            return (!is_removed).then(|| path.into());
        }
        fs::read_dir(whole)
            .ok()?
            .flatten()
            .find_map(|entry| self.stray_file(&path.join(entry.file_name()), written, index))
    }

    /// An entry with its file's size and times, which spare each later status from reading it.
    fn with_stamp(&self, entry: IndexEntry) -> IndexEntry {
        let found = self.whole(as_path(&entry.path)).symlink_metadata();
        match found {
            // The index keeps the low 32 bits of each.
            Ok(found) if !has_mode(&entry, FileMode::Commit) => IndexEntry {
                ctime: IndexTime::new(found.ctime() as i32, found.ctime_nsec() as u32),
                mtime: IndexTime::new(found.mtime() as i32, found.mtime_nsec() as u32),
                dev: found.dev() as u32,
                ino: found.ino() as u32,
                uid: found.uid(),
                gid: found.gid(),
                file_size: found.len() as u32,
                ..entry
            },
            _ => entry,
        }
    }

    fn is_clean(&self, path: &Path) -> bool {
        match self.git.status_file(path) {
            Ok(status) => status.is_empty(),
            Err(error) => error.code() == ErrorCode::NotFound,
        }
    }
}

/// Whether a file that git was told not to look at differs from the index.
fn has_unwatched_change(entry: &IndexEntry, file: &Path) -> bool {
    let is_unwatched = entry.flags & IndexEntryFlag::VALID.bits() != 0
        || entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0;
    is_unwatched && digest(file) != Some(entry.id)
}
