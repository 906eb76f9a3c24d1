//! Listing, creating and deleting branches.

use std::fs;

use git2::{Branch, BranchType, Oid};
use haft_types::{Code, text};

use crate::{
    host::wit::BranchInfo,
    repo::{Repo, Result, lossy, refuse},
};

impl Repo<'_> {
    pub(crate) fn branches(
        &self,
        contains: Option<&str>,
        lacks: Option<&str>,
    ) -> Result<Vec<BranchInfo>> {
        let id = |revision: Option<&str>| {
            revision.map(|revision| Ok(self.commit(revision)?.id())).transpose()
        };
        let contains: Result<_> = id(contains);
        let lacks: Result<_> = id(lacks);
        let conditions = [(contains?, true), (lacks?, false)];
        let mut found = Vec::new();
        for branch in self.git.branches(None)? {
            self.keep_going()?;
            let (branch, kind) = branch?;
            // origin/HEAD is only another branch's name.
            let Some(tip) = branch.get().target() else { continue };
            if conditions.iter().all(|(commit, wanted)| {
                commit.is_none_or(|commit| self.reaches(tip, commit) == *wanted)
            }) {
                found.push(BranchInfo {
                    name: lossy(branch.name_bytes()?),
                    id: tip.to_string(),
                    current: branch.is_head(),
                    remote: kind == BranchType::Remote,
                });
            }
        }
        found.sort_by(|a, b| (a.remote, &a.name).cmp(&(b.remote, &b.name)));
        Ok(found)
    }

    /// Whether `commit` is in the history of `tip`.
    pub(crate) fn reaches(&self, tip: Oid, commit: Oid) -> bool {
        tip == commit || self.git.graph_descendant_of(tip, commit).unwrap_or(false)
    }

    /// By its exact name, even where the file system ignores case.
    pub(crate) fn local_branch(&self, name: &str) -> Result<Branch<'_>> {
        let all: Vec<_> = self
            .git
            .branches(Some(BranchType::Local))?
            .flatten()
            .map(|(branch, _)| branch)
            .collect();
        let names: Vec<_> =
            all.iter().map(|branch| lossy(branch.name_bytes().unwrap_or_default())).collect();
        match all.into_iter().zip(&names).find(|(_, known)| *known == name) {
            Some((branch, _)) => Ok(branch),
            None => refuse(
                Code::NotFound,
                format!(
                    "there is no local branch `{}`; it must be created first. {}",
                    text::clip(name, 200),
                    text::suggest(name, names.iter().map(String::as_str))
                ),
            ),
        }
    }

    pub(crate) fn create_branch(&self, name: &str, base: &str) -> Result<bool> {
        if name.len() > 200
            || name.contains('\0')
            || name.starts_with("refs/")
            || !Branch::name_is_valid(name)?
        {
            return refuse(
                Code::InvalidArguments,
                format!(
                    "`{}` is not a valid name for a branch. Use one such as fix/login.",
                    text::clip(name, 200)
                ),
            );
        }
        self.grant.require_branch(name)?;
        if self.local_branch(name).is_ok() {
            return Ok(false);
        }
        let nests = |other: &String| {
            haft_types::is_within(name, other) || haft_types::is_within(other, name)
        };
        if let Some(other) =
            self.branches(None, None)?.into_iter().find(|other| !other.remote && nests(&other.name))
        {
            return refuse(
                Code::Conflict,
                format!(
                    "`{name}` can't exist beside the branch `{}`, as git keeps each in a file. \
                     Choose another name.",
                    other.name
                ),
            );
        }
        // With no commit to point at, a branch is only what HEAD says it is.
        if base == "HEAD" && self.head()?.is_none() {
            let is_new = self.current_branch()?.as_deref() != Some(name);
            self.git.set_head(&format!("refs/heads/{name}"))?;
            return Ok(is_new);
        }
        self.git.branch(name, &self.commit(base)?, false)?;
        Ok(true)
    }

    pub(crate) fn delete_branch(&self, name: &str) -> Result<String> {
        self.grant.require_branch(name)?;
        let mut branch = self.local_branch(name)?;
        let tip = branch.get().peel_to_commit()?.id();
        if branch.is_head() {
            return refuse(
                Code::Conflict,
                format!("`{name}` is checked out. Check out another branch first."),
            );
        }
        if !self.head()?.is_some_and(|head| self.reaches(head.id(), tip)) {
            return refuse(
                Code::Conflict,
                format!(
                    "`{name}` has commits that the current branch doesn't, and they would be \
                     lost. A person must merge or delete it."
                ),
            );
        }
        branch.delete()?;
        Ok(tip.to_string())
    }

    /// Refuses to leave HEAD for a branch if that would strand commits or share the branch.
    pub(crate) fn require_free_to_switch(&self, name: &str) -> Result<()> {
        if self.is_checked_out_elsewhere(&format!("refs/heads/{name}")) {
            return refuse(
                Code::Conflict,
                format!(
                    "`{name}` is checked out in another work tree. Create a branch from it \
                     instead."
                ),
            );
        }
        self.require_head_is_kept()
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
