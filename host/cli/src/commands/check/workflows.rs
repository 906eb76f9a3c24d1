//! Whether each workflow could run, and whether anything runs its trigger.

use haft_dispatch::Registry;
use haft_sandbox::Finding;
use haft_store::Store;

use super::Report;
use crate::{config::Config, failure::Result, print, state};

pub(super) async fn check(
    config: &Config,
    registry: &Registry,
    store: Option<&Store>,
    report: &mut Report,
) -> Result {
    for (name, entry) in &config.workflows.entries {
        // One with no trigger has no role, and so every tool.
        let caller = entry.caller(name);
        let subject = format!("Workflow {name}");
        let mistakes = haft_workflow::problems(&entry.plan, registry.tools_for(&caller));
        report.errors.extend(mistakes.iter().map(|mistake| format!("{subject}: {mistake}")));
        let steps = ["has".into(), print::count(entry.plan.definition.step_count(), "step")];
        let trigger = entry.trigger.as_ref().map(|trigger| {
            ["runs".into(), format!("{trigger}, as {}", caller.role.as_deref().unwrap_or_default())]
        });
        report.findings.push(Finding {
            subject,
            facts: [steps].into_iter().chain(trigger).collect(),
            errors: Vec::new(),
        });
    }
    if let Some(store) = store {
        report.warnings.extend(
            haft_workflow::triggers::warnings(
                store,
                &state::deployment(config)?.realm,
                &config.workflows,
            )
            .await?,
        );
    }
    Ok(())
}
