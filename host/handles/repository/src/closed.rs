//! Which of a repository's files are closed to tools, by the rules that all grants share.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use haft_types::{Closed, Code, Freshness, Lists, Rules, defaults::run_by_others, fold_path};

use crate::{
    omissions::Reason,
    repo::{Repo, Result, refuse},
};

/// The files in which clients keep the command that starts Haft, with this machine's paths in it.
const CLIENT_CONFIGS: [&str; 6] = [
    "/.mcp.json",
    "/.cursor/mcp.json",
    "/.vscode/mcp.json",
    "/.claude/settings.local.json",
    "/.codex/config.toml",
    "/.gemini/settings.json",
];

pub(crate) fn is_client_config(path: &Path) -> bool {
    let folded = format!("/{}", fold_path(path));
    CLIENT_CONFIGS.iter().any(|name| folded.ends_with(name))
}

impl Repo<'_> {
    /// The absolute form of a path in the repository, with no slash at its end.
    pub(crate) fn whole(&self, path: &Path) -> PathBuf {
        self.grant.path.join(path).components().collect()
    }

    /// Whether a path may not be read: by its name, or as a hard link to a hidden file.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let whole = self.whole(path);
        self.guard.hides(&whole).is_some() || self.is_linked_to_hidden(&whole)
    }

    /// As `hides`, but a hidden directory with something allowed inside it may be named.
    pub(crate) fn hides_directory(&self, path: &Path) -> bool {
        self.hides(path) && !self.guard.is_passage(&self.whole(path))
    }

    /// Refuses a file or directory that the caller named, if it is hidden.
    pub(crate) fn require_visible(&self, asked: &str, path: &Path) -> Result<()> {
        if self.hides_directory(path) { self.refuse_closed(asked, path) } else { Ok(()) }
    }

    fn is_linked_to_hidden(&self, whole: &Path) -> bool {
        whole.symlink_metadata().is_ok_and(|found| {
            found.is_file() && found.nlink() > 1 && self.guard.hides_file(found.dev(), found.ino())
        })
    }

    /// Why a file may be neither staged nor written. `is_link` says whether the version in git that
    /// would be put there, or replaced, is a symbolic link.
    pub(crate) fn locks(&self, path: &Path, is_link: bool) -> Option<Reason> {
        if self.hides(path) {
            return Some(Reason::Hidden);
        }
        let whole = self.whole(path);
        match self.guard.locks(&whole) {
            Some(Closed::Git | Closed::Own | Closed::Pinned) => Some(Reason::Config),
            Some(_) if is_client_config(path) => Some(Reason::Config),
            Some(_) => Some(Reason::ReadOnly),
            None => {
                let redirects = self.guard.steers(&whole) && (is_link || whole.is_symlink());
                redirects.then_some(Reason::ReadOnly)
            }
        }
    }

    /// Whether a path is locked only as a CI file, which nothing on this machine runs.
    pub(crate) fn is_only_ci(&self, path: &Path) -> bool {
        let whole = self.whole(path);
        if self.guard.locks(&whole) != Some(Closed::Ci) || self.hides(path) {
            return false;
        }
        // The guard gives the outermost reason, and there may be another inside a CI directory. The
        // defaults don't look above a grant, so one of just this path shows what else locks it.
        let Ok(alone) = Rules::new(&whole, &whole, Lists::default()) else { return false };
        let other = self.grant.fences.guard(&[alone], Freshness::Recent).locks(&whole);
        let defaults = path.ancestors().filter_map(|part| run_by_others(&fold_path(part)));
        defaults.chain(other).all(|closed| closed == Closed::Ci)
    }

    /// Refuses a path that the caller named, and that is hidden or locked.
    pub(crate) fn refuse_closed<T>(&self, asked: &str, path: &Path) -> Result<T> {
        let whole = self.whole(path);
        if let Some(closed) = self.guard.hides(&whole).or_else(|| self.guard.locks(&whole)) {
            return Err(self.guard.refusal(&closed, asked, &whole).into());
        }
        let why = if self.is_linked_to_hidden(&whole) {
            "another name (a hard link) for a hidden file"
        } else {
            "a link that decides where read-only files are"
        };
        refuse(
            Code::Denied,
            format!("`{}` is {why}. A person must use git for it.", path.display()),
        )
    }
}
