//! Going through a tree in name order, depth first. Links aren't followed.

mod gaps;
mod ignores;
mod text_files;

use std::time::Duration;

pub use gaps::{Gaps, withheld_note};
use haft_sdk::{
    Dir, Error, Read, Result, context,
    dir::{Entry, Kind, Metadata},
};
use ignores::Ignores;
pub use text_files::text_files;

use crate::paths::{Shown, below, join};

/// Enough to put together what was found.
const WRAP_UP: Duration = Duration::from_millis(500);

pub struct Found<'a> {
    pub absolute: &'a str,
    /// To where the walk began.
    pub relative: &'a str,
    pub kind: Kind,
    /// From 1.
    pub depth: usize,
    /// Whether an earlier page had it. It comes again only so that the walk can go on inside it.
    pub seen: bool,
}

pub enum Next {
    Continue,
    SkipInside,
    /// Go on, and name this entry among those that couldn't be read.
    Failed(Error),
    Stop,
}

/// Finds where a walk begins.
pub fn locate(workspace: &Dir<Read>, path: &str) -> Result<Metadata> {
    // Only a listing gives up on a stalled directory, so it comes first. A file is the wrong argument for it.
    match workspace.look(path, false) {
        Err(error) if error.code != "invalid_arguments" => Err(error),
        _ => workspace.stat(path),
    }
}

pub struct Walk<'a> {
    workspace: &'a Dir<Read>,
    shown: Shown,
    honours_gitignore: bool,
    /// `None` where .gitignore doesn't apply.
    ignores: Option<Ignores<'a>>,
    stop_at: Duration,
    pub gaps: Gaps,
}

impl<'a> Walk<'a> {
    pub fn new(workspace: &'a Dir<Read>, honours_gitignore: bool) -> Self {
        Self {
            workspace,
            shown: Shown::new(workspace),
            honours_gitignore,
            ignores: None,
            stop_at: WRAP_UP.min(context::time_left() / 4),
            gaps: Gaps::default(),
        }
    }

    /// Visits what is under the absolute path `base`, beginning after the relative path `after`.
    pub fn run(
        &mut self,
        base: &str,
        after: Option<&str>,
        visit: &mut dyn FnMut(&Found<'_>) -> Next,
    ) -> Result<()> {
        let after: Vec<_> =
            after.unwrap_or_default().split('/').filter(|name| !name.is_empty()).collect();
        let entries = self.list(base, !after.is_empty())?;
        if self.honours_gitignore {
            self.ignores = Ignores::starting_at(self.workspace, base, &entries);
        }
        self.directory(base, base, &entries, 1, &after, visit);
        Ok(())
    }

    /// Lists a directory, and counts what it withholds unless an earlier page has.
    fn list(&mut self, path: &str, seen: bool) -> Result<Vec<Entry>> {
        let listing = self.workspace.look(path, false)?;
        if !seen {
            self.gaps.withheld += u64::from(listing.withheld);
        }
        Ok(listing.entries)
    }

    fn directory(
        &mut self,
        base: &str,
        path: &str,
        entries: &[Entry],
        depth: usize,
        after: &[&str],
        visit: &mut dyn FnMut(&Found<'_>) -> Next,
    ) -> Next {
        let first = after
            .first()
            .map_or(0, |name| entries.partition_point(|entry| entry.name.as_str() < *name));
        for (index, entry) in entries[first..].iter().enumerate() {
            let is_dir = entry.kind == Kind::Directory;
            if (is_dir || index % 16 == 0) && context::time_left() <= self.stop_at {
                self.gaps.out_of_time = true;
                return Next::Stop;
            }
            let absolute = join(path, &entry.name);
            if self.ignores.as_ref().is_some_and(|ignores| ignores.has(&absolute, is_dir)) {
                self.gaps.ignored.add(self.shown.path(&absolute), entry.kind);
                continue;
            }
            let found = Found {
                absolute: &absolute,
                relative: below(&absolute, base).unwrap_or(&absolute),
                kind: entry.kind,
                depth,
                seen: after.first() == Some(&entry.name.as_str()),
            };
            let next = match visit(&found) {
                Next::Continue if is_dir => self.descend(base, &found, after, visit),
                next => next,
            };
            match next {
                Next::Continue | Next::SkipInside => {}
                Next::Failed(error) => {
                    self.gaps.failed(self.shown.path(&absolute), entry.kind, &error)
                }
                Next::Stop => return Next::Stop,
            }
        }
        Next::Continue
    }

    fn descend(
        &mut self,
        base: &str,
        found: &Found<'_>,
        after: &[&str],
        visit: &mut dyn FnMut(&Found<'_>) -> Next,
    ) -> Next {
        let entries = match self.list(found.absolute, found.seen) {
            Ok(entries) => entries,
            Err(error) => return Next::Failed(error),
        };
        if let Some(ignores) = &mut self.ignores {
            ignores.enter(found.absolute, &entries);
        }
        let after = if found.seen { &after[1..] } else { &[] };
        let next = self.directory(base, found.absolute, &entries, found.depth + 1, after, visit);
        if let Some(ignores) = &mut self.ignores {
            ignores.leave(found.absolute);
        }
        next
    }
}
