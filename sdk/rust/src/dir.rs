//! Files in granted directories. `wit/dir.wit` has each operation's errors and limits.

use std::marker::PhantomData;

pub use host::{
    Entry, Kind, Listing, Metadata, Removed, Reverted, Root, SaveOptions, Saved, Undone,
};

use crate::{
    Error, Read, ReadWrite, Result, Write, bindings::haft::plugin::dir as host, tool::handle,
};

pub trait CanRead {}
pub trait CanWrite {}

impl CanRead for Read {}
impl CanRead for ReadWrite {}
impl CanWrite for Write {}
impl CanWrite for ReadWrite {}

/// The directories in one slot. A path is absolute, or relative to the first of them.
pub struct Dir<R> {
    handle: host::Dir,
    rights: PhantomData<R>,
}

handle!(Dir, "dir");

impl<R> Dir<R> {
    pub fn roots(&self) -> Vec<Root> {
        self.handle.roots()
    }
}

impl<R: CanRead> Dir<R> {
    /// Follows links.
    pub fn stat(&self, path: &str) -> Result<Metadata> {
        self.handle.stat(path).map_err(Error::from_host)
    }

    /// Sorted by name.
    pub fn list(&self, path: &str) -> Result<Vec<Entry>> {
        self.handle.list(path, false).map_err(Error::from_host)
    }

    pub fn list_with_sizes(&self, path: &str) -> Result<Vec<Entry>> {
        self.handle.list(path, true).map_err(Error::from_host)
    }

    /// Lists a directory, and says how many entries were withheld as secret or denied.
    pub fn look(&self, path: &str, sizes: bool) -> Result<Listing> {
        self.handle.look(path, sizes).map_err(Error::from_host)
    }

    pub fn open(&self, path: &str) -> Result<File> {
        self.handle.open_file(path).map(File).map_err(Error::from_host)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.open(path)?.read_at(0, usize::MAX)
    }

    /// The file must be UTF-8.
    pub fn read_to_string(&self, path: &str) -> Result<String> {
        String::from_utf8(self.read(path)?).map_err(|_| {
            Error::invalid_arguments(format!("`{path}` is not UTF-8 text. Name a text file."))
        })
    }
}

impl<R: CanWrite> Dir<R> {
    /// Atomic. Creates missing parents, and returns whether the file is new.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<bool> {
        self.handle.write(path, contents.as_ref()).map_err(Error::from_host)
    }

    /// As [`write`](Self::write), with more to choose and more in the answer.
    pub fn save(&self, path: &str, contents: &[u8], options: &SaveOptions) -> Result<Saved> {
        self.handle.save(path, contents, options).map_err(Error::from_host)
    }

    /// Returns whether that changed the file's mode.
    pub fn set_executable(&self, path: &str, executable: bool) -> Result<bool> {
        self.handle.set_executable(path, executable).map_err(Error::from_host)
    }

    /// Creates missing parents, and returns whether the directory is new.
    pub fn create_dir(&self, path: &str) -> Result<bool> {
        self.handle.create_dir(path).map_err(Error::from_host)
    }

    /// Never overwrites.
    pub fn rename(&self, source: &str, destination: &str) -> Result<()> {
        self.handle.rename(source, destination).map_err(Error::from_host)
    }

    /// Removes a file, a link or a directory. What is too large to keep for `undo` needs `permanent`.
    pub fn remove(&self, path: &str, recursive: bool, permanent: bool) -> Result<Removed> {
        self.handle.remove(path, recursive, permanent).map_err(Error::from_host)
    }

    /// Reverts the caller's last call that changed files here, or the call with this trace id.
    pub fn undo(&self, trace: Option<&str>) -> Result<Undone> {
        self.handle.undo(trace).map_err(Error::from_host)
    }
}

impl Dir<ReadWrite> {
    /// Writes the file only if it still holds `expected`. Otherwise the error is a `conflict`.
    pub fn replace(&self, path: &str, expected: &[u8], contents: &[u8]) -> Result<()> {
        self.handle.replace(path, expected, contents).map_err(Error::from_host)
    }
}

/// A regular file, open for reading.
pub struct File(host::File);

impl File {
    /// When it was opened.
    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// Returns fewer than `length` bytes only at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        const MOST: usize = 16 << 20;
        let mut bytes = Vec::new();
        loop {
            let wanted = (length - bytes.len()).min(MOST);
            let chunk = self
                .0
                .read(offset + bytes.len() as u64, wanted as u32)
                .map_err(Error::from_host)?;
            let ended = chunk.len() < wanted;
            if bytes.is_empty() {
                bytes = chunk
            } else {
                bytes.extend(chunk)
            }
            if ended || bytes.len() == length {
                return Ok(bytes);
            }
        }
    }
}
