//! Creating and replacing.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, RwLockReadGuard},
    time::Duration,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use haft_types::ToolError;
use haft_undo::{
    Entry, Recorder, Step,
    files::{self, Attributes},
};
use rustix::fs::{Access, AtFlags};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    read::require_file,
    resolve::{LastLink, Location, names_directory},
    rules::Right,
};

/// What an empty file or a directory counts as, so that a quota also bounds their number.
const ENTRY_BYTES: u64 = 4096;

/// No file system takes a longer name. macOS counts 255 characters, each of up to three bytes.
const MAX_NAME_BYTES: usize = if cfg!(target_os = "linux") { 255 } else { 765 };

/// Bytes written so far in one call, through any handle.
#[derive(Default)]
pub struct Written(pub(crate) u64);

/// What to write to a file, and how.
#[derive(Default)]
pub struct Save<'a> {
    pub contents: &'a [u8],
    /// What the file must hold now.
    pub expected: Option<&'a [u8]>,
    /// `None` keeps an old file's mode.
    pub executable: Option<bool>,
    /// Whether to go ahead even if it can't be undone.
    pub permanent: bool,
}

pub struct Saved {
    pub created: bool,
    /// The old file's hard links, which keep the old contents.
    pub other_names: u64,
    pub trace: Option<String>,
}

impl Workspace {
    pub fn write(
        &self,
        asked: &str,
        save: &Save<'_>,
        recorder: &Recorder,
        written: &mut Written,
    ) -> Result<Saved, ToolError> {
        let _no_moves = self.hold_moves();
        let mut location = self.resolve(asked, LastLink::Follow)?;
        if names_directory(asked) || location.metadata(asked)?.is_some_and(|found| found.is_dir()) {
            return Err(from_io(asked, io::ErrorKind::IsADirectory));
        }
        self.may_change(asked, &location.path)?;
        if save.expected.is_some() {
            self.require(Right::Read, asked, &location.path)?;
            location.metadata(asked)?.ok_or_else(|| not_found(asked))?;
        }
        let cost = self.afford(asked, &location, save.contents.len() as u64, written)?;
        let mut step = recorder.step(save.permanent);
        for parent in self.create_parents(asked, &mut location)? {
            step.create(&parent, Entry::Directory)?;
        }

        let parent = self.lock(&location.dir)?;
        let name = Path::new(&location.name);
        let old = location.metadata(asked)?;
        if let Some(old) = &old {
            require_file(asked, old)?;
            // Replacing needs only the directory's permission, but a read-only file means "leave it".
            rustix::fs::accessat(&*location.dir, name, Access::WRITE_OK, AtFlags::empty())
                .map_err(|error| from_io(asked, error))?;
        }
        if let Some(expected) = save.expected {
            self.require_unchanged(asked, &location, old.as_ref(), expected)?;
        }
        let attributes = old.as_ref().map(|_| Attributes::at(&location.dir, name));
        let attributes = attributes.transpose().map_err(|error| from_io(asked, error))?;
        let was_executable = old.as_ref().is_some_and(|old| files::is_executable(old.mode()));
        let executable = save.executable.unwrap_or(was_executable);
        let after = Entry::file(save.contents, executable);
        self.note_replacement(&mut step, &location.dir, &location.path, old.as_ref(), after)?;
        let kept = self.keep(step)?;

        written.0 += cost;
        let confirm = || self.stop.allow_write().map_err(io::Error::other);
        let attributes = attributes.as_ref();
        if let Err(error) =
            files::replace_if(&location.dir, name, save.contents, attributes, executable, confirm)
        {
            kept.forget();
            self.stop.allow_write()?;
            return Err(from_io(asked, error));
        }
        // The file is in place by now, and some file systems can't sync a directory.
        let _ = parent.map(|parent| parent.sync_all());
        Ok(Saved {
            created: old.is_none(),
            other_names: old.map_or(0, |old| old.nlink().saturating_sub(1)),
            trace: kept.trace(),
        })
    }

