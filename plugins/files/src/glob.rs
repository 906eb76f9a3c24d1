//! Callers' globs. One without a slash matches a name at any depth.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use haft_sdk::{Error, Result};

use crate::paths::clip;

pub struct Globs(GlobSet);

impl Globs {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let invalid = |error: globset::Error| {
            let glob = clip(error.glob().unwrap_or_default(), 100);
            Error::invalid_arguments(format!(
                "`{glob}` is not a valid glob: {}. Write one such as `*.rs` or `src/**/*.ts`.",
                error.kind()
            ))
        };
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.trim_end_matches('/');
            let anywhere = if pattern.contains('/') { "" } else { "**/" };
            let pattern = format!("{anywhere}{}", pattern.trim_start_matches("./"));
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(invalid)?);
        }
        set.build().map(Self).map_err(invalid)
    }

    /// Whether the path, or a directory that it is in, matches.
    pub fn covers(&self, path: &str) -> bool {
        self.matches(path) || path.rmatch_indices('/').any(|(at, _)| self.matches(&path[..at]))
    }

    pub fn matches(&self, path: &str) -> bool {
        !self.0.is_empty() && self.0.is_match(path)
    }
}
