//! `haft undo`

use std::path::Path;

use haft_types::{ToolError, text};
use haft_undo::{Entry, Judge, Reverted, Undone};
use serde_json::json;

use super::approvals;
use crate::{config::Config, failure::Result, state};

/// The operator may change any file, so this needs no grant, and no config after `serve --dir`.
struct Operator;

impl Judge for Operator {
    fn may_put(&self, _: &Path, _: &Entry) -> std::result::Result<(), ToolError> {
        Ok(())
    }

    fn may_move(&self, _: &Path, _: &Path) -> std::result::Result<(), ToolError> {
        Ok(())
    }
}

pub async fn run(config: &Config, trace: &str, json: bool) -> Result {
    let store = state::open_existing(config).await?;
    let journal = state::journal(config, Some(&store));
    let decisions = approvals::decisions(config, store);
    let asked = trace.to_owned();
    let result = decisions.recorded("haft.undo", json!({ "trace": trace }), async {
        let undone = tokio::task::spawn_blocking(move || journal.undo(&asked, None, &Operator));
        Ok(describe(&undone.await.map_err(|error| ToolError::failed(error.to_string()))??))
    });
    let result = result.await;
    approvals::conclude(decisions, trace, result, json).await
}

fn describe(undone: &Undone) -> String {
    let mut lines = vec![format!("Undid {}.", undone.tool)];
    for reverted in &undone.paths {
        let line = match reverted {
            Reverted::Restored(path) => format!("restored {}", path.display()),
            Reverted::Removed(path) => format!("removed {}", path.display()),
            Reverted::Moved { from, to } => format!("moved {} to {}", from.display(), to.display()),
        };
        lines.push(format!("  {}", text::one_line(&line)));
    }
    lines.join("\n")
}
