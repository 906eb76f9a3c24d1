//! A hard link gives a closed file an innocent name.
//!
//! No handle makes one, but a tree may come with them. A file can't list its other names, so
//! before a call first reads a file that has several, the closed files are looked for instead.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, DirEntry, Metadata, MetadataExt},
};
use haft_types::{Protection, ToolError};

use crate::{Workspace, errors::quote, walk::Visitor};

pub(crate) type FileId = (u64, u64);

impl Workspace {
    pub(crate) fn refuse_closed_alias(
        &self,
        asked: &str,
        file: &Metadata,
    ) -> Result<(), ToolError> {
        if file.nlink() < 2 {
            return Ok(());
        }
        let closed = match self.closed_files.get() {
            Some(closed) => closed,
            None => {
                let found = self.find_closed_files()?;
                self.closed_files.get_or_init(|| found)
            }
        };
        if closed.contains(&(file.dev(), file.ino())) {
            return Err(ToolError::denied(format!(
                "{} is a hard link to a file that tools may not read. Do without it, or ask the \
                 operator.",
                quote(asked)
            )));
        }
        Ok(())
    }

    fn find_closed_files(&self) -> Result<HashSet<FileId>, ToolError> {
        let mut finder = Finder { workspace: self, found: HashSet::new() };
        let mut known: Vec<PathBuf> =
            self.fences.own.paths(Protection::Hidden).map(Path::to_path_buf).collect();
        for root in &self.roots {
            // Only deny globs make a search of the whole tree necessary.
            match &root.dir {
                Some(dir) if !root.grant.deny.globs.written().is_empty() => {
                    self.walk(dir, ".".as_ref(), &root.grant.path, &false, &mut finder)?
                }
                _ => known.push(root.grant.path.join(".git")),
            }
        }
        // Nothing in /proc has a second name, and much of it can't be listed.
        for path in known.into_iter().filter(|path| path != Path::new("/proc")) {
            if let Ok(dir) = Dir::open_ambient_dir(&path, ambient_authority()) {
                self.walk(&dir, ".".as_ref(), &path, &true, &mut finder)?;
            } else if let Ok(metadata) = path.metadata() {
                finder.add(&Metadata::from_just_metadata(metadata));
            }
        }
        Ok(finder.found)
    }
}

struct Finder<'a> {
    workspace: &'a Workspace,
    found: HashSet<FileId>,
}

impl Finder<'_> {
    fn add(&mut self, metadata: &Metadata) {
        if metadata.is_file() && metadata.nlink() > 1 {
            self.found.insert((metadata.dev(), metadata.ino()));
        }
    }
}

impl Visitor for Finder<'_> {
    /// Whether the directory is closed.
    type Context = bool;

    fn entry(&mut self, path: &Path, entry: &DirEntry, closed: &bool) -> Result<bool, ToolError> {
        let closed = *closed || self.workspace.may_reach(path).is_err();
        if closed && let Ok(metadata) = entry.metadata() {
            self.add(&metadata);
        }
        Ok(closed)
    }

    /// One directory of another user's shouldn't close every linked file in the tree.
    fn unreadable(&mut self, error: io::Error) -> Result<(), ToolError> {
        match error.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound => Ok(()),
            _ => Err(ToolError::failed(format!(
                "the file has several names, and they could not be checked: {error}. Try again."
            ))),
        }
    }
}
