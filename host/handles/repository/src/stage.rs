//! Changing the index.

use std::path::Path;

use git2::{DiffOptions, FileMode, Index, Status, StatusEntry, StatusOptions, StatusShow};
use haft_types::{Code, text::clip};

use crate::{
    closed::is_client_config,
    host::wit::Change,
    omissions::{Action, Reason},
    repo::{Repo, Result, as_path, refuse, require_no_filter},
    status::{change, is_skipped, paths},
    trees::index_of,
    wanted::Wanted,
    work_tree::has_mode,
};

impl Repo<'_> {
    /// Only what git's own scan finds is staged, so no path can lead through a link or into an ignored file.
    pub(crate) fn add(&self, asked: &[String]) -> Result<Vec<Change>> {
        self.require_settled()?;
        let wanted = self.wanted(asked)?;
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let mut index = self.git.index()?;
        let statuses = self.git.statuses(Some(
            StatusOptions::new()
                .show(StatusShow::Workdir)
                .include_untracked(true)
                .recurse_untracked_dirs(true),
        ))?;
        let changed: Vec<_> = statuses
            .iter()
            .filter(|entry| !is_skipped(&index, as_path(entry.path_bytes())))
            .collect();
        for one in &wanted {
            self.require_known(one, &changed, &index)?;
        }

        let mut staged = Vec::new();
        for entry in &changed {
            self.keep_going()?;
            let path = as_path(entry.path_bytes());
            if !self.selects(&wanted, path, Action::Stage)
                || !self.may_stage(path, &wanted, &index)?
            {
                continue;
            }
            if entry.status().contains(Status::WT_DELETED) {
                index.remove_path(path)?;
            } else if entry.path_bytes().ends_with(b"/") {
                return refuse(
                    Code::InvalidArguments,
                    format!(
                        "`{}` is another repository, so nothing was staged. Name the other files, \
                         or ignore it.",
                        path.display()
                    ),
                );
            } else {
                require_no_filter(&self.git, path)?;
                let entry =
                    |index: &Index| index.get_path(path, 0).map(|entry| (entry.id, entry.mode));
                let before = entry(&index);
                self.make_room(&mut index, path)?;
                index.add_path(path)?;
                // A submodule with changes inside it, but at the same commit.
                if entry(&index) == before {
                    continue;
                }
            }
            staged.extend(entry.index_to_workdir().as_ref().map(change).map(|change| Change {
                status: change.status.replace("untracked", "added"),
                ..change
            }));
        }
        self.write_index(&mut index)?;
        Ok(staged)
    }

    /// Whether a changed file is the caller's to stage. It is an error to name one that isn't.
    ///
    /// A change to a locked file is a person's own, or what a checkout left behind. Staging the
    /// latter would put one branch's version of the file on another.
    fn may_stage(&self, path: &Path, wanted: &[Wanted<'_>], index: &Index) -> Result<bool> {
        let named = wanted.iter().find(|one| one.path == path);
        let has = |mode| index.get_path(path, 0).is_some_and(|entry| has_mode(&entry, mode));
        let reason = match self.locks(path, has(FileMode::Link)) {
            // A submodule is pinned if a grant is inside it, and its pointer is no file.
            Some(Reason::Config) if has(FileMode::Commit) => return Ok(true),
            Some(reason) => reason,
            None if named.is_none() && is_client_config(path) => Reason::Config,
            None => return Ok(true),
        };
        if let Some(named) = named {
            return self.refuse_closed(named.asked, path);
        }
        self.omit(Action::Stage, reason, path);
        Ok(false)
    }

    /// Drops the entries that can't be beside a file at `path`: those under it, and a file above it.
    fn make_room(&self, index: &mut Index, path: &Path) -> Result<()> {
        let above = path.ancestors().skip(1).filter(|above| above.file_name().is_some());
        let mut displaced: Vec<_> = above.filter_map(|above| index.get_path(above, 0)).collect();
        if let Ok(first) = index.find_prefix([path.as_os_str().as_encoded_bytes(), b"/"].concat()) {
            let from_first = (first..).map_while(|position| index.get(position));
            displaced.extend(from_first.take_while(|entry| as_path(&entry.path).starts_with(path)));
        }
        for entry in displaced {
            let other = as_path(&entry.path);
            if self.locks(other, has_mode(&entry, FileMode::Link)).is_some() {
                return refuse(
                    Code::Denied,
                    format!(
                        "`{}` would take the place of a hidden or read-only file in the index, so \
                         nothing was changed. Name the other files.",
                        path.display()
                    ),
                );
            }
            index.remove_path(other)?;
        }
        Ok(())
    }

    fn require_known(
        &self,
        one: &Wanted<'_>,
        changed: &[StatusEntry<'_>],
        index: &Index,
    ) -> Result<()> {
        let finds = |path: &[u8]| self.finds(one, as_path(path));
        if one.path.as_os_str().is_empty()
            || changed.iter().any(|entry| finds(entry.path_bytes()))
            || index.iter().any(|entry| finds(&entry.path))
        {
            return Ok(());
        }
        let asked = clip(one.asked, 200);
        let mut above = one.path.ancestors().skip(1).filter(|outer| outer.file_name().is_some());
        if let Some(outer) = above.find(|outer| index.get_path(outer, 0).is_some()) {
            return refuse(
                Code::InvalidArguments,
                format!(
                    "`{asked}` is inside `{}`, a submodule or a link, so nothing was staged. Leave \
                     it out.",
                    outer.display()
                ),
            );
        }
        if self.git.is_path_ignored(&one.path)? {
            return refuse(
                Code::InvalidArguments,
                format!("`{asked}` is ignored by .gitignore, so nothing was staged. Leave it out."),
            );
        }
        refuse(
            Code::NotFound,
            format!("`{asked}` matches no file, so nothing was staged. Look at the status."),
        )
    }

    /// Unstages some paths, or with none, everything. What a person staged of hidden files stays.
    pub(crate) fn unstage(&self, asked: &[String]) -> Result<Vec<Change>> {
        self.require_settled()?;
        let wanted = self.wanted(asked)?;
        let head = self.head_tree()?;
        let original = index_of(head.as_ref())?;
        let mut index = self.git.index()?;
        self.require_tracked(&wanted, [&index, &original])?;
        let staged = self.git.diff_tree_to_index(
            head.as_ref(),
            Some(&index),
            Some(DiffOptions::new().include_typechange(true)),
        )?;
        let mut unstaged = Vec::new();
        let mut originals = Vec::new();
        for delta in staged.deltas() {
            let path = as_path(paths(&delta)[0]);
            if !self.selects(&wanted, path, Action::Unstage) {
                continue;
            }
            index.remove_path(path)?;
            originals.extend(original.get_path(path, 0));
            unstaged.push(change(&delta));
        }
        for entry in originals {
            self.make_room(&mut index, as_path(&entry.path))?;
            index.add(&entry)?;
        }
        self.write_index(&mut index)?;
        Ok(unstaged)
    }
}
