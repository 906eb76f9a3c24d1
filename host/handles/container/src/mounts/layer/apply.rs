//! Carries a layer's changes into the project: those that the guard allows, to entries that nobody
//! else has changed meanwhile. Each is judged by its final path, however the command got it there.

use std::{
    collections::{BTreeSet, HashSet},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use haft_types::{Closed, Guard};

use super::{Layer, placeholder_time, replace};
use crate::{
    mounts::{
        notes::{Cause, Dropped},
        source::Source,
    },
    profile::Mount,
    tree::{Kind, Stamp, Tree, under},
};

/// What one command may write to the project. A file with holes costs a command nothing to make.
const MAX_BYTES: u64 = 8 << 30;

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::AlreadyExists => {
                Self::Conflict
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

struct Applier<'a> {
    layer: &'a mut Layer,
    from: Tree,
    project: Tree,
    mount: &'a Mount,
    guard: &'a Guard,
    dropped: &'a mut Dropped,
    room: u64,
}

impl Layer {
    pub(in crate::mounts) fn apply(
        &mut self,
        mount: &Mount,
        guard: &Guard,
        dropped: &mut Dropped,
    ) -> io::Result<()> {
        let changes = self.changes(mount)?;
        for directory in &changes.unseen {
            dropped.add(Cause::TooLarge, directory);
        }
        let mut applier = Applier {
            from: Tree::open(&self.top)?,
            project: Source::open(mount)?.tree,
            mount,
            room: MAX_BYTES,
            layer: self,
            guard,
            dropped,
        };

        // Only what is in the way is removed first, so that a move which is refused loses nothing.
        let mut in_the_way = BTreeSet::new();
        for path in changes.written.keys().filter(|path| changes.removed.contains(*path)) {
            in_the_way.extend(under(&applier.layer.base, path).cloned());
        }
        for path in in_the_way.iter().rev() {
            applier.remove(path, false);
        }

        let mut refused: Vec<&PathBuf> = Vec::new();
        let mut made = HashSet::new();
        let mut not_moved = HashSet::new();
        for (path, stamp) in &changes.written {
            let is_new = !applier.layer.base.contains_key(path);
            if refused.last().is_none_or(|directory| !path.starts_with(directory)) {
                match applier.write(path, stamp) {
                    Ok(()) if is_new && stamp.is_dir() => _ = made.insert(path.as_path()),
                    Ok(()) => continue,
                    // What is inside a directory that the project has is judged for itself.
                    Err(cause) if !is_new && stamp.is_dir() => applier.dropped.add(cause, path),
                    Err(cause) => {
                        applier.give_up(cause, path);
                        refused.push(path);
                    }
                }
            }
            if !stamp.is_dir() {
                not_moved.insert((stamp.size, stamp.modified));
            }
        }
        // A directory that was made only for what was refused, such as `.github`, goes too.
        for path in refused {
            for parent in path.ancestors().skip(1).take_while(|parent| made.contains(parent)) {
                if applier
                    .project
                    .entry(parent)
                    .and_then(|it| it.parent.remove_dir(it.name))
                    .is_ok()
                {
                    applier.layer.base.remove(parent);
                }
            }
        }

        for path in changes.removed.iter().rev().filter(|path| !in_the_way.contains(*path)) {
            let old = applier.layer.base.get(path);
            let was_moved = old
                .is_some_and(|old| !old.is_dir() && not_moved.contains(&(old.size, old.modified)));
            applier.remove(path, was_moved);
        }
        self.seen = changes.present;
        Ok(())
    }
}

impl Applier<'_> {
    /// With the entry forgotten, the next refresh gives the layer the project's own again.
    fn give_up(&mut self, cause: Cause, path: &Path) {
        self.dropped.add(cause, path);
        self.layer.base.remove(path);
    }

    fn judge(&self, path: &Path, kind: Kind) -> Result<(), Cause> {
        let absolute = self.mount.root().join(path);
        match self.guard.locks(&absolute) {
            Some(_) if kind == Kind::Directory && self.guard.is_passage(&absolute) => Ok(()),
            // A mount's source must stay where it is, but one that is a file may be written.
            Some(Closed::Pinned) if kind == Kind::File && absolute == self.mount.source => Ok(()),
            Some(Closed::Git | Closed::Own | Closed::Pinned) => Err(Cause::Forbidden),
            Some(Closed::ReadOnly(_)) => Err(Cause::ReadOnly),
            Some(_) => Err(Cause::Protected),
            None if self.layer.hidden.contains(path) => Err(Cause::HiddenFile),
            None if kind == Kind::Link && self.guard.steers(&absolute) => Err(Cause::Steers),
            None if kind == Kind::Special => Err(Cause::Special),
            None => Ok(()),
        }
    }

    fn remove(&mut self, path: &Path, was_moved: bool) {
        let Some(old) = self.layer.base.remove(path) else { return };
        let removed = self.judge(path, old.kind).and_then(|()| {
            if was_moved {
                return Err(Cause::Moved);
            }
            if self.project.entry(path).is_ok_and(|entry| entry.is_in_use()) {
                return Err(Cause::InUse);
            }
            let removed = self.project.entry(path).and_then(|entry| {
                if old.is_dir() {
                    entry.parent.remove_dir(entry.name)
                } else if old.matches(&entry.stamp()?) {
                    entry.parent.remove_file(entry.name)
                } else {
                    Err(ErrorKind::AlreadyExists.into())
                }
            });
            match removed {
                // What is left in a directory is someone else's, or has been named already.
                Err(error)
                    if !matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty
                    ) =>
                {
                    Err(error.into())
                }
                _ => Ok(()),
            }
        });
        match removed {
            // A directory that holds one of Haft's files, which has been named already.
            Err(Cause::Forbidden) if old.is_dir() && !self.layer.hidden.contains(path) => {}
            Err(cause) => self.dropped.add(cause, path),
            Ok(()) => {}
        }
    }

    fn write(&mut self, path: &Path, new: &Stamp) -> Result<(), Cause> {
        if new.kind == Kind::File && new.size == 0 && new.modified == Some(placeholder_time()) {
            return Ok(());
        }
        let old = self.layer.base.get(path).copied();
        // The layer may have been given more rights than the project has, which don't go back.
        let added = match (self.layer.seen.get(path), old) {
            (Some(seen), Some(old)) => seen.mode & !old.mode,
            _ => 0,
        };
        let mode = new.mode & !added & 0o777;
        if let Some(old) = old.filter(|old| old.is_dir()) {
            let given = self.layer.seen.get(path).unwrap_or(&old).mode;
            if new.mode & !given & 0o6000 != 0 && old.mode & 0o6000 == 0 {
                self.dropped.add(Cause::SetId, path);
            }
            if (new.mode ^ given) & 0o777 != 0 {
                self.judge(path, new.kind)?;
                self.project.entry(path)?.set_mode(old.mode & 0o7000 | mode | 0o700)?;
            }
            return Ok(());
        }

        let verdict = self.judge(path, new.kind);
        if old.is_none() {
            verdict.clone()?;
        }
        let from = self.from.entry(path)?;
        let to = self.project.entry(path)?;
        let now = match to.stamp() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            now => Some(now?),
        };
        let is_same = now.is_some_and(|now| {
            now.kind == new.kind
                && (new.is_dir() || now.mode & 0o777 == mode && now.size == new.size)
                && replace::has_same_contents(&from, &to, new.kind)
        });
        if is_same {
            if verdict.is_ok() && now.is_some_and(|now| now.kind == Kind::File && now.links == 1) {
                replace::touch(&to, new);
            }
        } else {
            verdict?;
            if to.is_in_use() {
                return Err(Cause::InUse);
            }
            if old.zip(now).map_or(old.is_some() || now.is_some(), |(old, now)| !old.matches(&now))
            {
                return Err(Cause::Conflict);
            }
            self.room = self.room.checked_sub(new.size).ok_or(Cause::TooLarge)?;
            replace::put(&from, &to, new, now.as_ref(), mode)?;
            if now.is_some_and(|now| now.links > 1) {
                self.dropped.add(Cause::Split, path);
            }
        }
        let made = to.stamp()?;
        if new.mode & !made.mode & 0o6000 != 0 {
            self.dropped.add(Cause::SetId, path);
        }
        self.layer.base.insert(path.into(), made);
        Ok(())
    }
}
