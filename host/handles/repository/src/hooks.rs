//! The files in a work tree that the operator's own git runs, or takes commands from.

use std::{fs, path::Path};

use git2::Repository;
use haft_types::literal_glob;

use crate::{
    repo::without_dots,
    settings::{Settings, config_path},
};

/// `read_only` globs for the `core.hooksPath` directory, the targets of hooks that are links, and
/// the files that git's config includes. `root` is the work tree, with no links.
pub(crate) fn run_by_git(git: &Repository, root: &Path) -> Result<Vec<String>, git2::Error> {
    let settings = Settings::read(git)?;
    let hooks = match settings.get("core.hookspath") {
        Some(value) => config_path(root, value),
        None => git.commondir().join("hooks"),
    };
    let mut paths = Vec::from_iter(settings.included);
    for hook in fs::read_dir(&hooks).into_iter().flatten().flatten() {
        if hook.path().is_symlink() {
            paths.push(hook.path());
        }
    }
    paths.push(hooks);

    let mut globs = Vec::new();
    for path in paths {
        let real = path.canonicalize().unwrap_or_else(|_| without_dots(&path));
        if let Ok(inside) = real.strip_prefix(root)
            && inside.iter().next().is_some_and(|first| first != ".git")
        {
            globs.push(format!("./{}", literal_glob(&inside.to_string_lossy())));
        }
    }
    Ok(globs)
}
