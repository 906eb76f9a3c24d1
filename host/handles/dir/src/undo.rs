//! Undoing a call, within what the grants allow today.

use std::path::Path;

use haft_types::ToolError;
use haft_undo::{Entry, Judge, Recorder, Undone, Which};

use crate::{Workspace, errors::quote, names::encode, resolve::LastLink, rules::Right};

impl Workspace {
    /// Reverts the caller's call with this trace, or else its last one that changed files here.
    pub fn undo(&self, trace: Option<&str>, recorder: &Recorder) -> Result<Undone, ToolError> {
        let _alone = self.hold_alone();
        let writable = self.grants().filter(|grant| grant.access.contains(&Right::Write));
        let which = match trace {
            Some(trace) => Which::Trace(trace),
            None => Which::LastIn(writable.map(|grant| &*grant.path).collect()),
        };
        recorder.undo(which, self)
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
