//! The tighter config that would have allowed all the calls in the audit log.

use haft_capability::Provider;
use haft_dispatch::{GrantUse, Plugin, Registry, Usage};
use haft_sandbox::{SlotAccess, Subject};
use serde::Serialize;

use crate::{Config, Result, config::PluginTable, idle_guards, load_registry};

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
    /// Whether the first of them is unused, and stays only as the default.
    pub keeps_default: bool,
}

/// One entry for each plugin that has more than it needed. A change is only suggested if the
/// config still passes its checks with it, and still offers each tool that was called.
pub async fn tighter_config(
    config: &Config,
    registry: &Registry,
    usage: &Usage,
) -> Result<Vec<Tighter>> {
    let wanted = candidates(config, registry, usage)?;
    if wanted.is_empty() || works(config, registry, usage, &wanted).await {
        return Ok(wanted);
    }
    let mut accepted = Vec::new();
    for tighter in wanted {
        accepted.push(tighter);
        if !works(config, registry, usage, &accepted).await {
            accepted.pop();
        }
    }
    Ok(accepted)
}

/// How many things `haft check` would find wrong with the roles and the workflows.
async fn mistakes(config: &Config, registry: &Registry) -> usize {
    let of_workflows = config.workflows.entries.iter().map(|(name, entry)| {
        haft_workflow::problems(&entry.plan, registry.tools_for(&entry.caller(name))).len()
    });
    of_workflows.sum::<usize>() + registry.broken.len() + idle_guards(registry).await.len()
}

/// A role or a workflow may name a plugin, its settings a grant, and a grant's keys one of its rights.
async fn works(config: &Config, now: &Registry, usage: &Usage, changes: &[Tighter]) -> bool {
    let mut documents = config.documents.iter();
    let Some(file) = documents.find(|document| document.path.is_some()) else { return true };
    let Ok(mut root) = file.text.parse::<toml::Table>() else { return false };
    for Tighter { plugin, was_called, slots } in changes {
        let Some(plugins) = root.get_mut("plugins").and_then(toml::Value::as_table_mut) else {
            break;
        };
        if !was_called {
            plugins.remove(plugin);
        }
        let table = plugins.get_mut(plugin).and_then(|table| table.get_mut("grants"));
        let Some(table) = table.and_then(toml::Value::as_table_mut) else { continue };
        for TighterSlot { slot, grants, .. } in slots {
            match grants.is_empty() {
                true => table.remove(slot),
                false => table.insert(slot.clone(), grants.clone().into()),
            };
        }
    }
    let path = file.path.clone().unwrap_or_default();
    let builder = config.builder.clone().config_text(path, root.to_string());
    let Ok(tighter) = builder.load() else { return false };
    let Ok(then) = load_registry(&tighter, None).await else { return false };
    let is_sound = mistakes(&tighter, &then).await <= mistakes(config, now).await;
    then.shut_down().await;
    let offers = |registry: &Registry, id: &str| {
        registry.tools().iter().any(|tool| tool.id == id && tool.withheld.is_none())
    };
    is_sound && usage.tools.keys().all(|id| offers(&then, id) || !offers(now, id))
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
        // The first is where relative paths start, or the channel that is taken if none is named.
        let keeps_default =
            uses.iter().any(|used| used.is_needed) && uses.first().is_some_and(|it| !it.is_needed);
        let stays = |(at, used): &(usize, &GrantUse)| {
            used.is_needed || (keeps_default && *at == 0) || provider.fences_others(&written[*at])
        };
        let kept: Vec<_> = uses.iter().enumerate().filter(stays).map(|(_, used)| used).collect();
        let mut grants = Vec::new();
        for ((at, used), table) in uses.iter().enumerate().zip(&written) {
            // What it no longer covered would fall to the wider grant, whose rules may be looser.
            if kept.iter().any(|other| !std::ptr::eq(*other, used) && covers(other, used)) {
                grants.push(table.clone());
            } else if stays(&(at, used)) {
                grants.push(narrow(provider, table, used));
            }
        }
        if grants != written {
            slots.push(TighterSlot { slot: slot.name.clone(), grants, keeps_default });
        }
    }
    slots
}

fn narrow(provider: &dyn Provider, written: &toml::Table, used: &GrantUse) -> toml::Table {
    let needed = used.rights.iter().filter(|right| right.is_needed());
    let mut grant = written.clone();
    provider.narrow(&mut grant, &needed.map(|right| &*right.right).collect::<Vec<_>>());
    // A grant must give something.
    let is_emptied = |(key, value): (&String, &toml::Value)| {
        value.as_array().is_some_and(Vec::is_empty) && written.get(key) != Some(value)
    };
    if grant.iter().any(is_emptied) { written.clone() } else { grant }
}

/// Whether `outer` may reach what `inner` does. A URL's grant is named by that URL.
fn covers(outer: &GrantUse, inner: &GrantUse) -> bool {
    let no_rights = SlotAccess::new(String::new(), Vec::new(), Vec::new());
    let reach = outer.grant.reach(&no_rights);
    match (reach.subject, inner.grant.reach(&no_rights).subject) {
        _ if reach.has_many_backends => true,
        (Some(Subject::Files(outer)), Some(Subject::Files(inner))) => inner.starts_with(outer),
        (Some(Subject::Named(outer)), Some(Subject::Named(inner))) => {
            inner.strip_prefix(&outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        }
        _ => false,
    }
}
