//! Listing and finding names at any depth.

use haft_sdk::{Dir, Read, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::list::{Listing, marked};
use crate::{
    glob::Globs,
    page::Paging,
    paths::{Shown, count},
    walk::{Found, Next, Walk},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    /// Absolute, or relative to the first allowed directory, which is ".".
    path: String,
    /// Up to 100 globs to leave out, such as "node_modules" or "*.log". Default none.
    #[schemars(length(max = 100))]
    exclude_patterns: Option<Vec<String>>,
    /// How many levels to show, from 1. Default all.
    #[schemars(range(min = 1))]
    depth: Option<usize>,
    #[serde(flatten)]
    paging: Paging,
}

/// List everything under a directory, as paths in tree order. A directory's path ends in "/", and links
/// aren't followed. For an overview of a large project set `depth`; to find a name use search_files.
///
/// Example: {"path": ".", "depth": 2, "excludePatterns": ["node_modules"]}. No entries means that
/// nothing is there but what is excluded or closed to tools.
#[tool(timeout = "20s", fuel = 100_000_000_000)]
pub fn directory_tree(workspace: Dir<Read>, args: Tree) -> Result<Listing<String>> {
    let search = Search {
        path: &args.path,
        excluded: args.exclude_patterns,
        depth: args.depth,
        paging: args.paging,
    };
    search.run(&workspace, ["entry", "entries"], |_| true)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchFiles {
    /// The directory to search: absolute, or relative to the first allowed directory, which is ".".
    path: String,
    /// A glob, such as "*.rs" (at any depth) or "src/**/*.ts". Plain text matches any name that contains it, in any case.
    #[schemars(length(min = 1, max = 1000))]
    pattern: String,
    /// Up to 100 globs to leave out, such as "node_modules" or "*.log". Default none.
    #[schemars(length(max = 100))]
    exclude_patterns: Option<Vec<String>>,
    #[serde(flatten)]
    paging: Paging,
}

/// Find files and directories by name, at any depth, whatever .gitignore says. To search inside files
/// use search_code.
///
/// Example: {"path": ".", "pattern": "*.test.ts", "excludePatterns": ["node_modules"]}. No entries
/// means that no name matches.
#[tool(timeout = "20s", fuel = 100_000_000_000)]
pub fn search_files(workspace: Dir<Read>, args: SearchFiles) -> Result<Listing<String>> {
    let search = Search {
        path: &args.path,
        excluded: args.exclude_patterns,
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
        let (shown, after) = (Shown::new(workspace), self.paging.cursor());
        let (mut page, mut walk) = (self.paging.page(), Walk::new(workspace));
        let (mut total, mut last) = (0_u64, String::new());
        walk.run(&workspace.stat(self.path)?.path, after, &mut |found| {
            if excluded.matches(found.relative) {
                return Next::SkipInside;
            }
            if !found.seen && wanted(found) {
                total += 1;
                if !page.more && page.push(marked(shown.path(found.absolute), found.kind)) {
                    found.relative.clone_into(&mut last);
                } else if after.is_some() {
                    return Next::Stop;
                }
            }
            if Some(found.depth) == self.depth { Next::SkipInside } else { Next::Continue }
        })?;
        let summary = match after {
            None => format!("{}.{}", count(total, one, many), page.note()),
            Some(_) => format!(
                "The next {}.{}",
                count(page.items.len(), one, many),
                if page.more { " Pass `cursor` for more." } else { "" }
            ),
        };
        Ok(Listing {
            summary: summary + &walk.gaps.note(),
            cursor: page.more.then_some(last),
            entries: page.items,
        })
    }
}
