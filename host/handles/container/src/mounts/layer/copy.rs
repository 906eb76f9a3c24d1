//! Copies the project into a layer, and later what has changed in the project.

use std::{
    collections::BTreeMap,
    fs::{File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::{Layer, Owner, placeholder_time};
use crate::{
    mounts::{Survey, notes::listed},
    profile::Mount,
    tree::{Entry, Kind, Listing, Stamp, Tree},
};

const MAX_ENTRIES: usize = 250_000;
const MAX_BYTES: u64 = 2 << 30;

/// The usual mark of a directory whose contents can be made again, such as Cargo's `target`.
const CACHE_TAG: &str = "CACHEDIR.TAG";

impl Layer {
    pub(in crate::mounts) fn copy(
        directory: &Path,
        mount: &Mount,
        survey: &Survey,
        owner: Owner,
    ) -> io::Result<Self> {
        let mut layer = Self::new(directory.join("copy"), owner)?;
        if !fits(survey, &survey.entries) {
            let tags = survey.entries.keys().filter(|path| path.ends_with(CACHE_TAG));
            let caches = tags.filter_map(|tag| tag.parent()).filter(|it| *it != Path::new(""));
            layer.left_out = caches.map(PathBuf::from).collect();
        }
        layer.refresh(mount, survey)?;
        Ok(layer)
    }

    /// Copies what has changed in the project since the last time, over whatever the layer has there.
    pub(in crate::mounts) fn refresh(&mut self, mount: &Mount, survey: &Survey) -> io::Result<()> {
        let mut wanted = survey.entries.clone();
        wanted.retain(|path, _| {
            !self.left_out.iter().any(|cache| path != cache && path.starts_with(cache))
        });
        if !fits(survey, &wanted) {
            return Err(too_large(survey, &wanted));
        }
        self.fill(mount, survey, wanted)
    }

    /// Makes the layer hold `wanted`, which is part of the survey.
    pub(super) fn fill(
        &mut self,
        mount: &Mount,
        survey: &Survey,
        wanted: Listing,
    ) -> io::Result<()> {
        let mut project = survey.source.tree.try_clone()?;
        let mut layer = Tree::open(&self.top)?;
        let gone = self.base.extract_if(.., |path, old| {
            wanted.get(path).is_none_or(|new| new.kind != old.kind)
                || self.hidden.contains(path) != survey.hidden.contains_key(path)
        });
        for (path, _) in gone.collect::<Vec<_>>() {
            if let Some(entry) = unless_gone(layer.entry(&path))? {
                self.has_cut_off_file |= entry.is_in_use();
                unless_gone(entry.remove_all())?;
            }
            self.seen.remove(&path);
        }
        for (path, stamp) in &wanted {
            let is_hidden = survey.hidden.contains_key(path);
            let old = self.base.get(path);
            if old.is_some_and(|old| is_hidden || old.matches(stamp)) {
                continue;
            }
            let mut cuts_off = false;
            let mut put = || {
                let to = layer.entry(path)?;
                let found = to.stamp().ok();
                let is_file = found.is_some_and(|found| found.kind == Kind::File);
                // With no `old`, the container's own change to it was dropped.
                cuts_off = is_file && (old.is_none() || to.is_in_use());
                // A mount of one file is of that inode, so it is written in place. So is a file that
                // was written in place in the project, since a program may have it open.
                let stays = mount.file_name().is_some()
                    || (stamp.is_dir() && found.is_some_and(|found| found.is_dir()))
                    || (old
                        .is_some_and(|old| old.inode == stamp.inode && stamp.kind == Kind::File)
                        && found.is_some_and(|found| self.can_rewrite(&found))
                        && to.create().is_ok());
                if !stays {
                    to.remove_all()?;
                }
                match stamp.kind {
                    Kind::Directory if stays => {}
                    Kind::Directory => to.parent.create_dir(to.name)?,
                    _ if is_hidden => self.put_placeholder(&to)?,
                    Kind::File => self.put_file(&project.entry(path)?, &to, stamp)?,
                    Kind::Link => {
                        let from = project.entry(path)?;
                        let target = from.parent.read_link_contents(from.name)?;
                        to.parent.symlink_contents(target, to.name)?;
                    }
                    Kind::Special => return Ok(None),
                }
                if stamp.is_dir() {
                    to.set_mode(self.owner.mode(stamp.mode | 0o700))?;
                }
                if let Owner::User { uid, gid } = self.owner {
                    to.set_owner(uid, gid)?;
                }
                to.stamp().map(Some)
            };
            if let Some(made) = unless_gone(put())?.flatten() {
                self.seen.insert(path.clone(), made);
            }
            self.has_cut_off_file |= cuts_off;
        }
        self.base = wanted;
        self.hidden = survey.hidden.keys().cloned().collect();
        Ok(())
    }

    /// Whether a file of the layer's has one name, and an owner whose files Haft can change.
    fn can_rewrite(&self, found: &Stamp) -> bool {
        found.kind == Kind::File && found.links == 1 && self.owner.uid() == Some(found.uid)
    }

    fn put_placeholder(&self, to: &Entry<'_>) -> io::Result<()> {
        let file = to.create()?;
        file.set_modified(placeholder_time())?;
        file.set_permissions(Permissions::from_mode(self.owner.mode(0o644)))
    }

    fn put_file(&self, from: &Entry<'_>, to: &Entry<'_>, stamp: &Stamp) -> io::Result<()> {
        // The file may have been swapped since the survey, for a hard link to a hidden one.
        let is_surveyed = |file: &File| {
            file.metadata()
                .is_ok_and(|it| it.is_file() && (it.ino() == stamp.inode || it.nlink() == 1))
        };
        let mut source = match from.open() {
            Ok(file) if is_surveyed(&file) => file,
            Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error),
            _ => return self.put_placeholder(to),
        };
        let mut file = to.create()?;
        io::copy(&mut source, &mut file)?;
        if let Some(modified) = stamp.modified {
            file.set_modified(modified)?;
        }
        file.set_permissions(Permissions::from_mode(self.owner.mode(stamp.mode)))
    }
}

/// `None` if the entry or its directory has gone meanwhile, from the project or from the layer.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn fits(survey: &Survey, entries: &Listing) -> bool {
    let bytes: u64 = entries.iter().map(|(path, stamp)| survey.bytes_of(path, stamp)).sum();
    entries.len() <= MAX_ENTRIES && bytes <= MAX_BYTES
}

fn too_large(survey: &Survey, entries: &Listing) -> io::Error {
    let mut weights = BTreeMap::new();
    for (path, stamp) in entries {
        *weights.entry(path.iter().next().unwrap_or_default()).or_insert(0) +=
            survey.bytes_of(path, stamp) + MAX_BYTES / MAX_ENTRIES as u64;
    }
    let largest = weights.into_iter().max_by_key(|(_, weight)| *weight).unwrap_or_default().0;
    io::Error::other(format!(
        "it has more than 2GiB or {MAX_ENTRIES} entries, and {} is the largest part. Mount less, \
         or add that to the mount's `deny`. Where the engine has overlays, a command that isn't in \
         a started container needs no copy",
        listed(&[largest])
    ))
}
