//! Which process a container belongs to, and whether that process is alive.
//!
//! A process locks a file for as long as it lives, and labels its containers with the file's name.
//! The system releases the lock however the process ends, and unlike a process id it is never reused.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use haft_types::id;

pub(crate) const HOME_LABEL: &str = "haft.home";
pub(crate) const PROCESS_LABEL: &str = "haft.process";

pub(crate) struct Lease {
    dir: PathBuf,
    /// Names the directory, as only those who share it can see each other's locks.
    pub home: String,
    pub process: String,
    _lock: File,
}

impl Lease {
    pub(crate) fn take(dir: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let dir = dir.canonicalize()?;
        let process = id::new();
        // Locked before it has its name, so that no sweep can take it for a dead process's.
        let file = tempfile::NamedTempFile::new_in(&dir)?;
        file.as_file().lock()?;
        let lock = file.persist(dir.join(&process))?;

        // Random, since two machines that share an engine may well have the same path.
        let name = tempfile::NamedTempFile::new_in(&dir)?;
        fs::write(&name, id::new())?;
        let _ = name.persist_noclobber(dir.join(".home"));
        let home = id::digest([dir.as_os_str().as_encoded_bytes(), &fs::read(dir.join(".home"))?])
            [7..39]
            .into();
        Ok(Self { dir, home, process, _lock: lock })
    }

    pub(crate) fn labels(&self) -> HashMap<String, String> {
        [(HOME_LABEL, &self.home), (PROCESS_LABEL, &self.process)]
            .map(|(label, value)| (label.into(), value.clone()))
            .into()
    }

    /// When in doubt, a process is alive.
    pub(crate) fn is_dead(&self, process: &str) -> bool {
        process.bytes().all(|c| c.is_ascii_hexdigit())
            && match File::open(self.dir.join(process)) {
                Ok(file) => !matches!(
                    file.try_lock_shared(),
                    Err(TryLockError::WouldBlock | TryLockError::Error(_))
                ),
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            }
    }

    pub(crate) fn forget_the_dead(&self) {
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            if self.is_dead(&entry.file_name().to_string_lossy()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
