//! Moving, which gives everything in a tree a new name at once.

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::DirEntry;
use haft_types::ToolError;
use rustix::{fs::RenameFlags, io::Errno};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    resolve::{LastLink, Place, names_directory},
    rules::Right,
    walk::Visitor,
    write::Written,
};

impl Workspace {
    pub fn rename(
        &self,
        source: &str,
        destination: &str,
        written: &mut Written,
    ) -> Result<(), ToolError> {
        let _alone = haft_types::write_lock(&self.first().shared.moves);
        let from = self.resolve(source, LastLink::Keep)?;
        let mut to = self.resolve(destination, LastLink::Keep)?;
        self.may_change(&from.path).map_err(|refusal| refusal.error(source))?;
        let moved = from.metadata(source)?.ok_or_else(|| not_found(source))?;
        let is_dir = names_directory(destination)
            || to.metadata(destination)?.is_some_and(|found| found.is_dir());
        if is_dir && !moved.is_dir() {
            return Err(ToolError::conflict(format!(
                "{} names a directory. Add the new name to it, as in `{}/NAME`.",
                quote(destination),
                destination.trim_end_matches('/')
            )));
        }
        self.may_change(&to.path).map_err(|refusal| refusal.error(destination))?;
        if self.has_right(&to.path, Right::Read).is_ok() {
            self.has_right(&from.path, Right::Read).map_err(|refusal| refusal.error(source))?;
        }
        if from.name == "." || to.name == "." {
            return Err(ToolError::invalid(
                "a path that ends in `..` can't be moved, or moved onto. Name the directory \
                 itself.",
            ));
        }
        if to.path != from.path && to.path.starts_with(&from.path) {
            return Err(ToolError::invalid(format!(
                "{} can't be moved into itself. Choose a destination outside it.",
                quote(source)
            )));
        }
        if moved.is_dir() {
            self.walk(
                &from.dir,
                from.name.as_ref(),
                &from.path,
                &to.path,
                &mut BothNames { workspace: self, source },
            )?;
        }
        written.0 += self.afford(destination, &to, 0, written)?;
        self.create_parents(destination, &mut to)?;
        rename_unless_taken(&from, &to).map_err(|error| from_io(destination, error))
    }
}

/// Requires that everything in a tree may be changed under both its old name and its new one.
struct BothNames<'a> {
    workspace: &'a Workspace,
    source: &'a str,
}

impl Visitor for BothNames<'_> {
    /// The directory's new path.
    type Context = PathBuf;

    fn entry(
        &mut self,
        old: &Path,
        entry: &DirEntry,
        new_parent: &PathBuf,
    ) -> Result<PathBuf, ToolError> {
        let new = new_parent.join(entry.file_name());
        for (path, verb) in [(old, "holds"), (&new, "would put in place")] {
            if self
                .workspace
                .may_reach(path)
                .and_then(|()| self.workspace.may_change(path))
                .is_err()
            {
                return Err(ToolError::denied(format!(
                    "{} {verb} something that tools may not change: a denied file, a .git or one \
                     of Haft's own files. Move the other entries one by one.",
                    quote(self.source)
                )));
            }
        }
        Ok(new)
    }

    fn unreadable(&mut self, error: io::Error) -> Result<(), ToolError> {
        Err(from_io(self.source, error))
    }
}

fn rename_unless_taken(from: &Place, to: &Place) -> io::Result<()> {
    match rustix::fs::renameat_with(
        &*from.dir,
        &from.name,
        &*to.dir,
        &to.name,
        RenameFlags::NOREPLACE,
    ) {
        // The file system can't do it in one step.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.dir.symlink_metadata(&to.name)
        {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => from.dir.rename(&from.name, &to.dir, &to.name),
        },
        result => Ok(result?),
    }
}
