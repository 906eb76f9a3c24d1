//! What a change would come to, for whoever approves it.

use git2::{Oid, Patch};
use haft_sandbox::{Effect, Findings, Passage, Permit};
use haft_types::{
    id,
    text::{one_line, prefix},
};

use crate::{
    diff::{MAX_FILE_BYTES, Purpose, Side},
    repo::{Repo, Result, lossy},
    status::change,
};

/// How many of a push's commits are listed, and of each one's files.
const MAX_COMMITS: usize = 200;
const MAX_FILES: usize = 50;

/// For the diffs of all files, and the least for each.
const DIFF_CHARS: usize = 400_000;
const MIN_SHARE_CHARS: usize = 2000;

impl Repo<'_> {
    /// Has the gate check a change. Returns whether the call is only being rehearsed.
    pub(crate) fn is_rehearsed(
        &self,
        permit: &Permit,
        title: &str,
        details: &str,
        look: impl FnOnce() -> Result<Findings>,
    ) -> Result<bool> {
        let effect = || Effect::new(&format!("{title}, in {}", self.grant.path.display()), details);
        Ok(permit.preview_with(effect, look)? == Passage::Pretend)
    }

    /// Names each file, and then shows its diff. Each gets its share of the room, so none can hide another.
    fn patches(&self, old: &Side, new: &Side, only: &[String]) -> Result<Findings> {
        let diff = self.compare(old, new, &self.wanted(only)?, Purpose::Review)?;
        let mut found = Findings::default();
        for delta in diff.deltas() {
            let change = change(&delta);
            found.text += &format!("{} {}\n", change.status, one_line(&change.path));
        }
        let share = (DIFF_CHARS / diff.deltas().len().max(1)).max(MIN_SHARE_CHARS);
        for (index, delta) in diff.deltas().enumerate() {
            self.keep_going()?;
            if found.text.len() > DIFF_CHARS * 2 {
                found.is_partial = true;
                break;
            }
            let is_large =
                delta.old_file().size().max(delta.new_file().size()) > MAX_FILE_BYTES as u64;
            let patch = match Patch::from_diff(&diff, index) {
                Ok(Some(mut patch)) if !is_large => lossy(&patch.to_buf()?),
                _ => String::new(),
            };
            let shown = if patch.contains('\0') { "" } else { prefix(&patch, share) };
            found.text += &format!("\n{shown}");
            if shown.is_empty() || shown.len() < patch.len() {
                let path = one_line(&change(&delta).path);
                found.text +=
                    &format!("\n[Not all of {path} is shown, as it is long or isn't text.]\n");
                found.is_partial = true;
            }
        }
        Ok(found)
    }

    pub(crate) fn preview_commit(&self, message: &str) -> Result<Findings> {
        let branch = self.check_commit(message)?;
        let patches = self.patches(&Side::Revision("HEAD".into()), &Side::Index, &[])?;
        let mut state = format!("{:?}", self.head()?.map(|head| head.id()));
        for entry in self.git.index()?.iter() {
            state = id::digest([
                state.as_bytes(),
                &entry.path,
                entry.id.as_bytes(),
                &entry.mode.to_be_bytes(),
            ]);
        }
        let message: String = message.lines().map(|line| format!("    {line}\n")).collect();
        let text = format!("On the branch {branch}:\n\n{message}\n{}", patches.text);
        Ok(Findings { text, state, ..patches })
    }

    /// The changes in the work tree at these paths, since `revision` or else since the index.
    pub(crate) fn preview_changes(
        &self,
        revision: Option<&str>,
        paths: &[String],
    ) -> Result<Findings> {
        let old = revision.map_or(Side::Index, |revision| Side::Revision(revision.into()));
        self.patches(&old, &Side::WorkTree, paths)
    }

    /// The commit that a revision names.
    pub(crate) fn preview_revision(&self, revision: &str) -> Result<Findings> {
        let text = match revision {
            "HEAD" if self.head()?.is_none() => "There is no commit yet.".into(),
            _ => self.commit_line(self.commit(revision)?.id())?,
        };
        Ok(Findings { text, ..Findings::default() })
    }

    fn commit_line(&self, id: Oid) -> Result<String> {
        let commit = self.git.find_commit(id)?;
        let subject = lossy(commit.summary_bytes().unwrap_or_default());
        Ok(one_line(&format!("{id} {subject} ({})", lossy(commit.author().name_bytes()))))
    }

    /// `commits` are those that the remote lacks.
    pub(crate) fn preview_push(&self, tip: Oid, commits: &[Oid]) -> Result<Findings> {
        let mut lines =
            vec![format!("The branch will be at {tip}. New commits: {}.", commits.len())];
        let mut is_partial = commits.len() > MAX_COMMITS;
        for id in commits.iter().take(MAX_COMMITS) {
            self.keep_going()?;
            lines.push(format!("\n{}", self.commit_line(*id)?));
            let commit = self.git.find_commit(*id)?;
            let parent = commit.parents().next().map(|parent| parent.tree_id());
            let changed = self.differences(parent, commit.tree_id(), |_| true)?;
            for file in changed.iter().take(MAX_FILES) {
                lines.push(format!("    {}", one_line(&file.path.to_string_lossy())));
            }
            if changed.len() > MAX_FILES {
                is_partial = true;
                lines.push(format!("    and {} more files", changed.len() - MAX_FILES));
            }
        }
        if commits.len() > MAX_COMMITS {
            lines.push(format!("\nand {} earlier commits", commits.len() - MAX_COMMITS));
        }
        Ok(Findings { text: lines.join("\n"), state: String::new(), is_partial })
    }
}
