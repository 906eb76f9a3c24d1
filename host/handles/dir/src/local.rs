//! Telling which paths are on this machine's own disks, where a listing can't stall.
//!
//! Those need no second thread, which would cost a search a fifth of its time. Only Linux can say
//! where a path leads without entering a mount on the way, so elsewhere no path counts as local.

use std::path::Path;

use cap_std::fs::Dir;

use crate::Workspace;

impl Workspace {
    /// Whether the path is on the same local disk as a granted directory, with no link or mount between.
    pub(crate) fn is_local(&self, asked: &str) -> bool {
        let path = self.first().path.join(asked);
        self.roots.iter().filter(|root| root.grant.is_on_disk).any(|root| {
            let inside = path.strip_prefix(&root.grant.path).ok();
            root.dir.as_ref().zip(inside).is_some_and(|(dir, inside)| is_in_mount(dir, inside))
        })
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn is_on_disk(dir: &Dir) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const F2FS: u32 = 0xf2f5_2010;
    const ZFS: u32 = 0x2fc1_2fc1;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::fstatfs(dir).is_ok_and(|found| {
        matches!(found.f_type as u32, EXT4 | XFS | BTRFS | F2FS | ZFS | TMPFS | OVERLAY)
    })
}

#[cfg(target_os = "linux")]
fn is_in_mount(dir: &Dir, inside: &Path) -> bool {
    use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    let path = Path::new(".").join(inside);
    openat2(dir, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_on_disk(_: &Dir) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn is_in_mount(_: &Dir, _: &Path) -> bool {
    false
}
