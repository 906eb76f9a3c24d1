//! Switching branches, which writes files with none of a `dir` handle's checks but these.

use std::{fs, path::Path};

use git2::{Delta, DiffOptions, StatusOptions, build::CheckoutBuilder};
use haft_types::{Code, fold_path, is_within};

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
        let mut touched = Vec::new();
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
            touched.push(path.to_string_lossy());
        }
        self.require_untouched(name, &touched)?;

        self.git.checkout_tree(
            target.as_object(),
            Some(CheckoutBuilder::new().safe().overwrite_ignored(false)),
        )?;
        Ok(self.git.set_head(&reference)?)
    }

    /// libgit2 checks this too, but doesn't say which files, and lets some staged changes go.
    fn require_untouched(&self, name: &str, touched: &[std::borrow::Cow<'_, str>]) -> Result<()> {
        let sorted: std::collections::BTreeSet<&str> = touched.iter().map(|path| &**path).collect();
        let statuses = self.git.statuses(Some(
            StatusOptions::new().include_untracked(true).recurse_untracked_dirs(true),
        ))?;
        let clashes = |path: &String| {
            let inside = format!("{path}/");
            Path::new(path)
                .ancestors()
                .any(|part| part.to_str().is_some_and(|part| sorted.contains(part)))
                || sorted
                    .range(inside.as_str()..)
                    .next()
                    .is_some_and(|other| is_within(other, path))
        };
        let dirty: Vec<_> = statuses
            .iter()
            .map(|entry| lossy(entry.path_bytes()))
            .filter(clashes)
            .take(10)
            .collect();
        if dirty.is_empty() {
            return Ok(());
        }
        let shown: Vec<_> = dirty.into_iter().filter(|path| !self.hides(Path::new(path))).collect();
        refuse(
            Code::Conflict,
            format!(
                "checking out `{name}` would discard changes ({}), so nothing was done. Commit \
                 them first.",
                shown.join(", ")
            ),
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
