//! `undo`, and what the tools that change files say of it.

use haft_sdk::{Dir, Result, Write, dir::Reverted, fit, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    page::room,
    paths::{Shown, count},
};

/// More paths than this are counted and not named.
const MAX_PATHS: usize = 20;

/// The end of the summary of a change that the host keeps.
pub const CAN_UNDO: &str = " `undo` reverts it.";

/// The end of a summary, given what the host said to give `undo`.
pub fn undo_note(trace: Option<&str>) -> &'static str {
    if trace.is_some() { CAN_UNDO } else { " Nothing was kept, so this can't be undone." }
}

#[derive(Deserialize, JsonSchema)]
pub struct Undo {
    #[schemars(length(max = 64))]
    trace: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Undone {
    summary: String,
    /// What was done to each path.
    changes: Vec<String>,
}

/// Revert your last change to files, or the one with this `trace`. Repeat to go further back. It
/// refuses if a file has changed since.
#[tool]
pub fn undo(workspace: Dir<Write>, args: Undo) -> Result<Undone> {
    let undone = workspace.undo(args.trace.as_deref().filter(|trace| !trace.is_empty()))?;
    let shown = Shown::new(&workspace);
    let describe = |reverted: &Reverted| match reverted {
        Reverted::Restored(path) => format!("Restored {}", shown.path(path)),
        Reverted::Removed(path) => format!("Removed {}", shown.path(path)),
        Reverted::Moved((from, to)) => format!("Moved {} to {}", shown.path(from), shown.path(to)),
    };
    let mut changes: Vec<_> = undone.paths.iter().take(MAX_PATHS).map(describe).collect();
    changes.truncate(fit::items(&changes, room()));
    let mut summary = format!(
        "Reverted {} (trace {}): {}.",
        undone.tool,
        undone.trace,
        count(undone.paths.len(), "path", "paths")
    );
    if changes.len() < undone.paths.len() {
        summary += &format!(" Showing {}.", changes.len());
    }
    Ok(Undone { summary, changes })
}
