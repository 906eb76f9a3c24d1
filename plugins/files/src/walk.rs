//! Going through a tree in name order, depth first. Links aren't followed.

use std::time::Duration;

use haft_sdk::{
    Dir, Read, Result, context,
    dir::{Entry, Kind},
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    paths::{below, count, join},
    text::TextFile,
};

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

#[derive(PartialEq)]
pub enum Next {
    Continue,
    SkipInside,
    Stop,
}

/// What a walk couldn't cover.
#[derive(Default)]
pub struct Gaps {
    pub unreadable: usize,
    pub out_of_time: bool,
}

impl Gaps {
    /// The end of a summary.
    pub fn note(&self) -> String {
        let mut note = String::new();
        if self.out_of_time {
            note += " INCOMPLETE: the time ran out, so name a smaller `path`.";
        }
        if self.unreadable > 0 {
            note += &format!(" {} could not be read.", count(self.unreadable, "entry", "entries"));
        }
        note
    }
}

pub struct Walk<'a> {
    workspace: &'a Dir<Read>,
    /// Outermost first. `None` when .gitignore doesn't apply.
    ignores: Option<Vec<Gitignore>>,
    stop_at: Duration,
    pub gaps: Gaps,
}

impl<'a> Walk<'a> {
    pub fn new(workspace: &'a Dir<Read>) -> Self {
        Self {
            workspace,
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
        let after: Vec<_> = after
            .into_iter()
            .flat_map(|after| after.split('/'))
            .filter(|name| !name.is_empty())
            .collect();
        self.directory(base, base, self.workspace.list(base)?, 1, &after, visit);
        Ok(())
    }

    /// Visits the text files that git wouldn't ignore and `wanted` accepts: under `path`, or in every
    /// granted directory. A file that `path` names is visited whatever its name.
    pub fn text_files(
        workspace: &Dir<Read>,
        path: Option<&str>,
        wanted: impl Fn(&Found<'_>) -> bool,
        mut visit: impl FnMut(&str, TextFile, &dyn Fn() -> bool) -> Result<()>,
    ) -> Result<Gaps> {
        let roots: Vec<_> = workspace.roots().into_iter().map(|root| root.path).collect();
        let mut walk = Walk::new(workspace);
        let stop_at = walk.stop_at;
        let has_time = move || context::time_left() > stop_at;
        let bases = match path.map(|path| workspace.stat(path)).transpose()? {
            Some(found) if found.kind == Kind::Directory => vec![found.path],
            Some(found) => {
                visit(
                    &found.path,
                    TextFile::open(workspace, path.unwrap_or_default(), None)?.require_text()?,
                    &has_time,
                )?;
                Vec::new()
            }
            None => {
                let is_covered = |at: usize| {
                    roots.iter().enumerate().any(|(other, outer)| {
                        below(&roots[at], outer).is_some_and(|rest| !rest.is_empty() || other < at)
                    })
                };
                (0..roots.len()).filter(|at| !is_covered(*at)).map(|at| roots[at].clone()).collect()
            }
        };
        let (mut unreadable, mut files) = (0, 0);
        for base in &bases {
            let ignores = inherited_ignores(workspace, &roots, base);
            // A caller who names a directory in which everything is ignored wants it searched.
            let (own, anything) = (read_ignore(workspace, base), join(base, "\u{1}"));
            let is_all_ignored = ignores
                .iter()
                .chain(&own)
                .any(|ignore| ignore.matched(&anything, false).is_ignore());

            walk.ignores = (!is_all_ignored || roots.contains(base)).then_some(ignores);
            let walked = walk.run(base, None, &mut |found| {
                if found.kind == Kind::File && wanted(found) {
                    let opened = TextFile::open(workspace, found.absolute, None);
                    let visited = opened.and_then(|file| {
                        if file.is_binary() {
                            Ok(())
                        } else {
                            visit(found.absolute, file, &has_time)
                        }
                    });
                    unreadable += usize::from(visited.is_err());
                    files += 1;
                    if files % 1000 == 0 {
                        context::progress(files, None, "files searched");
                    }
                }
                Next::Continue
            });
            match walked {
                Err(error) if bases.len() == 1 => return Err(error),
                walked => unreadable += usize::from(walked.is_err()),
            }
        }
        Ok(Gaps { unreadable: walk.gaps.unreadable + unreadable, out_of_time: !has_time() })
    }

    fn directory(
        &mut self,
        base: &str,
        path: &str,
        entries: Vec<Entry>,
        depth: usize,
        after: &[&str],
        visit: &mut dyn FnMut(&Found<'_>) -> Next,
    ) -> Next {
        let outer_ignores = self.ignores.as_ref().map_or(0, Vec::len);
        if let Some(ignores) = &mut self.ignores
            && entries.iter().any(|entry| entry.name == ".gitignore")
        {
            ignores.extend(read_ignore(self.workspace, path));
        }
        let first = after
            .first()
            .map_or(0, |name| entries.partition_point(|entry| entry.name.as_str() < *name));
        for (index, entry) in entries[first..].iter().enumerate() {
            if index % 16 == 0 && context::time_left() <= self.stop_at {
                self.gaps.out_of_time = true;
                return Next::Stop;
            }
            let (absolute, is_dir) = (join(path, &entry.name), entry.kind == Kind::Directory);
            if self.is_ignored(&absolute, is_dir) {
                continue;
            }
            let seen = after.first() == Some(&entry.name.as_str());
            let relative = below(&absolute, base).unwrap_or(&absolute);
            let next = match visit(&Found {
                absolute: &absolute,
                relative,
                kind: entry.kind,
                depth,
                seen,
            }) {
                Next::Continue if is_dir => match self.workspace.list(&absolute) {
                    Ok(inside) => self.directory(
                        base,
                        &absolute,
                        inside,
                        depth + 1,
                        if seen { &after[1..] } else { &[] },
                        visit,
                    ),
                    Err(_) => {
                        self.gaps.unreadable += 1;
                        Next::Continue
                    }
                },
                next => next,
            };
            if next == Next::Stop {
                return next;
            }
        }
        self.ignores.iter_mut().for_each(|ignores| ignores.truncate(outer_ignores));
        Next::Continue
    }

    /// As in git, the nearest file that has an opinion decides.
    fn is_ignored(&self, path: &str, is_dir: bool) -> bool {
        let opinions =
            self.ignores.iter().flatten().rev().map(|ignore| ignore.matched(path, is_dir));
        opinions
            .into_iter()
            .find(|opinion| !opinion.is_none())
            .is_some_and(|opinion| opinion.is_ignore())
    }
}

/// The .gitignore files between the granted directory and `base`, not counting the one in `base`.
fn inherited_ignores(workspace: &Dir<Read>, roots: &[String], base: &str) -> Vec<Gitignore> {
    let parents = base.match_indices('/').map(|(at, _)| &base[..at]);
    parents
        .filter(|parent| roots.iter().any(|root| below(parent, root).is_some()))
        .filter_map(|parent| read_ignore(workspace, parent))
        .collect()
}

fn read_ignore(workspace: &Dir<Read>, directory: &str) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(join(directory, ""));
    let mut file = TextFile::open(workspace, &join(directory, ".gitignore"), None).ok()?;
    let read = file.for_each_block(|block, _| {
        for line in block.lines() {
            // git, too, passes over a line that it can't parse.
            let _ = builder.add_line(None, line);
        }
        true
    });
    read.ok().and_then(|()| builder.build().ok())
}
