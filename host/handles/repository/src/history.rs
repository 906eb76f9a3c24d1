//! The log.

use git2::Commit;
use haft_types::{Code, text::prefix};

use crate::{
    host::wit::CommitInfo,
    path_history::{PathHistory, Range},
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
        paths: &[String],
        times: std::ops::RangeInclusive<i64>,
        mut skip: usize,
        count: usize,
    ) -> Result<Vec<CommitInfo>> {
        let wanted = self.wanted(paths)?;
        if revision == "HEAD" && self.head()?.is_none() {
            return Ok(Vec::new());
        }
        // Unsorted, libgit2 goes in git's own order, and reads no more of the history than it gives.
        let mut walk = self.git.revwalk()?;
        let commit = |name: &str| self.commit(if name.is_empty() { "HEAD" } else { name });
        let mut bottom = None;
        let tip = match revision.split_once("..") {
            Some((_, new)) if new.starts_with('.') => {
                return refuse(
                    Code::InvalidArguments,
                    "a log's range has two dots. Write main..topic for what topic added.",
                );
            }
            Some((old, new)) => {
                walk.hide(*bottom.insert(commit(old)?.id()))?;
                commit(new)?
            }
            None => commit(revision)?,
        };
        walk.push(tip.id())?;
        let mut by_path = None;
        if !wanted.is_empty() {
            let range = match bottom {
                Some(bottom) => {
                    Some(Range { bottom, commits: walk.by_ref().collect::<Result<_, _>>()? })
                }
                None => None,
            };
            by_path = Some(PathHistory::new(self, &wanted, &tip, range));
        }

        let mut commits = Vec::new();
        while commits.len() < count.min(MAX_COUNT) {
            self.keep_going()?;
            let next = match &mut by_path {
                Some(history) => history.next_commit()?,
                None => walk.next().transpose()?,
            };
            let Some(id) = next else { break };
            let commit = self.git.find_commit(id)?;
            match commit.time().seconds() {
                time if !times.contains(&time) => {}
                _ if skip > 0 => skip -= 1,
                _ => commits.push(describe(&commit)),
            }
        }
        Ok(commits)
    }
}
