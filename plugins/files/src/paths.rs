//! Paths and numbers as results show them.

pub use haft_sdk::fit::{clip, count};
use haft_sdk::{Dir, dir::Kind};

pub fn join(directory: &str, name: &str) -> String {
    [directory.trim_end_matches('/'), name].join("/")
}

/// A directory's name ends in a slash.
pub fn marked(name: &str, kind: Kind) -> String {
    format!("{name}{}", if kind == Kind::Directory { "/" } else { "" })
}

/// The part of `path` below `directory`, if it is at or below it.
pub fn below<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    match path.strip_prefix(directory.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

/// Shortens absolute paths to what can be passed back: relative, inside the first directory.
pub struct Shown(String);

impl Shown {
    pub fn new<R>(workspace: &Dir<R>) -> Self {
        Self(workspace.roots().swap_remove(0).path)
    }

    pub fn path<'a>(&self, absolute: &'a str) -> &'a str {
        match below(absolute, &self.0) {
            Some("") => ".",
            // It would be taken for the home directory.
            Some(relative) if !relative.starts_with("~/") => relative,
            _ => absolute,
        }
    }
}

pub fn size(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0)
    {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => count(bytes, "byte", "bytes"),
    }
}
