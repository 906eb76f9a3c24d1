//! Writing, making directories and moving.

use haft_sdk::{Dir, Result, Write, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths::{clip, size};

#[derive(Serialize, JsonSchema)]
pub struct Done {
    summary: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Absolute, or relative to the first allowed directory.
    path: String,
    /// The whole of the file.
    content: String,
}

/// Create a file, or replace all of one, as UTF-8. The write is atomic, missing directories are made,
/// and a replaced file keeps its permissions. To change part of a file use edit_file, which also keeps
/// its encoding and line endings.
///
/// Example: {"path": "notes/todo.md", "content": "- [ ] Write tests\n"}.
#[tool]
pub fn write_file(workspace: Dir<Write>, args: WriteFile) -> Result<Done> {
    let verb = if workspace.write(&args.path, &args.content)? { "Created" } else { "Replaced" };
    Ok(Done {
        summary: format!("{verb} {} ({}).", clip(&args.path, 200), size(args.content.len() as u64)),
    })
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
pub fn move_file(workspace: Dir<Write>, args: MoveFile) -> Result<Done> {
    workspace.rename(&args.source, &args.destination)?;
    Ok(Done {
        summary: format!("Moved {} to {}.", clip(&args.source, 200), clip(&args.destination, 200)),
    })
}
