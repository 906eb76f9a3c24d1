//! Files of definitions that the config includes.

use std::path::Path;

use haft_types::config::resolve_path;
use serde::{Deserialize, de::IgnoredAny};

use super::Document;
use crate::Result;

/// All that an included file may have. Grants and roles stay in the config itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only the keys are checked here")]
struct Keys {
    databases: Option<IgnoredAny>,
    views: Option<IgnoredAny>,
    metrics: Option<IgnoredAny>,
    queries: Option<IgnoredAny>,
}

/// `named` is a file, or a folder whose .toml files are all included.
pub(super) fn read(config: &Document, named: &Path) -> Result<Vec<Document>> {
    let path = resolve_path(&config.base, named);
    let mut files: Vec<_> = match path.read_dir() {
        Ok(entries) => entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|file| file.extension().is_some_and(|ending| ending == "toml"))
            .collect(),
        Err(_) if path.exists() => vec![path],
        Err(_) => {
            return Err(config.blame(config.root()?.error_at(
                "include",
                format!(
                    "{} does not exist. Name a file, or a folder of .toml files",
                    path.display()
                ),
            )));
        }
    };
    files.sort();
    let check = |file| {
        let document = Document::read(file)?;
        document.root()?.parse::<Keys>().map_err(|error| document.blame(error))?;
        Ok(document)
    };
    files.into_iter().map(check).collect()
}
