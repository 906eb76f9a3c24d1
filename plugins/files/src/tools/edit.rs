//! `edit_file`

use haft_sdk::{Dir, Error, ReadWrite, Result, dir::SaveOptions, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write::saved_note;
use crate::{
    diff::diff,
    page::{cost, room},
    patch::{Editable, Miss},
    paths::{clip, count, size},
    text::{TextFile, format::Format},
};

/// An edit holds the file several times over, and must stay within the default memory limit.
const MAX_BYTES: u64 = 16 << 20;

/// Each failed attempt means that another writer succeeded, so this many can edit one file at once.
const ATTEMPTS: usize = 128;

const DIFF_CHARS: usize = 6000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditFile {
    path: String,
    #[schemars(length(min = 1, max = 1000))]
    edits: Vec<Edit>,
    dry_run: Option<bool>,
    /// Default: detected.
    encoding: Option<String>,
    /// Lets it act on a file too large to undo.
    permanent: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Edit {
    #[schemars(length(min = 1))]
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    summary: String,
    /// A unified diff.
    diff: String,
    /// For `undo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    trace: Option<String>,
}

/// What a call's edits make of a file.
struct Applied {
    bytes: Vec<u8>,
    diff: String,
    replacements: usize,
}

/// Replace exact text in a file, and get a diff. The edits apply in order, all or none. Each
/// `oldText` must occur just once, unless `replaceAll` is set. Encoding and line endings are kept.
#[tool(fuel = 100_000_000_000)]
pub fn edit_file(workspace: Dir<ReadWrite>, args: EditFile) -> Result<Edited> {
    let path = clip(&args.path, 200);
    let label = args.encoding.as_deref().filter(|name| !name.is_empty());
    let mut attempts = 0;
    loop {
        let file = TextFile::open(&workspace, &args.path, label)?.require_text()?;
        if file.size > MAX_BYTES {
            return Err(Error::invalid_arguments(format!(
                "`{path}` is {}, and the limit for an edit is 16 MiB. Edit it by other means.",
                size(file.size)
            )));
        }
        let before = file.bytes(0, MAX_BYTES as usize)?;
        let mut format = file.format;
        format.settle(&before, true);
        let Applied { bytes, diff, replacements } = apply(&args, &before, format)?;

        let mut edits = count(args.edits.len(), "edit", "edits");
        if args.edits.iter().any(|edit| edit.replace_all == Some(true)) {
            edits += &format!(" ({})", count(replacements, "replacement", "replacements"));
        }
        if bytes == *before {
            let summary = format!("The edits change nothing in {path}.");
            return Ok(Edited { summary, diff, trace: None });
        }
        if args.dry_run == Some(true) {
            let summary = format!("Dry run: {edits} would apply to {path}, which was not changed.");
            return Ok(Edited { summary, diff, trace: None });
        }
        let options = SaveOptions {
            expected: Some(before.into_owned()),
            executable: None,
            permanent: args.permanent == Some(true),
        };
        let error = match workspace.save(&args.path, &bytes, &options) {
            Ok(saved) => {
                let encoding = format.name().map(|name| format!(", in {name}")).unwrap_or_default();
                let summary = format!("Applied {edits} to {path}{encoding}.{}", saved_note(&saved));
                return Ok(Edited { summary, diff, trace: saved.trace });
            }
            Err(error) => error,
        };
        // A file that is too large to keep is a conflict too, but only a changed one is worth another try.
        attempts += 1;
        if error.code != "conflict"
            || attempts > ATTEMPTS
            || options.expected
                == Some(workspace.open(&args.path)?.read_at(0, file.size as usize + 1)?)
        {
            return Err(error);
        }
    }
}

fn apply(args: &EditFile, bytes: &[u8], format: Format) -> Result<Applied> {
    let path = clip(&args.path, 200);
    let encoding = format.encoding().name();
    let mut file = Editable::decode(bytes, format).ok_or_else(|| {
        Error::invalid_arguments(format!(
            "`{path}` is not wholly valid {encoding}, so saving it could damage it. Name its \
             `encoding`, or replace it with write_file."
        ))
    })?;
    let before = file.text.clone();
    let mut replacements = 0;
    for (number, edit) in (1..).zip(&args.edits) {
        let which = format!("the `oldText` of edit {number}");
        let replaced = file.replace(&edit.old_text, &edit.new_text, edit.replace_all == Some(true));
        replacements += replaced.map_err(|miss| match miss {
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
                 nothing was changed. Include more of the surrounding text, or set `replaceAll`.",
                lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
            )),
            Miss::TooLarge => Error::invalid_arguments(format!(
                "edit {number} would make `{path}` larger than 32 MiB, so nothing was changed. \
                 Replace fewer places, or with less text."
            )),
        })?;
    }
    let after = file.encode().map_err(|missing| {
        Error::invalid_arguments(format!(
            "`{path}` is in {encoding}, which has no `{missing}`, so nothing was changed. Leave \
             it out, or save the file as UTF-8 with write_file."
        ))
    })?;
    let room = room().saturating_sub(cost(&path)).min(DIFF_CHARS);
    Ok(Applied {
        bytes: after,
        diff: diff(&before, &file.text, format.newline, room),
        replacements,
    })
}
