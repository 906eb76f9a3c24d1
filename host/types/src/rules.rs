//! What one grant or mount says about the paths in its directory.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{fold_path, globs::Globs, is_within};

/// The globs as the operator wrote them.
#[derive(Clone, Default)]
pub struct Lists {
    /// Hidden from every grant.
    pub deny: Vec<String>,
    /// Open to this grant, whatever the defaults, `deny` and `read_only` say.
    pub allow: Vec<String>,
    /// Not to be changed through any grant.
    pub read_only: Vec<String>,
}

/// A directory and its checked [`Lists`].
pub struct Rules {
    /// Absolute, with no links.
    pub root: PathBuf,
    pub(crate) folded: String,
    pub(crate) deny: Globs,
    pub(crate) allow: Globs,
    pub(crate) read_only: Globs,
}

impl Rules {
    /// Checks the globs, which may start with `root` or with the way that the operator `spelled`
    /// it. The error has the key that is wrong, and why.
    pub fn new(
        root: &Path,
        spelled: &Path,
        lists: Lists,
    ) -> Result<Arc<Self>, (&'static str, String)> {
        let roots = [root, spelled].map(Path::to_string_lossy);
        let check = |key, written| {
            Globs::new(key, written, &[&roots[0], &roots[1]]).map_err(|why| (key, why))
        };
        Ok(Arc::new(Self {
            root: root.into(),
            folded: fold_path(root),
            deny: check("deny", lists.deny)?,
            allow: check("allow", lists.allow)?,
            read_only: check("read_only", lists.read_only)?,
        }))
    }

    /// The lists for a grant's one-line summary, each after a semicolon. Empty if there are none.
    pub fn summary(&self) -> String {
        [("not", &self.deny), ("read-only", &self.read_only), ("allows", &self.allow)]
            .into_iter()
            .filter(|(_, globs)| !globs.written().is_empty())
            .map(|(label, globs)| format!("; {label} {}", globs.written().join(", ")))
            .collect()
    }

    /// Whether it has a `deny` or a `read_only`.
    pub(crate) fn closes_any(&self) -> bool {
        !self.deny.written().is_empty() || !self.read_only.written().is_empty()
    }

    /// Whether `other` has the same directory, `deny` and `read_only`.
    pub(crate) fn closes_as(&self, other: &Self) -> bool {
        self.root == other.root
            && self.deny.written() == other.deny.written()
            && self.read_only.written() == other.read_only.written()
    }

    /// What follows the root in a folded path. `None` for the root, and for a path outside it.
    pub(crate) fn relative<'a>(&self, folded: &'a str) -> Option<&'a str> {
        let rest = folded.get(self.folded.len()..).filter(|_| is_within(folded, &self.folded))?;
        Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty())
    }
}
