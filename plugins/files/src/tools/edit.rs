//! `edit_file`

use std::time::Duration;

use haft_sdk::{Dir, Error, ReadWrite, Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::{
    page::{cost, room},
    patch::{Editable, Miss},
    paths::{clip, count, size},
    text::{TextFile, detect::Format, lines::excerpt},
};

/// An edit holds the file several times over, and must stay within the default memory limit.
const MAX_BYTES: u64 = 16 << 20;

/// Each failed attempt means that another writer succeeded, so this many can edit one file at once.
const ATTEMPTS: usize = 128;

const DIFF_CHARS: usize = 6000;
const CONTEXT_LINES: usize = 3;

/// Comparing more could use up the memory.
const DIFF_LINES: usize = 500_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditFile {
    /// Absolute, or relative to the first allowed directory.
    path: String,
    /// From 1 to 1,000 edits, applied in order.
    #[schemars(length(min = 1, max = 1000))]
    edits: Vec<Edit>,
    /// Show the diff without changing the file. Default false.
    dry_run: Option<bool>,
    /// Such as "gbk" or "windows-1252". Default: detected.
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Edit {
    /// Exact text that occurs once in the file. Include neighbouring lines to make it so.
    #[schemars(length(min = 1))]
    old_text: String,
    /// What takes its place, exactly as written.
    new_text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    summary: String,
    /// A unified diff.
    diff: String,
}

/// Replace exact pieces of text in a file of up to 16 MiB. Either every edit applies or none does, and
/// a missing or repeated `oldText` is refused. The file keeps its encoding, BOM, line endings and
/// permissions. For a new file use write_file.
///
/// Example: {"path": "app.py", "edits": [{"oldText": "retries = 1", "newText": "retries = 3"}]}.
/// An empty `diff` means that the edits change nothing.
#[tool(fuel = 100_000_000_000)]
pub fn edit_file(workspace: Dir<ReadWrite>, args: EditFile) -> Result<Edited> {
    let (path, label) =
        (clip(&args.path, 200), args.encoding.as_deref().filter(|name| !name.is_empty()));
    let mut attempts = 0;
    loop {
        let file = TextFile::open(&workspace, &args.path, label)?.require_text()?;
        if file.size > MAX_BYTES {
            return Err(Error::invalid_arguments(format!(
                "`{path}` is {}, and the limit for an edit is 16 MiB. Edit it by other means.",
                size(file.size)
            )));
        }
        let (before, mut format) = (file.bytes(0, MAX_BYTES as usize)?, file.format);
        format.settle(&before, true);
        let (after, diff) = apply(&args, &before, format)?;

        let edits = count(args.edits.len(), "edit", "edits");
        let summary = match args.dry_run {
            _ if after == *before => format!("The edits change nothing in {path}."),
            Some(true) => format!("Dry run: {edits} would apply to {path}, which was not changed."),
            _ => match workspace.replace(&args.path, &before, &after) {
                Ok(()) => format!(
                    "Applied {edits} to {path}{}.",
                    format.name().map(|name| format!(", in {name}")).unwrap_or_default()
                ),
                Err(error) if error.code == "conflict" && attempts < ATTEMPTS => {
                    attempts += 1;
                    continue;
                }
                Err(error) => return Err(error),
            },
        };
        return Ok(Edited { summary, diff });
    }
}

/// The file's new bytes, and the diff.
fn apply(args: &EditFile, bytes: &[u8], format: Format) -> Result<(Vec<u8>, String)> {
    let (path, encoding) = (clip(&args.path, 200), format.encoding().name());
    let mut file = Editable::decode(bytes, format).ok_or_else(|| {
        Error::invalid_arguments(format!(
            "`{path}` is not wholly valid {encoding}, so saving it could damage it. Name its \
             `encoding`, or replace it with write_file."
        ))
    })?;
    let before = file.text.clone();
    for (number, edit) in (1..).zip(&args.edits) {
        let which = format!("the `oldText` of edit {number}");
        file.replace(&edit.old_text, &edit.new_text).map_err(|miss| match miss {
            Miss::Absent(None) => Error::not_found(format!(
                "{which} is not in `{path}`, so nothing was changed. Read the file, and copy the \
                 text exactly."
            )),
            Miss::Absent(Some(line)) => Error::not_found(format!(
                "{which} is not in `{path}`, so nothing was changed. The text at line {line} \
                 differs only in whitespace: copy that exactly."
            )),
            Miss::Ambiguous(lines) => Error::conflict(format!(
                "{which} is ambiguous: it matches more than once in `{path}` (lines {}), so \
                 nothing was changed. Include more of the surrounding text.",
                lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
            )),
        })?;
    }
    let after = file.encode().map_err(|missing| {
        Error::invalid_arguments(format!(
            "`{path}` is in {encoding}, which has no `{missing}`, so nothing was changed. Leave \
             it out, or save the file as UTF-8 with write_file."
        ))
    })?;
    Ok((
        after,
        diff(
            &before,
            &file.text,
            format.newline,
            room().saturating_sub(cost(&path)).min(DIFF_CHARS),
        ),
    ))
}

fn diff(before: &[u8], after: &[u8], newline: u8, mut room: usize) -> String {
    // Comparing only the lines around the changes keeps a small edit to a large file cheap.
    let same_start = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let same_end = before[same_start..]
        .iter()
        .rev()
        .zip(after[same_start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let start = memchr::memrchr_iter(newline, &before[..same_start])
        .nth(CONTEXT_LINES)
        .map_or(0, |at| at + 1);
    let cut = memchr::memchr_iter(newline, &before[before.len() - same_end..])
        .nth(CONTEXT_LINES)
        .map_or(0, |at| same_end - at - 1);
    let skipped = memchr::memchr_iter(newline, &before[..start]).count();
    let lines = |text: &[u8]| memchr::memchr_iter(b'\n', &text[start..text.len() - cut]).count();
    if lines(before).max(lines(after)) > DIFF_LINES {
        return "[The diff is left out, as the changes are too far apart.]\n".into();
    }
    let [before, after] =
        [before, after].map(|text| String::from_utf8_lossy(&text[start..text.len() - cut]));

    let compared =
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*before, &*after);
    let mut text = String::new();
    for hunk in compared.grouped_ops(CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let span = |from: usize, to: usize| {
            format!("{},{}", skipped + from + usize::from(to > from), to - from)
        };
        let header = format!(
            "@@ -{} +{} @@\n",
            span(first.old_range().start, last.old_range().end),
            span(first.new_range().start, last.new_range().end)
        );
        let lines = hunk.iter().flat_map(|step| {
            compared.iter_changes(step).map(|change| {
                // A long line is shown from near where it differs from the line that it stands for.
                let other =
                    match (change.old_index(), change.new_index()) {
                        (Some(old), None) => compared
                            .new_slice(step.new_range().start + old - step.old_range().start),
                        (None, Some(new)) => compared
                            .old_slice(step.old_range().start + new - step.new_range().start),
                        _ => None,
                    };
                let line = change.value().trim_end_matches(['\r', '\n']);
                let same =
                    line.chars().zip(other.unwrap_or_default().chars()).take_while(|(a, b)| a == b);
                let unended =
                    if change.missing_newline() { "\\ No newline at end of file\n" } else { "" };
                format!(
                    "{}{}\n{unended}",
                    change.tag(),
                    excerpt(line, same.map(|(c, _)| c.len_utf8()).sum())
                )
            })
        });
        for line in [header].into_iter().chain(lines) {
            match room.checked_sub(cost(&line)) {
                Some(left) => (room, text) = (left, text + &line),
                None => return text + "[The rest of the diff is left out.]\n",
            }
        }
    }
    text
}