    /// Returns whether the file's mode changed.
    pub fn set_executable(
        &self,
        asked: &str,
        executable: bool,
        recorder: &Recorder,
    ) -> Result<bool, ToolError> {
        let _no_moves = self.hold_moves();
        let location = self.resolve(asked, LastLink::Follow)?;
        self.may_change(asked, &location.path)?;
        let found = location.metadata(asked)?.ok_or_else(|| not_found(asked))?;
        require_file(asked, &found)?;
        if files::is_executable(found.mode()) == executable {
            return Ok(false);
        }
        if found.nlink() > 1 {
            return Err(ToolError::conflict(format!(
                "{} has other names (hard links), whose mode would change too. Write the file \
                 again with `executable`, which gives this name a file of its own.",
                quote(asked)
            )));
        }
        let mode = files::with_executable(found.mode() & 0o1777, executable);
        let mut step = recorder.step(false);
        step.set_mode(&location.path, found.mode() & 0o7777, mode)?;
        let kept = self.keep(step)?;
        files::set_mode(&location.dir, location.name.as_ref(), mode).map(|()| true).map_err(
            |error| {
                kept.forget();
                from_io(asked, error)
            },
        )
    }

    /// Adds to `step` that `after` takes the place of `old`, which is at `path` in `dir`.
    pub(crate) fn note_replacement(
        &self,
        step: &mut Step<'_>,
        dir: &Dir,
        path: &Path,
        old: Option<&Metadata>,
        after: Entry,
    ) -> Result<(), ToolError> {
        if old.is_some_and(|old| self.has_hidden_name(old)) {
            // Putting it back would make an open copy. Its contents live on under the hidden name.
            step.lose(path);
            return Ok(());
        }
        step.replace_at(dir, path.file_name().unwrap_or_default().as_ref(), path, after)
    }

    /// Returns whether the directory is new.
    pub fn create_dir(&self, asked: &str, written: &mut Written) -> Result<bool, ToolError> {
        let _no_moves = self.hold_moves();
        let mut location = self.resolve(asked, LastLink::Follow)?;
        self.may_create_dir(asked, &location.path)?;
        if location.metadata(asked)?.is_some_and(|found| found.is_dir()) {
            return Ok(false);
        }
        written.0 += self.afford(asked, &location, 0, written)?;
        self.create_parents(asked, &mut location)?;
        match location.dir.create_dir(&location.name) {
            Ok(()) => Ok(true),
            Err(_) if location.metadata(asked)?.is_some_and(|found| found.is_dir()) => Ok(false),
            Err(error) => Err(from_io(asked, error)),
        }
    }

    pub(crate) fn hold_moves(&self) -> RwLockReadGuard<'_, ()> {
        haft_types::read_lock(&self.first().shared.moves)
    }

    /// What writing `bytes` here would add to `written`, if the grant allows that much.
    pub(crate) fn afford(
        &self,
        asked: &str,
        location: &Location,
        bytes: u64,
        written: &Written,
    ) -> Result<u64, ToolError> {
        let limit = self.grant_of(&location.path).unwrap_or(self.first()).max_write;
        let cost =
            bytes.max(ENTRY_BYTES.min(limit.0)) + location.missing.len() as u64 * ENTRY_BYTES;
        if written.0 + cost > limit.0 {
            return Err(ToolError::denied(format!(
                "writing {} would pass the limit of {limit} for one call. Write less, or have the \
                 operator raise `max_write`.",
                quote(asked)
            )));
        }
        Ok(cost)
    }

    /// Makes the directories that are missing above a place. Returns them, the outermost first.
    pub(crate) fn create_parents(
        &self,
        asked: &str,
        location: &mut Location,
    ) -> Result<Vec<PathBuf>, ToolError> {
        // The system would say so only after the directories before that name had been made.
        if location.missing.iter().chain([&location.name]).any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(from_io(asked, rustix::io::Errno::NAMETOOLONG));
        }
        let missing = location.path.ancestors().skip(1).take(location.missing.len());
        let mut parents: Vec<_> = missing.map(Path::to_path_buf).collect();
        parents.reverse();
        for parent in &parents {
            self.may_create_dir(asked, parent)?;
        }
        for name in std::mem::take(&mut location.missing) {
            // Another call may have made it first, so only the opening has to succeed.
            let created = location.dir.create_dir(&name);
            let opened = location.dir.open_dir_nofollow(&name);
            location.dir =
                Arc::new(opened.map_err(|error| from_io(asked, created.err().unwrap_or(error)))?);
        }
        Ok(parents)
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
        location: &Location,
        old: Option<&Metadata>,
        expected: &[u8],
    ) -> Result<(), ToolError> {
        const CHUNK: usize = 1 << 20;
        let file = self.open_location(asked, location, old.ok_or_else(|| not_found(asked))?)?;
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
