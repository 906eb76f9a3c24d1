//! What SQLite doesn't report about its files: that they are gone, and who has locked them.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use rustix::process::{Flock, FlockOffsetType, FlockType, Pid, fcntl_getlk};

/// The files of one database.
#[derive(Debug)]
pub struct Files {
    database: PathBuf,
    /// The files that hold data, each with the device and inode that it had when it was opened.
    identities: Vec<(PathBuf, (u64, u64))>,
    /// The files that SQLite locks, opened when a lock is first asked about. They are never closed,
    /// as closing any descriptor of a file gives up all of this process's locks on it.
    lock_files: [OnceLock<&'static File>; 2],
}

impl Files {
    pub(super) fn new(database: &Path) -> Self {
        Self { database: database.into(), identities: Vec::new(), lock_files: Default::default() }
    }

    fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.database.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// Notes which files are the database now.
    pub(super) fn note_identities(&mut self) {
        for path in [self.database.clone(), self.with_suffix("-wal"), self.with_suffix("-shm")] {
            if let Ok(identity) = identity(&path) {
                self.identities.push((path, identity));
            }
        }
    }

    /// Fails if a file was deleted or replaced. SQLite would go on writing to the old one, which nobody can read.
    pub(crate) fn check(&self) -> sqlx::Result<()> {
        for (path, opened) in &self.identities {
            let is_gone = match identity(path) {
                Ok(found) => found != *opened,
                Err(error) => {
                    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
                }
            };
            if is_gone {
                return Err(in_words(format!(
                    "{} was deleted, moved or replaced while Haft had it open. Restart Haft",
                    path.display()
                )));
            }
        }
        Ok(())
    }

    /// Names the process that holds the lock, if `error` is from waiting for it.
    pub(crate) fn explain(&self, error: sqlx::Error) -> sqlx::Error {
        let has_waited = super::is_busy(&error) || matches!(error, sqlx::Error::PoolTimedOut);
        let Some(pid) = has_waited.then(|| self.lock_holder()).flatten() else { return error };
        let pid = pid.as_raw_nonzero().get();
        let holder = match name_and_state(pid) {
            Some((name, 'T' | 't')) => format!(
                "process {pid} ({name}), which is stopped. Resume it with `kill -CONT {pid}`, or end it"
            ),
            Some((name, _)) => format!("process {pid} ({name}). Wait for it, or end it"),
            None => format!("process {pid}. If that is stopped or stuck, resume it or end it"),
        };
        in_words(format!("{} is locked by {holder}", self.database.display()))
    }

    fn lock_holder(&self) -> Option<Pid> {
        // Bytes 120 to 122 of the shared index are the locks for writing, checkpoints and recovery.
        // The database itself is locked, from its start to its end, by the last process to close it.
        let ranges = [(self.with_suffix("-shm"), 120, 3), (self.database.clone(), 0, 0)];
        ranges.into_iter().zip(&self.lock_files).find_map(|((path, start, length), file)| {
            let file = match file.get() {
                Some(file) => *file,
                None => {
                    let opened: &File = Box::leak(Box::new(File::open(path).ok()?));
                    *file.get_or_init(|| opened)
                }
            };
            let typ = FlockType::ReadLock;
            let wanted = Flock { start, length, pid: None, typ, offset_type: FlockOffsetType::Set };
            fcntl_getlk(file, &wanted).ok()??.pid
        })
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

/// An error that shows only this message. No other of sqlx's variants does.
fn in_words(message: String) -> sqlx::Error {
    sqlx::Error::InvalidArgument(message)
}

/// A process's name and the letter for its state, on a system that has `/proc`.
fn name_and_state(pid: i32) -> Option<(String, char)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((haft_types::text::one_line(name), rest.chars().next()?))
}
