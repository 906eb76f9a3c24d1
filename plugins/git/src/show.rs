//! `show`: one commit, or one file or directory as a commit has it.

use haft_sdk::{
    Error, Read, Result,
    fit::{self, count},
    repository::{Contents, Repositories, Repository, Side},
    tool,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    diff::{Diff, Options, compare},
    log::Entry,
    notes, page,
};

/// How much of a file decides whether it is text.
const SAMPLE_CHARS: usize = 8000;

#[derive(Deserialize, JsonSchema)]
pub struct Show {
    /// Such as "HEAD~1". "main:src/app.py" is a file there, and ":src/app.py" the staged one.
    revision: String,
    #[serde(flatten)]
    options: Options,
}

/// Show a commit with its changes from its first parent, or a file or directory as a commit has it.
/// To find commits use log.
#[tool]
pub fn show(repository: Repositories<Read>, args: Show) -> Result<Diff> {
    let repository = repository.at(args.options.which.path())?;
    if let Some((revision, path)) = split(&args.revision) {
        return show_path(&repository, revision, path, page::skip(&args.options.cursor)?);
    }
    if args.revision.contains("..") {
        return Err(Error::invalid_arguments(
            "`revision` is one commit. For a range use diff or log.",
        ));
    }
    let commit = repository.log(&args.revision, None, None, 0, 1)?.pop();
    let id = commit.as_ref().map_or(args.revision, |commit| commit.id.clone());
    compare(
        &repository,
        Side::ParentOf(id.clone()),
        Side::Revision(id),
        args.options,
        commit.map(|commit| Entry::new(commit, page::room() / 4)),
    )
}

/// The two parts of `REVISION:path`. The index, as in `:path` and `:0:path`, has no revision.
fn split(text: &str) -> Option<(Option<&str>, &str)> {
    // `:/words` finds a commit by its message.
    if text.starts_with(":/") {
        return None;
    }
    if let Some(path) = text.strip_prefix(":0:").or(text.strip_prefix(':')) {
        return Some((None, path));
    }
    // A colon in braces, as in `main@{2026-01-15 14:30}`, is part of the revision.
    let mut depth = 0_usize;
    for (at, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            ':' if depth == 0 => return Some((Some(&text[..at]), &text[at + 1..])),
            _ => {}
        }
    }
    None
}

/// `skip` counts a file's bytes, or a directory's entries.
fn show_path(
    repository: &Repository<Read>,
    revision: Option<&str>,
    path: &str,
    skip: usize,
) -> Result<Diff> {
    let contents = repository.read(revision, path)?;
    let notes = notes(repository);
    let room = page::room().saturating_sub(fit::cost(&notes)).max(50);
    let mut shown = Diff::default();
    let mut next = None;
    let what = match contents {
        Contents::Link(target) => format!("A symbolic link to {}.", fit::clip(&target, 200)),
        Contents::Submodule(id) => format!("A submodule at {id}."),
        Contents::Directory(names) => {
            let rest = names.get(skip..).ok_or_else(page::bad_cursor)?;
            shown.files = rest[..page::fitting(rest, room)].to_vec();
            next = Some(skip + shown.files.len()).filter(|next| *next < names.len());
            format!("A directory of {}.", count(names.len(), "entry", "entries"))
        }
        Contents::File(bytes) => {
            let encoding = haft_text::detect(&bytes, true);
            let text = encoding.decode(&bytes).0;
            if is_binary(&text) {
                format!("A binary file of {}.", count(bytes.len(), "byte", "bytes"))
            } else {
                let part = fit::start(text.get(skip..).ok_or_else(page::bad_cursor)?, room);
                next = Some(skip + part.len()).filter(|next| *next < text.len());
                shown.text = Some(part.into());
                let lines = count(text.lines().count(), "line", "lines");
                format!("A file of {lines}, in {}.", encoding.name())
            }
        }
    };
    let more = if next.is_some() { " Pass `cursor` for more." } else { "" };
    shown.summary = format!("{what}{more}{notes}");
    shown.cursor = next.map(|next| next.to_string());
    Ok(shown)
}

fn is_binary(text: &str) -> bool {
    let sample = || text.chars().take(SAMPLE_CHARS);
    let odd = sample().filter(|character| haft_text::is_odd_control(*character)).count();
    sample().any(|character| character == '\0') || odd * 4 > sample().count()
}
