//! Reading text.

use haft_sdk::{Dir, Error, Read, Result, context, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    page::{cost, room, tell_script},
    paths::{clip, count, size},
    text::{Position, TextFile, Window},
};

#[derive(Deserialize, JsonSchema)]
pub struct ReadText {
    path: String,
    /// The first N lines.
    head: Option<u64>,
    /// The last N lines.
    tail: Option<u64>,
    /// A line number, from 1.
    offset: Option<u64>,
    /// In lines.
    limit: Option<u64>,
    cursor: Option<String>,
    /// Default: detected.
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Text {
    summary: String,
    content: String,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Read a text file of any size or encoding, in pages. Paths are absolute, or relative to the first
/// allowed directory. For the lines around a word use get_file_context.
#[tool(timeout = "10s")]
pub fn read_text_file(workspace: Dir<Read>, args: ReadText) -> Result<Text> {
    let mut file = TextFile::open(
        &workspace,
        &args.path,
        args.encoding.as_deref().filter(|name| !name.is_empty()),
    )?;
    // Some clients send 0 or "" for what they mean to leave out.
    let [head, tail, offset, limit] = [args.head, args.tail, args.offset, args.limit]
        .map(|number| number.filter(|number| *number > 0));
    let position = match (args.cursor.as_deref().filter(|cursor| !cursor.is_empty()), tail) {
        (Some(cursor), _) => cursor.parse()?,
        (None, Some(_)) if head.or(offset).or(limit).is_some() => {
            return Err(Error::invalid_arguments(
                "`tail` can't go with `head`, `offset` or `limit`. Use one way of choosing lines.",
            ));
        }
        (None, Some(lines)) => Position::Before { offset: file.size, lines },
        (None, None) => {
            file = file.require_text()?;
            let line = offset.unwrap_or(1);
            match file.find_line(line)? {
                Ok(offset) => Position::From {
                    offset,
                    line,
                    lines: head.into_iter().chain(limit).min().unwrap_or(u64::MAX),
                },
                Err(lines) => {
                    let summary = format!(
                        "There is no line {line}: the file has {}.",
                        count(lines, "line", "lines")
                    );
                    return Ok(Text { summary, content: String::new(), cursor: None });
                }
            }
        }
    };
    let window = file.window(position, room())?;
    let wants_all = args.cursor.is_none() && head.or(tail).or(offset).or(limit).is_none();
    if wants_all {
        require_whole(&window)?;
    }
    if window.text.contains('\u{fffd}') {
        tell_script(&format!("`{}` may have bytes that aren't valid text.", clip(&args.path, 200)));
    }
    Ok(Text {
        summary: summarize(&file, &window),
        cursor: window.rest.map(|rest| rest.to_string()),
        content: window.text,
    })
}

/// A script that took a first page for the whole file would miscount it, or write it back cut short.
fn require_whole(window: &Window) -> Result<()> {
    if window.rest.is_some() && context::is_for_script() {
        return Err(Error::invalid_arguments(
            "the file is too large for one result. Read it in pages: call read_text_file with \
             `offset: 1`, and then with each `cursor`.",
        ));
    }
    Ok(())
}

/// This is an old name for read_text_file. Use that.
#[tool(timeout = "10s", compat)]
pub fn read_file(workspace: Dir<Read>, args: ReadText) -> Result<Text> {
    read_text_file(workspace, args)
}

fn summarize(file: &TextFile, window: &Window) -> String {
    let lines = count(window.lines, "line", "lines");
    let shown = match window.first_line {
        _ if file.size == file.text_start() => return "The file is empty.".into(),
        _ if window.lines == 0 => "No more lines".into(),
        Some(first) if window.ends_inside_line => format!("Part of line {first}"),
        Some(1) if window.reaches_end => lines,
        Some(first) => {
            let last = first.saturating_add(window.lines - 1);
            format!(
                "Lines {first}-{last}{}",
                if window.reaches_end { format!(" of {last}") } else { String::new() }
            )
        }
        None if !window.is_tail => "Part of a long line".into(),
        None if window.reaches_end => format!("The last {lines}"),
        None => format!("{lines} before those"),
    };
    let encoding = file.format.name().map(|name| format!(", {name}")).unwrap_or_default();
    let more = match window.rest {
        Some(Position::From { .. } | Position::Within { .. }) => " Pass `cursor` for more.",
        Some(Position::Before { .. }) => " Pass `cursor` for the earlier lines.",
        None => "",
    };
    let damaged = if window.text.contains('\u{fffd}') {
        " \u{fffd} may stand for bytes that aren't valid text; try `encoding`."
    } else {
        ""
    };
    format!("{shown} ({}{encoding}).{more}{damaged}", size(file.size))
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadMultiple {
    #[schemars(length(min = 1, max = 100))]
    paths: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Texts {
    summary: String,
    files: Vec<OneText>,
}

#[derive(Default, Serialize, JsonSchema)]
struct OneText {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    content: Option<String>,
    /// Present when there is more: pass it to read_text_file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    error: Option<String>,
}

/// Read several text files at once. A long one gets a `cursor` for read_text_file, and an
/// unreadable one an `error`.
#[tool(timeout = "10s")]
pub fn read_multiple_files(workspace: Dir<Read>, args: ReadMultiple) -> Result<Texts> {
    /// The keys of one file's entry, and a cursor.
    const ENTRY: usize = 56;
    let mut left = room().saturating_sub(args.paths.iter().map(|path| cost(path) + ENTRY).sum());
    let mut files: Vec<OneText> =
        args.paths.into_iter().map(|path| OneText { path, ..OneText::default() }).collect();

    // The smallest go first, so that what they don't need is left for the largest.
    let mut order: Vec<_> = files.iter_mut().collect();
    order.sort_by_cached_key(|file| workspace.stat(&file.path).map_or(0, |found| found.size));
    for (remaining, entry) in (1..=order.len()).rev().zip(order) {
        let window = TextFile::open(&workspace, &entry.path, None).and_then(|mut file| {
            file.window(
                Position::From { offset: file.text_start(), line: 1, lines: u64::MAX },
                left / remaining,
            )
        });
        match window.and_then(|window| require_whole(&window).map(|()| window)) {
            Ok(window) => {
                entry.content = Some(window.text);
                entry.cursor = window.rest.map(|rest| rest.to_string());
            }
            Err(error) => entry.error = Some(clip(&error.to_string(), (left / remaining).max(40))),
        }
        left = left
            .saturating_sub(entry.content.iter().chain(&entry.error).map(|text| cost(text)).sum());
    }

    for file in &files {
        if let Some(error) = &file.error {
            tell_script(&format!("`{}` wasn't read: {error}", clip(&file.path, 200)));
        }
    }
    let failed = files.iter().filter(|file| file.error.is_some()).count();
    let cut = files.iter().filter(|file| file.cursor.is_some()).count();
    let mut summary =
        format!("Read {} of {}.", files.len() - failed, count(files.len(), "file", "files"));
    if cut > 0 {
        summary += &format!(" {cut} cut short: pass a file's `cursor` to read_text_file for more.");
    }
    Ok(Texts { summary, files })
}
