//! Writing the index.

use std::os::unix::fs::MetadataExt;

use git2::{FileMode, Index, IndexEntry, IndexTime};

use crate::{
    repo::{Repo, Result, as_path},
    work_tree::has_mode,
};

impl Repo<'_> {
    /// Every write of the index goes through this, so that git still sees each changed file afterwards.
    ///
    /// git compares times in whole seconds, and so reads any file that is as new as the index. A newer
    /// index would end that, and libgit2, which has nanoseconds, doesn't allow for it. So the entry of
    /// such a file gets the size 0 if the file has changed, which has git read it.
    pub(crate) fn write_index(&self, index: &mut Index) -> Result<()> {
        let last_written = index.path().and_then(|path| path.metadata().ok());
        let since = last_written.map_or(i32::MAX, |file| file.mtime() as i32);
        let recent: Vec<_> = index.iter().filter(|entry| entry.mtime.seconds() >= since).collect();
        for entry in recent {
            let Ok(file) = self.whole(as_path(&entry.path)).symlink_metadata() else { continue };
            let modified = IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32);
            if modified != entry.mtime && !has_mode(&entry, FileMode::Commit) {
                index.add(&IndexEntry { file_size: 0, ..entry })?;
            }
        }
        Ok(index.write()?)
    }
}
