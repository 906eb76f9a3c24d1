//! The `metrics` capability.
//!
//! `access` decides what a caller may ask. `fetch` gets partial results from the `cache`, a `rollup`
//! or the source, and `query` and `describe` make answers of them.

mod access;
mod cache;
mod describe;
mod fetch;
pub(crate) mod grant;
mod host;
mod levels;
mod quality;
mod query;
mod rollup;
mod unmatched;

use std::sync::Arc;

pub(crate) use cache::Cache;
use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface};
use haft_types::ToolError;
pub(crate) use rollup::Rollup;

use crate::{
    Catalog,
    define::Measure,
    tally::{ALL_TIME, Ask},
};

pub struct Metrics(pub Arc<Catalog>);

#[async_trait::async_trait]
impl Capability for Metrics {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(grant::MetricsGrant::check(site.table, self.0.clone())?))
    }

    /// Imports the files, builds the rollups, and tries each metric.
    async fn prepare(&self, afresh: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for database in self.0.databases.keys() {
            let mut finding = Finding {
                subject: format!("Database {database}"),
                facts: Vec::new(),
                errors: Vec::new(),
            };
            for measure in self.0.measures().filter(|measure| measure.database.name == *database) {
                match self.try_out(measure, afresh).await {
                    Ok(found) => finding.facts.push([measure.name.clone(), found]),
                    Err(error) if finding.errors.contains(&error.message) => {}
                    Err(error) => finding.errors.push(error.message),
                }
            }
            findings.push(finding);
        }
        findings
    }

    async fn idle_mask(&self, key: &str) -> Option<String> {
        self.0.idle_mask(key).await.ok().flatten()
    }

    async fn tidy(&self) {
        let folder = self.0.setup.derived.clone();
        if !self.0.databases.is_empty() {
            let _ =
                tokio::task::spawn_blocking(move || crate::derived::remove_unused(&folder)).await;
        }
    }
}

impl Metrics {
    async fn try_out(&self, measure: &Arc<Measure>, afresh: bool) -> Result<String, ToolError> {
        let now = haft_types::id::now_ms() / 1000;
        let every_dimension = measure.dimensions.iter().map(|(name, _)| name.clone()).collect();
        measure
            .read(
                &Ask {
                    edges: vec![now - 900, now - 899],
                    group_by: every_dimension,
                    max_cells: measure.database.max_rows,
                    ..Ask::default()
                },
                measure.database.timeout,
            )
            .await?;
        let rollup = match &measure.rollup {
            Some(_)
                if measure.database.settled_after.is_none()
                    && measure.database.version().await?.is_none() =>
            {
                "; its rollup is used only if the database has `settled_after`"
            }
            Some(rollup) => {
                rollup.prepare(measure, afresh).await.map(|()| "; its rollup is built")?
            }
            None => "",
        };
        let all = self
            .0
            .fetch(measure, &Ask { edges: ALL_TIME.into(), max_cells: 1, ..Ask::default() })
            .await?;
        let total = all.total(measure.aggregate);
        let show = |time| measure.calendar.show(time, true);
        let undated = if all.undated > 0 {
            format!("; {} more have no time that can be read", all.undated)
        } else {
            String::new()
        };
        let skipped = match measure.skipped().await? {
            0 => String::new(),
            rows => format!("; {rows} totals or notes are skipped"),
        };
        let name = &measure.name;
        match (total.rows, all.undated) {
            (0, 0) => Err(ToolError::failed(format!(
                "the metric `{name}` has no rows, so it can answer nothing. Check its definition, and that its source has data."
            ))),
            (0, rows) => Err(ToolError::failed(format!(
                "none of the {rows} rows of the metric `{name}` has a time that can be read. Make its \
                 `time` a column of dates, such as 2026-01-25, or an expression that gives them."
            ))),
            (rows, _) => Ok(format!(
                "{rows} rows, from {} to {}{undated}{skipped}{rollup}",
                show(total.first),
                show(total.last)
            )),
        }
    }
}
