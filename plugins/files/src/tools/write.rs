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
    /// Absolute, or relative to the first allowed directory.
    path: String,
    /// The whole of the file.
    content: String,
    /// Default: as it was, and false for a new file.
    executable: Option<bool>,
    /// Go ahead even if the old file is too large to keep for undo. Default false.
    permanent: Option<bool>,
}

/// Create a file, or replace all of one, as UTF-8. The write is atomic, missing directories are made,
/// and a replaced file keeps its permissions. To change part of a file use edit_file, which also keeps
/// its encoding and line endings.
///
/// Example: {"path": "notes/todo.md", "content": "- [ ] Write tests\n"}.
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
    /// Absolute, or relative to the first allowed directory.
    path: String,
    /// Default true.
    executable: Option<bool>,
}

/// Make a file executable, or not, without rewriting it.
///
/// Example: {"path": "scripts/build.sh"}.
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
    /// Absolute, or relative to the first allowed directory.
    path: String,
}

/// Create a directory, with any missing parents. One that exists is left as it is. write_file and
/// move_file make the directories that they need, so use this only for an empty one.
///
/// Example: {"path": "build/cache"}.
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
    /// The file or directory to move.
    source: String,
    /// Its whole new path, which must not exist.
    destination: String,
}

/// Move or rename a file or a directory. It never overwrites: if the destination exists, nothing
/// changes. Missing directories are made. To keep the original, read it and use write_file.
///
/// Example: {"source": "draft.md", "destination": "docs/guide.md"}.
#[tool]
pub fn move_file(workspace: Dir<Write>, args: MoveFile) -> Result<Changed> {
    workspace.rename(&args.source, &args.destination)?;
    let [source, destination] = [&args.source, &args.destination].map(|path| clip(path, 200));
    let summary = format!("Moved {source} to {destination}.{CAN_UNDO}");
    Ok(Changed { summary, trace: Some(context::trace()) })
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteFile {
    /// Absolute, or relative to the first allowed directory.
    path: String,
    /// Also a directory that isn't empty, with all that is in it. Default false.
    recursive: Option<bool>,
    /// Go ahead even if it is too large to keep for undo. Default false.
    permanent: Option<bool>,
}

/// Delete a file, a link (not its target) or a directory. undo brings it back.
///
/// Example: {"path": "old/notes.txt"}.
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
