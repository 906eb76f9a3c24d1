//! What the host says for a program that has no manifest or tool list of its own.

use std::{collections::BTreeMap, sync::Arc};

use haft_commands::{Place, normalize};
use haft_sandbox::{Grant, Plain, Program};
use haft_types::{ToolError, is_within, text::clip};
use serde_json::json;

use crate::{
    Manifest, PluginSpec, Slot,
    manifest::{Declared, Use},
};

type Grants = BTreeMap<String, Vec<Arc<dyn Grant>>>;

/// The kinds that WASI reaches: the interface, a usual name for the slot, and its rights.
const KINDS: [(&str, &str, &str, &[&str]); 3] = [
    ("dir", "wasi:filesystem/", "files", &["read", "write"]),
    ("http", "wasi:http/", "web", &["read", "write"]),
    ("tcp", "wasi:sockets/tcp", "sockets", &["connect"]),
];

fn slot(name: &str, kind: &str, rights: &[&str], reason: String) -> Slot {
    let rights = rights.iter().map(|right| right.to_string()).collect();
    Slot { name: name.into(), kind: kind.into(), rights, many: true, reason }
}

fn manifest(name: &str, slots: Vec<Slot>) -> Manifest {
    let settings = Some(json!({ "type": "object" }));
    Manifest {
        name: name.into(),
        version: String::new(),
        description: String::new(),
        slots,
        settings,
        offers: Vec::new(),
    }
}

/// What it could use, to go by its imports.
pub(crate) fn guessed_manifest(name: &str, program: &Program) -> Manifest {
    let [imports, _] = program.interfaces();
    let imported = KINDS
        .iter()
        .filter(|(_, interface, ..)| imports.iter().any(|import| import.starts_with(interface)));
    let reason = |interface: &str| {
        format!("It imports {}, which it may never use.", interface.trim_end_matches('/'))
    };
    manifest(
        name,
        imported
            .map(|(kind, interface, name, rights)| slot(name, kind, rights, reason(interface)))
            .collect(),
    )
}

/// Its slots are whatever the operator granted.
pub(crate) fn granted_manifest(spec: &PluginSpec) -> Result<Manifest, String> {
    let mut slots = Vec::new();
    for (name, grant) in
        spec.grants.iter().flat_map(|(name, grants)| grants.iter().map(move |grant| (name, grant)))
    {
        let Some((kind, .., rights)) = KINDS.iter().find(|(kind, ..)| *kind == grant.kind()) else {
            return Err(format!(
                "it knows only WASI, so it can't use a `{}` grant. Give it `dir`, `http` or `tcp` \
                 grants",
                grant.kind()
            ));
        };
        if *kind == "dir" && !grant.is_ambient() {
            return Err(format!(
                "it knows only WASI, so it sees a directory only where that is mounted. Add mount \
                 = \"/data\" to `grants.{name}`"
            ));
        }
        if slots.iter().all(|slot: &Slot| slot.name != *name) {
            slots.push(slot(name, kind, rights, String::new()));
        }
    }
    Ok(manifest(&spec.name, slots))
}

/// Every right that was granted. A directory's `write` is left out unless `writes_files`.
fn uses(manifest: &Manifest, writes_files: bool) -> Vec<Use> {
    let each = manifest.slots.iter().flat_map(|slot| {
        let rights = slot
            .rights
            .iter()
            .filter(move |right| writes_files || slot.kind != "dir" || *right != "write");
        rights.map(|right| Use {
            slot: slot.name.clone(),
            rights: vec![right.clone()],
            items: Vec::new(),
            optional: true,
        })
    });
    each.collect()
}

pub(crate) fn functions(plain: &Plain, manifest: &Manifest) -> Vec<Declared> {
    let each = plain.functions.iter().map(|function| Declared {
        name: function.name.clone(),
        description: function
            .description
            .clone()
            .unwrap_or_else(|| format!("Call the function `{}`.", function.name)),
        input_schema: function.input_schema(),
        output_schema: function.output_schema(),
        uses: uses(manifest, true),
        ..Declared::default()
    });
    each.collect()
}

pub(crate) fn commands(spec: &PluginSpec, manifest: &Manifest) -> Result<Vec<Declared>, String> {
    if spec.commands.is_empty() {
        return Err(format!(
            "it is a WASI command, and has a tool for each command that you declare. Add \
             [plugins.{}.commands.run] with a `description` and an `argv`",
            spec.name
        ));
    }
    let mounts = Mounts::of(&spec.grants);
    let each = spec.commands.iter().map(|command| Declared {
        name: command.name.clone(),
        description: command.description(),
        input_schema: command.schema(&mounts),
        uses: uses(manifest, command.writable),
        ..Declared::default()
    });
    Ok(each.collect())
}

/// Where a WASI command sees its directories.
pub struct Mounts {
    targets: Vec<String>,
    writable: bool,
}

impl Mounts {
    pub fn of(grants: &Grants) -> Self {
        let mounted = || grants.values().flatten().filter(|grant| grant.kind() == "dir");
        Self {
            targets: mounted()
                .filter_map(|grant| Some(grant.describe()["mount"].as_str()?.into()))
                .collect(),
            writable: mounted().any(|grant| grant.allows("write")),
        }
    }
}

impl Place for Mounts {
    fn workdir(&self) -> &str {
        self.targets.first().map_or("/", String::as_str)
    }

    fn has_writable_mount(&self) -> bool {
        self.writable
    }

    /// Always absolute, as WASI has no working directory. The preopen itself keeps links inside.
    fn path_argument(&self, asked: &str) -> Result<String, ToolError> {
        let start = if asked.starts_with('/') { "" } else { self.workdir() };
        let path = normalize(&format!("{start}/{asked}"));
        if self.targets.iter().any(|target| is_within(&path, target)) {
            return Ok(path);
        }
        Err(ToolError::denied(format!(
            "`{}` leads outside the command's mounts. Use a path inside {}.",
            clip(asked, 200),
            self.workdir()
        )))
    }
}
