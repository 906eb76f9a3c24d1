//! Look at a git repository, and commit to it.
//!
//! The tools keep the names and arguments of the reference MCP git server. The host does the git;
//! this plugin reads dates, words the results, and pages them.

mod branches;
mod diff;
mod log;
mod page;
mod time;
mod work;

use haft_sdk::Slot;
use schemars::JsonSchema;
use serde::Deserialize;

haft_sdk::plugin! {
    name: "git",
    slots: [Slot::new("repository", "The repositories that the agent works in.").many()],
    tools: [
        work::status,
        diff::diff_unstaged,
        diff::diff_staged,
        diff::diff,
        log::log,
        diff::show,
        branches::branch,
        branches::create_branch,
        branches::checkout,
        work::add,
        work::reset,
        work::commit,
        branches::push,
        branches::delete_branch,
    ],
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// The repository's directory. Default: the first that was granted.
    repo_path: Option<String>,
}

impl Which {
    fn path(&self) -> Option<&str> {
        given(&self.repo_path)
    }
}

/// Some clients send "" for what they mean to leave out.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn short(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}
