//! Moving, which gives everything in a tree a new name at once.

use std::sync::RwLockWriteGuard;

use haft_types::ToolError;
use haft_undo::{Entry, Recorder, files};

use crate::{
    Workspace,
    errors::{from_io, not_found, quote},
    resolve::{LastLink, Location, names_directory},
    rules::Right,
    write::Written,
};

impl Workspace {
    /// Never overwrites, and makes missing parents.
    pub fn rename(
        &self,
        source: &str,
        destination: &str,
        recorder: &Recorder,
        written: &mut Written,
    ) -> Result<(), ToolError> {
        let _alone = self.hold_alone();
        let from = self.resolve(source, LastLink::Keep)?;
        let mut to = self.resolve(destination, LastLink::Keep)?;
        self.may_change(source, &from.path)?;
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
        self.may_move((source, &from), (destination, &to))?;
        written.0 += self.afford(destination, &to, 0, written)?;

        let mut step = recorder.step(false);
        for parent in self.create_parents(destination, &mut to)? {
            step.create(&parent, Entry::Directory)?;
        }
        step.rename(&from.dir, from.name.as_ref(), &from.path, &to.path)?;
        let kept = self.keep(step)?;
        files::rename_unless_taken((&from.dir, from.name.as_ref()), (&to.dir, to.name.as_ref()))
            .map_err(|error| {
                kept.forget();
                from_io(destination, error)
            })
    }

    /// Keeps this process's other writers out, so that a tree stays as it was checked.
    pub(crate) fn hold_alone(&self) -> RwLockWriteGuard<'_, ()> {
        haft_types::write_lock(&self.first().shared.moves)
    }

    /// Whether an entry, with all that is in it, may have a new name. Each place comes with the
    /// caller's spelling of it.
    pub(crate) fn may_move(
        &self,
        (source, from): (&str, &Location),
        (destination, to): (&str, &Location),
    ) -> Result<(), ToolError> {
        self.may_change(source, &from.path)?;
        let moved = from.metadata(source)?.ok_or_else(|| not_found(source))?;
        let replaces_link = to.metadata(destination)?.is_some_and(|found| found.is_symlink());
        self.may_change_entry(source, &from.path, moved.is_symlink())?;
        self.may_change_entry(destination, &to.path, moved.is_symlink() || replaces_link)?;
        if self.has_right(&to.path, Right::Read) {
            self.require(Right::Read, source, &from.path)?;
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
            self.walk(source, &from.dir, &from.path, &mut |_, old, kind| {
                let new = to.path.join(old.strip_prefix(&from.path).unwrap_or(old));
                self.may_change_inside(source, "holds", old, kind.is_symlink())?;
                self.may_change_inside(source, "would put in place", &new, kind.is_symlink())
            })?;
        }
        Ok(())
    }
}
