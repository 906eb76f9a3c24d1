//! Listing and finding names at any depth.

use haft_sdk::{Dir, Read, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::list::Listing;
use crate::{
    glob::Globs,
    page::Paging,
    paths::{Shown, count, marked},
    walk::{Found, Next, Walk, locate},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    path: String,
    /// Globs.
    #[schemars(length(max = 100))]
    exclude_patterns: Option<Vec<String>>,
    include_ignored: Option<bool>,
    #[schemars(range(min = 1))]
    depth: Option<usize>,
    #[serde(flatten)]
    paging: Paging,
}

/// List the paths under a directory, skipping what .gitignore lists. For an overview set `depth`.
#[tool(timeout = "20s", fuel = 100_000_000_000)]
pub fn directory_tree(workspace: Dir<Read>, args: Tree) -> Result<Listing<String>> {
    let search = Search {
        path: &args.path,
        excluded: args.exclude_patterns,
        include_ignored: args.include_ignored == Some(true),
        depth: args.depth,
        paging: args.paging,
    };
    search.run(&workspace, ["entry", "entries"], |_| true)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchFiles {
    path: String,
    /// A glob, or part of a name.
    #[schemars(length(min = 1, max = 1000))]
    pattern: String,
    /// Globs.
    #[schemars(length(max = 100))]
    exclude_patterns: Option<Vec<String>>,
    include_ignored: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

/// Find files and directories by name, at any depth, skipping what .gitignore lists. For contents
/// use search_code.
#[tool(timeout = "20s", fuel = 100_000_000_000)]
pub fn search_files(workspace: Dir<Read>, args: SearchFiles) -> Result<Listing<String>> {
    let search = Search {
        path: &args.path,
        excluded: args.exclude_patterns,
        include_ignored: args.include_ignored == Some(true),
        depth: None,
        paging: args.paging,
    };
    let nouns = ["match", "matches"];
    if args.pattern.contains(['*', '?', '[', '{', '/']) {
        let glob = Globs::new([args.pattern.as_str()])?;
        return search.run(&workspace, nouns, |found| {
            // Some projects have names such as `[id].tsx`.
            glob.matches(found.relative)
                || (args.pattern.contains('[')
                    && found
                        .relative
                        .rsplit('/')
                        .next()
                        .is_some_and(|name| name.contains(&args.pattern)))
                || (args.pattern.starts_with('/') && glob.matches(found.absolute))
        });
    }
    let text = args.pattern.to_lowercase();
    search.run(&workspace, nouns, |found| {
        found.relative.rsplit('/').next().is_some_and(|name| name.to_lowercase().contains(&text))
    })
}

struct Search<'a> {
    path: &'a str,
    excluded: Option<Vec<String>>,
    include_ignored: bool,
    depth: Option<usize>,
    paging: Paging,
}

impl Search<'_> {
    /// The first page counts everything. Later ones start at the cursor and stop when they are full,
    /// so that paging through a tree costs about two walks.
    fn run(
        self,
        workspace: &Dir<Read>,
        [one, many]: [&str; 2],
        wanted: impl Fn(&Found<'_>) -> bool,
    ) -> Result<Listing<String>> {
        let excluded = Globs::new(self.excluded.iter().flatten().map(String::as_str))?;
        let shown = Shown::new(workspace);
        let after = self.paging.cursor();
        let mut walk = Walk::new(workspace, !self.include_ignored);
        let mut fitting = self.paging.page("");
        let mut cursors = Vec::new();
        let mut total = 0_u64;
        walk.run(&locate(workspace, self.path)?.path, after, &mut |found| {
            if excluded.matches(found.relative) {
                return Next::SkipInside;
            }
            if !found.seen && wanted(found) {
                total += 1;
                if !fitting.more && fitting.push(marked(shown.path(found.absolute), found.kind)) {
                    cursors.push(found.relative.to_owned());
                } else if after.is_some() {
                    return Next::Stop;
                }
            }
            if Some(found.depth) == self.depth { Next::SkipInside } else { Next::Continue }
        })?;
        // The note is known only now, and takes the place of the last entries.
        let note = walk.gaps.note("`includeIgnored` shows them");
        let mut page = self.paging.page(&note).fill(fitting.items.into_iter());
        page.more |= fitting.more;
        let summary = match after {
            None => format!("{}.{}", count(total, one, many), page.note()),
            Some(_) => format!(
                "The next {}.{}",
                count(page.items.len(), one, many),
                if page.more { " Pass `cursor` for more." } else { "" }
            ),
        };
        Ok(Listing {
            summary: summary + &note,
            cursor: page.more.then(|| cursors.swap_remove(page.items.len() - 1)),
            entries: page.items,
        })
    }
}
