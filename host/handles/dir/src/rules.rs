//! Whether a link-free, absolute path may be reached, read or changed.

use std::path::Path;

use haft_types::{Protection, ToolError, fold_path, is_within};
use serde::Deserialize;

use crate::{Workspace, errors::quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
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

/// Why a path is off limits.
pub(crate) enum Refusal<'a> {
    Git,
    Glob(&'a str),
    Own,
    Pinned,
    NoRight(Right),
}

impl Refusal<'_> {
    /// `asked` is the caller's spelling: where a link leads is not theirs to learn.
    pub(crate) fn error(&self, asked: &str) -> ToolError {
        let asked = quote(asked);
        ToolError::denied(match self {
            Self::Git => format!(
                "{asked} is inside .git, which file tools never read or change. Use a git tool."
            ),
            Self::Glob(glob) => format!(
                "{asked} is covered by the operator's deny rule `{glob}`. Do without it, or ask \
                 the operator."
            ),
            Self::Own => format!(
                "{asked} is one of Haft's own files, or says how Haft is started, so it is closed \
                 to tools. Ask the operator."
            ),
            Self::Pinned => format!(
                "{asked} is, or holds, a granted directory or one of Haft's own files, so it must \
                 stay where it is. Ask the operator."
            ),
            Self::NoRight(Right::Read) => format!(
                "{asked} is in a directory granted for writing only. Ask the operator for read \
                 access."
            ),
            Self::NoRight(Right::Write) => format!(
                "{asked} is in a directory granted for reading only. Ask the operator for write \
                 access."
            ),
        })
    }
}

impl Workspace {
    /// Whether this one name is hidden altogether. Its ancestors are the caller's to check.
    ///
    /// Where granted directories nest, the deny globs of all of them hold.
    pub(crate) fn may_reach(&self, path: &Path) -> Result<(), Refusal<'_>> {
        let folded = fold_path(path);
        if folded.ends_with("/.git") {
            return Err(Refusal::Git);
        }
        if let Some(glob) = self.grants().find_map(|grant| grant.deny.matching(&folded)) {
            return Err(Refusal::Glob(glob));
        }
        if self.fences.own.protection(&folded) == Some(Protection::Hidden) {
            return Err(Refusal::Own);
        }
        Ok(())
    }

    /// Where granted directories nest, the innermost decides.
    ///
    /// A file system may or may not ignore case, so the answer must be yes both ways.
    pub(crate) fn has_right(&self, path: &Path, right: Right) -> Result<(), Refusal<'_>> {
        let exact = self.grant_of(path).ok_or(Refusal::NoRight(right))?;
        let folded = fold_path(path);
        let shadowed = self.grants().any(|other| {
            !other.access.contains(&right)
                && other.folded.len() > exact.folded.len()
                && is_within(&folded, &other.folded)
        });
        if exact.access.contains(&right) && !shadowed {
            Ok(())
        } else {
            Err(Refusal::NoRight(right))
        }
    }

    /// Whether a directory may be made here.
    pub(crate) fn may_create_dir(&self, path: &Path) -> Result<(), Refusal<'_>> {
        self.has_right(path, Right::Write)?;
        match self.fences.own.protection(&fold_path(path)) {
            None | Some(Protection::Pinned) => Ok(()),
            Some(_) => Err(Refusal::Own),
        }
    }

    /// Whether the entry may be written, moved away, or moved onto.
    pub(crate) fn may_change(&self, path: &Path) -> Result<(), Refusal<'_>> {
        self.has_right(path, Right::Write)?;
        match self.fences.own.protection(&fold_path(path)) {
            None => Ok(()),
            Some(Protection::Pinned) => Err(Refusal::Pinned),
            Some(_) => Err(Refusal::Own),
        }
    }
}
