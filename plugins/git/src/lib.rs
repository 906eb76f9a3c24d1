//! Look at a git repository, and commit to it.
//!
//! The tools keep the names and arguments of the reference MCP git server. The host does the git;
//! this plugin reads dates, words the results, and pages them.

mod branches;
mod diff;
mod log;
mod page;
mod show;
mod time;
mod work;

use haft_sdk::{Slot, repository::Repository};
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
        show::show,
        branches::branch,
        branches::create_branch,
        branches::checkout,
        work::add,
        work::reset,
        work::restore,
        work::commit,
        branches::push,
        branches::delete_branch,
    ],
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// Default: the first granted.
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

/// What the last operation left out, as sentences for the end of a summary.
fn notes<R>(repository: &Repository<R>) -> String {
    repository.omissions().iter().map(|omission| format!(" {}", omission.message)).collect()
}

fn short(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}
