//! Deleting a file, a link or a tree.

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};
use haft_types::ToolError;
use haft_undo::{Entry, Step};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    resolve::{LastLink, Location, names_directory},
};

const MAX_ENTRIES: usize = 1_000_000;

pub struct Removed {
    pub files: u32,
    pub directories: u32,
    pub trace: Option<String>,
}

impl Workspace {
    /// All of it is checked and kept before any of it is deleted. What appears meanwhile stays.
    pub fn remove(
        &self,
        asked: &str,
        recursive: bool,
        mut step: Step<'_>,
    ) -> Result<Removed, ToolError> {
        let _alone = self.hold_alone();
        let location = self.resolve(asked, LastLink::Keep)?;
        self.may_change(asked, &location.path)?;
        let kind = location.metadata(asked)?.ok_or_else(|| not_found(asked))?.file_type();
        self.may_change_entry(asked, &location.path, kind.is_symlink())?;
        if location.name == "." || asked.trim_end_matches('/').ends_with("/.") {
            return Err(ToolError::invalid(
                "a path that ends in `.` or `..` can't be deleted. Name the directory itself.",
            ));
        }
        if names_directory(asked) && !kind.is_dir() {
            return Err(from_io(asked, io::ErrorKind::NotADirectory));
        }

        // Each with whether it is a directory, which comes after its entries.
        let mut doomed: Vec<(PathBuf, bool)> = Vec::new();
        let mut note = |dir: &Dir, path: &Path, kind: FileType| {
            if doomed.len() == MAX_ENTRIES {
                return Err(ToolError::failed(format!(
                    "{} has more than {MAX_ENTRIES} entries. Delete it in parts.",
                    quote(asked)
                )));
            }
            doomed.push((path.into(), kind.is_dir()));
            let found = dir.symlink_metadata(path.file_name().unwrap_or_default()).ok();
            self.note_replacement(&mut step, dir, path, found.as_ref(), Entry::Absent)
        };
        if kind.is_dir() {
            self.require_removable(asked, &location, recursive)?;
            self.walk(asked, &location.dir, &location.path, &mut |dir, path, kind| {
                self.may_change_inside(asked, "holds", path, kind.is_symlink())?;
                note(dir, path, kind)
            })?;
        }
        note(&location.dir, &location.path, kind)?;
        let kept = self.keep(step)?;

        let mut removed = Removed { files: 0, directories: 0, trace: kept.trace() };
        for (path, is_dir) in &doomed {
            if let Err(error) = remove_entry(&location, path, *is_dir) {
                let mut error = from_io(&path.to_string_lossy(), error);
                match removed.files + removed.directories {
                    0 => kept.forget(),
                    done => error.message += &format!(" {done} other entries were deleted."),
                }
                return Err(error);
            }
            *if *is_dir { &mut removed.directories } else { &mut removed.files } += 1;
        }
        Ok(removed)
    }

    fn require_removable(
        &self,
        asked: &str,
        location: &Location,
        recursive: bool,
    ) -> Result<(), ToolError> {
        let entries = location.dir.open_dir_nofollow(&location.name).and_then(|dir| dir.entries());
        if recursive || entries.map_err(|error| from_io(asked, error))?.next().is_none() {
            return Ok(());
        }
        Err(ToolError::conflict(format!(
            "{} is a directory that isn't empty, and was left as it is. To delete all that is in \
             it, pass `recursive: true`.",
            quote(asked)
        )))
    }
}

/// Removes an entry at or under `top`, following no link on the way there.
fn remove_entry(top: &Location, path: &Path, is_dir: bool) -> io::Result<()> {
    let mut names = path.iter().skip(top.path.iter().count() - 1).peekable();
    let mut inner: Option<Dir> = None;
    while let Some(name) = names.next() {
        let dir = inner.as_ref().unwrap_or(&top.dir);
        match names.peek() {
            Some(_) => inner = Some(dir.open_dir_nofollow(name)?),
            None if is_dir => dir.remove_dir(name)?,
            None => dir.remove_file(name)?,
        }
    }
    Ok(())
}
