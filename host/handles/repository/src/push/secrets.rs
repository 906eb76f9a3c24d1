//! Keeping hidden files off the remote.

use git2::{Commit, Oid};
use haft_types::Code;

use super::ssh;
use crate::{
    repo::{Repo, Result, refuse},
    settings::Settings,
    trees::Difference,
};

impl Repo<'_> {
    /// Refuses if a commit that the remote lacks has a version of a hidden file that it lacks too.
    /// `theirs` are commits that it has.
    pub(super) fn require_no_new_secret(&self, tip: Oid, theirs: &[Oid]) -> Result<()> {
        for id in self.commits_beyond(tip, theirs)? {
            let commit = self.git.find_commit(id?)?;
            let parent = commit.parents().next().map(|parent| parent.tree_id());
            for difference in self.differences(parent, commit.tree_id(), |_| true)? {
                if difference.new.is_none() || !self.hides(&difference.path) {
                    continue;
                }
                // A merge's other parents are either the remote's, or are checked in their turn.
                let mut others = commit.parent_ids().skip(1).chain(theirs.iter().copied());
                let has = |id| self.git.find_commit(id).is_ok_and(|other| has(&other, &difference));
                if !others.any(has) {
                    return refuse(
                        Code::Denied,
                        format!(
                            "commit {:.10} has a hidden file that the remote isn't known to have, \
                             so nothing was pushed. A person can push it, or run `git fetch` if it \
                             is there already. If it is no secret, the operator adds `allow = \
                             [\"its path\"]` to the repository grant.",
                            commit.id().to_string()
                        ),
                    );
                }
            }
        }
        Ok(())
    }

    /// Where the branches of the repository at `url` were at the last fetch. They show what it has
    /// when its branches have since moved on to commits that aren't here.
    pub(super) fn fetched_from(&self, url: &str, settings: &Settings) -> Result<Vec<Oid>> {
        let mut tips = Vec::new();
        for (remote, _) in
            settings.of_remotes("url").filter(|(_, known)| place(known) == place(url))
        {
            for reference in self.git.references_glob(&format!("refs/remotes/{remote}/*"))? {
                tips.extend(reference?.target());
            }
        }
        Ok(tips)
    }
}

fn has(commit: &Commit<'_>, file: &Difference) -> bool {
    let entry = commit.tree().and_then(|tree| tree.get_path(&file.path));
    entry.is_ok_and(|entry| Some(entry.id()) == file.new)
}

/// A URL's host and path, which are the same over HTTPS and SSH.
fn place(url: &str) -> String {
    let url = url.trim_end_matches('/').trim_end_matches(".git");
    let address = match url.split_once("://") {
        Some((_, address)) => address.to_owned(),
        None if ssh::Server::parse(url).is_some() => url.replacen(':', "/", 1),
        None => return url.into(),
    };
    let (authority, path) = address.split_once('/').unwrap_or((&address, ""));
    format!("{}/{path}", authority.rsplit('@').next().unwrap_or_default())
}
