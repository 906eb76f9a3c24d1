//! A private tree that a container works in, in place of a mount's real directory.
//!
//! It is a `copy` of the directory, or an `overlay` on it, which costs nothing for each file. In
//! both, each hidden entry is an empty placeholder. `changes` lists what a command did in it, and
//! `apply` carries that into the project.

mod apply;
mod changes;
mod copy;
mod overlay;
mod replace;

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub(super) use self::overlay::{can_hold_overlay, suits_overlay};
use crate::tree::Listing;

/// A mount within both of these is copied, which is as quick as making an overlay.
const SMALL_ENTRIES: usize = 1000;
const SMALL_BYTES: u64 = 32 << 20;

/// The time on each placeholder, by which one is known even after a command has moved it.
fn placeholder_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(499_000_001)
}

/// Who a container's user is on this machine, and so who must be able to write in a layer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Haft,
    /// One that Haft, as root, can give files to.
    User {
        uid: u32,
        gid: u32,
    },
    /// The layer is then open to all, inside a directory that is not.
    Unknown,
}

impl Owner {
    /// `user` is as the engine takes it, such as `1000:1000` or `node`.
    pub(crate) fn of(user: &str, rootless: bool) -> Self {
        let haft = rustix::process::geteuid().as_raw();
        let (uid, gid) = user.split_once(':').unwrap_or((user, "0"));
        match uid.parse::<u32>() {
            Ok(0) if rootless => Self::Haft,
            Ok(uid) if !rootless && uid == haft => Self::Haft,
            Ok(uid) if !rootless && haft == 0 => Self::User { uid, gid: gid.parse().unwrap_or(0) },
            _ => Self::Unknown,
        }
    }

    fn uid(self) -> Option<u32> {
        match self {
            Self::Haft => Some(rustix::process::geteuid().as_raw()),
            Self::User { uid, .. } => Some(uid),
            Self::Unknown => None,
        }
    }

    /// The mode in a layer of what has `mode` in the project.
    fn mode(self, mode: u32) -> u32 {
        let owners = mode & 0o700;
        if self == Self::Unknown { owners | owners >> 3 | owners >> 6 } else { mode & 0o777 }
    }

    /// Makes the top directory of a layer.
    fn create_top(self, path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if let Self::User { uid, gid } = self {
            std::os::unix::fs::chown(path, Some(uid), Some(gid))?;
        }
        fs::set_permissions(path, Permissions::from_mode(self.mode(0o755)))
    }
}

pub(super) struct Layer {
    /// The directory that a command's writes go to.
    pub top: PathBuf,
    /// Directories of caches that a copy has empty, as the whole would be too large.
    pub left_out: Vec<PathBuf>,
    /// Whether a refresh has taken away a file that a program in the container may still be writing to.
    pub has_cut_off_file: bool,
    is_overlay: bool,
    owner: Owner,
    /// The project, as the layer was given it.
    base: Listing,
    /// What Haft has put in the layer, or has found there and dealt with.
    seen: Listing,
    hidden: BTreeSet<PathBuf>,
}

impl Layer {
    fn new(top: PathBuf, owner: Owner) -> io::Result<Self> {
        owner.create_top(&top)?;
        Ok(Self {
            top,
            owner,
            left_out: Vec::new(),
            has_cut_off_file: false,
            is_overlay: false,
            base: Listing::new(),
            seen: Listing::new(),
            hidden: BTreeSet::new(),
        })
    }
}
