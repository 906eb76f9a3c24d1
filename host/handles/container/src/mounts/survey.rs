//! What is in a mount, and which of it a container must not read.
//!
//! Files come and go, so the mounts are surveyed for each command.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use haft_types::{Closed, Freshness, Guard, SharedFences};

use super::source::Source;
use crate::{
    profile::{Mount, Profile},
    tree::{Kind, Listing, Stamp},
};

pub(super) const MAX_ENTRIES: usize = 1_000_000;

/// Why an entry is hidden.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    /// It is a secret or is denied, so `allow` can open it.
    Rule,
    /// It is another name of a hidden file.
    HardLink,
    Git,
    /// It is one of Haft's own files, or a directory that Haft can't look into.
    Always,
}

pub(crate) struct Survey {
    /// What was surveyed.
    pub(super) source: Source,
    pub guard: Guard,
    /// By their paths from the mount's root. What is inside a hidden directory isn't listed.
    pub entries: Listing,
    pub hidden: BTreeMap<PathBuf, Reason>,
}

/// A survey of each of the profile's mounts. It blocks.
pub(crate) fn survey_all(profile: &Profile, fences: &SharedFences) -> Result<Vec<Survey>, String> {
    profile.mounts.iter().map(|mount| Survey::take(mount, fences)).collect()
}

impl Survey {
    fn take(mount: &Mount, fences: &SharedFences) -> Result<Self, String> {
        let source = Source::open(mount).map_err(|error| error.to_string())?;
        let guard = mount.guard(fences, Freshness::Now);
        let mut entries = Vec::new();
        let mut hidden = BTreeMap::new();
        let unseen = source.tree.walk(mount.file_name(), &mut |_, path, stamp| {
            if entries.len() == MAX_ENTRIES {
                return Err(io::Error::other(format!(
                    "it has more than {MAX_ENTRIES} entries. Mount less, or `deny` its largest \
                     directories"
                )));
            }
            entries.push((path.to_owned(), *stamp));
            let reason = Reason::of(&guard, &mount.root().join(path), stamp);
            hidden.extend(reason.map(|reason| (path.to_owned(), reason)));
            Ok(reason.is_none())
        });
        let unseen = unseen.map_err(|error| {
            format!("{} can't be searched for secrets: {error}", mount.source.display())
        })?;
        hidden.extend(unseen.into_iter().map(|path| (path, Reason::Always)));
        Ok(Self { source, guard, entries: entries.into_iter().collect(), hidden })
    }

    /// The size of the files that a container may read.
    pub(super) fn bytes(&self) -> u64 {
        self.entries.iter().map(|(path, stamp)| self.bytes_of(path, stamp)).sum()
    }

    pub(super) fn bytes_of(&self, path: &Path, stamp: &Stamp) -> u64 {
        if stamp.kind == Kind::File && !self.hidden.contains_key(path) { stamp.size } else { 0 }
    }

    pub(crate) fn is_dir(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(Stamp::is_dir)
    }
}

impl Reason {
    /// Why the entry at an absolute path is hidden, if it is.
    ///
    /// A link never is: what it leads to is judged under its own name.
    pub(crate) fn of(guard: &Guard, path: &Path, stamp: &Stamp) -> Option<Self> {
        if stamp.kind == Kind::Link {
            return None;
        }
        let mut closed = guard.hides(path);
        if stamp.is_dir() {
            // `secrets/**` matches only what is inside, but one cover does for all of it.
            closed = closed.or_else(|| guard.hides(&path.join("\u{1}")));
        }
        match closed {
            Some(_) if stamp.is_dir() && guard.is_passage(path) => None,
            Some(Closed::Git) if path.ends_with(".git") => Some(Self::Git),
            Some(Closed::Secret | Closed::Denied(_) | Closed::Restricted) => Some(Self::Rule),
            Some(_) => Some(Self::Always),
            None if stamp.is_dir() || stamp.links == 1 => None,
            None => guard.hides_file(stamp.device, stamp.inode).then_some(Self::HardLink),
        }
    }
}
