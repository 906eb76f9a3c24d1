//! Files of definitions that the config includes.

use std::path::Path;

use haft_types::config::resolve_path;
use serde::Deserialize;

use super::{Document, parse_beside};
use crate::{Providers, Result};

/// An included file has only tables that their providers allow there. Grants and roles stay in the
/// config itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOtherKeys {}

/// `named` is a file, or a folder whose .toml files are all included.
pub(super) fn read(
    config: &Document,
    named: &Path,
    providers: &Providers,
) -> Result<Vec<Document>> {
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
    let allowed = providers.config_tables().filter(|table| table.may_be_included);
    let allowed: Vec<_> = allowed.map(|table| table.name).collect();
    let check = |file| {
        let document = Document::read(file)?;
        parse_beside::<NoOtherKeys>(&document.root()?, &allowed)
            .map_err(|error| document.blame(error))?;
        Ok(document)
    };
    files.into_iter().map(check).collect()
}
