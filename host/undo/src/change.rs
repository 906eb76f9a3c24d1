//! What a call did to a path. These are stored as JSON, so later versions must be able to read them.

use std::{
    ffi::OsString,
    io::{self, Read},
    ops::Range,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, MetadataExt};
use haft_types::id;
use serde::{Deserialize, Serialize};

use crate::files::{self, Attributes};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// `contents` is where an earlier file's are, among those of the step.
    Replaced {
        path: StoredPath,
        before: Entry,
        after: Entry,
        attributes: Option<Attributes>,
        contents: Range<usize>,
    },
    Moved {
        from: StoredPath,
        to: StoredPath,
        entry: Entry,
    },
    Mode {
        path: StoredPath,
        before: u32,
        after: u32,
    },
    /// What was here was not kept.
    Lost {
        path: StoredPath,
    },
}

/// What is at a path, in enough detail to tell whether it has changed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Absent,
    Directory,
    Link(StoredPath),
    File {
        digest: String,
        executable: bool,
    },
    /// A file that is too large to read, or may not be read.
    Unread {
        size: u64,
        modified: (i64, i64),
    },
    /// A FIFO, a socket or a device.
    Special,
}

impl Entry {
    pub fn file(contents: &[u8], executable: bool) -> Self {
        Self::File { digest: id::digest([contents]), executable }
    }

    pub fn link(target: &Path) -> Self {
        Self::Link(target.into())
    }

    /// What is at `name` now. It follows no link, and reads no file of more than `most` bytes.
    pub(crate) fn at(dir: &Dir, name: &Path, most: u64) -> io::Result<Self> {
        let found = match dir.symlink_metadata(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::Absent),
            found => found?,
        };
        Ok(match found.file_type() {
            kind if kind.is_dir() => Self::Directory,
            kind if kind.is_symlink() => Self::link(&dir.read_link_contents(name)?),
            kind if !kind.is_file() => Self::Special,
            _ => match files::open(dir, name) {
                Ok(file) if found.len() <= most => Self::File {
                    digest: id::digest_of(file.take(found.len()))?,
                    executable: files::is_executable(found.mode()),
                },
                _ => Self::Unread {
                    size: found.len(),
                    modified: (found.mtime(), found.mtime_nsec()),
                },
            },
        })
    }

    /// The `most` with which [`Entry::at`] gives this again, if nothing has changed.
    pub(crate) fn most_to_read(&self) -> u64 {
        if matches!(self, Self::Unread { .. }) { 0 } else { u64::MAX }
    }
}

/// A path, as text unless it isn't UTF-8.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub(crate) fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.into()),
            None => Self::Bytes(path.as_os_str().as_encoded_bytes().into()),
        }
    }
}
