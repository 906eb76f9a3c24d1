//! Making a commit.

use haft_types::Code;

use crate::{
    history::describe,
    host::wit::CommitInfo,
    repo::{Repo, Result, as_path, refuse},
    status::paths,
};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

impl Repo<'_> {
    /// Returns the branch that a commit would go to, if one can be made.
    pub(crate) fn check_commit(&self, message: &str) -> Result<String> {
        self.require_settled()?;
        let Some(branch) = self.current_branch()? else {
            return refuse(
                Code::Conflict,
                "HEAD is not on a branch, so a commit could be lost. Create a branch and check it \
                 out first.",
            );
        };
        self.grant.require_branch(&branch)?;
        if message.trim().is_empty() || message.len() > MAX_MESSAGE_BYTES || message.contains('\0')
        {
            return refuse(
                Code::InvalidArguments,
                "the message must have some text, no NUL, and at most 64KiB. Write another.",
            );
        }
        let index = self.git.index()?;
        let staged = self.git.diff_tree_to_index(self.head_tree()?.as_ref(), Some(&index), None)?;
        if staged.deltas().len() == 0 {
            return refuse(Code::Conflict, "nothing is staged. Add the files to commit first.");
        }
        if staged.deltas().any(|delta| self.hides(as_path(paths(&delta)[0]))) {
            return refuse(
                Code::Denied,
                "a hidden file is staged. A person must commit or unstage it first, or the operator \
                 adds `allow = [\"its path\"]` to the repository grant.",
            );
        }
        // `git add -N` leaves an empty entry that git wouldn't commit, and libgit2 would.
        if index.iter().any(|entry| {
            git2::IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended)
                .is_intent_to_add()
        }) {
            return refuse(
                Code::Conflict,
                "a file is marked to be added later, and would be committed empty. Add it, or \
                 reset.",
            );
        }
        Ok(branch)
    }

    pub(crate) fn commit_staged(&self, message: &str) -> Result<CommitInfo> {
        self.check_commit(message)?;
        let parent = self.head()?;
        let [author, committer] = self.signatures()?;
        let tree = self.git.find_tree(self.git.index()?.write_tree()?)?;
        let id = self.git.commit(
            Some("HEAD"),
            &author,
            &committer,
            &git2::message_prettify(message, None)?,
            &tree,
            &parent.iter().collect::<Vec<_>>(),
        )?;
        Ok(describe(&self.git.find_commit(id)?))
    }
}
