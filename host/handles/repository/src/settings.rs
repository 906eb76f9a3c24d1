//! The repository's git config, as git itself reads it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use git2::{Config, ConfigLevel, Repository};
use globset::GlobBuilder;

use crate::repo::{as_path, lossy};

const HAS_REMOTE: &str = "includeif.hasconfig:remote.*.url:";

/// Every entry of the config, the weakest first.
///
/// libgit2 skips `includeIf "hasconfig:remote.*.url:…"`, which is how many people choose between
/// their work and private addresses. Those files are read here.
#[derive(Default)]
pub(crate) struct Settings {
    entries: Vec<(String, String)>,
    /// The files that the config includes, or would under some condition.
    pub included: BTreeSet<PathBuf>,
    /// A file that has conditions of its own inside such an include, which can't be judged here.
    pub unclear: Option<PathBuf>,
}

/// A path from the config, which may start with `~/`.
pub(crate) fn config_path(base: &Path, value: &str) -> PathBuf {
    match (value.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => base.join(value),
    }
}

impl Settings {
    pub(crate) fn read(git: &Repository) -> Result<Self, git2::Error> {
        let config = git.config()?;
        let mut urls = Vec::new();
        config
            .entries(Some(r"^remote\..*\.url$"))?
            .for_each(|entry| urls.extend(entry.has_value().then(|| lossy(entry.value_bytes()))))?;
        let files = [
            (ConfigLevel::System, Config::find_system().ok()),
            (ConfigLevel::XDG, Config::find_xdg().ok()),
            (ConfigLevel::Global, Config::find_global().ok()),
            (ConfigLevel::Local, Some(git.commondir().join("config"))),
            (ConfigLevel::Worktree, Some(git.path().join("config.worktree"))),
        ];
        let mut settings = Self::default();
        for (level, file) in files {
            if let Some(file) = file
                && let Ok(config) = config.open_level(level)
            {
                settings.take(&config, file, Some(&urls))?;
            }
        }
        Ok(settings)
    }

    /// Adds the entries of `file`. `urls` are the remotes', or `None` in a file that they chose.
    fn take(
        &mut self,
        config: &Config,
        file: PathBuf,
        urls: Option<&[String]>,
    ) -> Result<(), git2::Error> {
        // The file at each depth of includes, since a relative path starts from the one it is in.
        let mut files = vec![file];
        let mut entries = config.entries(None)?;
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = lossy(entry.name_bytes());
            let value = if entry.has_value() { lossy(entry.value_bytes()) } else { "true".into() };
            let is_conditional = name.starts_with("includeif.") && name.ends_with(".path");
            if !is_conditional && name != "include.path" {
                self.entries.push((name, value));
                continue;
            }
            files.truncate(entry.include_depth() as usize + 1);
            let outer = files.last().cloned().unwrap_or_default();
            let inner = config_path(outer.parent().unwrap_or(as_path(b"/")), &value);
            match urls {
                Some(urls) if names_remote(&name, urls) && inner.is_file() => {
                    self.take(&Config::open(&inner)?, inner.clone(), None)?;
                }
                None if is_conditional => self.unclear = Some(outer),
                _ => {}
            }
            self.included.insert(inner.clone());
            files.push(inner);
        }
        Ok(())
    }

    /// The value that holds. `name` is in lower case.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.entries.iter().rev().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    /// Each remote's name, and its value for `key`.
    pub(crate) fn of_remotes<'a>(
        &'a self,
        key: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries.iter().filter_map(move |(name, value)| {
            let remote = name.strip_prefix("remote.")?.strip_suffix(key)?.strip_suffix('.')?;
            Some((remote, &**value))
        })
    }

    /// Whether git leaves some objects on the server until it needs them.
    pub(crate) fn is_partial_clone(&self) -> bool {
        self.of_remotes("promisor").any(|(_, value)| Config::parse_bool(value).unwrap_or(false))
    }
}

/// Whether an include's condition is a pattern that one of the remotes' URLs matches.
fn names_remote(include: &str, urls: &[String]) -> bool {
    let pattern = include.strip_prefix(HAS_REMOTE).and_then(|rest| rest.strip_suffix(".path"));
    let Some(pattern) = pattern else { return false };
    // git's patterns have no alternatives in braces.
    let pattern = pattern.replace('{', "[{]").replace('}', "[}]");
    let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() else { return false };
    let matcher = glob.compile_matcher();
    urls.iter().any(|url| matcher.is_match(url))
}
