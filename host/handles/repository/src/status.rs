//! What has changed since HEAD.

use std::path::Path;

use git2::{Delta, DiffDelta, Index, IndexEntryExtendedFlag, StatusOptions};

use crate::{
    diff::{Purpose, Side},
    host::wit::{Change, WorkTree},
    repo::{Repo, Result, as_path, lossy},
};

/// The new path, then the old.
pub(crate) fn paths<'a>(delta: &DiffDelta<'a>) -> [&'a [u8]; 2] {
    [delta.new_file(), delta.old_file()].map(|file| file.path_bytes().unwrap_or_default())
}

pub(crate) fn change(delta: &DiffDelta<'_>) -> Change {
    let status = match delta.status() {
        Delta::Added | Delta::Copied => "added",
        Delta::Deleted => "deleted",
        Delta::Renamed => "renamed",
        Delta::Typechange => "typechange",
        Delta::Untracked => "untracked",
        Delta::Conflicted => "conflicted",
        _ => "modified",
    };
    let [new, old] = paths(delta);
    Change { path: lossy(new), old_path: (old != new).then(|| lossy(old)), status: status.into() }
}

/// Whether a file is marked for git to take no notice of its changes.
pub(crate) fn is_skipped(index: &Index, path: &Path) -> bool {
    let skipped = IndexEntryExtendedFlag::SKIP_WORKTREE.bits();
    index.get_path(path, 0).is_some_and(|entry| entry.flags_extended & skipped != 0)
}

impl Repo<'_> {
    pub(crate) fn status(&self) -> Result<WorkTree> {
        let staged =
            self.compare(&Side::Revision("HEAD".into()), &Side::Index, &[], Purpose::List)?;
        let index = self.git.index()?;
        let statuses = self.git.statuses(Some(
            StatusOptions::new().show(git2::StatusShow::Workdir).include_untracked(true),
        ))?;
        let unstaged = statuses
            .iter()
            .filter(|entry| !is_skipped(&index, as_path(entry.path_bytes())))
            .filter(|entry| self.shows(as_path(entry.path_bytes())))
            .filter_map(|entry| entry.index_to_workdir().as_ref().map(change));
        Ok(WorkTree {
            branch: self.current_branch()?,
            head: self.head()?.map(|head| head.id().to_string()),
            operation: self.operation().map(String::from),
            staged: staged
                .deltas()
                .filter(|delta| delta.status() != Delta::Conflicted)
                .map(|delta| change(&delta))
                .collect(),
            unstaged: unstaged.collect(),
        })
    }
}
