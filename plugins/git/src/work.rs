//! The work tree and the index.

use haft_sdk::{
    Read, Result,
    fit::{clip, cost, count},
    repository::{Change, Commit, Repositories, Restore},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Which, given, notes, page, short};

#[derive(Deserialize, JsonSchema)]
pub struct GetStatus {
    #[serde(flatten)]
    which: Which,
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
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Show the current branch, and which files are staged, changed or untracked. For the changes use
/// diff_staged or diff_unstaged.
#[tool]
pub fn status(repository: Repositories<Read>, args: GetStatus) -> Result<Status> {
    let repository = repository.at(args.which.path())?;
    let tree = repository.status()?;
    let notes = notes(&repository);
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
    let skip = page::skip(&args.cursor)?;
    let total = staged + unstaged + untracked;
    let room = page::room().saturating_sub(cost(&notes));
    let room = if skip == 0 { room.min(4000) } else { room };
    let end = skip + page::fitting(lists.iter().flatten().skip(skip), room);
    let more = if end < total { " Pass `cursor` for more." } else { "" };
    let summary = format!(
        "{place}: {staged} staged, {unstaged} unstaged, {untracked} untracked.{operation}{more}{notes}"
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
    /// Paths or globs, relative to the repository. "." is everything.
    #[schemars(length(min = 1, max = 1000))]
    files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    summary: String,
    files: Vec<String>,
}

/// Stage new, changed and deleted files. Ignored, hidden and read-only files stay out, as do Haft's
/// and the clients' configs. To unstage use reset.
#[tool]
pub fn add(repository: Repositories<Commit>, args: Add) -> Result<Changed> {
    let repository = repository.at(args.which.path())?;
    let staged = repository.add(&args.files)?;
    Ok(Changed {
        summary: format!("Staged {}.{}", count(staged.len(), "file", "files"), notes(&repository)),
        files: page::some(&staged),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct Reset {
    #[serde(flatten)]
    which: Which,
    /// Paths or globs. Default all.
    #[schemars(length(max = 1000))]
    files: Option<Vec<String>>,
}

/// Unstage files. Their contents and the commits stay as they are.
#[tool]
pub fn reset(repository: Repositories<Commit>, args: Reset) -> Result<Changed> {
    let repository = repository.at(args.which.path())?;
    let unstaged = match &args.files {
        Some(files) => repository.unstage(files)?,
        None => repository.reset()?,
    };
    Ok(Changed {
        summary: format!(
            "Unstaged {}.{}",
            count(unstaged.len(), "file", "files"),
            notes(&repository)
        ),
        files: page::some(&unstaged),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct RestoreFiles {
    #[serde(flatten)]
    which: Which,
    /// Paths or globs, relative to the repository. "." is everything.
    #[schemars(length(min = 1, max = 1000))]
    files: Vec<String>,
    /// A branch or commit. Default: the index.
    source: Option<String>,
    /// Lets it act on a file too large to undo.
    permanent: Option<bool>,
}

/// Discard changes to tracked files, or bring back an earlier version, as `git restore` does. Files
/// that `source` lacks are deleted. To unstage use reset. The file tools' undo reverts it.
#[tool]
pub fn restore(repository: Repositories<Restore>, args: RestoreFiles) -> Result<Changed> {
    let repository = repository.at(args.which.path())?;
    let restored =
        repository.restore(&args.files, given(&args.source), args.permanent.unwrap_or(false))?;
    let undo = match &restored.trace {
        Some(trace) => format!(" To revert that, undo {trace}."),
        None if restored.changes.is_empty() => String::new(),
        None => " That can't be undone.".into(),
    };
    let files = count(restored.changes.len(), "file", "files");
    Ok(Changed {
        summary: format!("Restored {files}.{undo}{}", notes(&repository)),
        files: page::some(&restored.changes),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct MakeCommit {
    #[serde(flatten)]
    which: Which,
    /// A short subject, then a blank line and any reason.
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Committed {
    summary: String,
    id: String,
}

/// Commit what add has staged. No hooks run.
#[tool]
pub fn commit(repository: Repositories<Commit>, args: MakeCommit) -> Result<Committed> {
    let commit = repository.at(args.which.path())?.commit(&args.message)?;
    let subject = clip(commit.message.lines().next().unwrap_or_default(), 100);
    Ok(Committed {
        summary: format!("Committed {} as {}: {subject}", short(&commit.id), commit.author),
        id: commit.id,
    })
}
