//! A slot's directories, as one call holds them.

use std::{path::Path, sync::Arc};

use cap_std::fs::Dir;
use haft_sandbox::Stop;
use haft_types::{Code, Freshness, Guard, ToolError};
use haft_undo::{Kept, Step};

use crate::{
    DirGrant,
    marks::Marker,
    recent::{ListedFiles, Recent},
};

/// Enforces the grants. The running tool's own rights are checked by the gate.
pub struct Workspace {
    /// Never empty.
    pub(crate) roots: Vec<Root>,
    pub(crate) guard: Guard,
    pub(crate) recent: std::sync::Mutex<Option<Recent>>,
    pub(crate) listed: std::sync::Mutex<ListedFiles>,
    pub(crate) stop: Stop,
    pub(crate) marker: Option<Marker>,
}

pub(crate) struct Root {
    pub(crate) grant: Arc<DirGrant>,
    /// `None` when it has gone, which leaves the other roots usable.
    pub(crate) dir: Option<Arc<Dir>>,
}

impl Workspace {
    pub fn open(grants: Vec<Arc<DirGrant>>, stop: Stop) -> Result<Self, ToolError> {
        let first = grants.first().ok_or_else(|| ToolError::denied("no directory is granted."))?;
        let rules: Vec<_> = grants.iter().map(|grant| grant.rules.clone()).collect();
        let guard = first.shared.fences.guard(&rules, Freshness::Recent);
        let roots =
            grants.into_iter().map(|grant| Root { dir: grant.current_dir().ok(), grant }).collect();
        Ok(Self {
            roots,
            guard,
            recent: Default::default(),
            listed: Default::default(),
            stop,
            marker: None,
        })
    }

    pub(crate) fn first(&self) -> &DirGrant {
        &self.roots[0].grant
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = &DirGrant> {
        self.roots.iter().map(|root| &*root.grant)
    }

    /// The innermost grant that holds a link-free path. Of two for one directory, the wider.
    pub(crate) fn grant_of(&self, path: &Path) -> Option<&DirGrant> {
        // Comparing bytes settles most paths, and is much quicker than comparing names.
        let is_spelt_within = |grant: &DirGrant| {
            let start = grant.path.as_os_str().as_encoded_bytes();
            let rest = path.as_os_str().as_encoded_bytes().strip_prefix(start);
            rest.is_some_and(|rest| rest.starts_with(b"/"))
        };
        self.grants()
            .filter(|grant| is_spelt_within(grant) || path.starts_with(&grant.path))
            .max_by_key(|grant| (grant.path.as_os_str().len(), grant.access.len()))
    }

    /// Stores what undoing a change needs. That takes time, in which the call may lose its right to write.
    pub(crate) fn keep(&self, step: Step<'_>) -> Result<Kept, ToolError> {
        let kept = step.keep()?;
        match self.stop.allow_write() {
            Ok(()) => Ok(kept),
            Err(error) => {
                kept.forget();
                Err(error)
            }
        }
    }

    /// For loops that could outlast the call.
    pub(crate) fn keep_going(&self) -> Result<(), ToolError> {
        if self.stop.is_due() {
            return Err(ToolError::new(
                Code::Timeout,
                "the time ran out while going through the files. Name a smaller directory.",
            ));
        }
        Ok(())
    }
}
