//! The .gitignore files that apply where a walk is.

use haft_sdk::{
    Dir, Read,
    dir::{Entry, Kind},
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    paths::{below, join},
    text::TextFile,
};

pub struct Ignores<'a> {
    workspace: &'a Dir<Read>,
    /// Each with its directory, outermost first.
    files: Vec<(String, Gitignore)>,
}

impl<'a> Ignores<'a> {
    /// The files from the granted directory down to `base`, which holds `entries`.
    ///
    /// `None` when `base` or all that is in it is ignored: a caller who names it wants to see inside.
    pub fn starting_at(workspace: &'a Dir<Read>, base: &str, entries: &[Entry]) -> Option<Self> {
        let roots = workspace.roots();
        let mut ignores = Self { workspace, files: Vec::new() };
        let is_root = |path: &str| roots.iter().any(|root| root.path == path);
        let mut is_ignored = false;
        let parents = base.match_indices('/').map(|(at, _)| &base[..at]);
        for directory in parents.chain([base]) {
            if ignores.has(directory, true) {
                is_ignored = true;
                ignores.files.clear();
            }
            // A granted directory has its own rules, even inside one that is ignored.
            is_ignored &= !is_root(directory);
            if directory != base && roots.iter().any(|root| below(directory, &root.path).is_some())
            {
                ignores.read(directory);
            }
        }
        ignores.enter(base, entries);
        let shows_all = is_ignored || (!is_root(base) && ignores.has_all_in(base, entries));
        (!shows_all).then_some(ignores)
    }

    pub fn enter(&mut self, directory: &str, entries: &[Entry]) {
        if entries.iter().any(|entry| entry.name == ".gitignore") {
            self.read(directory);
        }
    }

    pub fn leave(&mut self, directory: &str) {
        self.files.pop_if(|(own, _)| own == directory);
    }

    /// Whether the path is ignored. As in git, the nearest file that has an opinion decides.
    pub fn has(&self, path: &str, is_dir: bool) -> bool {
        let mut opinions = self.files.iter().rev().map(|(_, file)| file.matched(path, is_dir));
        opinions.find(|opinion| !opinion.is_none()).is_some_and(|opinion| opinion.is_ignore())
    }

    /// Whether a pattern such as `build/*` ignores all in the directory but the likes of `.gitkeep`.
    fn has_all_in(&self, directory: &str, entries: &[Entry]) -> bool {
        self.has(&join(directory, "\u{1}"), false)
            && entries.iter().all(|entry| {
                entry.name.starts_with('.')
                    || self.has(&join(directory, &entry.name), entry.kind == Kind::Directory)
            })
    }

    fn read(&mut self, directory: &str) {
        let Ok(mut file) = TextFile::open(self.workspace, &join(directory, ".gitignore"), None)
        else {
            return;
        };
        let mut builder = GitignoreBuilder::new(join(directory, ""));
        let read = file.for_each_block(|block, _| {
            for line in block.lines() {
                // git, too, passes over a line that it can't parse.
                let _ = builder.add_line(None, &with_plain_braces(line));
            }
            true
        });
        if read.is_ok()
            && let Ok(file) = builder.build()
        {
            self.files.push((directory.into(), file));
        }
    }
}

/// Escapes braces, which git takes as they are and the `ignore` crate as a choice.
fn with_plain_braces(line: &str) -> String {
    let mut plain = String::new();
    let mut is_escaped = false;
    for c in line.chars() {
        if !is_escaped && matches!(c, '{' | '}') {
            plain.push('\\');
        }
        is_escaped = !is_escaped && c == '\\';
        plain.push(c);
    }
    plain
}
