//! Listing one directory.

use std::cmp::Reverse;

use haft_sdk::{
    Dir, Read, Result,
    dir::{Entry, Kind},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    page::Paging,
    paths::{count, marked, size},
    walk::withheld_note,
};

#[derive(Serialize, JsonSchema)]
pub struct Listing<T> {
    pub summary: String,
    pub entries: Vec<T>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub cursor: Option<String>,
}

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Directory => "directory",
        Kind::Symlink => "symlink",
        Kind::Special => "special",
    }
}

fn totals(entries: &[Entry]) -> String {
    let directories = entries.iter().filter(|entry| entry.kind == Kind::Directory).count();
    format!(
        "{} and {}",
        count(entries.len() - directories, "file", "files"),
        count(directories, "directory", "directories")
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct List {
    path: String,
    #[serde(flatten)]
    paging: Paging,
}

/// List the names in a directory, such as ".". For deeper levels use directory_tree.
#[tool(timeout = "10s")]
pub fn list_directory(workspace: Dir<Read>, args: List) -> Result<Listing<String>> {
    let listing = workspace.look(&args.path, false)?;
    let entries = listing.entries;
    let withheld = withheld_note(listing.withheld.into());
    let first = args
        .paging
        .cursor()
        .map_or(0, |after| entries.partition_point(|entry| entry.name.as_str() <= after));
    let page = args
        .paging
        .page(&withheld)
        .fill(entries[first..].iter().map(|entry| marked(&entry.name, entry.kind)));
    let cursor = page.more.then(|| entries[first + page.items.len() - 1].name.clone());
    Ok(Listing {
        summary: format!("{}.{withheld}{}", totals(&entries), page.note()),
        entries: page.items,
        cursor,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListWithSizes {
    path: String,
    sort_by: Option<SortBy>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum SortBy {
    Name,
    Size,
}

#[derive(Serialize, JsonSchema)]
pub struct Sized {
    name: String,
    /// file, directory, symlink or special.
    r#type: &'static str,
    /// In bytes, for a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    size: Option<u64>,
}

/// List a directory with each file's size in bytes. Sorting by size puts the largest first. For
/// names alone use list_directory.
#[tool(timeout = "10s")]
pub fn list_directory_with_sizes(
    workspace: Dir<Read>,
    args: ListWithSizes,
) -> Result<Listing<Sized>> {
    let listing = workspace.look(&args.path, true)?;
    let mut entries = listing.entries;
    let withheld = withheld_note(listing.withheld.into());
    if args.sort_by == Some(SortBy::Size) {
        entries.sort_by_key(|entry| Reverse(entry.size));
    }
    let total = format!(
        "{}, {} in all.{withheld}",
        totals(&entries),
        size(entries.iter().filter_map(|entry| entry.size).sum())
    );
    let skip = args.paging.skip()?;
    let rest = entries.into_iter().skip(skip).map(|entry| Sized {
        name: entry.name,
        r#type: kind_name(entry.kind),
        size: entry.size,
    });
    let page = args.paging.page(&withheld).fill(rest);
    Ok(Listing {
        summary: total + &page.note(),
        cursor: page.more.then(|| (skip + page.items.len()).to_string()),
        entries: page.items,
    })
}
