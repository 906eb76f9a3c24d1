//! The commits that changed some paths, chosen as `git log -- PATHS` chooses them.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashSet},
    path::Path,
};

use git2::{Commit, Oid};

use crate::{
    omissions::Action,
    repo::{Repo, Result},
    wanted::Wanted,
};

/// The commits of `a..b`.
pub(crate) struct Range {
    /// `a`, which is not one of them.
    pub bottom: Oid,
    pub commits: HashSet<Oid>,
}

/// A walk through the history of some paths, newest first.
pub(crate) struct PathHistory<'a> {
    repo: &'a Repo<'a>,
    wanted: &'a [Wanted<'a>],
    range: Option<Range>,
    /// Newest first, and among equals the one that was found first.
    pending: BinaryHeap<(i64, Reverse<usize>, Oid)>,
    seen: HashSet<Oid>,
}

impl<'a> PathHistory<'a> {
    pub(crate) fn new(
        repo: &'a Repo<'a>,
        wanted: &'a [Wanted<'a>],
        tip: &Commit<'_>,
        range: Option<Range>,
    ) -> Self {
        let mut history =
            Self { repo, wanted, range, pending: BinaryHeap::new(), seen: HashSet::new() };
        history.follow(tip);
        history
    }

    pub(crate) fn next_commit(&mut self) -> Result<Option<Oid>> {
        while let Some((_, _, id)) = self.pending.pop() {
            if self.visit(&self.repo.git.find_commit(id)?)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// Returns whether a commit changed the paths. If it has them as one of its parents does, their
    /// history is that parent's alone.
    fn visit(&mut self, commit: &Commit<'_>) -> Result<bool> {
        if commit.parent_count() == 0 {
            return self.differs(None, commit);
        }
        let bottom = self.range.as_ref().map(|range| range.bottom);
        let mut relevant = Vec::new();
        for parent in commit.parents() {
            if self.is_in_range(parent.id()) || Some(parent.id()) == bottom {
                relevant.push(parent);
            }
        }
        if relevant.is_empty() {
            for parent in commit.parents() {
                if self.differs(Some(parent.tree_id()), commit)? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        for parent in &relevant {
            if !self.differs(Some(parent.tree_id()), commit)? {
                self.follow(parent);
                return Ok(false);
            }
        }
        for parent in &relevant {
            self.follow(parent);
        }
        Ok(true)
    }

    fn differs(&self, old: Option<Oid>, commit: &Commit<'_>) -> Result<bool> {
        let enters = |directory: &Path| {
            let mut bases = self.wanted.iter().map(|one| &one.base);
            bases.any(|base| base.starts_with(directory) || directory.starts_with(base))
        };
        let differences = self.repo.differences(old, commit.tree_id(), enters)?;
        Ok(differences.iter().any(|one| self.repo.selects(self.wanted, &one.path, Action::Show)))
    }

    fn is_in_range(&self, id: Oid) -> bool {
        self.range.as_ref().is_none_or(|range| range.commits.contains(&id))
    }

    fn follow(&mut self, commit: &Commit<'_>) {
        if self.is_in_range(commit.id()) && self.seen.insert(commit.id()) {
            self.pending.push((commit.time().seconds(), Reverse(self.seen.len()), commit.id()));
        }
    }
}
