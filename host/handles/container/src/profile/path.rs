//! Paths inside a container.

use std::path::Path;

use haft_types::{ToolError, is_within, text::clip};

use super::Profile;

/// An absolute path with no `.`, `..` or doubled slash.
pub(crate) fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

pub(super) fn nested(a: &str, b: &str) -> bool {
    is_within(a, b) || is_within(b, a)
}

impl Profile {
    /// A caller's path as the command gets it. It may be relative to the working directory, or
    /// absolute in the container, or absolute on the host, as the file tools show it.
    pub(super) fn path_argument(&self, asked: &str) -> Result<String, ToolError> {
        let from_host = || {
            self.mounts.iter().find_map(|mount| {
                Some(format!(
                    "{}/{}",
                    mount.target,
                    Path::new(asked).strip_prefix(&mount.source).ok()?.to_str()?
                ))
            })
        };
        let path = normalize(&match asked.starts_with('/') {
            true if self.mounts.iter().any(|mount| is_within(asked, &mount.target)) => asked.into(),
            true => from_host().unwrap_or_else(|| asked.into()),
            false => format!("{}/{asked}", self.workdir),
        });
        let stays_inside = |mount: &super::Mount| {
            let on_host = mount.source.join(path[mount.target.len()..].trim_start_matches('/'));
            let existing = on_host.ancestors().find(|part| part.symlink_metadata().is_ok());
            existing
                .and_then(|part| part.canonicalize().ok())
                .is_some_and(|real| real.starts_with(&mount.source))
        };
        if !self.mounts.iter().any(|mount| is_within(&path, &mount.target) && stays_inside(mount)) {
            let targets: Vec<_> = self.mounts.iter().map(|mount| mount.target.as_str()).collect();
            return Err(ToolError::denied(format!(
                "`{}` leads outside the container's mounts. Use a path inside {}.",
                clip(asked, 200),
                targets.join(" or ")
            )));
        }
        Ok(match path.strip_prefix(&self.workdir) {
            Some("") => ".".into(),
            // With `./` before it, no name can be taken for an option, a module or a URL.
            Some(rest) if rest.starts_with('/') => format!(".{rest}"),
            _ => path,
        })
    }
}
