//! Putting git's versions of files in the work tree.
//!
//! libgit2's checkout writes into the file that is there, and so through a hard link, and follows a
//! directory that has become a symbolic link. So it writes to a scratch directory, and each file is
//! copied from there: beside its place, through directories opened one at a time, and then renamed.

use std::{
    ffi::OsStr,
    fs,
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use cap_fs_ext::DirExt;
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions, OpenOptionsExt},
};
use git2::{FileMode, Index, IndexEntry, build::CheckoutBuilder};
use haft_types::ToolError;
use haft_undo::{Entry, files};
use tempfile::TempDir;

use crate::{
    grant,
    repo::{Failure, Repo, Result, as_path, require_no_filter},
};

pub(crate) fn has_mode(entry: &IndexEntry, mode: FileMode) -> bool {
    entry.mode == u32::from(mode)
}

/// Files that are ready to go into the work tree, with the line ends that git would give them.
pub(crate) struct Prepared<'a> {
    repo: &'a Repo<'a>,
    scratch: TempDir,
}

impl Repo<'_> {
    /// Gets some of `source`'s files ready. Whatever can be foreseen to fail, fails here.
    pub(crate) fn prepare<'p>(
        &self,
        source: &Index,
        paths: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Prepared<'_>> {
        let failed = |error| unwritable(&self.grant.git_dir, &error);
        let scratch = TempDir::with_prefix_in("haft-", &self.grant.git_dir).map_err(failed)?;

        let entries: Vec<_> = paths
            .into_iter()
            .filter_map(|path| source.get_path(path, 0))
            .filter(|entry| !has_mode(entry, FileMode::Commit))
            .collect();
        let mut index = Index::new()?;
        for entry in source.iter().filter(|entry| as_path(&entry.path).ends_with(".gitattributes"))
        {
            index.add(&entry)?;
        }
        for entry in &entries {
            index.add(entry)?;
        }
        let git = grant::open(&self.grant.git_dir)?;
        git.set_workdir(scratch.path(), false)?;
        git.set_index(&mut index)?;
        for entry in &entries {
            self.keep_going()?;
            require_no_filter(&git, as_path(&entry.path))?;
        }
        git.checkout_index(None, Some(CheckoutBuilder::new().force().update_index(false)))?;
        Ok(Prepared { repo: self, scratch })
    }
}

impl Prepared<'_> {
    /// Whether the work tree has this version of a file already.
    pub(crate) fn is_in_place(&self, path: &Path) -> bool {
        let new = self.scratch.path().join(path);
        let old = self.repo.whole(path);
        match (new.symlink_metadata(), old.symlink_metadata()) {
            (Ok(one), Ok(other)) if one.is_file() && other.is_file() => {
                one.len() == other.len()
                    && is_executable(&one) == is_executable(&other)
                    && digest(&new).is_some_and(|new| Some(new) == digest(&old))
            }
            _ => new.read_link().is_ok_and(|new| Some(new) == old.read_link().ok()),
        }
    }

    /// What `put` will leave at a path, for `undo` to know it by.
    pub(crate) fn entry(&self, path: &Path) -> Result<Entry> {
        let new = self.scratch.path().join(path);
        if let Ok(target) = new.read_link() {
            return Ok(Entry::link(&target));
        }
        let read = || Ok(Entry::file(&fs::read(&new)?, is_executable(&new.metadata()?)));
        read().map_err(|error| unwritable(path, &error))
    }

    /// Creates or replaces a file or a link.
    pub(crate) fn put(&self, path: &Path) -> Result<()> {
        self.copy(path).map_err(|error| unwritable(path, &error))
    }

    /// Makes the empty directory that stands for a submodule.
    pub(crate) fn put_directory(&self, path: &Path) -> Result<()> {
        let made = files::open_dir(&self.repo.whole(path), true);
        made.map(drop).map_err(|error| unwritable(path, &error))
    }

    /// Removes a file, a link or an empty directory, and the directories that this leaves empty.
    pub(crate) fn remove(&self, path: &Path) -> Result<()> {
        let removed = self.parent(path, false).and_then(|(directory, name)| {
            if directory.symlink_metadata(name)?.is_dir() {
                directory.remove_dir(name)
            } else {
                directory.remove_file(name)
            }
        });
        if let Err(error) = removed
            && error.kind() != ErrorKind::NotFound
        {
            return Err(unwritable(path, &error));
        }
        for above in path.ancestors().skip(1) {
            let may_go = self.repo.locks(above, false).is_none() || self.repo.is_only_ci(above);
            let remove = || self.parent(above, false).and_then(|(dir, name)| dir.remove_dir(name));
            if !may_go || remove().is_err() {
                break;
            }
        }
        Ok(())
    }

    fn copy(&self, path: &Path) -> io::Result<()> {
        let (directory, name) = self.parent(path, true)?;
        if directory.symlink_metadata(name).is_ok_and(|found| found.is_dir()) {
            remove_empty(&directory, name)?;
        }
        let scratch = Dir::open_ambient_dir(self.scratch.path(), ambient_authority())?;
        let temporary = Path::new(".").join(self.scratch.path().file_name().unwrap_or_default());
        let written = if scratch.symlink_metadata(path)?.is_symlink() {
            directory.symlink_contents(scratch.read_link_contents(path)?, &temporary)
        } else {
            let mut from = scratch.open(path)?.into_std();
            let mode = if is_executable(&from.metadata()?) { 0o777 } else { 0o666 };
            directory
                .open_with(&temporary, OpenOptions::new().write(true).create_new(true).mode(mode))
                .and_then(|to| io::copy(&mut from, &mut to.into_std()).map(drop))
        };
        written
            .and_then(|()| directory.rename(&temporary, &directory, name))
            .inspect_err(|_| drop(directory.remove_file(&temporary)))
    }

    /// The directory that holds `path`, reached through no link, and its name there.
    fn parent<'p>(&self, path: &'p Path, create: bool) -> io::Result<(Dir, &'p OsStr)> {
        let (above, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((files::open_dir(&self.repo.whole(above), create)?, name))
    }
}

/// Removes a directory that holds nothing but directories.
fn remove_empty(parent: &Dir, name: &OsStr) -> io::Result<()> {
    let directory = parent.open_dir_nofollow(name)?;
    for entry in directory.entries()? {
        remove_empty(&directory, &entry?.file_name())?;
    }
    parent.remove_dir(name)
}

fn is_executable(metadata: &fs::Metadata) -> bool {
    files::is_executable(metadata.permissions().mode())
}

/// The id that git would give a file's bytes.
pub(crate) fn digest(file: &Path) -> Option<git2::Oid> {
    git2::Oid::hash_file(git2::ObjectType::Blob, file).ok()
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    ToolError::failed(format!(
        "`{}` could not be written: {error}. Other files may have been, so look at the status.",
        path.display()
    ))
    .into()
}
