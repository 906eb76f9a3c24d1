//! Undoing a call, within what the grants allow today.

use std::path::Path;

use haft_sandbox::Findings;
use haft_types::{ToolError, text::one_line};
use haft_undo::{Entry, Judge, Recorder, Reverted, Undone, Which};

use crate::{Workspace, errors::quote, names::encode, resolve::LastLink, rules::Right};

impl Workspace {
    /// Reverts the caller's call with this trace, or else its last one that changed files here.
    pub fn undo(&self, trace: Option<&str>, recorder: &Recorder) -> Result<Undone, ToolError> {
        let _alone = self.hold_alone();
        recorder.undo(self.which(trace), self)
    }

    /// The trace of the call that `undo` would revert, and what that call changed.
    pub(crate) fn preview_undo(
        &self,
        trace: Option<&str>,
        recorder: &Recorder,
    ) -> Result<(String, Findings), ToolError> {
        let undone = recorder.plan_undo(self.which(trace), self)?;
        let mut text = format!("The call {} of {}:", undone.trace, undone.tool);
        for reverted in &undone.paths {
            let line = match reverted {
                Reverted::Restored(path) => format!("Put back {}", path.display()),
                Reverted::Removed(path) => format!("Delete {}", path.display()),
                Reverted::Moved { from, to } => {
                    format!("Move {} to {}", from.display(), to.display())
                }
            };
            text += &format!("\n{}", one_line(&line));
        }
        Ok((undone.trace, Findings { text, ..Findings::default() }))
    }

    fn which<'a>(&'a self, trace: Option<&'a str>) -> Which<'a> {
        let writable = self.grants().filter(|grant| grant.access.contains(&Right::Write));
        match trace {
            Some(trace) => Which::Trace(trace),
            None => Which::LastIn(writable.map(|grant| &*grant.path).collect()),
        }
    }
}

impl Judge for Workspace {
    fn may_put(&self, path: &Path, entry: &Entry) -> Result<(), ToolError> {
        let asked = path.to_string_lossy();
        if self.grant_of(path).is_none() {
            return Err(ToolError::denied(format!(
                "that call changed {}, which is outside the granted directories. The operator can \
                 run `haft undo`.",
                quote(&asked)
            )));
        }
        match entry {
            Entry::Directory => self.may_create_dir(&asked, path),
            // Whatever is there now may be a link too.
            _ => {
                let is_link = matches!(entry, Entry::Link(_)) || path.is_symlink();
                self.may_change_entry(&asked, path, is_link)
            }
        }
    }

    fn may_move(&self, from: &Path, to: &Path) -> Result<(), ToolError> {
        let source = encode(from.as_os_str());
        let destination = encode(to.as_os_str());
        let from = self.resolve(&source, LastLink::Keep)?;
        let to = self.resolve(&destination, LastLink::Keep)?;
        Workspace::may_move(self, (&source, &from), (&destination, &to))
    }
}
