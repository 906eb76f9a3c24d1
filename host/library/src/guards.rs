//! Finds the rules in a config that are meant to guard something, and match nothing.

use haft_dispatch::Registry;

use crate::{Error, Result};

/// Describes each of a role's `approval`, `arguments` and `masks` that matches nothing. A typo in one
/// leaves open what it was meant to guard.
pub async fn idle_guards(registry: &Registry) -> Vec<String> {
    let ids: Vec<_> = registry.tools().iter().map(|tool| tool.id.as_str()).collect();
    // The tools of a plugin that didn't load aren't known, and can't be called.
    let is_moot = |glob: &str| {
        registry
            .broken
            .iter()
            .any(|broken| glob.starts_with('*') || glob.split('.').next() == Some(&broken.name))
    };
    let each = registry
        .roles
        .iter()
        .flat_map(|(name, role)| role.idle_guards(&ids).map(move |glob| (name, glob)));
    let mut mistakes: Vec<_> = each
        .filter(|(_, glob)| !is_moot(glob))
        .map(|(name, glob)| {
            format!(
                "in the role `{name}`, `{glob}` matches no tool, so it guards nothing. Correct it"
            )
        })
        .collect();
    mistakes.extend(registry.unknown_console_keys());
    let of_roles = registry
        .roles
        .iter()
        .map(|(name, role)| (format!("role `{name}`"), (*role.restrictions).clone()));
    let of_grants = registry.plugins.iter().flat_map(|plugin| {
        let checks = plugin.grants.values().flatten().filter_map(|grant| grant.clone().checks());
        let restrictions = checks.filter_map(|checks| checks.restrictions().cloned());
        restrictions.map(|each| (format!("plugin `{}`", plugin.name), each))
    });
    for (owner, restrictions) in of_roles.chain(of_grants).collect::<Vec<_>>() {
        for key in restrictions.masks.keys() {
            for capability in registry.capabilities.iter() {
                let why = capability.idle_mask(key).await;
                mistakes.extend(why.map(|why| format!("in the {owner}, {why}")));
            }
        }
    }
    mistakes
}

pub(crate) async fn refuse_idle_guards(registry: &Registry) -> Result {
    idle_guards(registry).await.first().map_or(Ok(()), |mistake| {
        Err(Error::invalid(format!(
            "{mistake}{}",
            if mistake.ends_with(['.', '?']) { "" } else { "." }
        )))
    })
}
