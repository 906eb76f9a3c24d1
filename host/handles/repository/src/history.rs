//! The log.

use git2::Commit;
use haft_types::{Code, text::prefix};

use crate::{
    host::wit::CommitInfo,
    repo::{Repo, Result, lossy, refuse},
};

const MAX_COUNT: usize = 1000;

pub(crate) fn describe(commit: &Commit<'_>) -> CommitInfo {
    let author = commit.author();
    CommitInfo {
        id: commit.id().to_string(),
        parents: commit.parent_ids().map(|id| id.to_string()).collect(),
        author: format!("{} <{}>", lossy(author.name_bytes()), lossy(author.email_bytes())),
        time: author.when().seconds(),
        offset: author.when().offset_minutes(),
        message: prefix(&lossy(commit.message_bytes()), 64 << 10).into(),
    }
}

impl Repo<'_> {
    pub(crate) fn log(
        &self,
        revision: &str,
        times: std::ops::RangeInclusive<i64>,
        mut skip: usize,
        count: usize,
    ) -> Result<Vec<CommitInfo>> {
        if revision == "HEAD" && self.head()?.is_none() {
            return Ok(Vec::new());
        }
        // Unsorted, libgit2 goes in git's own order, and reads no more of the history than it gives.
        let mut walk = self.git.revwalk()?;
        let id = |revision: &str| {
            self.commit(if revision.is_empty() { "HEAD" } else { revision })
                .map(|commit| commit.id())
        };
        match revision.split_once("..") {
            Some((_, new)) if new.starts_with('.') => {
                return refuse(
                    Code::InvalidArguments,
                    "a log's range has two dots. Write main..topic for what topic added.",
                );
            }
            Some((old, new)) => walk.hide(id(old)?).and(walk.push(id(new)?))?,
            None => walk.push(id(revision)?)?,
        }
        let mut commits = Vec::new();
        while commits.len() < count.min(MAX_COUNT)
            && let Some(id) = walk.next()
        {
            self.keep_going()?;
            let commit = self.git.find_commit(id?)?;
            match commit.time().seconds() {
                time if !times.contains(&time) => {}
                _ if skip > 0 => skip -= 1,
                _ => commits.push(describe(&commit)),
            }
        }
        Ok(commits)
    }
}
