//! Puts one entry of a layer into the project, whole or not at all.

use std::{
    ffi::OsString,
    fs::{File, Permissions},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
};

use haft_types::id;
use haft_undo::files::copy_extended;

use crate::tree::{Entry, Kind, Stamp};

/// `old` is what it replaces. The entry gets `mode`, and no other bits or attributes of the layer's.
pub(super) fn put(
    from: &Entry<'_>,
    to: &Entry<'_>,
    new: &Stamp,
    old: Option<&Stamp>,
    mode: u32,
) -> io::Result<()> {
    // What root makes would otherwise be closed to the project's owner.
    let neighbour = old.copied().unwrap_or(Stamp::of(&to.parent.dir_metadata()?));
    let give = |entry: &Entry<'_>| {
        if rustix::process::geteuid().is_root() || old.is_some() {
            let _ = entry.set_owner(neighbour.uid, neighbour.gid);
        }
    };
    if new.is_dir() {
        to.parent.create_dir(to.name)?;
        give(to);
        // The system passes on the set-group-id bit of the project's own directories.
        return to.set_mode(mode | 0o700 | to.stamp()?.mode & 0o2000);
    }

    let name = OsString::from(format!(".haft-{}.tmp", id::new()));
    let draft = Entry { parent: to.parent, name: &name };
    let write = || {
        if new.kind == Kind::Link {
            to.parent.symlink_contents(from.parent.read_link_contents(from.name)?, &name)?;
            give(&draft);
        } else {
            let mut file = draft.create()?;
            io::copy(&mut open_file(from)?.take(new.size), &mut file)?;
            give(&draft);
            if let Ok(replaced) = to.open() {
                copy_extended(&replaced, &file)?;
            }
            file.set_permissions(Permissions::from_mode(mode))?;
            touch(&draft, new);
        }
        // A large file takes a while to copy.
        match (to.stamp().ok(), old) {
            (None, None) => {}
            (Some(now), Some(old)) if old.matches(&now) => {}
            _ => return Err(io::ErrorKind::AlreadyExists.into()),
        }
        to.parent.rename(&name, to.parent, to.name)
    };
    write().inspect_err(|_| drop(to.parent.remove_file(&name)))
}

/// Gives a file the time that it has in the layer, as build tools go by that.
pub(super) fn touch(entry: &Entry<'_>, new: &Stamp) {
    if let Some(modified) = new.modified
        && entry.stamp().is_ok_and(|now| now.modified != new.modified)
    {
        let _ = entry.open().and_then(|file| file.set_modified(modified));
    }
}

fn open_file(entry: &Entry<'_>) -> io::Result<File> {
    let file = entry.open()?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Both entries are of this kind.
pub(super) fn has_same_contents(one: &Entry<'_>, other: &Entry<'_>, kind: Kind) -> bool {
    let target = |entry: &Entry<'_>| entry.parent.read_link_contents(entry.name).ok();
    match kind {
        Kind::Directory => true,
        Kind::Link => target(one).is_some_and(|path| Some(path) == target(other)),
        Kind::File => has_same_bytes(one, other).unwrap_or(false),
        Kind::Special => false,
    }
}

fn has_same_bytes(one: &Entry<'_>, other: &Entry<'_>) -> io::Result<bool> {
    let mut one = BufReader::new(open_file(one)?);
    let mut other = BufReader::new(open_file(other)?);
    loop {
        let ours = one.fill_buf()?;
        let theirs = other.fill_buf()?;
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
