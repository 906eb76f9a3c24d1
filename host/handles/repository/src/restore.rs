//! Putting back files as a commit or the index has them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use git2::{FileMode, Index, IndexEntryExtendedFlag, Tree};
use haft_types::Code;
use haft_undo::{Entry, Step};

use crate::{
    host::wit::{Change, Restored},
    omissions::Action,
    repo::{Repo, Result, as_path, refuse},
    status::{is_skipped, paths},
    trees::index_of,
    wanted::Wanted,
    work_tree::has_mode,
};

impl Repo<'_> {
    pub(crate) fn restore(
        &self,
        asked: &[String],
        revision: Option<&str>,
        mut undo: Step<'_>,
    ) -> Result<Restored> {
        if asked.is_empty() {
            return refuse(Code::InvalidArguments, "no file is named. Use \".\" for all of them.");
        }
        self.require_settled()?;
        let wanted = self.wanted(asked)?;
        let index = self.git.index()?;
        let tree = match revision {
            Some(revision) => Some(self.commit(revision)?.tree()?),
            None => None,
        };
        let source = if tree.is_some() { index_of(tree.as_ref())? } else { self.git.index()? };
        self.require_tracked(&wanted, [&index, &source])?;

        let mut chosen = Vec::new();
        for path in self.differing(tree.as_ref(), &index)? {
            self.keep_going()?;
            if self.selects(&wanted, &path, Action::Restore)
                && self.may_restore(&path, &wanted, &index, &source)?
            {
                chosen.push(path);
            }
        }
        let files = self.prepare(&source, chosen.iter().map(PathBuf::as_path))?;
        let mut steps = Vec::new();
        for path in &chosen {
            let is_there = self.file_on_the_way(path) == Some(path);
            match source.get_path(path, 0) {
                None if is_there => steps.push((path, "deleted")),
                None => {}
                Some(_) if is_there && files.is_in_place(path) => {}
                Some(_) if is_there => steps.push((path, "modified")),
                Some(_) => {
                    self.require_room(path)?;
                    steps.push((path, "added"));
                }
            }
        }
        let mut made = BTreeSet::new();
        for &(path, status) in &steps {
            self.keep_going()?;
            let whole = self.whole(path);
            let missing: Vec<_> = whole.ancestors().skip(1).take_while(|up| !up.exists()).collect();
            for directory in missing.into_iter().rev() {
                if made.insert(directory.to_owned()) {
                    undo.create(directory, Entry::Directory)?;
                }
            }
            let after = if status == "deleted" { Entry::Absent } else { files.entry(path)? };
            undo.replace(&whole, after)?;
        }
        let trace = undo.keep()?.trace();

        let mut changes = Vec::new();
        for (path, status) in steps {
            if status == "deleted" {
                files.remove(path)?;
            } else {
                files.put(path)?;
            }
            let path = path.to_string_lossy().into();
            changes.push(Change { path, old_path: None, status: status.into() });
        }
        Ok(Restored { changes, trace })
    }

    /// The paths at which the work tree may differ from `tree`, or else from the index.
    fn differing(&self, tree: Option<&Tree<'_>>, index: &Index) -> Result<BTreeSet<PathBuf>> {
        let mut diffs = vec![self.git.diff_index_to_workdir(Some(index), None)?];
        if tree.is_some() {
            diffs.push(self.git.diff_tree_to_index(tree, Some(index), None)?);
        }
        let deltas = diffs.iter().flat_map(|diff| diff.deltas());
        Ok(deltas.map(|delta| as_path(paths(&delta)[0]).into()).collect())
    }

    /// Whether a path is the caller's to restore. It is an error to name one that is locked.
    fn may_restore(
        &self,
        path: &Path,
        wanted: &[Wanted<'_>],
        index: &Index,
        source: &Index,
    ) -> Result<bool> {
        let entries = [index.get_path(path, 0), source.get_path(path, 0)];
        let has = |mode| entries.iter().flatten().any(|entry| has_mode(entry, mode));
        if has(FileMode::Commit) || is_skipped(index, path) {
            return Ok(false);
        }
        if let Some(reason) = self.locks(path, has(FileMode::Link)) {
            if let Some(named) = wanted.iter().find(|one| one.path == path) {
                return self.refuse_closed(named.asked, path);
            }
            self.omit(Action::Restore, reason, path);
            return Ok(false);
        }
        if (1..=3).any(|stage| source.get_path(path, stage).is_some()) {
            return refuse(
                Code::Conflict,
                format!(
                    "`{}` has a conflict, so the index has no one version of it, and nothing was \
                     restored. Name a source, such as HEAD.",
                    path.display()
                ),
            );
        }
        // `git add -N` leaves an empty entry, which is no version of the file.
        let later = IndexEntryExtendedFlag::INTENT_TO_ADD.bits();
        Ok(source.get_path(path, 0).is_none_or(|entry| entry.flags_extended & later == 0))
    }

    /// Refuses if a directory is where a new file goes, or a file or link is where its directory does.
    fn require_room(&self, path: &Path) -> Result<()> {
        let directory = self.whole(path).is_dir().then_some(path);
        match self.file_on_the_way(path).or(directory) {
            Some(other) => refuse(
                Code::Conflict,
                format!(
                    "`{}` is in the way of the file `{}`, so nothing was restored. Move or delete \
                     it first.",
                    other.display(),
                    path.display()
                ),
            ),
            None => Ok(()),
        }
    }
}
