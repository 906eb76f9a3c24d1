//! A layer that the engine mounts as an overlay on the real directory, which it never writes to.
//!
//! From the top down, the overlay has: what the command writes; the placeholders, and copies of
//! what the command's user couldn't write to; a file in place of each hidden directory, which stops
//! the kernel from looking further down for its contents; and the project.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use rustix::fs::XattrFlags;

use super::{Layer, SMALL_BYTES, SMALL_ENTRIES};
use crate::{
    home::Home,
    mounts::{Access, Means, Survey},
    profile::Mount,
    tree::{Kind, Listing, Stamp},
};

/// Whether the mount is large, and an overlay can be made on it. One can't be kept inside its own
/// project, and wouldn't show another file system that is mounted there.
pub(in crate::mounts) fn suits_overlay(mount: &Mount, survey: &Survey, home: &Home) -> bool {
    let device = survey.source.stamp.device;
    (survey.entries.len() > SMALL_ENTRIES || survey.bytes() > SMALL_BYTES)
        && mount.file_name().is_none()
        && !home.is_inside(&mount.source)
        && survey.entries.values().all(|it| !it.is_dir() || it.device == device)
}

/// Whether the directory's name can be a mount option, and its file system has the attributes that an overlay needs.
pub(in crate::mounts) fn can_hold_overlay(directory: &Path) -> bool {
    directory.to_str().is_some_and(|path| !path.contains([',', ':', '\\', '"']))
        && DirBuilder::new().recursive(true).mode(0o700).create(directory).is_ok()
        && rustix::fs::setxattr(directory, "user.haft", b"", XattrFlags::empty()).is_ok()
}

/// Whether a directory that a command wrote replaces the project's, rather than adding to it.
pub(super) fn is_opaque(directory: &Path) -> bool {
    let mut value = [0; 1];
    rustix::fs::lgetxattr(directory, "user.overlay.opaque", &mut value[..]).is_ok()
        && value == *b"y"
}

impl Layer {
    /// Also returns the overlay's mount options.
    pub(in crate::mounts) fn overlay(
        directory: &Path,
        mount: &Mount,
        survey: &Survey,
        access: Access,
        means: &Means,
    ) -> io::Result<(Self, String)> {
        let mut wanted = match access {
            Access::ReadOnly => Listing::new(),
            _ => foreign_entries(survey, means.owner.uid()),
        };
        for path in survey.hidden.keys() {
            wanted.extend(survey.entries.get(path).map(|stamp| (path.clone(), *stamp)));
        }
        for path in wanted.keys().cloned().collect::<Vec<_>>() {
            for parent in path.ancestors().skip(1) {
                wanted.extend(survey.entries.get(parent).map(|stamp| (parent.into(), *stamp)));
            }
        }
        let mut layer = Self::new(directory.join("given"), means.owner)?;
        layer.fill(mount, survey, wanted)?;

        let stops = directory.join("stops");
        fs::create_dir(&stops)?;
        for path in survey.hidden.keys().filter(|path| survey.is_dir(path)) {
            fs::create_dir_all(stops.join(path).parent().unwrap_or(&stops))?;
            fs::write(stops.join(path), "")?;
        }
        // By way of a link, as the project's own path may have a comma or a colon.
        std::os::unix::fs::symlink(mount.root(), directory.join("project"))?;
        fs::create_dir(directory.join("work"))?;
        layer.top = directory.join("written");
        means.owner.create_top(&layer.top)?;
        layer.is_overlay = true;
        if access == Access::Writable {
            layer.base = survey.entries.clone();
        }

        // Only the first lets a directory be renamed, but its marks are for root alone to read.
        let marks = if access == Access::Scratch && !means.rootless {
            "redirect_dir=on"
        } else {
            "userxattr"
        };
        let at = directory.display();
        // Without `volatile`, unmounting would flush the whole disk.
        let options = format!(
            "lowerdir={at}/given:{at}/stops:{at}/project,upperdir={at}/written,workdir={at}/work,\
             index=off,metacopy=off,volatile,{marks}"
        );
        Ok((layer, options))
    }
}

/// What the user with `uid` must be given copies of, as an overlay keeps each entry's owner.
///
/// That is every directory of another's, and as many such files as make a small mount. Those in the
/// smallest top directories come first, so sources do, and not `node_modules`.
fn foreign_entries(survey: &Survey, uid: Option<u32>) -> Listing {
    let foreign = survey.entries.iter().filter(|(_, stamp)| Some(stamp.uid) != uid);
    let (directories, mut files): (Vec<_>, Vec<_>) = foreign.partition(|(_, stamp)| stamp.is_dir());
    files.retain(|(_, stamp)| stamp.kind == Kind::File);
    let mut sizes = HashMap::new();
    for (path, _) in &files {
        *sizes.entry(path.iter().next()).or_insert(0) += 1;
    }
    files.sort_by_cached_key(|(path, _)| sizes[&path.iter().next()]);
    let mut room = SMALL_BYTES;
    let fits = |(_, stamp): &(_, &Stamp)| {
        let fits = stamp.size <= room;
        room -= if fits { stamp.size } else { 0 };
        fits
    };
    let files = files.into_iter().filter(fits).take(SMALL_ENTRIES);
    directories.into_iter().chain(files).map(|(path, stamp)| (path.clone(), *stamp)).collect()
}
