//! `haft check`

mod roles;
mod workflows;

use haft_dispatch::{Plugin, Powers, Registry, Withheld};
use serde::Serialize;

use crate::{
    config::{Config, Locations},
    failure::{Failure, Result},
    host, print, signals, state,
};

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    state: String,
    plugins: Vec<PluginReport>,
    findings: Vec<haft_sandbox::Finding>,
    roles: Vec<Powers>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct PluginReport {
    name: String,
    version: String,
    digest: String,
    grants: Vec<[String; 2]>,
    tools: Vec<String>,
    /// Each with the reason.
    withheld: Vec<[String; 2]>,
}

pub async fn run(config: &Config, only_role: Option<&str>, afresh: bool, json: bool) -> Result {
    let mut report = Report { state: Locations::of(config)?.describe(), ..Report::default() };
    let store = match state::open(config).await {
        Ok(store) => Some(store),
        Err(failure) => {
            report.errors.push(failure.into_text().trim_start_matches("error: ").into());
            None
        }
    };
    report.errors.extend(config.options.http.check().await.err());
    if let Some(store) = &store
        && let Some(auth) = host::authenticator(config, store)?
    {
        report.findings.extend(auth.probe().await.into_iter().map(describe_issuer));
    }
    let running = store.as_ref().map(|store| (store, host::Purpose::Serving));
    let registry = host::load_registry(config, running).await?;
    report.errors.extend(
        registry
            .broken
            .iter()
            .map(|broken| format!("the plugin `{}` is left out: {}", broken.name, broken.reason)),
    );
    report.errors.extend(registry.check_schemas());
    report.errors.extend(host::idle_guards(&registry));
    let stop = signals::stop();
    for capability in &registry.capabilities {
        capability.tidy().await;
        let findings = stop.run_until_cancelled(capability.prepare(afresh)).await;
        capability.shut_down().await;
        report
            .findings
            .extend(findings.ok_or_else(|| Failure::failed("the check was interrupted."))?);
    }
    for finding in &report.findings {
        // A profile that can't be used also keeps its plugin from loading, which is already listed.
        let is_new =
            |error: &&String| registry.broken.iter().all(|broken| broken.reason != **error);
        report.errors.extend(
            finding
                .errors
                .iter()
                .filter(is_new)
                .map(|error| format!("{}: {error}", finding.subject)),
        );
    }
    workflows::check(config, &registry, store.as_ref(), &mut report).await?;
    report.ok = report.errors.is_empty();

    report.plugins =
        registry.plugins.iter().map(|plugin| describe_plugin(&registry, plugin)).collect();
    // With authentication, every caller over HTTP has a role.
    let no_role = config.options.auth.is_none().then_some(None);
    let names = no_role.into_iter().chain(registry.roles.keys().cloned().map(Some));
    report.roles = names
        .filter(|name| only_role.is_none() || name.as_deref() == only_role)
        .map(|name| Powers::of(&registry, name))
        .collect();
    report.warnings.extend(warnings(config, &registry, &report)?);

    if json {
        print::json(&report)
    } else {
        show(&report)
    }
    if report.ok { Ok(()) } else { Err(Failure::shown()) }
}

fn describe_issuer(
    (url, keys): (&str, std::result::Result<usize, String>),
) -> haft_sandbox::Finding {
    let (facts, errors) = match keys {
        Ok(0) => (Vec::new(), vec!["it publishes no key that Haft can verify with".into()]),
        Ok(keys) => (vec![["keys".into(), keys.to_string()]], Vec::new()),
        Err(why) => (Vec::new(), vec![why]),
    };
    haft_sandbox::Finding { subject: format!("Issuer {url}"), facts, errors }
}

fn describe_plugin(registry: &Registry, plugin: &Plugin) -> PluginReport {
    let (mut tools, mut withheld) = (Vec::new(), Vec::new());
    for tool in registry.tools().iter().filter(|tool| tool.plugin() == plugin.name) {
        match &tool.withheld {
            None => tools.push(tool.name.clone()),
            Some(Withheld::Hidden) => withheld.push([tool.name.clone(), "hidden".into()]),
            Some(Withheld::Compat) => {
                withheld.push([tool.name.clone(), "needs compat = true".into()])
            }
            Some(Withheld::Ungranted(needed)) => {
                withheld.push([tool.name.clone(), format!("needs {needed}")])
            }
        }
    }
    let grants = plugin
        .grants
        .iter()
        .flat_map(|(slot, grants)| grants.iter().map(|grant| [slot.clone(), grant.summary()]))
        .collect();
    PluginReport {
        name: plugin.name.clone(),
        version: plugin.manifest.version.clone(),
        digest: plugin.digest.to_string(),
        grants,
        tools,
        withheld,
    }
}

