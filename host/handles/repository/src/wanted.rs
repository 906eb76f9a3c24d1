//! The paths that a caller names.

use std::path::{Path, PathBuf};

use git2::{Index, Pathspec, PathspecFlags};
use haft_types::{Code, text::clip};

use crate::{
    omissions::{Action, Reason},
    repo::{Repo, Result, as_path, refuse},
};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A file, a directory or a glob.
pub(crate) struct Wanted<'a> {
    pub asked: &'a str,
    pub path: PathBuf,
    /// The part of `path` before any wildcard.
    pub base: PathBuf,
    glob: Option<Pathspec>,
}

impl Wanted<'_> {
    pub(crate) fn matches(&self, path: &Path) -> bool {
        path.starts_with(&self.path)
            || self
                .glob
                .as_ref()
                .is_some_and(|glob| glob.matches_path(path, PathspecFlags::DEFAULT))
    }
}

impl Repo<'_> {
    pub(crate) fn wanted<'a>(&self, asked: &'a [String]) -> Result<Vec<Wanted<'a>>> {
        let mut wanted = Vec::new();
        for asked in asked {
            let path = self.relative(asked)?;
            let is_glob =
                asked.contains(WILDCARDS) && self.whole(&path).symlink_metadata().is_err();
            let glob = is_glob.then(|| Pathspec::new([&path])).transpose()?;
            let base: PathBuf = path
                .iter()
                .take_while(|name| !is_glob || !name.to_string_lossy().contains(WILDCARDS))
                .collect();
            self.require_visible(asked, &base)?;
            wanted.push(Wanted { asked, path, base, glob });
        }
        Ok(wanted)
    }

    /// Whether a file shows that `one` is no mistake. A glob never finds a hidden file.
    pub(crate) fn finds(&self, one: &Wanted<'_>, path: &Path) -> bool {
        one.matches(path) && (one.glob.is_none() || !self.hides(path))
    }

    /// Refuses a path that matches nothing in either index.
    pub(crate) fn require_tracked(&self, wanted: &[Wanted<'_>], known: [&Index; 2]) -> Result<()> {
        for one in wanted.iter().filter(|one| !one.path.as_os_str().is_empty()) {
            let is_file = known.iter().any(|index| index.get_path(&one.path, 0).is_some());
            let mut entries = known.iter().flat_map(|index| index.iter());
            if !is_file && !entries.any(|entry| self.finds(one, as_path(&entry.path))) {
                return refuse(
                    Code::NotFound,
                    format!(
                        "`{}` matches no file that git tracks, so nothing was changed. Look at \
                         the status.",
                        clip(one.asked, 200)
                    ),
                );
            }
            self.keep_going()?;
        }
        Ok(())
    }

    /// Whether a path is wanted and not hidden. An empty list wants everything.
    ///
    /// A hidden file counts as left out if it is where a glob looks, whether or not it matches.
    /// Otherwise the count would let a caller spell out its name.
    pub(crate) fn selects(&self, wanted: &[Wanted<'_>], path: &Path, action: Action) -> bool {
        if !wanted.is_empty() && !wanted.iter().any(|one| path.starts_with(&one.base)) {
            return false;
        }
        if self.hides(path) {
            self.omit(action, Reason::Hidden, path);
            return false;
        }
        wanted.is_empty() || wanted.iter().any(|one| one.matches(path))
    }
}
