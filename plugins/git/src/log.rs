//! `log`

use haft_sdk::{
    Read, Result, fit,
    repository::{CommitInfo, Repositories},
    tool,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Which, given, notes, page, time};

const MESSAGE_CHARS: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub struct GetLog {
    #[serde(flatten)]
    which: Which,
    /// Default 10.
    #[schemars(range(min = 1, max = 999))]
    max_count: Option<u32>,
    /// Such as "2026-01-15", "2026-01-15T14:30:00+01:00" or "2 weeks ago". Default zone: UTC.
    start_timestamp: Option<String>,
    /// A date includes its whole day.
    end_timestamp: Option<String>,
    /// A branch, a commit or "main..topic". Default HEAD.
    revision: Option<String>,
    /// Only commits that changed these paths or globs. Renames aren't followed.
    paths: Option<Vec<String>>,
    /// From the previous page. Change nothing else.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    id: String,
    author: String,
    date: String,
    message: String,
}

impl Entry {
    pub fn new(commit: CommitInfo, message_chars: usize) -> Self {
        let author = fit::clip(&commit.author, 200);
        let message = fit::clip(commit.message.trim_end(), message_chars);
        Self { id: commit.id, author, date: time::show(commit.time, commit.offset), message }
    }

    pub fn cost(&self) -> usize {
        120 + fit::cost(&self.author) + fit::cost(&self.message)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Log {
    summary: String,
    commits: Vec<Entry>,
    /// Present when there are older commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// List commits, newest first. For one's whole message and changes use show.
#[tool]
pub fn log(repository: Repositories<Read>, args: GetLog) -> Result<Log> {
    let now = Timestamp::now().as_second();
    let since = given(&args.start_timestamp)
        .map(|text| time::parse(text, now))
        .transpose()?
        .map(|span| *span.start());
    let until = given(&args.end_timestamp)
        .map(|text| time::parse(text, now))
        .transpose()?
        .map(|span| *span.end());
    let skip = page::skip(&args.cursor)?;
    let wanted = args.max_count.unwrap_or(10);
    let repository = repository.at(args.which.path())?;
    let found = repository.history(
        given(&args.revision).unwrap_or("HEAD"),
        &args.paths.unwrap_or_default(),
        since,
        until,
        skip as u32,
        wanted + 1,
    )?;

    let notes = notes(&repository);
    let available = found.len();
    let mut commits = Vec::new();
    let mut used = fit::cost(&notes);
    for entry in
        found.into_iter().take(wanted as usize).map(|commit| Entry::new(commit, MESSAGE_CHARS))
    {
        used += entry.cost();
        if used > page::room() && !commits.is_empty() {
            break;
        }
        commits.push(entry);
    }
    let cursor = (commits.len() < available).then(|| (skip + commits.len()).to_string());
    let more = if cursor.is_some() { " Pass `cursor` for older ones." } else { "" };
    Ok(Log {
        summary: format!("{}.{more}{notes}", fit::count(commits.len(), "commit", "commits")),
        commits,
        cursor,
    })
}
