//! The stand-ins that are kept for one work tree, and shared by all Haft processes.
//!
//! Each is `HOME/WORK_TREE/FINGERPRINT-ID/`, with the git directory and what is known about it. It
//! is made under another name and then renamed, so whatever can be found is whole.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use git2::{Odb, OdbLookupFlags, Oid};
use haft_types::id;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::judge::Judge;

pub(super) const GIT: &str = "git";
/// The packs that the next stand-in may share, laid out as an `objects` directory.
pub(super) const HISTORY: &str = "history";
const RECORD: &str = "record.json";
const VERDICTS: &str = "verdicts";
const DRAFT: &str = "draft-";

/// How many of a work tree's stand-ins count as recent. Profiles with other rules each have their own.
const RECENT: usize = 4;
const KEEP_RECENT: Duration = Duration::from_secs(7 * 24 * 3600);
/// A running container may still have an older one mounted.
const KEEP_OLDER: Duration = Duration::from_secs(6 * 3600);

/// What the next stand-in must know, to build on this one. Object ids are in hex.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Record {
    /// The source's `depth`.
    pub depth: String,
    /// The files in `history/pack`. No object in them has had a hidden name.
    pub packs: Vec<String>,
    /// What `HEAD` and the refs named.
    pub tips: BTreeSet<String>,
    /// Commits with a parent that was not copied.
    pub shallow: BTreeSet<String>,
    pub hidden_blobs: BTreeSet<String>,
    pub hidden_trees: BTreeSet<String>,
}

/// An earlier stand-in whose verdicts all still hold.
pub(super) struct Earlier {
    pub record: Record,
    pub history: PathBuf,
    objects: Odb<'static>,
}

impl Earlier {
    /// Whether its history has this object.
    pub(super) fn holds(&self, id: Oid) -> bool {
        self.objects.exists_ext(id, OdbLookupFlags::NO_REFRESH)
    }
}

pub(super) struct Cache {
    home: PathBuf,
    directory: PathBuf,
}

impl Cache {
    pub(super) fn new(home: &Path, work_tree: &Path) -> Self {
        let name = id::digest([work_tree.as_os_str().as_encoded_bytes()]);
        Self { home: home.into(), directory: home.join(&name[7..39]) }
    }

    /// The git directory of a stand-in that is up to date.
    pub(super) fn current(&self, fingerprint: &str, judge: &mut Judge) -> Option<PathBuf> {
        let (_, found) = newest_first(&self.directory)
            .into_iter()
            .find(|(_, path)| is_named(path, fingerprint) && is_upheld(path, judge))?;
        File::open(&found).and_then(|found| found.set_modified(SystemTime::now())).ok()?;
        Some(found.join(GIT))
    }

    pub(super) fn earlier(&self, judge: &mut Judge) -> Option<Earlier> {
        let (_, found) = newest_first(&self.directory)
            .into_iter()
            .take(RECENT)
            .find(|(_, path)| !is_named(path, DRAFT) && is_upheld(path, judge))?;
        let record = serde_json::from_slice(&fs::read(found.join(RECORD)).ok()?).ok()?;
        let history = found.join(HISTORY);
        let objects = Odb::new().ok()?;
        objects.add_disk_alternate(history.to_str()?).ok()?;
        Some(Earlier { record, history, objects })
    }

    /// Waits until no other process or thread is making a stand-in for this work tree.
    pub(super) fn lock(&self) -> io::Result<File> {
        loop {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
            let lock = File::open(&self.directory)?;
            lock.lock()?;
            // Whoever had the lock may have removed the directory, as it was empty.
            if self.directory.exists() {
                return Ok(lock);
            }
        }
    }

    pub(super) fn draft(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix(DRAFT).tempdir_in(&self.directory)
    }

    /// Makes a finished draft available, and returns its git directory.
    pub(super) fn keep(
        &self,
        mut draft: TempDir,
        fingerprint: &str,
        record: &Record,
        judge: &Judge,
    ) -> io::Result<PathBuf> {
        fs::write(draft.path().join(RECORD), serde_json::to_vec(record)?)?;
        fs::write(draft.path().join(VERDICTS), judge.verdicts())?;
        finish(draft.path())?;
        let kept = self.directory.join(format!("{fingerprint}-{}", id::new()));
        fs::rename(draft.path(), &kept)?;
        draft.disable_cleanup(true);
        Ok(kept.join(GIT))
    }

    /// Removes the stand-ins that haven't been used for a while, of every work tree. The caller has the lock.
    pub(super) fn remove_old(&self) {
        remove_old_in(&self.directory);
        for (_, other) in newest_first(&self.home) {
            if other != self.directory
                && let Ok(lock) = File::open(&other)
                && lock.try_lock().is_ok()
            {
                remove_old_in(&other);
                // This fails unless it is empty.
                let _ = fs::remove_dir(&other);
            }
        }
    }
}

fn remove_old_in(directory: &Path) {
    for (rank, (used, path)) in newest_first(directory).into_iter().enumerate() {
        let keep_for = if rank < RECENT { KEEP_RECENT } else { KEEP_OLDER };
        // With the lock held, a draft is a dead process's.
        if is_named(&path, DRAFT) || used.elapsed().is_ok_and(|unused| unused > keep_for) {
            // Without its verdicts it is never handed out, should the rest fail.
            let _ = fs::remove_file(path.join(VERDICTS));
            let _ = fs::remove_dir_all(&path);
        }
    }
}

/// A directory's entries, each with when it was last used.
fn newest_first(directory: &Path) -> Vec<(SystemTime, PathBuf)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    entries.sort_by(|a, b| b.cmp(a));
    entries
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn is_upheld(stand_in: &Path, judge: &mut Judge) -> bool {
    fs::read(stand_in.join(VERDICTS)).is_ok_and(|verdicts| judge.upholds(&verdicts))
}

/// Lets any user read all in `directory`, whatever the umask, and syncs it: after a crash, a short
/// list of verdicts would pass for a whole one.
fn finish(directory: &Path) -> io::Result<()> {
    fs::set_permissions(directory, fs::Permissions::from_mode(0o755))?;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            finish(&entry.path())?;
        } else {
            let file = File::open(entry.path())?;
            file.set_permissions(fs::Permissions::from_mode(0o444))?;
            file.sync_data()?;
        }
    }
    Ok(())
}
