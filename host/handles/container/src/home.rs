//! Haft's own directory for what it mounts. It is in the state, and so is hidden from tools.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use haft_types::id;

#[derive(Clone)]
pub(crate) struct Home {
    top: PathBuf,
    process: String,
}

impl Home {
    pub(crate) fn prepare(top: &Path, process: &str) -> io::Result<Self> {
        for name in ["layers", "git", "inspected", "covers/directory"] {
            DirBuilder::new().recursive(true).mode(0o700).create(top.join(name))?;
        }
        let home = Self { top: top.canonicalize()?, process: process.into() };
        fs::set_permissions(home.empty_directory(), Permissions::from_mode(0o555))?;
        Ok(home)
    }

    pub(crate) fn is_inside(&self, directory: &Path) -> bool {
        self.top.starts_with(directory)
    }

    /// A cover for a directory. A tmpfs won't do, as Podman copies what is under one into it.
    pub(crate) fn empty_directory(&self) -> PathBuf {
        self.top.join("covers/directory")
    }

    /// A cover for a file, with this text in it.
    pub(crate) fn file_with(&self, text: &str) -> io::Result<PathBuf> {
        self.file(text.as_bytes(), 0o444)
    }

    /// A file that anyone may run.
    pub(crate) fn program(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        self.file(bytes, 0o555)
    }

    fn file(&self, bytes: &[u8], mode: u32) -> io::Result<PathBuf> {
        let covers = self.top.join("covers");
        let path = covers.join(&id::digest([bytes])[7..23]);
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(covers)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            // Another thread may have been first, and its file may be mounted already.
            let _ = file.persist_noclobber(&path);
        }
        Ok(path)
    }

    /// Holds the stand-ins for `.git`.
    pub(crate) fn git(&self) -> PathBuf {
        self.top.join("git")
    }

    /// A file that exists if the inspection with this digest found nothing wrong.
    pub(crate) fn inspected(&self, digest: &str) -> PathBuf {
        self.top.join("inspected").join(digest)
    }

    /// A name for one container's layers. It starts with the name of the process's lease.
    pub(crate) fn new_layers(&self) -> PathBuf {
        self.top.join("layers").join(format!("{}-{}", self.process, id::new()))
    }

    /// The layers of the processes that `is_dead` picks.
    pub(crate) fn abandoned_layers(&self, is_dead: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.top.join("layers")).into_iter().flatten().flatten();
        entries
            .filter(|entry| {
                let name = entry.file_name();
                name.to_string_lossy().split_once('-').is_some_and(|(process, _)| is_dead(process))
            })
            .map(|entry| entry.path())
            .collect()
    }
}
