//! What `haft check` says of triggers.

use haft_store::{Store, StoreError};
use haft_types::time::instant;

use super::SIGN_OF_LIFE;
use crate::{
    Catalog,
    store::{RunFilter, RunSearch, TriggerStore},
};

/// How long `haft check` speaks of a missed tick.
const LATELY_MS: i64 = 7 * 86_400_000;

/// Triggers that nothing runs, that fail, or that have missed ticks.
pub async fn warnings(
    store: &Store,
    realm: &str,
    catalog: &Catalog,
) -> Result<Vec<String>, StoreError> {
    let now = store.now().await?;
    let rows = store.triggers(realm).await?;
    let mut warnings = Vec::new();
    for (name, trigger) in
        catalog.entries.iter().filter_map(|(name, entry)| Some((name, entry.trigger.as_ref()?)))
    {
        let row = rows.iter().find(|row| row.workflow == *name);
        if row.is_none_or(|row| (now - row.seen_at).abs() > 3 * SIGN_OF_LIFE.as_millis() as i64) {
            let overdue = row
                .filter(|_| trigger.source.is_none())
                .map_or(0, |row| trigger.schedule.count(row.due_at, now));
            let overdue = if overdue > 0 {
                format!(", and {overdue} of its ticks have passed")
            } else {
                String::new()
            };
            warnings.push(format!(
                "nothing runs the trigger of the workflow `{name}`{overdue}. Start `haft serve \
                 --triggers`, or `haft serve --http`"
            ));
        }
        let Some(row) = row else { continue };
        let own = RunFilter {
            realm: Some(realm.into()),
            workflow: Some(name.clone()),
            ..RunFilter::default()
        };
        let latest = store.find_runs(&own, 10).await?;
        let latest =
            latest.iter().find(|run| run.ended_at.is_some() && run.caller.issuer == "trigger");
        warnings.extend(latest.filter(|run| run.state == "failed").map(|run| {
            format!("the last run of the workflow `{name}` failed. See `haft runs {}`", run.id)
        }));
        warnings.extend(row.missed_at.filter(|at| now - at < LATELY_MS).map(|at| {
            format!(
                "the workflow `{name}` has missed {} of its ticks, the latest by {}",
                row.missed,
                instant(at)
            )
        }));
        warnings.extend((!row.trouble.is_empty()).then(|| {
            format!(
                "the trigger of the workflow `{name}` last failed with {}",
                row.trouble.trim_end_matches('.')
            )
        }));
    }
    Ok(warnings)
}
