//! `[workflows.NAME]` tables, and the files that they name.

use std::path::{Path, PathBuf};

use haft_types::{config::resolve_path, text};
use haft_workflow::{Catalog, Entry, Plan, Table};

use super::{Document, Options};
use crate::Result;

pub(super) fn file_of(table: &Table, base: &Path) -> Option<PathBuf> {
    (!table.source.starts_with("builtin:")).then(|| resolve_path(base, &table.source))
}

pub(super) fn catalog(config: &Document, options: &Options) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    for (name, node) in config.root()?.get("workflows").map(|all| all.entries()).unwrap_or_default()
    {
        let table = &options.workflows[&name];
        let refuse = |key: &str, why: String| config.blame(node.error_at(key, why));
        if !haft_dispatch::is_valid_name(&name) {
            return Err(refuse(
                "",
                "a workflow's name has letters, digits, `_` and `-`, and starts with a letter"
                    .into(),
            ));
        }
        if let Some(role) = table.role.as_ref().filter(|role| !options.roles.contains_key(*role)) {
            return Err(refuse(
                "role",
                format!(
                    "there is no role `{role}`. {}",
                    text::suggest(role, options.roles.keys().map(String::as_str))
                ),
            ));
        }
        let document = match file_of(table, &config.base) {
            Some(path) if path.exists() => Document::read(path)?,
            Some(path) => {
                return Err(refuse(
                    "source",
                    format!("{} does not exist. Correct the path", path.display()),
                ));
            }
            None => {
                let wanted = table.source.trim_start_matches("builtin:");
                let unknown = || {
                    format!(
                        "there is no built-in workflow `{wanted}`. {}",
                        text::suggest(wanted, haft_workflow::builtin_names())
                    )
                };
                let text =
                    haft_workflow::builtin(wanted).ok_or_else(|| refuse("source", unknown()))?;
                Document::new(table.source.clone().into(), text.into())
            }
        };
        catalog.entries.insert(
            name,
            Entry::new(table, plan_in(&document, table)?).map_err(|(key, why)| refuse(key, why))?,
        );
    }
    Ok(catalog)
}

/// A file that is named on the command line. `table` gives it the config's names for plugins.
pub fn plan_at(path: &Path, table: &Table) -> Result<Plan> {
    plan_in(&Document::read(path.into())?, table)
}

fn plan_in(document: &Document, table: &Table) -> Result<Plan> {
    let root = document.root()?;
    table.plan(root.parse().map_err(|error| document.blame(error))?).map_err(|mistake| {
        let step = mistake.step.as_ref().and_then(|step| root.get("steps")?.get(step));
        let span = step.and_then(|step| step.error("").span);
        document.blame(haft_types::config::ConfigError { message: mistake.to_string(), span })
    })
}
