//! The `workflows` grant.

use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use haft_sandbox::{
    Capability, Effects, Exposure, Grant, GrantError, GrantSite, Interface, OtherTools, Reach,
    SlotAccess,
};
use haft_types::text;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Catalog, Link};

pub(crate) const KIND: &str = "workflows";

pub struct Workflows {
    pub catalog: Arc<Catalog>,
    pub link: Link,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "workflows_grant")]
pub(crate) struct Table {
    /// Globs of the names of `[workflows.NAME]` tables.
    workflows: Vec<String>,
    /// What the plugin may do with runs. It can always read.
    #[serde(default)]
    #[schemars(extend("default" = ["read"]))]
    access: Vec<Right>,
    /// Globs of the tools that an agent's own plan may call. With none, it takes no plans.
    #[serde(default)]
    tools: Vec<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Right {
    Read,
    Start,
}

pub(crate) struct WorkflowGrant {
    pub catalog: Arc<Catalog>,
    pub link: Link,
    pub names: Vec<String>,
    pub tools: GlobSet,
    table: Table,
}

impl Capability for Workflows {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(crate::host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let table: Table = site.table.parse()?;
        let globs = |key, patterns: &[String]| {
            let mut set = GlobSetBuilder::new();
            let built = patterns
                .iter()
                .try_for_each(|pattern| Glob::new(pattern).map(|glob| _ = set.add(glob)));
            built
                .and_then(|()| set.build())
                .map_err(|error| site.table.error_at(key, error.to_string()))
        };
        let wanted = globs(KIND, &table.workflows)?;
        let known = || self.catalog.entries.keys().map(String::as_str);
        if let Some(name) = table
            .workflows
            .iter()
            .find(|name| !name.contains('*') && known().all(|known| known != *name))
        {
            return Err(site
                .table
                .error_at(
                    KIND,
                    format!(
                        "there is no [workflows.{name}] table. {}",
                        text::suggest(name, known())
                    ),
                )
                .into());
        }
        Ok(Arc::new(WorkflowGrant {
            catalog: self.catalog.clone(),
            link: self.link.clone(),
            names: known().filter(|name| wanted.is_match(name)).map(String::from).collect(),
            tools: globs("tools", &table.tools)?,
            table,
        }))
    }
}

impl Grant for WorkflowGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    /// A run that can't be read is of no use, so that comes with any grant.
    fn allows(&self, right: &str) -> bool {
        right == "read" || (right == "start" && self.table.access.contains(&Right::Start))
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let starts = access.has("start");
        Reach {
            effects: Effects { writes: starts, reaches_outside: starts },
            // What is read of a run has that run's own marks.
            exposure: Exposure::default(),
            other_tools: if starts { OtherTools::Starts } else { OtherTools::Nothing },
            ..Reach::default()
        }
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "workflows": self.names, "plans": !self.tools.is_empty() })
    }

    fn summary(&self) -> String {
        let plans = if self.tools.is_empty() {
            String::new()
        } else {
            format!(", and plans with {}", self.table.tools.join(", "))
        };
        format!(
            "the workflows [{}]{plans} (read{})",
            self.names.join(", "),
            if self.allows("start") { ", start" } else { "" }
        )
    }
}
