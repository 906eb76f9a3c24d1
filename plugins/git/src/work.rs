//! The work tree and the index.

use haft_sdk::{
    Read, Result,
    fit::{clip, count},
    repository::{Change, Commit, Repositories},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Which, page, short};

#[derive(Deserialize, JsonSchema)]
pub struct GetStatus {
    #[serde(flatten)]
    which: Which,
    /// From the previous page, to get the next.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    summary: String,
    /// Null when HEAD is detached.
    branch: Option<String>,
    staged: Vec<String>,
    unstaged: Vec<String>,
    untracked: Vec<String>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Show the current branch, and which files are staged, changed or untracked. To see the changes
/// themselves use diff_staged or diff_unstaged.
///
/// Example: {}. Three empty lists mean that there is nothing to commit.
#[tool]
pub fn status(repository: Repositories<Read>, args: GetStatus) -> Result<Status> {
    let tree = repository.at(args.which.path())?.status()?;
    let (untracked, unstaged): (Vec<Change>, _) =
        tree.unstaged.into_iter().partition(|change| change.status == "untracked");
    let lists: [Vec<String>; 3] = [
        tree.staged.iter().map(page::line).collect(),
        unstaged.iter().map(page::line).collect(),
        untracked.into_iter().map(|change| change.path).collect(),
    ];

    let place = match (&tree.branch, &tree.head) {
        (Some(branch), Some(head)) => format!("On {branch} at {}", short(head)),
        (Some(branch), None) => format!("On {branch}, with no commits yet"),
        (None, head) => format!("Detached at {}", short(head.as_deref().unwrap_or_default())),
    };
    let operation =
        tree.operation.map(|operation| format!(" A {operation} is under way.")).unwrap_or_default();
    let [staged, unstaged, untracked] = lists.each_ref().map(Vec::len);
    let (skip, total) = (page::skip(&args.cursor)?, staged + unstaged + untracked);
    let end = skip
        + page::fitting(
            lists.iter().flatten().skip(skip),
            if skip == 0 { page::room().min(4000) } else { page::room() },
        );
    let more = if end < total { " Pass `cursor` for more." } else { "" };
    let summary = format!(
        "{place}: {staged} staged, {unstaged} unstaged, {untracked} untracked.{operation}{more}"
    );

    let mut numbers = 0..;
    let [staged, unstaged, untracked] = lists.map(|list| {
        list.into_iter()
            .filter(|_| numbers.next().is_some_and(|number| (skip..end).contains(&number)))
            .collect()
    });
    Ok(Status {
        summary,
        branch: tree.branch,
        staged,
        unstaged,
        untracked,
        cursor: (end < total).then(|| end.to_string()),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Add {
    #[serde(flatten)]
    which: Which,
    /// From 1 to 1,000 files, directories or globs, relative to the repository. "." is everything.
    #[schemars(length(min = 1, max = 1000))]
    files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    summary: String,
    files: Vec<String>,
}

/// Stage new, changed and deleted files for the next commit. Ignored files stay out. To unstage use reset.
///
/// Example: {"files": ["src/app.py", "tests"]}. No `files` in the result means that they had no changes.
#[tool]
pub fn add(repository: Repositories<Commit>, args: Add) -> Result<Changed> {
    let staged = repository.at(args.which.path())?.add(&args.files)?;
    Ok(Changed {
        summary: format!("Staged {}.", count(staged.len(), "file", "files")),
        files: page::some(&staged),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Reset {
    #[serde(flatten)]
    which: Which,
}

/// Unstage everything. The files themselves and the commits stay as they are.
///
/// Example: {}. No `files` in the result means that nothing was staged.
#[tool]
pub fn reset(repository: Repositories<Commit>, args: Reset) -> Result<Changed> {
    let unstaged = repository.at(args.which.path())?.reset()?;
    Ok(Changed {
        summary: format!("Unstaged {}.", count(unstaged.len(), "file", "files")),
        files: page::some(&unstaged),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct MakeCommit {
    #[serde(flatten)]
    which: Which,
    /// A short subject line, then a blank line and the reason if it needs one.
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Committed {
    summary: String,
    id: String,
}

/// Commit what is staged to the current branch. Stage files with add first. No hooks run.
///
/// Example: {"message": "Fix rounding of totals"}.
#[tool]
pub fn commit(repository: Repositories<Commit>, args: MakeCommit) -> Result<Committed> {
    let commit = repository.at(args.which.path())?.commit(&args.message)?;
    let subject = clip(commit.message.lines().next().unwrap_or_default(), 100);
    Ok(Committed {
        summary: format!("Committed {} as {}: {subject}", short(&commit.id), commit.author),
        id: commit.id,
    })
}
