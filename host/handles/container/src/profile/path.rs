//! Paths inside a container.

use std::path::Path;

use haft_commands::{FileView, normalize};
use haft_types::{ToolError, is_within, text::clip};

use super::Profile;

pub(super) fn nested(a: &str, b: &str) -> bool {
    is_within(a, b) || is_within(b, a)
}

impl FileView for Profile {
    fn workdir(&self) -> &str {
        &self.workdir
    }

    fn has_writable_mount(&self) -> bool {
        self.mounts.iter().any(|mount| mount.writable)
    }

    fn offers_scratch(&self) -> bool {
        true
    }

    /// It may be relative to the working directory, or
    /// absolute in the container, or absolute on the host, as the file tools show it.
    fn path_argument(&self, asked: &str) -> Result<String, ToolError> {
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
