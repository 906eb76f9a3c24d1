//! `search_code`

use haft_sdk::{Dir, Read, Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    glob::Globs,
    page::{Paging, room},
    paths::{Shown, count},
    text::lines::{MatchingLine, each_match, excerpt, regex},
    walk::{Found, Walk},
};

/// Paging searches again each time, so past this a narrower search is the better way.
const MAX_SHOWN: usize = 20_000;

/// The fewest characters that a match takes in a result.
const SHORTEST_MATCH: usize = 30;

const DEFINING: &[&str] = &[
    "fn",
    "def",
    "func",
    "function",
    "fun",
    "class",
    "struct",
    "enum",
    "trait",
    "interface",
    "type",
    "const",
    "static",
    "mod",
    "module",
    "define",
    "macro_rules",
    "record",
    "object",
];
const SECONDARY: &[&str] = &[
    "test",
    "tests",
    "spec",
    "fixtures",
    "vendor",
    "node_modules",
    "third_party",
    "dist",
    "min",
    "lock",
];

#[derive(Deserialize, JsonSchema)]
pub struct SearchCode {
    /// A regex, tried on each line. It is case-sensitive unless it starts with (?i). No look-around.
    #[schemars(length(min = 1, max = 10_000))]
    pattern: String,
    /// A directory or a file. Default: every allowed directory.
    path: Option<String>,
    /// Only files that match, such as "*.py" or "src/**/*.{ts,tsx}". With a leading "!", all but those.
    #[schemars(length(max = 1000))]
    glob: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Matches<T> {
    pub summary: String,
    /// Counting those that aren't shown.
    pub total: usize,
    pub matches: Vec<T>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

impl<T: Serialize> Matches<T> {
    /// `ranked` holds the best of `total` matches: at least those up to the end of this page.
    pub fn page(
        found: String,
        total: usize,
        ranked: impl Iterator<Item = T>,
        paging: &Paging,
    ) -> Result<Self> {
        let skip = paging.skip()?;
        let mut page = paging.page().fill(ranked.take(MAX_SHOWN).skip(skip));
        let next = skip + page.items.len();
        page.more = next < total.min(MAX_SHOWN);
        let capped = if !page.more && next < total {
            " No more can be shown: narrow the search."
        } else {
            ""
        };
        Ok(Self {
            summary: format!("{found}{}{capped}", page.note()),
            total,
            cursor: page.more.then(|| next.to_string()),
            matches: page.items,
        })
    }
}

/// How many matches to keep so that the page asked for can be filled.
pub fn worth_keeping(paging: &Paging) -> Result<usize> {
    Ok(paging.skip()?.saturating_add(room() / SHORTEST_MATCH + 1).min(MAX_SHOWN))
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    path: String,
    line: u64,
    text: String,
}

/// Search inside files with a regex. It skips binary files and what .gitignore lists, and gives the
/// number of matching lines, then the best: definitions first, tests and vendored code last. To find
/// names use search_files, for prose search_docs, and to see around a match get_file_context.
///
/// Example: {"pattern": "fn parse_\\w+", "glob": "*.rs"}. A total of 0 means that no searched file
/// matches; name an ignored directory as `path` to search it.
#[tool(timeout = "20s", fuel = 150_000_000_000)]
pub fn search_code(workspace: Dir<Read>, args: SearchCode) -> Result<Matches<Match>> {
    let (regex, shown, keep) =
        (regex(&args.pattern)?, Shown::new(&workspace), worth_keeping(&args.paging)?);
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let (negated, globs) = (
        glob.is_none_or(|glob| glob.starts_with('!')),
        Globs::new(glob.map(|glob| glob.trim_start_matches('!')))?,
    );
    let wanted = |found: &Found<'_>| {
        let is_absolute = glob.is_some_and(|glob| glob.trim_start_matches('!').starts_with('/'));
        let whole = if is_absolute { found.absolute } else { shown.path(found.absolute) };
        (globs.covers(found.relative)
            || globs.matches(whole)
            || (is_absolute && globs.covers(whole)))
            != negated
    };

    let mut ranks: [Vec<Match>; 4] = Default::default();
    let (mut total, mut with_matches, mut searched) = (0, 0, 0);
    let gaps = Walk::text_files(
        &workspace,
        args.path.as_deref().filter(|path| !path.is_empty()),
        wanted,
        |path, mut file, has_time| {
            let (path, before, mut secondary) = (shown.path(path), total, None);
            file.for_each_block(|block, first| {
                each_match(&regex, block, first, |line| {
                    total += 1;
                    let rank =
                        2 * usize::from(*secondary.get_or_insert_with(|| is_secondary(path)))
                            + usize::from(!is_definition(&line));
                    if ranks[rank].len() < keep {
                        let indent = (line.text.len() - line.text.trim_start().len()).min(line.at);
                        ranks[rank].push(Match {
                            path: path.into(),
                            line: line.number,
                            text: excerpt(&line.text[indent..], line.at - indent),
                        });
                    }
                });
                first == 1 || has_time()
            })?;
            (searched, with_matches) = (searched + 1, with_matches + usize::from(total > before));
            Ok(())
        },
    )?;
    let found = format!(
        "{} in {with_matches} of {}.{}",
        count(total, "match", "matches"),
        count(searched, "file", "files"),
        gaps.note()
    );
    Matches::page(found, total, ranks.into_iter().flatten(), &args.paging)
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether the match is in, or starts with, a keyword and the name that it defines.
fn is_definition(line: &MatchingLine<'_>) -> bool {
    if line.at > 120 {
        return false;
    }
    let (before, from) = line.text.split_at(line.at);
    let before = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let is_comment =
        before.trim_start().starts_with(['/', '*']) || before.trim_start().starts_with("# ");
    let is_adjacent = before.trim_end().ends_with(|c: char| c.is_ascii_alphabetic() || c == '!');
    let keyword_before =
        is_adjacent && words(before).next_back().is_some_and(|word| DEFINING.contains(&word));
    !is_comment
        && (keyword_before
            || DEFINING.iter().any(|keyword| {
                from.strip_prefix(keyword).is_some_and(|rest| rest.starts_with(' '))
            }))
}

fn is_secondary(path: &str) -> bool {
    let parts = path.split(['/', '.', '-']);
    parts
        .flat_map(|part| [part].into_iter().chain(part.split('_')))
        .any(|part| SECONDARY.contains(&part))
}
