//! Whether a link-free, absolute path may be reached, read or changed.

use std::path::Path;

use cap_std::fs::{Metadata, MetadataExt};
use haft_types::{Closed, ToolError, fold_path, is_within};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Workspace, errors::quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Right {
    Read,
    Write,
}

impl Right {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

/// In each of these, `asked` is the caller's spelling of `path`. Where a link leads is not theirs to learn.
impl Workspace {
    /// What hides an entry. Only a directory can be on the way to something allowed.
    pub(crate) fn hiding(&self, path: &Path, is_dir: impl FnOnce() -> bool) -> Option<Closed> {
        self.guard.hides(path).filter(|_| !(self.guard.is_passage(path) && is_dir()))
    }

    /// Whether the file has another name, a hard link, which is hidden.
    pub(crate) fn has_hidden_name(&self, file: &Metadata) -> bool {
        file.is_file() && file.nlink() > 1 && self.guard.hides_file(file.dev(), file.ino())
    }

    pub(crate) fn refuse_hidden_name(&self, asked: &str, file: &Metadata) -> Result<(), ToolError> {
        if self.has_hidden_name(file) {
            return Err(ToolError::denied(format!(
                "{} is a hard link to a file that tools may not read. Do without it, or ask the \
                 operator to add that file to the grant's `allow`.",
                quote(asked)
            )));
        }
        Ok(())
    }

    /// Where granted directories nest, the innermost decides.
    ///
    /// A file system may or may not ignore case, so the answer must be yes both ways.
    pub(crate) fn has_right(&self, path: &Path, right: Right) -> bool {
        let Some(exact) = self.grant_of(path) else { return false };
        let is_shadowed = self.grants().any(|other| {
            !other.access.contains(&right)
                && other.folded.len() > exact.folded.len()
                && is_within(&fold_path(path), &other.folded)
        });
        exact.access.contains(&right) && !is_shadowed
    }

    pub(crate) fn require(&self, right: Right, asked: &str, path: &Path) -> Result<(), ToolError> {
        if self.has_right(path, right) {
            return Ok(());
        }
        let granted = if right == Right::Read { "writing" } else { "reading" };
        Err(ToolError::denied(format!(
            "{} is in a directory granted for {granted} only. Ask the operator for {} access.",
            quote(asked),
            right.as_str()
        )))
    }

    /// Whether a directory may be made here.
    pub(crate) fn may_create_dir(&self, asked: &str, path: &Path) -> Result<(), ToolError> {
        self.require(Right::Write, asked, path)?;
        let closed = self.guard.locks(path);
        let closed = closed.filter(|why| *why != Closed::Pinned && !self.guard.is_passage(path));
        self.refuse(closed, asked, path)
    }

    /// Whether the entry may be written, removed, moved away, or moved onto.
    pub(crate) fn may_change(&self, asked: &str, path: &Path) -> Result<(), ToolError> {
        self.require(Right::Write, asked, path)?;
        self.refuse(self.guard.locks(path), asked, path)
    }

    /// As `may_change`, for an entry that is, or will be, a symbolic link if `is_link`.
    pub(crate) fn may_change_entry(
        &self,
        asked: &str,
        path: &Path,
        is_link: bool,
    ) -> Result<(), ToolError> {
        self.may_change(asked, path)?;
        if is_link && self.guard.steers(path) {
            return Err(ToolError::denied(format!(
                "{} is on the way to hidden or read-only files, so a symbolic link can't be put \
                 there or taken away. Ask the operator.",
                quote(asked)
            )));
        }
        Ok(())
    }

    /// As `may_change_entry`, for something inside the directory that was `asked` for. `verb` says
    /// what the directory has to do with it.
    pub(crate) fn may_change_inside(
        &self,
        asked: &str,
        verb: &str,
        path: &Path,
        is_link: bool,
    ) -> Result<(), ToolError> {
        let root = self.grant_of(path).unwrap_or(self.first());
        let inside = path.strip_prefix(&root.path).unwrap_or(path).to_string_lossy();
        self.may_change_entry(&inside, path, is_link).map_err(|error| {
            let why = match self.guard.hides(path) {
                // Its name may be the secret.
                Some(Closed::Denied(glob)) => {
                    format!("It is covered by the deny rule `{glob}`, which `allow` can lift.")
                }
                _ => error.message,
            };
            ToolError::denied(format!(
                "{} {verb} something that tools may not change, so nothing was done. The other \
                 entries can be taken one by one. {why}",
                quote(asked)
            ))
        })
    }

    pub(crate) fn refuse(
        &self,
        closed: Option<Closed>,
        asked: &str,
        path: &Path,
    ) -> Result<(), ToolError> {
        closed.map_or(Ok(()), |closed| Err(self.guard.refusal(&closed, asked, path)))
    }
}
