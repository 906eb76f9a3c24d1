//! What the host says for a program that has no manifest or tool list of its own.

use std::sync::Arc;

use haft_commands::{FileView, normalize};
use haft_sandbox::{Grant, Plain, Program, Runtime};
use haft_types::{ToolError, is_within, text::clip};
use serde_json::json;

use crate::{
    Grants, Manifest, PluginSpec, Slot,
    manifest::{Declared, Use},
};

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
pub(crate) fn guessed_manifest(runtime: &Runtime, name: &str, program: &Program) -> Manifest {
    let [imports, _] = program.interfaces();
    let imported = runtime
        .wasi_kinds()
        .filter(|(_, wasi)| imports.iter().any(|import| import.starts_with(wasi.import)));
    let slots = imported.map(|(kind, wasi)| {
        let import = wasi.import.trim_end_matches('/');
        slot(wasi.slot, kind, wasi.rights, format!("It imports {import}, which it may never use."))
    });
    manifest(name, slots.collect())
}

/// Its slots are whatever the operator granted.
pub(crate) fn granted_manifest(runtime: &Runtime, spec: &PluginSpec) -> Result<Manifest, String> {
    let mut slots = Vec::new();
    for (name, grant) in
        spec.grants.iter().flat_map(|(name, grants)| grants.iter().map(move |grant| (name, grant)))
    {
        let Some((kind, wasi)) = runtime.wasi_kinds().find(|(kind, _)| *kind == grant.kind())
        else {
            let usable: Vec<_> =
                runtime.wasi_kinds().map(|(kind, _)| format!("`{kind}`")).collect();
            return Err(format!(
                "it knows only WASI, so it can't use a `{}` grant. Give it one of these: {}",
                grant.kind(),
                usable.join(", ")
            ));
        };
        if wasi.needs_mount && mount_of(grant).is_none() {
            return Err(format!(
                "it knows only WASI, so it sees a directory only where that is mounted. Add mount \
                 = \"/data\" to `grants.{name}`"
            ));
        }
        if slots.iter().all(|slot: &Slot| slot.name != *name) {
            slots.push(slot(name, kind, wasi.rights, String::new()));
        }
    }
    Ok(manifest(&spec.name, slots))
}

fn mount_of(grant: &Arc<dyn Grant>) -> Option<String> {
    grant.clone().wasi()?.mount().map(String::from)
}

/// Every right that was granted, except `write` on the kinds that are `read_only`.
fn uses(manifest: &Manifest, read_only: &[&str]) -> Vec<Use> {
    let each = manifest.slots.iter().flat_map(|slot| {
        let is_read_only = read_only.contains(&&*slot.kind);
        let rights = slot.rights.iter().filter(move |right| !is_read_only || *right != "write");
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
        uses: uses(manifest, &[]),
        ..Declared::default()
    });
    each.collect()
}

pub(crate) fn commands(
    runtime: &Runtime,
    spec: &PluginSpec,
    manifest: &Manifest,
) -> Result<Vec<Declared>, String> {
    if spec.commands.is_empty() {
        return Err(format!(
            "it is a WASI command, and has a tool for each command that you declare. Add \
             [plugins.{}.commands.run] with a `description` and an `argv`",
            spec.name
        ));
    }
    let mounts = Mounts::of(&spec.grants);
    let mounted: Vec<_> =
        runtime.wasi_kinds().filter(|(_, wasi)| wasi.needs_mount).map(|(kind, _)| kind).collect();
    let each = spec.commands.iter().map(|command| Declared {
        name: command.name.clone(),
        description: command.description(),
        input_schema: command.schema(&mounts),
        uses: uses(manifest, if command.writable { &[] } else { &mounted }),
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
        let mounted = || grants.values().flatten().filter(|grant| mount_of(grant).is_some());
        Self {
            targets: mounted().filter_map(mount_of).collect(),
            writable: mounted().any(|grant| grant.allows("write")),
        }
    }
}

impl FileView for Mounts {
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