fn warnings(config: &Config, registry: &Registry, report: &Report) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if registry.plugins.is_empty() && registry.broken.is_empty() {
        warnings
            .push("there are no plugins, so there are no tools. Add a [plugins.NAME] table".into());
    }
    for table in host::plugin_tables(config)? {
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
        for (other, stricter) in grants.iter().filter(|(other, _)| other != plugin) {
            let open = grant.undercuts(&***stricter);
            warnings.extend(open.map(|open| {
                format!(
                    "the plugin `{plugin}` can reach what `{other}` is denied: {open}. Deny it \
                     there too"
                )
            }));
        }
    }
    let any_role_restricted = registry.roles.values().any(|role| !role.restrictions.is_empty());
    for (other, guarded) in
        grants.iter().filter(|(_, grant)| any_role_restricted || grant.restrictions().is_some())
    {
        let files: std::collections::BTreeSet<_> =
            guarded.data_files().iter().flat_map(|file| file.canonicalize()).collect();
        for (plugin, grant) in &grants {
            warnings.extend(files.iter().find(|file| grant.opens(file)).map(|file| {
                format!(
                    "the plugin `{plugin}` can read {} whole, while `{other}` serves it with a \
                     scope or masks. Deny it there",
                    file.display()
                )
            }));
        }
    }
    let columns: Vec<_> = grants.iter().flat_map(|(_, grant)| grant.columns()).collect();
    let restrictions = registry
        .roles
        .values()
        .map(|role| &*role.restrictions)
        .chain(grants.iter().filter_map(|(_, grant)| grant.restrictions()));
    warnings.extend(
        restrictions.flat_map(|each| each.masks.keys()).filter_map(|mask| misspelt(mask, &columns)),
    );
    let ids: Vec<_> = registry.tools().iter().map(|tool| tool.id.as_str()).collect();
    let mailboxes =
        registry.sight_of(&haft_types::Caller::local(None)).unwrap_or_default().mailboxes;
    for (name, role) in &registry.roles {
        warnings.extend(role.console.mailboxes.difference(&mailboxes).map(|mailbox| {
            format!(
                "in the role `{name}`, `console.mailboxes` has `{mailbox}`, and no tool has a \
                 mailbox of that name"
            )
        }));
        warnings.extend(
            role.unmatched(&ids)
                .map(|glob| format!("in the role `{name}`, `{glob}` matches no tool")),
        );
    }
    if config.options.auth.is_some() && registry.roles.is_empty() {
        warnings
            .push("each token needs a role, and there is none. Add a [roles.NAME] table".into());
    }
    warnings.extend(report.roles.iter().flat_map(|role| roles::warnings(role, registry)));
    Ok(warnings)
}

/// A mask that names nothing hides nothing. It may be for a column that isn't in use yet, so only a near miss counts.
fn misspelt(mask: &str, columns: &[String]) -> Option<String> {
    let plain = haft_data::plain_name(mask);
    let columns = || columns.iter().map(String::as_str);
    let within =
        columns().find(|column| column.len() > 3 && plain.split('_').any(|word| word == *column));
    let near = within
        .or(haft_types::text::nearest(&plain, columns()))
        .filter(|_| mask != "*" && columns().all(|column| column != plain))?;
    Some(format!(
        "no metric or statement names `{mask}`, so its mask may hide nothing. Did you mean \
         `{near}`?"
    ))
}

fn show(report: &Report) {
    print::line(format!("State: {}", report.state));
    for plugin in &report.plugins {
        let (version, digest) = (
            haft_types::text::one_line(&plugin.version),
            haft_types::text::prefix(&plugin.digest, 19),
        );
        print::line(format!(
            "\nPlugin {} ({version}{}{digest}): {}",
            plugin.name,
            if version.is_empty() { "" } else { ", " },
            print::count(plugin.tools.len(), "tool")
        ));
        let withheld = plugin
            .withheld
            .iter()
            .map(|[tool, why]| ["not offered".into(), format!("{tool}: {why}")]);
        print::table("  ", plugin.grants.iter().cloned().chain(withheld));
    }
    for finding in report.findings.iter().filter(|finding| !finding.facts.is_empty()) {
        print::line(format!("\n{}", finding.subject));
        print::table("  ", finding.facts.iter().cloned());
    }
    print::line("");
    report.roles.iter().for_each(roles::show);
    print::line("");
    for (level, lines) in [("warning", &report.warnings), ("error", &report.errors)] {
        lines.iter().for_each(|line| print::line(format!("{level}: {line}")));
    }
    print::line(if report.ok {
        "The config is ready to serve.".into()
    } else {
        format!("The check failed, with {}.", print::count(report.errors.len(), "error"))
    });
}
