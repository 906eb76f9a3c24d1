//! Changing the index.

use git2::{DiffOptions, Status, StatusOptions, StatusShow};
use haft_types::{Code, text::clip};

use crate::{
    host::wit::Change,
    repo::{Repo, Result, as_path, refuse},
    status::{change, paths},
};

impl Repo<'_> {
    /// Only what git's own scan finds is staged, so no path can lead through a link or into an ignored file.
    pub(crate) fn add(&self, asked: &[String]) -> Result<Vec<Change>> {
        self.require_settled()?;
        let (wanted, mut index) = (self.wanted(asked)?, self.git.index()?);
        let statuses = self.git.statuses(Some(
            StatusOptions::new()
                .show(StatusShow::Workdir)
                .include_untracked(true)
                .recurse_untracked_dirs(true),
        ))?;
        let changed: Vec<_> = statuses
            .iter()
            .filter(|entry| self.watches(&index, as_path(entry.path_bytes())))
            .collect();

        for one in &wanted {
            let is_known = changed.iter().any(|entry| one.matches(as_path(entry.path_bytes())))
                || one.path.as_os_str().is_empty()
                || index.iter().any(|entry| one.matches(as_path(&entry.path)));
            let asked = clip(one.asked, 200);
            match is_known {
                true => {}
                false
                    if let Some(outer) = one.path.ancestors().skip(1).find(|outer| {
                        outer.file_name().is_some() && index.get_path(outer, 0).is_some()
                    }) =>
                {
                    return refuse(
                        Code::InvalidArguments,
                        format!(
                            "`{asked}` is inside `{}`, a submodule or a link, so nothing was \
                             staged. Leave it out.",
                            outer.display()
                        ),
                    );
                }
                false if self.git.is_path_ignored(&one.path)? => {
                    return refuse(
                        Code::InvalidArguments,
                        format!(
                            "`{asked}` is ignored by .gitignore, so nothing was staged. Leave it \
                             out."
                        ),
                    );
                }
                false => {
                    return refuse(
                        Code::NotFound,
                        format!(
                            "`{asked}` matches no file, so nothing was staged. Look at the status."
                        ),
                    );
                }
            }
        }
        let mut staged = Vec::new();
        for entry in changed
            .iter()
            .filter(|entry| wanted.iter().any(|one| one.matches(as_path(entry.path_bytes()))))
        {
            self.keep_going()?;
            let path = as_path(entry.path_bytes());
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
                self.require_no_filter(path)?;
                let entry = |index: &git2::Index| {
                    index.get_path(path, 0).map(|entry| (entry.id, entry.mode))
                };
                let before = entry(&index);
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
        index.write()?;
        Ok(staged)
    }

    /// What a person staged of closed files stays staged.
    pub(crate) fn reset(&self) -> Result<Vec<Change>> {
        self.require_settled()?;
        let (head, mut index) = (self.head_tree()?, self.git.index()?);
        let staged = self.git.diff_tree_to_index(
            head.as_ref(),
            Some(&index),
            Some(DiffOptions::new().include_typechange(true)),
        )?;
        // An index that holds just HEAD's files, to copy entries from.
        let mut original = git2::Index::new()?;
        head.iter().try_for_each(|head| original.read_tree(head))?;
        let mut unstaged = Vec::new();
        for delta in staged.deltas().filter(|delta| !self.hides(as_path(paths(delta)[0]))) {
            let path = as_path(paths(&delta)[0]);
            index.remove_path(path)?;
            original.get_path(path, 0).iter().try_for_each(|entry| index.add(entry))?;
            unstaged.push(change(&delta));
        }
        index.write()?;
        Ok(unstaged)
    }
}
