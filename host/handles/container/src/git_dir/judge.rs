//! Decides which of a repository's paths are hidden, and remembers each verdict.

use std::{
    collections::HashMap,
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use haft_types::{Closed, Guard};

use super::source::Source;

/// Paths are git's: bytes, relative to the work tree. A folder's ends in `/`.
pub(super) struct Judge<'a> {
    work_tree: &'a Path,
    /// For a linked worktree, the main one. They share a history, so what is denied there is withheld.
    main_work_tree: Option<&'a Path>,
    guard: &'a Guard,
    hidden: HashMap<Vec<u8>, bool>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(source: &'a Source, guard: &'a Guard) -> Self {
        let common = source.git.commondir();
        let main_work_tree =
            common.parent().filter(|main| common.ends_with(".git") && *main != source.work_tree);
        Self { work_tree: &source.work_tree, main_work_tree, guard, hidden: HashMap::new() }
    }

    pub(super) fn hides(&mut self, path: &[u8]) -> bool {
        if let Some(hidden) = self.hidden.get(path) {
            return *hidden;
        }
        let hidden = self.ask_guard(path);
        self.hidden.insert(path.into(), hidden);
        hidden
    }

    fn ask_guard(&self, path: &[u8]) -> bool {
        let folder = path.strip_suffix(b"/");
        let path = folder.unwrap_or(path);
        if path.split(|byte| *byte == b'/').any(|name| matches!(name, b"" | b"." | b"..")) {
            return true;
        }
        let path = OsStr::from_bytes(path);
        let is_denied_in_main = self.main_work_tree.is_some_and(|main| {
            matches!(
                self.guard.hides(&main.join(path)),
                Some(Closed::Denied(_) | Closed::Restricted)
            )
        });
        let path = self.work_tree.join(path);
        if is_denied_in_main {
            return true;
        }
        if folder.is_some() {
            return self.guard.hides(&path).is_some() && !self.guard.is_passage(&path);
        }
        let is_hard_link = || {
            path.symlink_metadata().is_ok_and(|file| self.guard.hides_file(file.dev(), file.ino()))
        };
        self.guard.hides(&path).is_some() || (self.guard.hides_any_file() && is_hard_link())
    }

    /// Every verdict so far: `-` for hidden or `+` for open, then the path and a zero byte.
    pub(super) fn verdicts(&self) -> Vec<u8> {
        let mut verdicts = Vec::new();
        for (path, hidden) in &self.hidden {
            verdicts.push(if *hidden { b'-' } else { b'+' });
            verdicts.extend(path);
            verdicts.push(0);
        }
        verdicts
    }

    /// Whether the verdicts of an earlier judge all hold today.
    pub(super) fn upholds(&mut self, verdicts: &[u8]) -> bool {
        verdicts
            .split(|byte| *byte == 0)
            .filter_map(<[u8]>::split_first)
            .all(|(verdict, path)| self.hides(path) == (*verdict == b'-'))
    }
}
