//! Writing, making directories, moving and deleting.

use haft_sdk::{
    Dir, Result, Write, context,
    dir::{SaveOptions, Saved},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::undo::{CAN_UNDO, undo_note};
use crate::paths::{clip, count, size};

#[derive(Serialize, JsonSchema)]
pub struct Done {
    summary: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    summary: String,
    /// For `undo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    trace: Option<String>,
}

/// The end of the summary of a write or an edit.
pub fn saved_note(saved: &Saved) -> String {
    let undo = undo_note(saved.trace.as_deref());
    if saved.other_names == 0 {
        return undo.into();
    }
    let others = count(saved.other_names, "other name keeps", "other names keep");
    format!(" This split a hard link: its {others} the old contents.{undo}")
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    path: String,
    content: String,
    /// Default: unchanged.
    executable: Option<bool>,
    /// Lets it act on a file too large to undo.
    permanent: Option<bool>,
}

/// Create or replace a whole file, as UTF-8. To change part of one, or keep its encoding, use
/// edit_file.
#[tool]
pub fn write_file(workspace: Dir<Write>, args: WriteFile) -> Result<Changed> {
    let options = SaveOptions {
        expected: None,
        executable: args.executable,
        permanent: args.permanent == Some(true),
    };
    let saved = workspace.save(&args.path, args.content.as_bytes(), &options)?;
    let summary = format!(
        "{} {} ({}{}).{}",
        if saved.created { "Created" } else { "Replaced" },
        clip(&args.path, 200),
        size(args.content.len() as u64),
        if args.executable == Some(true) { ", executable" } else { "" },
        saved_note(&saved)
    );
    Ok(Changed { summary, trace: saved.trace })
}

#[derive(Deserialize, JsonSchema)]
pub struct SetExecutable {
    path: String,
    /// Default true.
    executable: Option<bool>,
}

/// Make a file executable, or not.
#[tool]
pub fn set_executable(workspace: Dir<Write>, args: SetExecutable) -> Result<Changed> {
    let executable = args.executable.unwrap_or(true);
    let path = clip(&args.path, 200);
    let state = if executable { "executable" } else { "not executable" };
    if !workspace.set_executable(&args.path, executable)? {
        return Ok(Changed { summary: format!("{path} is already {state}."), trace: None });
    }
    let summary = format!("Made {path} {state}.{CAN_UNDO}");
    Ok(Changed { summary, trace: Some(context::trace()) })
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateDirectory {
    path: String,
}

/// Create a directory and its parents, if missing. write_file and move_file make their own.
#[tool]
pub fn create_directory(workspace: Dir<Write>, args: CreateDirectory) -> Result<Done> {
    let path = clip(&args.path, 200);
    Ok(Done {
        summary: if workspace.create_dir(&args.path)? {
            format!("Created {path}.")
        } else {
            format!("{path} already exists.")
        },
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct MoveFile {
    source: String,
    destination: String,
}

/// Move or rename a file or directory. `destination` is its whole new path, and must not exist.
#[tool]
pub fn move_file(workspace: Dir<Write>, args: MoveFile) -> Result<Changed> {
    workspace.rename(&args.source, &args.destination)?;
    let [source, destination] = [&args.source, &args.destination].map(|path| clip(path, 200));
    let summary = format!("Moved {source} to {destination}.{CAN_UNDO}");
    Ok(Changed { summary, trace: Some(context::trace()) })
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteFile {
    path: String,
    recursive: Option<bool>,
    /// Lets it act on a file too large to undo.
    permanent: Option<bool>,
}

/// Delete a file, a link (not its target) or a directory. undo brings it back.
#[tool]
pub fn delete_file(workspace: Dir<Write>, args: DeleteFile) -> Result<Changed> {
    let removed =
        workspace.remove(&args.path, args.recursive == Some(true), args.permanent == Some(true))?;
    let mut summary = format!("Deleted {}", clip(&args.path, 200));
    if removed.directories > 0 {
        summary += &format!(
            ": {} and {}",
            count(removed.files, "file", "files"),
            count(removed.directories, "directory", "directories")
        );
    }
    Ok(Changed {
        summary: format!("{summary}.{}", undo_note(removed.trace.as_deref())),
        trace: removed.trace,
    })
}
