//! A stand-in for `.git`, which a container gets in place of the real one.
//!
//! The real one holds every file that was ever committed, and credentials in its config. The
//! stand-in is a new git directory, and only these are copied into it:
//!
//! - `HEAD`, the branches, the remote branches and the tags, with their commits;
//! - the files and folders of those commits and of the index, each judged by its path;
//! - `info/exclude`, and the few settings that decide whether a file counts as changed.
//!
//! So it has no remotes, stashes, reflogs, notes, hooks, LFS files or unreachable objects. A hidden
//! file reads as a one-line notice in every commit, a hidden folder as empty, and both count as
//! unchanged. An old version of an open file is withheld too, if the same content has had a hidden
//! name. A submodule has a stand-in of its own.
//!
//! `source` finds the repository, `select` and `trees` choose the objects, and `write` makes the directory.
//! A stand-in never changes once it is made. `cache` hands it out again while the repository and
//! the verdict on each of its paths stay the same, and the next one shares its packs.

mod cache;
mod judge;
mod select;
mod source;
mod trees;
mod write;

use std::path::{Path, PathBuf};

use haft_types::Guard;

use self::{cache::Cache, judge::Judge, source::Source};

/// Why there is no stand-in.
enum Failure {
    /// The repository can't be read, or can't be trusted. Commands run without it.
    Repository(String),
    /// Haft's own directory can't be written.
    Home(String),
}

impl From<git2::Error> for Failure {
    fn from(error: git2::Error) -> Self {
        Self::Repository(error.message().into())
    }
}

impl Failure {
    fn home(error: impl ToString) -> Self {
        Self::Home(error.to_string())
    }
}

/// Returns a git directory that anyone may read, to mount read-only in place of `git`. It blocks.
///
/// `git` is a `.git` directory, file or link in a mount, and `home` is a private directory in which
/// stand-ins are kept. `None` means that the repository can't be used, and `git` must appear empty.
pub(crate) fn stand_in(git: &Path, guard: &Guard, home: &Path) -> Result<Option<PathBuf>, String> {
    match find_or_make(git, guard, home) {
        Ok(directory) => Ok(Some(directory)),
        Err(Failure::Repository(why)) => {
            tracing::warn!("{} appears empty in containers: {why}", git.display());
            Ok(None)
        }
        Err(Failure::Home(why)) => Err(format!(
            "can't make a container's copy of {} in {}: {why}. Check that the disk has room, and \
             that Haft may write there",
            git.display(),
            home.display()
        )),
    }
}

fn find_or_make(git: &Path, guard: &Guard, home: &Path) -> Result<PathBuf, Failure> {
    let source = Source::open(git)?;
    let cache = Cache::new(home, &source.work_tree);
    let mut judge = Judge::new(&source, guard);
    if let Some(current) = cache.current(&source.fingerprint, &mut judge) {
        return Ok(current);
    }
    let _lock = cache.lock().map_err(Failure::home)?;
    // Another process may have made it meanwhile.
    if let Some(current) = cache.current(&source.fingerprint, &mut judge) {
        return Ok(current);
    }
    source.check_objects()?;

    let mut selection = None;
    if let Some(earlier) = cache.earlier(&mut judge) {
        selection = select::after(&source, &mut judge, earlier)?;
    }
    let selection = match selection {
        Some(selection) => selection,
        None => select::afresh(&source, &mut judge)?,
    };
    let draft = cache.draft().map_err(Failure::home)?;
    let record = write::git_dir(&draft.path().join(cache::GIT), &source, selection, &mut judge)?;
    let made = cache.keep(draft, &source.fingerprint, &record, &judge).map_err(Failure::home)?;
    cache.remove_old();
    Ok(made)
}
