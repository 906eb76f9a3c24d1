//! What the host needs to know of this capability.

use std::{path::PathBuf, sync::Arc};

use haft_capability::{
    Answer, Built, ConfigSchema, Context, Flag, FlagArgs, GrantTable, Provider, Slot,
};
use haft_sandbox::GrantSite;
use haft_types::config::resolve_path;
use haft_undo::Journal;
use serde_json::json;

use crate::{Dirs, grant::KIND};

/// Provides the `dir` capability, and `--dir`.
pub struct DirProvider;

impl Provider for DirProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let journal = Journal::new(context.store.clone(), context.config_name.clone());
        Ok(vec![Arc::new(Dirs::new(context.fences.clone(), journal))])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
    }

    fn granted_directory(&self, grant: &GrantSite<'_>) -> Option<PathBuf> {
        Some(resolve_path(grant.base, grant.table.get(KIND)?.parse::<String>().ok()?))
    }

    fn question(&self, slot: &Slot<'_>) -> String {
        slot.form("PATH")
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        let mut grant = answer.grant(answer.path());
        if answer.is_wasi_only {
            let mount = match answer.earlier {
                0 => "/data".into(),
                earlier => format!("/data{}", earlier + 1),
            };
            grant.insert("mount".into(), mount.into());
        }
        grant
    }

    fn fences_others(&self, grant: &GrantTable) -> bool {
        grant.contains_key("deny") || grant.contains_key("read_only")
    }

    fn flag(&self) -> Option<&dyn Flag> {
        Some(&DirFlag)
    }
}

/// `--dir`, which offers the file tools.
struct DirFlag;

impl Flag for DirFlag {
    fn name(&self) -> &'static str {
        "dir"
    }

    fn plugin(&self) -> &'static str {
        "files"
    }

    /// With no prefix and with `compat`, the tools have the reference filesystem server's names.
    fn toml(&self, args: &FlagArgs) -> Result<String, String> {
        let mut grants = Vec::new();
        for dir in &args.dirs {
            let mut grant = args.read_only(dir);
            if dir.ends_with(":rw") {
                grant.insert("access".into(), vec!["read", "write"].into());
            }
            grants.push(grant);
        }
        let grants = json!({ "workspace": grants });
        let files =
            json!({ "source": "builtin:files", "prefix": "", "compat": true, "grants": grants });
        toml::to_string(&json!({ "plugins": { self.plugin(): files } }))
            .map_err(|error| error.to_string())
    }
}
