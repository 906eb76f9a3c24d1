//! Switching branches, which writes files with none of a `dir` handle's checks but these.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use git2::{Delta, DiffOptions, FileMode, StatusOptions, build::CheckoutBuilder};
use haft_types::{Code, fold_path};

use crate::{
    repo::{Repo, Result, as_path, lossy, refuse},
    status::paths,
};

impl Repo<'_> {
    pub(crate) fn checkout(&self, name: &str) -> Result<()> {
        if self.current_branch()?.as_deref() == Some(name) {
            return Ok(());
        }
        self.require_settled()?;
        self.require_head_is_kept()?;
        let target = self.local_branch(name)?.get().peel_to_tree()?;
        let reference = format!("refs/heads/{name}");
        if self.is_checked_out_elsewhere(&reference) {
            return refuse(
                Code::Conflict,
                format!(
                    "`{name}` is checked out in another work tree. Create a branch from it \
                     instead."
                ),
            );
        }

        let changes = self.git.diff_tree_to_tree(
            self.head_tree()?.as_ref(),
            Some(&target),
            Some(DiffOptions::new().include_typechange(true)),
        )?;
        let (mut touched, mut added) = (BTreeSet::new(), Vec::new());
        for delta in changes.deltas() {
            self.keep_going()?;
            let path = as_path(paths(&delta)[0]);
            let whole = self.grant.path.join(path);
            let is_own = self.fences.own.protection(&fold_path(&whole)).is_some();
            if is_own || self.hides(path) {
                let what = if self.hides(path) {
                    "a file that is closed to tools".into()
                } else {
                    format!("`{}`, one of Haft's own files", path.display())
                };
                return refuse(
                    Code::Denied,
                    format!(
                        "checking out `{name}` would change {what}. A person must switch to it."
                    ),
                );
            }
            match [delta.old_file(), delta.new_file()].map(|file| file.mode() == FileMode::Commit) {
                // Only the pointer changes. What is in the submodule stays as it is.
                [true, true] => continue,
                // libgit2 would delete all of it, with its own commits and ignored files.
                [true, false]
                    if fs::read_dir(&whole).is_ok_and(|mut entries| entries.next().is_some()) =>
                {
                    return refuse(
                        Code::Conflict,
                        format!(
                            "checking out `{name}` would remove the submodule `{}` and all that \
                             is in it, so nothing was done. A person must switch to it.",
                            path.display()
                        ),
                    );
                }
                [false, false] if delta.status() == Delta::Added => added.push(path),
                _ => {}
            }
            if delta.status() != Delta::Deleted {
                self.require_no_filter(path)?;
                // The branch may bring filters of its own.
                if path.ends_with(".gitattributes")
                    && names_filter(self.git.find_blob(delta.new_file().id())?.content())
                {
                    return refuse(
                        Code::Failed,
                        format!(
                            "`{name}` has filters in `{}` that Haft never runs, so nothing was \
                             changed. A person must switch to it.",
                            path.display()
                        ),
                    );
                }
            }
            touched.insert(path);
        }
        self.require_untouched(name, &touched, &added)?;

        self.git.checkout_tree(
            target.as_object(),
            Some(CheckoutBuilder::new().safe().overwrite_ignored(false)),
        )?;
        Ok(self.git.set_head(&reference)?)
    }

    /// libgit2 checks this too, but doesn't say which files, and finds some only when it is half done.
    fn require_untouched(
        &self,
        name: &str,
        touched: &BTreeSet<&Path>,
        added: &[&Path],
    ) -> Result<()> {
        let statuses = self.git.statuses(Some(StatusOptions::new().include_untracked(false)))?;
        let changed = statuses.iter().map(|entry| as_path(entry.path_bytes()).to_owned());
        let changed = changed.filter(|path| path.ancestors().any(|part| touched.contains(part)));
        let in_the_way = added.iter().filter_map(|path| {
            let is_file = |part: &&Path| {
                self.grant.path.join(part).symlink_metadata().is_ok_and(|found| !found.is_dir())
            };
            // The outermost file or link on the way, or else whatever is at the path itself.
            self.stray_file(path.ancestors().filter(is_file).last().unwrap_or(path), touched)
        });
        let dirty: BTreeSet<_> = changed.chain(in_the_way).take(10).collect();
        if dirty.is_empty() {
            return Ok(());
        }
        let shown: Vec<_> = dirty
            .iter()
            .filter(|path| !self.hides(path))
            .map(|path| path.to_string_lossy())
            .collect();
        refuse(
            Code::Conflict,
            format!(
                "checking out `{name}` would overwrite changed, untracked or ignored files ({}), \
                 so nothing was done. Commit or move them first.",
                shown.join(", ")
            ),
        )
    }

    /// A file at or under `path` that isn't a tracked one which the checkout removes.
    fn stray_file(&self, path: &Path, touched: &BTreeSet<&Path>) -> Option<PathBuf> {
        let whole = self.grant.path.join(path);
        if !whole.symlink_metadata().ok()?.is_dir() {
            let is_tracked =
                || self.git.index().is_ok_and(|index| index.get_path(path, 0).is_some());
            return (!touched.contains(path) || !is_tracked()).then(|| path.into());
        }
        fs::read_dir(whole)
            .ok()?
            .flatten()
            .find_map(|entry| self.stray_file(&path.join(entry.file_name()), touched))
    }

    /// Commits made on a detached HEAD have no other name.
    fn require_head_is_kept(&self) -> Result<()> {
        let Some(head) = self.head()?.filter(|_| self.git.head_detached().unwrap_or(false)) else {
            return Ok(());
        };
        let mut tips = self
            .git
            .references()?
            .flatten()
            .filter_map(|reference| reference.peel_to_commit().ok());
        if tips.any(|tip| self.reaches(tip.id(), head.id())) {
            return Ok(());
        }
        refuse(
            Code::Conflict,
            "HEAD has commits that are on no branch, and they would be lost. Create a branch here \
             first.",
        )
    }

    fn is_checked_out_elsewhere(&self, reference: &str) -> bool {
        let common = self.git.commondir();
        let linked = fs::read_dir(common.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let main = common.ends_with(".git").then(|| common.to_path_buf());
        linked.chain(main).any(|dir| {
            fs::read_to_string(dir.join("HEAD"))
                .is_ok_and(|head| head.trim().strip_prefix("ref: ") == Some(reference))
        })
    }
}

fn names_filter(attributes: &[u8]) -> bool {
    lossy(attributes).lines().any(|line| {
        !line.starts_with('#')
            && (line.contains("filter=") || line.contains("working-tree-encoding="))
    })
}
