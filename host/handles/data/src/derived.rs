//! Files that are made from other data, and can be made again: imports and rollups.

use std::{fs, os::unix::fs::DirBuilderExt, path::Path, time::Duration};

use rusqlite::Connection;

/// Another process may just have learned of the version before.
const GRACE: Duration = Duration::from_secs(10);

/// After this long, it is for a config that has changed.
const UNUSED: Duration = Duration::from_secs(30 * 86_400);

pub(crate) type Error = Box<dyn std::error::Error + Send + Sync>;

/// Makes a SQLite file, which appears whole or not at all.
pub(crate) fn write<T>(
    path: &Path,
    fill: impl FnOnce(&Connection) -> Result<T, Error>,
) -> Result<T, Error> {
    let folder = path.parent().unwrap_or(path);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let connection = Connection::open(file.path())?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    let filled = fill(&connection)?;
    connection.execute_batch("COMMIT")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(filled)
}

fn remove(folder: &Path, is_useless: impl Fn(&Path, Duration) -> bool) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let used = entry.metadata().and_then(|file| Ok(file.accessed()?.max(file.modified()?)));
        if used.is_ok_and(|used| is_useless(&entry.path(), used.elapsed().unwrap_or_default())) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Versions differ only in their extension.
pub(crate) fn remove_other_versions(path: &Path) {
    remove(path.parent().unwrap_or(path), |other, age| {
        other != path && other.file_stem() == path.file_stem() && age > GRACE
    });
}

/// Also what a process that died left half written.
pub(crate) fn remove_unused(folder: &Path) {
    let is_temporary = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    remove(folder, |path, age| {
        age > if is_temporary(path) { Duration::from_secs(3600) } else { UNUSED }
    });
}
