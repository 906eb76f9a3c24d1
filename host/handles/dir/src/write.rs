//! Creating and replacing.

use std::{
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    sync::{Arc, RwLockReadGuard},
    time::Duration,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use haft_types::{ToolError, id};
use rustix::fs::{Access, AtFlags};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    read::require_file,
    resolve::{LastLink, Place, names_directory},
    rules::Right,
};

/// What an empty file or a directory counts as, so that a quota also bounds their number.
const ENTRY_BYTES: u64 = 4096;

/// Bytes written so far in one call, through any handle.
#[derive(Default)]
pub struct Written(pub(crate) u64);

impl Workspace {
    /// Returns whether the file is new. With `expected`, the file must hold those bytes.
    pub fn write(
        &self,
        asked: &str,
        expected: Option<&[u8]>,
        contents: &[u8],
        written: &mut Written,
    ) -> Result<bool, ToolError> {
        let _no_moves = self.hold_moves();
        let mut place = self.resolve(asked, LastLink::Follow)?;
        if names_directory(asked) || place.metadata(asked)?.is_some_and(|found| found.is_dir()) {
            return Err(from_io(asked, io::ErrorKind::IsADirectory));
        }
        self.may_change(&place.path).map_err(|refusal| refusal.error(asked))?;
        if expected.is_some() {
            self.has_right(&place.path, Right::Read).map_err(|refusal| refusal.error(asked))?;
            place.metadata(asked)?.ok_or_else(|| not_found(asked))?;
        }
        let cost = self.afford(asked, &place, contents.len() as u64, written)?;
        self.create_parents(asked, &mut place)?;

        let parent = self.lock(&place.dir)?;
        let old = place.metadata(asked)?;
        if let Some(old) = &old {
            require_file(asked, old)?;
            // Replacing needs only the directory's permission, but a read-only file means "leave it".
            rustix::fs::accessat(&*place.dir, &place.name, Access::WRITE_OK, AtFlags::empty())
                .map_err(|error| from_io(asked, error))?;
        }
        if let Some(expected) = expected {
            self.require_unchanged(asked, &place, old.as_ref(), expected)?;
        }
        written.0 += cost;
        replace(&place, old.as_ref(), contents).map_err(|error| from_io(asked, error))?;
        // The file is in place by now, and some file systems can't sync a directory.
        let _ = parent.map(|parent| parent.sync_all());
        Ok(old.is_none())
    }

    /// Returns whether the directory is new.
    pub fn create_dir(&self, asked: &str, written: &mut Written) -> Result<bool, ToolError> {
        let _no_moves = self.hold_moves();
        let mut place = self.resolve(asked, LastLink::Follow)?;
        self.may_create_dir(&place.path).map_err(|refusal| refusal.error(asked))?;
        if place.metadata(asked)?.is_some_and(|found| found.is_dir()) {
            return Ok(false);
        }
        written.0 += self.afford(asked, &place, 0, written)?;
        self.create_parents(asked, &mut place)?;
        match place.dir.create_dir(&place.name) {
            Ok(()) => Ok(true),
            Err(_) if place.metadata(asked)?.is_some_and(|found| found.is_dir()) => Ok(false),
            Err(error) => Err(from_io(asked, error)),
        }
    }

    fn hold_moves(&self) -> RwLockReadGuard<'_, ()> {
        haft_types::read_lock(&self.first().shared.moves)
    }

    /// What writing `bytes` here would add to `written`, if the grant allows that much.
    pub(crate) fn afford(
        &self,
        asked: &str,
        place: &Place,
        bytes: u64,
        written: &Written,
    ) -> Result<u64, ToolError> {
        let limit = self.grant_of(&place.path).unwrap_or(self.first()).max_write;
        let cost = bytes.max(ENTRY_BYTES.min(limit.0)) + place.missing.len() as u64 * ENTRY_BYTES;
        if written.0 + cost > limit.0 {
            return Err(ToolError::denied(format!(
                "writing {} would pass the limit of {limit} for one call. Write less, or have the \
                 operator raise `max_write`.",
                quote(asked)
            )));
        }
        Ok(cost)
    }

    pub(crate) fn create_parents(&self, asked: &str, place: &mut Place) -> Result<(), ToolError> {
        for parent in place.path.ancestors().skip(1).take(place.missing.len()) {
            self.may_create_dir(parent).map_err(|refusal| refusal.error(asked))?;
        }
        for name in std::mem::take(&mut place.missing) {
            // Another call may have made it first, so only the opening has to succeed.
            let created = place.dir.create_dir(&name);
            let opened = place.dir.open_dir_nofollow(&name);
            place.dir =
                Arc::new(opened.map_err(|error| from_io(asked, created.err().unwrap_or(error)))?);
        }
        Ok(())
    }

    /// Takes turns with other writers in this directory, in any Haft process.
    ///
    /// `None` where directories can't be opened or locked, as on some network file systems.
    fn lock(&self, dir: &Dir) -> Result<Option<std::fs::File>, ToolError> {
        let Ok(file) = dir.open(".").map(cap_std::fs::File::into_std) else { return Ok(None) };
        while let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            self.keep_going()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Some(file))
    }

    fn require_unchanged(
        &self,
        asked: &str,
        place: &Place,
        old: Option<&Metadata>,
        expected: &[u8],
    ) -> Result<(), ToolError> {
        const CHUNK: usize = 1 << 20;
        let file = self.open_place(asked, place, old.ok_or_else(|| not_found(asked))?)?;
        let mut same = file.size == expected.len() as u64;
        for (index, chunk) in expected.chunks(CHUNK).enumerate() {
            same = same && file.read((index * CHUNK) as u64, CHUNK as u32)? == chunk;
        }
        if same {
            return Ok(());
        }
        Err(ToolError::conflict(format!(
            "{} changed after it was read, and was left as it is. Read it again.",
            quote(asked)
        )))
    }
}

/// Readers see the old file or the new one, and a crash leaves one of the two whole.
fn replace(place: &Place, old: Option<&Metadata>, contents: &[u8]) -> io::Result<()> {
    let temporary = format!(".haft-{}.tmp", id::new());
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut file = place.dir.open_with(&temporary, &options)?.into_std();
    let result = (|| {
        file.write_all(contents)?;
        if let Some(old) = old {
            // Only root can give a file away. Others may still be able to keep its group.
            let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| std::os::unix::fs::fchown(&file, None, Some(old.gid())));
            // As with any write, set-user-id and set-group-id don't carry over to new contents.
            file.set_permissions(std::fs::Permissions::from_mode(old.mode() & 0o1777))?;
        }
        file.sync_all()?;
        place.dir.rename(&temporary, &place.dir, &place.name)
    })();
    if result.is_err() {
        let _ = place.dir.remove_file(&temporary);
    }
    result
}
