//! `search_code`

use haft_sdk::{Dir, Read, Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    glob::Globs,
    matches::{Matches, worth_keeping},
    page::{Paging, cost, room},
    paths::{Shown, count},
    text::{
        TextFile,
        lines::{MatchingLine, Pattern, excerpt},
        passages::{Hit, Passage, Passages},
    },
    walk::{Found, text_files},
};

/// What a passage takes in a result besides its lines and its path.
const PASSAGE_ENVELOPE: usize = 100;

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
    /// Case-sensitive without (?i). No look-around.
    #[schemars(length(min = 1, max = 10_000))]
    pattern: String,
    /// Default: everywhere.
    path: Option<String>,
    /// Such as "*.py", or "!*.md" to exclude.
    #[schemars(length(max = 1000))]
    glob: Option<String>,
    /// Lines on each side.
    #[schemars(range(max = 50))]
    context: Option<usize>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    path: String,
    line: u64,
    /// With `context`: where `text` starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    first_line: Option<u64>,
    /// With `context`: the other matching lines in `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<u64>")]
    also: Option<Vec<u64>>,
    text: String,
}

impl Match {
    fn of_line(path: &str, line: &MatchingLine<'_>) -> Self {
        let indent = (line.text.len() - line.text.trim_start().len()).min(line.at);
        let text = excerpt(&line.text[indent..], line.at - indent);
        Self { path: path.into(), line: line.number, first_line: None, also: None, text }
    }

    fn of_passage(path: &str, mut passage: Passage) -> Self {
        Self {
            path: path.into(),
            line: passage.matching.remove(0),
            first_line: Some(passage.first_line),
            also: Some(passage.matching).filter(|others| !others.is_empty()),
            text: passage.text,
        }
    }
}

/// The best `keep` matches so far, by rank and then in the order that they were found.
struct Best {
    ranks: [Vec<Match>; 4],
    keep: usize,
    offered: usize,
}

impl Best {
    fn offer(&mut self, rank: usize, make: impl FnOnce() -> Match) {
        self.offered += 1;
        if self.ranks[..=rank].iter().map(Vec::len).sum::<usize>() >= self.keep {
            return;
        }
        self.ranks[rank].push(make());
        if self.offered > self.keep
            && let Some(worst) = self.ranks.iter_mut().rfind(|rank| !rank.is_empty())
        {
            worst.pop();
        }
    }
}

/// Search lines of files with a regex, skipping what .gitignore lists. Definitions come first. For
/// prose use search_docs.
#[tool(timeout = "20s", fuel = 150_000_000_000)]
pub fn search_code(workspace: Dir<Read>, args: SearchCode) -> Result<Matches<Match>> {
    let pattern = Pattern::new(&args.pattern)?;
    let shown = Shown::new(&workspace);
    let keep = worth_keeping(&args.paging)?;
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let negated = glob.is_none_or(|glob| glob.starts_with('!'));
    let globs = Globs::new(glob.map(|glob| glob.trim_start_matches('!')))?;
    let wanted = |found: &Found<'_>| {
        let is_absolute = glob.is_some_and(|glob| glob.trim_start_matches('!').starts_with('/'));
        let whole = if is_absolute { found.absolute } else { shown.path(found.absolute) };
        (globs.covers(found.relative)
            || globs.matches(whole)
            || (is_absolute && globs.covers(whole)))
            != negated
    };

    let context = args.context.unwrap_or(0);
    let room = room();
    let mut best = Best { ranks: Default::default(), keep, offered: 0 };
    let mut total = 0;
    let mut with_matches = 0;
    let mut searched = 0;
    let search = |path: &str, mut file: TextFile, has_time: &dyn Fn() -> bool| {
        let path = shown.path(path);
        let before = total;
        let mut secondary = None;
        let mut passages = (context > 0)
            .then(|| Passages::new(context, room.saturating_sub(cost(path) + PASSAGE_ENVELOPE)));
        let read = file.for_each_block(|block, first| {
            let mut hits = Vec::new();
            pattern.each_match(block, first, |line| {
                total += 1;
                let rank = 2 * usize::from(*secondary.get_or_insert_with(|| is_secondary(path)))
                    + usize::from(!is_definition(&line));
                if context == 0 {
                    best.offer(rank, || Match::of_line(path, &line));
                } else {
                    hits.push(Hit { number: line.number, at: line.at, rank });
                }
            });
            if let Some(passages) = &mut passages {
                passages.add(block, first, &hits, &mut |passage| {
                    best.offer(passage.rank, || Match::of_passage(path, passage))
                });
            }
            first == 1 || has_time()
        });
        if let Some(passage) = passages.and_then(Passages::finish) {
            best.offer(passage.rank, || Match::of_passage(path, passage));
        }
        searched += usize::from(read.is_ok());
        with_matches += usize::from(total > before);
        read
    };
    let left_out = text_files(&workspace, args.path.as_deref(), wanted, search)?;
    let mut found = format!(
        "{} in {with_matches} of {}",
        count(total, "match", "matches"),
        count(searched, "file", "files")
    );
    if context > 0 && total > 0 {
        found += &format!(", as {}", count(best.offered, "passage", "passages"));
    }
    let ranked = best.ranks.into_iter().flatten();
    let page = Matches::page(format!("{found}.{left_out}"), best.offered, ranked, &args.paging)?;
    Ok(Matches { total, ..page })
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
