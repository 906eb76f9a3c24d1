//! Going through a tree on the host's own behalf, whatever the rules say about its names.

use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};
use haft_types::ToolError;

use crate::{
    Workspace,
    errors::{from_io, quote},
    read::file_type,
    resolve::MAX_DEPTH,
};

/// Is given each entry's directory, absolute path and type.
type Visit<'a> = dyn FnMut(&Dir, &Path, FileType) -> Result<(), ToolError> + 'a;

impl Workspace {
    /// Visits everything under the directory at `path`, which is in `parent`. A directory comes
    /// after its entries, and links aren't followed. Errors name `asked`.
    pub(crate) fn walk(
        &self,
        asked: &str,
        parent: &Dir,
        path: &Path,
        visit: &mut Visit<'_>,
    ) -> Result<(), ToolError> {
        if path.iter().count() > MAX_DEPTH {
            return Err(ToolError::failed(format!(
                "{} goes more than {MAX_DEPTH} directories deep. Name a part of it.",
                quote(asked)
            )));
        }
        let failed = |error| from_io(asked, error);
        let dir = parent.open_dir_nofollow(path.file_name().unwrap_or_default()).map_err(failed)?;
        for entry in dir.entries().map_err(failed)? {
            self.keep_going()?;
            let entry = entry.map_err(failed)?;
            let kind = file_type(&entry).map_err(failed)?;
            let path = path.join(entry.file_name());
            // Whoever visits will refuse a hidden directory, and mustn't name what is in it.
            if kind.is_dir() && self.guard.hides(&path).is_none() {
                self.walk(asked, &dir, &path, visit)?;
            }
            visit(&dir, &path, kind)?;
        }
        Ok(())
    }
}
