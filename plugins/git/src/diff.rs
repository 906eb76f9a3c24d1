//! Diffs, in pages.

use haft_sdk::{
    Read, Result,
    fit::{self, count},
    repository::{Repositories, Repository, Side},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Which, given, log::Entry, notes, page};

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    #[serde(flatten)]
    pub which: Which,
    /// Default 3.
    #[schemars(range(max = 1000))]
    context_lines: Option<u32>,
    /// Only these paths or globs.
    paths: Option<Vec<String>>,
    /// From the previous page. Change nothing else.
    pub cursor: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Diff {
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Entry")]
    commit: Option<Entry>,
    /// On the first page. For a directory, its entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// In git's format.
    diff: String,
    /// For REVISION:path, the file's contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub text: Option<String>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub cursor: Option<String>,
}

/// One page of a comparison. A cursor is a file's number, and an offset in its patch.
pub fn compare(
    repository: &Repository<Read>,
    old: Side,
    new: Side,
    options: Options,
    commit: Option<Entry>,
) -> Result<Diff> {
    let parse = |cursor: &str| {
        cursor
            .split_once('.')
            .and_then(|(file, offset)| Some((file.parse().ok()?, offset.parse().ok()?)))
            .ok_or_else(page::bad_cursor)
    };
    let position: Option<(usize, usize)> = given(&options.cursor).map(parse).transpose()?;
    let (mut file, mut offset) = position.unwrap_or_default();
    let bytes = u32::try_from(offset.saturating_add(page::room() * 4)).unwrap_or(u32::MAX);
    let found = repository.diff(
        &old,
        &new,
        &options.paths.unwrap_or_default(),
        options.context_lines.unwrap_or(3),
        file as u32,
        bytes,
    )?;

    let notes = notes(repository);
    let files = if position.is_none() { page::some(&found.changes) } else { Vec::new() };
    let commit = commit.filter(|_| position.is_none());
    let taken = files.iter().map(|line| fit::cost(line) + 3).sum::<usize>()
        + commit.as_ref().map_or(0, Entry::cost)
        + fit::cost(&notes);
    let mut diff = String::new();
    let mut room = page::room().saturating_sub(taken).max(50);
    for patch in &found.patches {
        let rest = patch.get(offset..).ok_or_else(page::bad_cursor)?;
        let part = fit::start(rest, room);
        // A file that won't fit starts the next page, unless this one is mostly empty.
        if part.len() < rest.len() && room < page::room() / 2 && !diff.is_empty() {
            break;
        }
        diff.push_str(part);
        if part.len() < rest.len() {
            offset += part.len();
            break;
        }
        room -= fit::cost(part);
        file += 1;
        offset = 0;
    }
    let cursor = (file < found.changes.len()).then(|| format!("{file}.{offset}"));
    let more = if cursor.is_some() { " Pass `cursor` for more, or name `paths`." } else { "" };
    let changed = match found.changes.len() {
        0 if !notes.is_empty() => "No change can be shown.".into(),
        files => format!("{} changed.", count(files, "file", "files")),
    };
    Ok(Diff { summary: format!("{changed}{more}{notes}"), commit, files, diff, text: None, cursor })
}

/// Show unstaged changes, as `git diff` does. For new files use status.
#[tool]
pub fn diff_unstaged(repository: Repositories<Read>, args: Options) -> Result<Diff> {
    compare(&repository.at(args.which.path())?, Side::Index, Side::WorkTree, args, None)
}

/// Show what the next commit would hold, as `git diff --staged` does.
#[tool]
pub fn diff_staged(repository: Repositories<Read>, args: Options) -> Result<Diff> {
    compare(
        &repository.at(args.which.path())?,
        Side::Revision("HEAD".into()),
        Side::Index,
        args,
        None,
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct Against {
    /// A branch, a commit, "main..topic" or "main...topic".
    target: String,
    #[serde(flatten)]
    options: Options,
}

/// Compare the files with a commit, or two commits, as `git diff TARGET` does. For one commit's own
/// changes use show.
#[tool]
pub fn diff(repository: Repositories<Read>, args: Against) -> Result<Diff> {
    let or_head = |revision: &str| if revision.is_empty() { "HEAD" } else { revision }.to_owned();
    let (old, new) = match (args.target.split_once("..."), args.target.split_once("..")) {
        (Some((one, other)), _) => {
            (Side::MergeBase((or_head(one), or_head(other))), Side::Revision(or_head(other)))
        }
        (_, Some((old, new))) => (Side::Revision(or_head(old)), Side::Revision(or_head(new))),
        _ => (Side::Revision(or_head(&args.target)), Side::WorkTree),
    };
    compare(&repository.at(args.options.which.path())?, old, new, args.options, None)
}
