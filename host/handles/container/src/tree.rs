//! Trees of files that a command may be changing meanwhile, so no link in one is ever followed.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::File,
    io,
    ops::Bound,
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt, Permissions, PermissionsExt};
use rustix::{
    fs::{AtFlags, Gid, Mode, OFlags, Uid},
    process::{FlockType, fcntl_getlk},
};

/// Directories inside one another. Each takes a descriptor during a walk.
pub(crate) const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Directory,
    File,
    Link,
    /// A socket, a pipe or a device.
    Special,
}

/// What is noted of an entry, to tell later whether it has changed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    pub kind: Kind,
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u64,
    pub modified: Option<SystemTime>,
    pub created: Option<SystemTime>,
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(found: &Metadata) -> Self {
        let kind = match found.file_type() {
            kind if kind.is_dir() => Kind::Directory,
            kind if kind.is_file() => Kind::File,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::Special,
        };
        Self {
            kind,
            device: found.dev(),
            inode: found.ino(),
            size: found.len(),
            mode: found.mode() & 0o7777,
            uid: found.uid(),
            gid: found.gid(),
            links: found.nlink(),
            modified: found.modified().ok().map(|time| time.into_std()),
            created: found.created().ok().map(|time| time.into_std()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    pub(crate) fn is_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether `later` is this entry, unchanged. What is in a directory doesn't count.
    pub(crate) fn matches(&self, later: &Self) -> bool {
        if self.is_dir() {
            later.is_dir() && self.mode == later.mode
        } else if self.links > 1 {
            // These two change when one of the file's other names goes.
            *self == Self { links: self.links, changed: self.changed, ..*later }
        } else {
            self == later
        }
    }
}

/// Entries by their paths from a tree's top. A directory comes just before what is in it.
pub(crate) type Listing = BTreeMap<PathBuf, Stamp>;

/// The entry at `top`, and all that is under it.
pub(crate) fn under<'a>(listing: &'a Listing, top: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    listing
        .range::<Path, _>((Bound::Included(top), Bound::Unbounded))
        .map(|(path, _)| path)
        .take_while(move |path| path.starts_with(top))
}

/// One name in an open directory.
pub(crate) struct Entry<'a> {
    pub parent: &'a Dir,
    pub name: &'a OsStr,
}

