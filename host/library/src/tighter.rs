//! The tighter config that would have allowed all the calls in the audit log.

use haft_capability::Provider;
use haft_dispatch::{GrantUse, Plugin, Registry, Usage};
use haft_sandbox::{SlotAccess, Subject};
use serde::Serialize;

use crate::{Config, Result, config::PluginTable, load_registry};

/// What could change in one plugin's table.
#[derive(Serialize)]
pub struct Tighter {
    pub plugin: String,
    /// Whether any of its tools was called. If not, the whole plugin could go.
    pub was_called: bool,
    pub slots: Vec<TighterSlot>,
}

#[derive(Serialize)]
pub struct TighterSlot {
    pub slot: String,
    /// The grants that it would keep, each with only the rights that were needed.
    pub grants: Vec<toml::Table>,
}

/// One entry for each plugin that has more than it needed. A change is only suggested if the
/// config still loads with it, and still offers each tool that was called.
pub async fn tighter_config(
    config: &Config,
    registry: &Registry,
    usage: &Usage,
) -> Result<Vec<Tighter>> {
    let (changed, mut all): (Vec<_>, Vec<_>) =
        candidates(config, registry, usage)?.into_iter().partition(|tighter| tighter.was_called);
    let all_work = changed.is_empty() || works(config, registry, usage, &changed).await;
    for tighter in changed {
        if all_work || works(config, registry, usage, std::slice::from_ref(&tighter)).await {
            all.push(tighter);
        }
    }
    Ok(all)
}

/// A plugin's settings may name a grant, and a grant's keys may need one of its rights.
async fn works(config: &Config, now: &Registry, usage: &Usage, changes: &[Tighter]) -> bool {
    let mut documents = config.documents.iter();
    let Some(file) = documents.find(|document| document.path.is_some()) else { return true };
    let Ok(mut root) = file.text.parse::<toml::Table>() else { return false };
    for Tighter { plugin, slots, .. } in changes {
        let table = root.get_mut("plugins").and_then(|all| all.get_mut(plugin)?.get_mut("grants"));
        let Some(table) = table.and_then(toml::Value::as_table_mut) else { continue };
        for TighterSlot { slot, grants } in slots {
            match grants.is_empty() {
                true => table.remove(slot),
                false => table.insert(slot.clone(), grants.clone().into()),
            };
        }
    }
    let path = file.path.clone().unwrap_or_default();
    let builder = config.builder.clone().config_text(path, root.to_string());
    let Ok(config) = builder.load() else { return false };
    let Ok(then) = load_registry(&config, None).await else { return false };
    then.shut_down().await;
    let offers = |registry: &Registry, id: &str| {
        registry.tools().iter().any(|tool| tool.id == id && tool.withheld.is_none())
    };
    usage.tools.keys().all(|id| offers(&then, id) || !offers(now, id))
}

fn candidates(config: &Config, registry: &Registry, usage: &Usage) -> Result<Vec<Tighter>> {
    let mut all = Vec::new();
    for table in config.plugin_tables()? {
        let Some(plugin) = registry.plugins.iter().find(|plugin| plugin.name == table.name) else {
            continue;
        };
        let was_called = usage.tools.keys().any(|id| id.split('.').next() == Some(&plugin.name));
        let slots = tighter_slots(config, registry, usage, plugin, &table);
        // One that nobody called still stays if a grant of its own fences others.
        let can_go =
            slots.iter().filter(|slot| slot.grants.is_empty()).count() == plugin.grants.len();
        if !slots.is_empty() && (was_called || can_go) {
            all.push(Tighter { plugin: plugin.name.clone(), was_called, slots });
        }
    }
    Ok(all)
}

fn tighter_slots(
    config: &Config,
    registry: &Registry,
    usage: &Usage,
    plugin: &Plugin,
    table: &PluginTable<'_>,
) -> Vec<TighterSlot> {
    let mut slots = Vec::new();
    for slot in &plugin.manifest.slots {
        let mut providers = config.providers().iter();
        let Some(provider) = providers.find(|it| it.kinds().contains(&&*slot.kind)) else {
            continue;
        };
        let written = table.grant_tables(&slot.name);
        let uses = usage.of_slot(registry, plugin, slot);
        let each = written.iter().zip(&uses);
        let grants: Vec<_> =
            each.filter_map(|(grant, used)| tighten(provider, grant, used, &uses)).collect();
        if grants != written {
            slots.push(TighterSlot { slot: slot.name.clone(), grants });
        }
    }
    slots
}

/// `None` if the grant can go.
fn tighten(
    provider: &dyn Provider,
    written: &toml::Table,
    used: &GrantUse,
    all: &[GrantUse],
) -> Option<toml::Table> {
    // What it covers would otherwise fall to a wider grant, which may allow more.
    let is_covered = all.iter().any(|other| other.is_needed && covers(other, used));
    if !used.is_needed && !is_covered && !provider.fences_others(written) {
        return None;
    }
    let needed = used.rights.iter().filter(|right| right.is_needed());
    let mut grant = written.clone();
    provider.narrow(&mut grant, &needed.map(|right| &*right.right).collect::<Vec<_>>());
    // A grant must give something.
    let is_emptied = |(key, value): (&String, &toml::Value)| {
        value.as_array().is_some_and(Vec::is_empty) && written.get(key) != Some(value)
    };
    Some(if grant.iter().any(is_emptied) { written.clone() } else { grant })
}

fn covers(outer: &GrantUse, inner: &GrantUse) -> bool {
    let no_rights = SlotAccess::new(String::new(), Vec::new(), Vec::new());
    match [outer, inner].map(|it| it.grant.reach(&no_rights).subject) {
        [Some(Subject::Files(outer)), Some(Subject::Files(inner))] => inner.starts_with(outer),
        [outer, inner] => outer.is_some() && outer == inner,
    }
}
