//! What is closed to tools, gathered from every grant.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, RwLock},
};

use crate::{DenyGlobs, OwnFiles, Protection, fold_path, is_within};

/// Shared by the capabilities, each of which adds to it as it checks its grants.
#[derive(Clone, Default)]
pub struct SharedFences(Arc<RwLock<Arc<Fences>>>);

impl SharedFences {
    pub fn new(own: OwnFiles) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(Fences { own, denied: Vec::new() }))))
    }

    pub fn get(&self) -> Arc<Fences> {
        crate::read_lock(&self.0).clone()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Fences) -> T) -> T {
        change(Arc::make_mut(&mut crate::write_lock(&self.0)))
    }
}

#[derive(Clone, Default)]
pub struct Fences {
    pub own: OwnFiles,
    /// Containers and repositories honour all of these, or they would be a way round a `dir` grant.
    pub denied: Vec<Denied>,
}

/// One grant's deny globs.
#[derive(Clone)]
pub struct Denied {
    /// Absolute, with no links.
    pub root: PathBuf,
    pub globs: DenyGlobs,
    folded: String,
}

impl Denied {
    pub fn new(root: &Path, globs: DenyGlobs) -> Self {
        Self { root: root.into(), globs, folded: fold_path(root) }
    }

    /// The glob that matches a folded, absolute path. Its ancestors are the caller's to check.
    pub fn matching(&self, folded: &str) -> Option<&str> {
        let relative = folded
            .get(self.folded.len()..)
            .filter(|_| is_within(folded, &self.folded))?
            .trim_start_matches('/');
        self.globs.matching(relative).filter(|_| !relative.is_empty())
    }
}

impl Fences {
    pub fn deny(&mut self, denied: &Denied) {
        if !denied.globs.written().is_empty() {
            self.denied.push(denied.clone());
        }
    }

    /// The deny globs that could match something in `directory`.
    pub fn denied_in<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a Denied> {
        self.denied.iter().filter(move |denied| {
            denied.root.starts_with(directory) || directory.starts_with(&denied.root)
        })
    }

    /// Whether this one name may not be read. Its ancestors are the caller's to check.
    pub fn hides_name(&self, path: &Path) -> bool {
        let folded = fold_path(path);
        self.denied.iter().any(|denied| denied.matching(&folded).is_some())
            || self.own.protection(&folded) == Some(Protection::Hidden)
    }

    /// Whether the path, or a directory above it, may not be read.
    pub fn hides(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.hides_name(path))
    }
}
