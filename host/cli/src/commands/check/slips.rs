//! What a config allows, but was likely not meant to.

use haft_dispatch::{Plugin, Registry};

use super::{Report, RoleReport, roles};
use crate::{config::Config, failure::Result};

pub(super) fn warnings(
    config: &Config,
    registry: &Registry,
    report: &Report,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if registry.plugins.is_empty() && registry.broken.is_empty() {
        warnings
            .push("there are no plugins, so there are no tools. Add a [plugins.NAME] table".into());
    }
    for table in config.plugin_tables()? {
        warnings.extend(
            table.settings.exposed().map(|secret| {
                format!("the plugin `{}` is given the secret `{secret}`", table.name)
            }),
        );
    }
    for plugin in &registry.plugins {
        warnings.extend(
            plugin
                .warnings
                .iter()
                .map(|warning| format!("in the plugin `{}`, {warning}", plugin.name)),
        );
    }
    for plugin in report.plugins.iter().filter(|plugin| plugin.tools.is_empty()) {
        warnings.push(format!(
            "the plugin `{}` offers no tools. See what they need, above",
            plugin.name
        ));
    }
    let grants: Vec<_> = registry
        .plugins
        .iter()
        .flat_map(|plugin| plugin.grants.values().flatten().map(|grant| (&plugin.name, grant)))
        .collect();
    for (plugin, grant) in &grants {
        let Some(checks) = (*grant).clone().checks() else { continue };
        for (other, stricter) in grants.iter().filter(|(other, _)| other != plugin) {
            let open = checks.undercuts(&***stricter);
            warnings.extend(open.map(|open| {
                format!(
                    "the plugin `{plugin}` can reach what `{other}` is denied: {open}. Deny it \
                     there too"
                )
            }));
        }
    }
    let ids: Vec<_> = registry.tools().iter().map(|tool| tool.id.as_str()).collect();
    warnings.extend(registry.idle_console_assets());
    for (name, role) in &registry.roles {
        warnings.extend(
            role.unmatched(&ids)
                .map(|glob| format!("in the role `{name}`, `{glob}` matches no tool")),
        );
        warnings.extend(role.idle_listings(&ids).map(|glob| {
            format!("in the role `{name}`, `{glob}` in `listed` matches none of the role's `tools`")
        }));
    }
    for script in registry.tools().iter().filter(|tool| tool.calls_tools()) {
        if !registry.tools().iter().any(|tool| script.may_call(tool)) {
            warnings.push(format!(
                "`{}` is granted no tool that it could call. Correct the globs in its `tools` grant",
                script.id
            ));
        }
    }
    if config.options.auth.is_some() && registry.roles.is_empty() {
        warnings
            .push("each token needs a role, and there is none. Add a [roles.NAME] table".into());
    }
    warnings.extend(report.roles.iter().flat_map(|role| roles::warnings(role, registry)));
    Ok(warnings)
}

/// The metrics and statements that a caller's scope or masks keep it from, though it has the tools.
pub(super) async fn refusals(registry: &Registry, report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    for RoleReport { powers, .. } in &report.roles {
        let who = roles::who(powers);
        let tools = || powers.reads.iter().chain(&powers.writes);
        let role = powers.name.as_ref().and_then(|name| registry.roles.get(name));
        let restrictions = role.map(|role| role.restrictions.clone()).unwrap_or_default();
        let is_used =
            |plugin: &&Plugin| tools().any(|id| id.split('.').next() == Some(&plugin.name));
        let grants: Vec<_> = registry
            .plugins
            .iter()
            .filter(is_used)
            .flat_map(|plugin| plugin.grants.values().flatten())
            .collect();
        for checks in grants.into_iter().filter_map(|grant| grant.clone().checks()) {
            let refusals = checks.refusals(&restrictions).await;
            for warning in refusals.iter().map(|why| format!("{who} will be told: {why}")) {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
    }
    warnings
}
