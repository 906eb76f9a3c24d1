//! Facts about a file, and about the grants.

use haft_sdk::{Dir, Read, Result, dir::Kind, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::kind_name;
use crate::{
    paths::{count, size},
    text::TextFile,
};

#[derive(Deserialize, JsonSchema)]
pub struct GetInfo {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Info {
    summary: String,
    /// Absolute, after following links.
    path: String,
    /// file, directory or special.
    r#type: &'static str,
    size: u64,
    /// In octal.
    permissions: String,
    modified: String,
    accessed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    created: Option<String>,
    /// For a text file, if its start shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    encoding: Option<&'static str>,
}

/// Get a file's or directory's type, size, permissions, times and encoding.
#[tool(timeout = "10s")]
pub fn get_file_info(workspace: Dir<Read>, args: GetInfo) -> Result<Info> {
    let found = workspace.stat(&args.path)?;
    let format = (found.kind == Kind::File)
        .then(|| TextFile::open(&workspace, &args.path, None).ok())
        .flatten()
        .map(|file| file.format);
    let what = match (found.kind, format) {
        (Kind::Directory, _) => "A directory".into(),
        (Kind::File, Some(format)) => format!(
            "A {} file of {}",
            if format.binary { "binary" } else { "text" },
            size(found.size)
        ),
        (Kind::File, None) => format!("A file of {} that can't be read", size(found.size)),
        _ => "A FIFO, socket or device, which can't be read".into(),
    };
    let time = |milliseconds: i64| {
        jiff::Timestamp::from_second(milliseconds.div_euclid(1000))
            .map_or("unknown".into(), |time| time.to_string())
    };
    Ok(Info {
        summary: format!("{what}, modified {}.", time(found.modified)),
        r#type: kind_name(found.kind),
        size: found.size,
        permissions: format!("{:o}", found.mode),
        modified: time(found.modified),
        accessed: time(found.accessed),
        created: found.created.map(time),
        encoding: format
            .filter(|format| !format.binary && (format.encoding.is_some() || found.size < 64 << 10))
            .map(|format| format.encoding().name()),
        path: found.path,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Allowed {
    summary: String,
    directories: Vec<Directory>,
}

#[derive(Serialize, JsonSchema)]
struct Directory {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    name: Option<String>,
    writable: bool,
}

/// List the directories that you may use. Relative paths start at the first.
#[tool(timeout = "10s")]
pub fn list_allowed_directories(workspace: Dir<Read>) -> Result<Allowed> {
    let directories: Vec<_> = workspace
        .roots()
        .into_iter()
        .map(|root| Directory { path: root.path, name: root.name, writable: root.writable })
        .collect();
    Ok(Allowed {
        summary: format!(
            "{}. Relative paths start at the first.",
            count(directories.len(), "directory", "directories")
        ),
        directories,
    })
}
