//! Going through a tree on the host's own behalf, whatever the rules say about its names.

use std::{io, path::Path};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirEntry};
use haft_types::ToolError;

use crate::{Workspace, resolve::MAX_DEPTH};

pub(crate) trait Visitor {
    /// What a directory hands down to its entries.
    type Context;

    /// Returns the context for the entry's own entries, should it be a directory.
    fn entry(
        &mut self,
        path: &Path,
        entry: &DirEntry,
        context: &Self::Context,
    ) -> Result<Self::Context, ToolError>;

    fn unreadable(&mut self, error: io::Error) -> Result<(), ToolError>;
}

impl Workspace {
    /// Visits everything under `parent/name`, which is at `path`. Links aren't followed.
    pub(crate) fn walk<V: Visitor>(
        &self,
        parent: &Dir,
        name: &Path,
        path: &Path,
        context: &V::Context,
        visitor: &mut V,
    ) -> Result<(), ToolError> {
        if path.iter().count() > MAX_DEPTH {
            return visitor.unreadable(io::Error::other(format!(
                "it is more than {MAX_DEPTH} directories deep"
            )));
        }
        let (entries, dir) =
            match parent.open_dir_nofollow(name).and_then(|dir| Ok((dir.entries()?, dir))) {
                Ok(opened) => opened,
                Err(error) => return visitor.unreadable(error),
            };
        for entry in entries {
            self.keep_going()?;
            let (is_dir, entry) = match entry
                .and_then(|entry| Ok((crate::read::file_type(&entry)?.is_dir(), entry)))
            {
                Ok(found) => found,
                Err(error) => {
                    visitor.unreadable(error)?;
                    continue;
                }
            };
            let name = entry.file_name();
            let path = path.join(&name);
            let inner = visitor.entry(&path, &entry, context)?;
            if is_dir {
                self.walk(&dir, name.as_ref(), &path, &inner, visitor)?;
            }
        }
        Ok(())
    }
}