impl Entry<'_> {
    pub(crate) fn stamp(&self) -> io::Result<Stamp> {
        Ok(Stamp::of(&self.parent.symlink_metadata(self.name)?))
    }

    /// Opens a file or a directory for reading.
    pub(crate) fn open(&self) -> io::Result<File> {
        self.open_with(OFlags::RDONLY)
    }

    /// Opens a file for writing, made empty. A new one is its owner's alone.
    pub(crate) fn create(&self) -> io::Result<File> {
        self.open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)
    }

    fn open_with(&self, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(self.parent, self.name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Whether another program holds a lock on it, or on the SQLite database that it belongs to.
    pub(crate) fn is_in_use(&self) -> bool {
        let name = self.name.to_string_lossy();
        let databases =
            ["-wal", "-shm", "-journal"].iter().filter_map(|end| name.strip_suffix(end));
        let mut names = databases.map(OsStr::new).chain([self.name]);
        names.any(|name| {
            let entry = Entry { parent: self.parent, name };
            let is_locked =
                |file| fcntl_getlk(file, &FlockType::WriteLock.into()).is_ok_and(|it| it.is_some());
            entry.stamp().is_ok_and(|it| it.kind == Kind::File) && entry.open().is_ok_and(is_locked)
        })
    }

    pub(crate) fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.open()?.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))
    }

    pub(crate) fn set_owner(&self, uid: u32, gid: u32) -> io::Result<()> {
        let uid = Some(Uid::from_raw(uid));
        let gid = Some(Gid::from_raw(gid));
        Ok(rustix::fs::chownat(self.parent, self.name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Gives the owner of an entry in one of Haft's own trees back the right to read it.
    pub(crate) fn unlock(&self, stamp: &Stamp) {
        let needed = match stamp.kind {
            Kind::Directory => 0o700,
            Kind::File => 0o400,
            _ => 0,
        };
        if stamp.mode & needed != needed {
            let mode = Permissions::from_mode(stamp.mode | needed);
            // If it isn't Haft's, whatever needed this fails next.
            let _ = self.parent.set_permissions(self.name, mode);
        }
    }

    /// Removes the entry and all that is in it, in one of Haft's own trees.
    pub(crate) fn remove_all(&self) -> io::Result<()> {
        self.remove_within(2 * MAX_DEPTH)
    }

    fn remove_within(&self, depth: usize) -> io::Result<()> {
        let stamp = match self.stamp() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            stamp => stamp?,
        };
        if !stamp.is_dir() {
            return self.parent.remove_file(self.name);
        }
        if depth > 0 {
            self.unlock(&stamp);
            let parent = self.parent.open_dir_nofollow(self.name)?;
            for name in names(&parent)? {
                Entry { parent: &parent, name: &name }.remove_within(depth - 1)?;
            }
        }
        self.parent.remove_dir(self.name)
    }
}

fn names(directory: &Dir) -> io::Result<Vec<std::ffi::OsString>> {
    let names = directory.entries()?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

/// Is given each entry with its path, and says whether to go inside it.
type Visit<'a> = dyn FnMut(&Entry<'_>, &Path, &Stamp) -> io::Result<bool> + 'a;

pub(crate) struct Tree {
    top: Dir,
    /// The parent that was opened last, as the next entry is mostly in it too.
    last: Option<(PathBuf, Dir)>,
}

impl Tree {
    pub(crate) fn open(top: &Path) -> io::Result<Self> {
        Ok(Self { top: Dir::open_ambient_dir(top, cap_std::ambient_authority())?, last: None })
    }

    /// Opens an absolute path one name at a time, and fails if any of them is a link.
    pub(crate) fn open_without_links(top: &Path) -> io::Result<Self> {
        let mut tree = Self::open(Path::new("/"))?;
        for name in top.iter().skip(1) {
            tree.top = tree.top.open_dir_nofollow(name)?;
        }
        Ok(tree)
    }

    /// The same directory, wherever it is now.
    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { top: self.top.try_clone()?, last: None })
    }

    /// The stamp of the top directory, or of the one entry in it that is named `only`.
    pub(crate) fn stamp(&self, only: Option<&OsStr>) -> io::Result<Stamp> {
        match only {
            Some(name) => Entry { parent: &self.top, name }.stamp(),
            None => Ok(Stamp::of(&self.top.dir_metadata()?)),
        }
    }

    /// The entry at a relative path, which needn't exist. Its parent must.
    pub(crate) fn entry<'a>(&'a mut self, path: &'a Path) -> io::Result<Entry<'a>> {
        let directory = path.parent().unwrap_or(Path::new(""));
        let last = match self.last.take() {
            Some(last) if last.0 == directory => last,
            _ => {
                let mut parent = self.top.try_clone()?;
                for name in directory {
                    parent = parent.open_dir_nofollow(name)?;
                }
                (directory.to_owned(), parent)
            }
        };
        let parent = &self.last.insert(last).1;
        Ok(Entry { parent, name: path.file_name().unwrap_or_default() })
    }

    /// Visits every entry in a listing's order, or just the one that is named `only`.
    ///
    /// Returns the directories that it couldn't look into, as they are closed to Haft or too deep.
    pub(crate) fn walk(
        &self,
        only: Option<&OsStr>,
        visit: &mut Visit<'_>,
    ) -> io::Result<Vec<PathBuf>> {
        let names = match only {
            Some(name) => vec![name.to_owned()],
            None => names(&self.top)?,
        };
        let mut unseen = Vec::new();
        walk(&self.top, &names, Path::new(""), visit, &mut unseen)?;
        Ok(unseen)
    }
}

fn walk(
    parent: &Dir,
    inside: &[std::ffi::OsString],
    at: &Path,
    visit: &mut Visit<'_>,
    unseen: &mut Vec<PathBuf>,
) -> io::Result<()> {
    for name in inside {
        let entry = Entry { parent, name };
        let stamp = match entry.stamp() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            stamp => stamp?,
        };
        let path = at.join(name);
        if !visit(&entry, &path, &stamp)? || !stamp.is_dir() {
            continue;
        }
        if path.iter().count() >= MAX_DEPTH {
            unseen.push(path);
            continue;
        }
        let opened = parent.open_dir_nofollow(name).and_then(|dir| Ok((names(&dir)?, dir)));
        match opened {
            Ok((names, directory)) => walk(&directory, &names, &path, visit, unseen)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => unseen.push(path),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
