//! A build's context: the Dockerfile's directory, without what is denied or in `.dockerignore`.

use std::{
    fs::File,
    io::{self, Seek},
    path::Path,
};

use globset::{GlobBuilder, GlobMatcher};
use haft_types::{Fences, text};

use crate::covers::{is_hidden, walk};

/// Its name in the archive, where no ignore rule can leave it out.
pub(super) const DOCKERFILE: &str = ".haft.Dockerfile";

const MAX_BYTES: u64 = 2 << 30;

pub(super) fn archive(dockerfile: &Path, fences: &Fences) -> Result<File, String> {
    let text = |error: io::Error| error.to_string();
    let dockerfile = dockerfile.canonicalize().map_err(text)?;
    let root = dockerfile.parent().unwrap_or(&dockerfile);
    let rules = ignore_rules(root)?;
    let has_exceptions = rules.iter().any(|(_, ignores)| !ignores);

    let mut archive = tar::Builder::new(tempfile::tempfile().map_err(text)?);
    archive.follow_symlinks(false);
    // Docker refuses the entries that a file with holes would get.
    archive.sparse(false);
    archive.append_path_with_name(&dockerfile, DOCKERFILE).map_err(text)?;
    let mut result = Ok(());
    walk(root, &mut |path, _, is_dir| {
        let name = path.strip_prefix(root).unwrap_or(path);
        if result.is_err() || is_hidden(path, is_dir, fences) || name.ends_with(".git") {
            return false;
        }
        // The last rule that matches the path, or a directory above it, decides.
        let ignored = rules
            .iter()
            .rev()
            .find(|(glob, _)| {
                name.ancestors().any(|part| !part.as_os_str().is_empty() && glob.is_match(part))
            })
            .is_some_and(|(_, ignores)| *ignores);
        if !ignored && (is_dir || path.is_file()) {
            result = add(&mut archive, path, name)
                .map_err(|error| format!("{}: {error}", path.display()));
        }
        !ignored || has_exceptions
    })?;
    result?;
    let mut file = archive.into_inner().map_err(text)?;
    file.rewind().map_err(text)?;
    Ok(file)
}

fn add(archive: &mut tar::Builder<File>, path: &Path, name: &Path) -> io::Result<()> {
    if archive.get_mut().stream_position()? + path.symlink_metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other(
            "with it, the Dockerfile's directory holds more than 2GiB. List what the build doesn't need in .dockerignore",
        ));
    }
    archive.append_path_with_name(path, name)
}

/// Each glob, and whether it ignores rather than makes an exception.
fn ignore_rules(root: &Path) -> Result<Vec<(GlobMatcher, bool)>, String> {
    let bytes = std::fs::read(root.join(".dockerignore")).unwrap_or_default();
    let text = text::decode(&bytes).ok_or("its .dockerignore is not UTF-8. Save it as UTF-8")?;
    let rule = |line: &str| {
        let pattern = line.trim_start_matches('!').trim_start_matches("./").trim_matches('/');
        let glob = GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .map_err(|error| format!("in .dockerignore, {error}"))?;
        Ok((glob.compile_matcher(), !line.starts_with('!')))
    };
    text.split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(rule)
        .collect()
}
