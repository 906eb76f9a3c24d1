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
    /// From 1 to 1,000 files, directories or globs, relative to the repository. "." is everything.
    #[schemars(length(min = 1, max = 1000))]
    files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    summary: String,
    files: Vec<String>,
}

/// Stage new, changed and deleted files for the next commit. Ignored, hidden and read-only files stay out,
/// as do Haft's and the clients' configs. To unstage use reset.
///
/// Example: {"files": ["src/app.py", "tests"]}. No `files` in the result means that they had no changes.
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
    /// Up to 1,000 files, directories or globs. Default: everything.
    #[schemars(length(max = 1000))]
    files: Option<Vec<String>>,
}

/// Unstage some files, or everything. The files themselves and the commits stay as they are.
///
/// Example: {"files": ["notes.txt"]}. No `files` in the result means that nothing was staged.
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
    /// From 1 to 1,000 files, directories or globs, relative to the repository. "." is everything.
    #[schemars(length(min = 1, max = 1000))]
    files: Vec<String>,
    /// The branch or commit to take them from, such as HEAD. Default: the index, which has what is staged.
    source: Option<String>,
    /// Go ahead even if the present contents are too large to keep for undo. Default false.
    permanent: Option<bool>,
}

/// Discard changes to tracked files, or bring back an earlier version, as `git restore` does. Files that
/// `source` lacks are deleted. What is staged stays staged: to unstage use reset. The file tools' undo
/// reverts it.
///
/// Example: {"files": ["src/app.py"], "source": "HEAD~1"}. No `files` in the result means that none differed.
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
