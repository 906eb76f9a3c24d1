//! Replacing and moving files so that a crash, or a link that is swapped in, does no harm.

use std::{
    ffi::OsStr,
    fs::File,
    io::{
        self,
        ErrorKind::{PermissionDenied, Unsupported},
        Write,
    },
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, fchown},
    },
    path::Path,
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use haft_types::id;
use rustix::{fs::RenameFlags, io::Errno};
use serde::{Deserialize, Serialize};
use xattr::FileExt;

/// What a file has beside its contents, and keeps when they are replaced.
#[derive(Clone, Deserialize, Serialize)]
pub struct Attributes {
    pub mode: u32,
    user: u32,
    group: u32,
    /// Names and values. Access control lists are among them on Linux.
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Attributes {
    /// Those of a file or a directory. One that may not be read has no extended attributes to give.
    pub fn at(dir: &Dir, name: &Path) -> io::Result<Self> {
        use cap_std::fs::MetadataExt;
        let found = dir.symlink_metadata(name)?;
        Ok(Self {
            // As with any write, set-user-id and set-group-id don't carry over to new contents.
            mode: found.mode() & if found.is_dir() { 0o7777 } else { 0o1777 },
            user: found.uid(),
            group: found.gid(),
            extended: open(dir, name).map(|file| extended(&file)).unwrap_or_default(),
        })
    }

    pub(crate) fn give_to(&self, file: &File) -> io::Result<()> {
        // Only root can give a file away. Others may still be able to keep its group.
        let _ = fchown(file, Some(self.user), Some(self.group))
            .or_else(|_| fchown(file, None, Some(self.group)));
        set_extended(file, &self.extended)?;
        file.set_permissions(std::fs::Permissions::from_mode(self.mode))
    }
}

/// Gives `to` the extended attributes of `from`, which it is about to replace.
pub fn copy_extended(from: &File, to: &File) -> io::Result<()> {
    set_extended(to, &extended(from))
}

fn set_extended(file: &File, attributes: &[(Vec<u8>, Vec<u8>)]) -> io::Result<()> {
    for (name, value) in attributes {
        match file.set_xattr(OsStr::from_bytes(name), value) {
            // The system keeps some attributes to itself, and gives a new file its own.
            Err(error) if matches!(error.kind(), PermissionDenied | Unsupported) => {}
            result => result?,
        }
    }
    Ok(())
}

fn extended(file: &File) -> Vec<(Vec<u8>, Vec<u8>)> {
    let names = file.list_xattr().into_iter().flatten();
    names
        // Like set-user-id, a capability was given to the old contents.
        .filter(|name| name != "security.capability")
        .filter_map(|name| Some((name.as_bytes().to_vec(), file.get_xattr(&name).ok()??)))
        .collect()
}

pub fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}

/// The mode in which all who may read a file may run it, or nobody may.
pub fn with_executable(mode: u32, executable: bool) -> u32 {
    match executable {
        _ if executable == is_executable(mode) => mode,
        true => mode | 0o100 | (mode & 0o044) >> 2,
        false => mode & !0o111,
    }
}

/// Opens an entry for reading, without following a link or waiting for a FIFO's writer.
pub fn open(dir: &Dir, name: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    Ok(dir.open_with(name, &options)?.into_std())
}

/// Opens the directory at an absolute path that has no links in it. `create` makes what is missing.
pub fn open_dir(path: &Path, create: bool) -> io::Result<Dir> {
    let top = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
    path.iter().skip(1).try_fold(top, |dir, name| match dir.open_dir_nofollow(name) {
        Err(error) if create && error.kind() == io::ErrorKind::NotFound => {
            dir.create_dir(name).and_then(|()| dir.open_dir_nofollow(name))
        }
        opened => opened,
    })
}

/// The directory that holds an absolute path with no links in it, and the path's last name.
pub(crate) fn open_parent(path: &Path, create: bool) -> io::Result<(Dir, &Path)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((open_dir(parent, create)?, name.as_ref()))
}

/// Writes a file so that readers see the old one or the new one, and a crash leaves one of the two
/// whole. With no `attributes` it gets those of any new file.
pub fn replace(
    dir: &Dir,
    name: &Path,
    contents: &[u8],
    attributes: Option<&Attributes>,
    executable: bool,
) -> io::Result<()> {
    replace_if(dir, name, contents, attributes, executable, || Ok(()))
}

/// As [`replace`], but `confirm` is asked once the contents are on disk, just before they take the name.
pub fn replace_if(
    dir: &Dir,
    name: &Path,
    contents: &[u8],
    attributes: Option<&Attributes>,
    executable: bool,
    confirm: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let temporary = format!(".haft-{}.tmp", id::new());
    let mode = if attributes.is_some() { 0o600 } else { with_executable(0o666, executable) };
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode);
    let mut file = dir.open_with(&temporary, &options)?.into_std();
    let result = (|| {
        file.write_all(contents)?;
        if let Some(attributes) = attributes {
            let mode = with_executable(attributes.mode, executable);
            Attributes { mode, ..attributes.clone() }.give_to(&file)?;
        }
        file.sync_all()?;
        confirm()?;
        dir.rename(&temporary, dir, name)
    })();
    if result.is_err() {
        let _ = dir.remove_file(&temporary);
    }
    result
}

/// Changes the mode of a regular file that has no other name, whose mode would change too.
pub fn set_mode(dir: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    let file = open(dir, name)?;
    let found = file.metadata()?;
    if !found.is_file() || found.nlink() > 1 {
        return Err(io::Error::other("it is no longer a file with one name"));
    }
    file.set_permissions(std::fs::Permissions::from_mode(mode & 0o1777))
}

/// Moves an entry, and fails with `AlreadyExists` if something is at the new name.
pub fn rename_unless_taken(from: (&Dir, &Path), to: (&Dir, &Path)) -> io::Result<()> {
    match rustix::fs::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::NOREPLACE) {
        // The file system can't do it in one step.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.0.symlink_metadata(to.1) {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => from.0.rename(from.1, to.0, to.1),
        },
        result => Ok(result?),
    }
}
