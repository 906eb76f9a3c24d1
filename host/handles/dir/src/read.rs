//! Looking at one entry: stat and open.

use std::{
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{DirEntry, FileType, FileTypeExt, Metadata, OpenOptions};
use haft_types::{Code, ToolError};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    marks::LinkWatch,
    recent::{Changes, Recent},
    resolve::{LastLink, Location},
    rules::Right,
};

const MAX_READ_BYTES: u32 = 16 << 20;

pub struct OpenFile {
    pub size: u64,
    file: std::fs::File,
    asked: String,
    links: Option<LinkWatch>,
}

impl OpenFile {
    pub fn read(&self, offset: u64, length: u32) -> Result<Vec<u8>, ToolError> {
        // The size is only a guide: a log grows.
        let length = length.min(MAX_READ_BYTES) as usize;
        let expected = usize::try_from(self.size.saturating_sub(offset)).unwrap_or(length);
        let mut bytes = vec![0; length.min(expected.saturating_add(1))];
        let mut filled = 0;
        while filled < length {
            if filled == bytes.len() {
                bytes.resize(length.min(filled * 2 + 4096), 0);
            }
            match self.file.read_at(&mut bytes[filled..], offset.saturating_add(filled as u64)) {
                Ok(0) => break,
                // It stopped short, just where the file ended when it was opened.
                Ok(count) if filled + count == expected && expected < bytes.len() => {
                    filled = expected;
                    break;
                }
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(from_io(&self.asked, error)),
            }
        }
        bytes.truncate(filled);
        if let Some(links) = &self.links {
            links.note(&self.file, &bytes);
        }
        Ok(bytes)
    }
}

/// Some file systems leave an entry's type out of the directory.
pub(crate) fn file_type(entry: &DirEntry) -> io::Result<FileType> {
    match entry.file_type()? {
        kind if kind == FileType::unknown() => Ok(entry.metadata()?.file_type()),
        kind => Ok(kind),
    }
}

/// Opening a FIFO would wait for a writer, and opening a device can act on it.
pub(crate) fn require_file(asked: &str, metadata: &Metadata) -> Result<(), ToolError> {
    let what = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => return Err(from_io(asked, io::ErrorKind::IsADirectory)),
        kind if kind.is_fifo() => "a FIFO (named pipe)",
        kind if kind.is_socket() => "a socket",
        kind if kind.is_symlink() => "a symbolic link",
        _ => "a device",
    };
    Err(ToolError::invalid(format!(
        "{} is {what}, not a regular file, so it can't be read or written. Name a regular file.",
        quote(asked)
    )))
}

impl Location {
    /// `None` when nothing is there.
    pub(crate) fn metadata(&self, asked: &str) -> Result<Option<Metadata>, ToolError> {
        if !self.missing.is_empty() {
            return Ok(None);
        }
        match self.dir.symlink_metadata(&self.name) {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(from_io(asked, error)),
        }
    }
}

impl Workspace {
    /// Where the path leads, and what is there.
    pub fn stat(&self, asked: &str) -> Result<(PathBuf, Metadata), ToolError> {
        self.find(asked).map(|(location, metadata)| (location.path, metadata))
    }

    pub fn open_file(&self, asked: &str, changes: Changes) -> Result<OpenFile, ToolError> {
        let mut recent = haft_types::lock(&self.recent);
        if let Some(file) =
            recent.as_ref().and_then(|recent| self.open_beside(recent, asked, changes))
        {
            return Ok(file);
        }
        let (location, metadata) = self.find(asked)?;
        let file = self.open_location(asked, &location, &metadata)?;
        *recent = Recent::above(location, changes, &self.guard);
        Ok(file)
    }

    pub(crate) fn open_location(
        &self,
        asked: &str,
        location: &Location,
        seen: &Metadata,
    ) -> Result<OpenFile, ToolError> {
        require_file(asked, seen)?;
        self.refuse_hidden_name(asked, seen)?;
        self.open_seen(asked, location)
    }

    /// Opens what has been seen to be a regular file.
    pub(crate) fn open_seen(
        &self,
        asked: &str,
        location: &Location,
    ) -> Result<OpenFile, ToolError> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = location
            .dir
            .open_with(&location.name, &options)
            .map_err(|error| from_io(asked, error))?;
        // Something else may have taken its place since it was looked at.
        let opened = file.metadata().map_err(|error| from_io(asked, error))?;
        require_file(asked, &opened)?;
        self.refuse_hidden_name(asked, &opened)?;
        let links = self.watch_links(&location.path);
        Ok(OpenFile { size: opened.len(), file: file.into_std(), asked: asked.into(), links })
    }

    pub(crate) fn find(&self, asked: &str) -> Result<(Location, Metadata), ToolError> {
        self.find_exactly(asked).map_err(|error| match self.in_another_root(asked, &error) {
            Some(other) => ToolError::not_found(format!(
                "{} does not exist in {}, where relative paths start. Did you mean {}?",
                quote(asked),
                self.first().path.display(),
                quote(&other)
            )),
            None => error,
        })
    }

    fn find_exactly(&self, asked: &str) -> Result<(Location, Metadata), ToolError> {
        let location = self.resolve(asked, LastLink::Follow)?;
        self.require(Right::Read, asked, &location.path)?;
        let metadata = location.metadata(asked)?.ok_or_else(|| not_found(asked))?;
        Ok((location, metadata))
    }

    fn in_another_root(&self, asked: &str, error: &ToolError) -> Option<String> {
        if error.code != Code::NotFound || Path::new(asked).is_absolute() {
            return None;
        }
        let mut candidates = self
            .grants()
            .skip(1)
            .map(|grant| grant.path.join(asked).to_string_lossy().into_owned());
        candidates.find(|candidate| self.find_exactly(candidate).is_ok())
    }
}
