//! The paths that a caller names.

use std::path::{Path, PathBuf};

use git2::{Pathspec, PathspecFlags};

use crate::repo::{Repo, Result};

/// A file, a directory or a glob.
pub(crate) struct Wanted<'a> {
    pub asked: &'a str,
    pub path: PathBuf,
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
        let one = |asked: &'a String| {
            let path = self.relative(asked)?;
            let is_glob = asked.contains(['*', '?', '['])
                && self.grant.path.join(&path).symlink_metadata().is_err();
            Ok(Wanted { asked, glob: is_glob.then(|| Pathspec::new([&path])).transpose()?, path })
        };
        asked.iter().map(one).collect()
    }
}
