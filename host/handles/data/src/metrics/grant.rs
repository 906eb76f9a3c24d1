//! One `{ metrics = … }` table, checked.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Checks, Effects, Grant, Reach, SlotAccess};
use haft_types::{
    Code, Mask, Restrictions, Scope,
    config::{ConfigError, Node},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::access::Access;
use crate::{
    Catalog,
    define::{Database, Metric},
    guard::Guard,
};

pub(super) const KIND: &str = "metrics";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "metrics_grant")]
pub(crate) struct Table {
    /// Names of `[metrics.NAME]` tables, with * as a wildcard.
    metrics: Vec<String>,
    /// For each dimension, the values that may be seen.
    #[serde(default)]
    scope: Scope,
    /// What is hidden, by dimension, or * for all.
    #[serde(default)]
    masks: BTreeMap<String, Mask>,
}

pub(super) struct MetricsGrant {
    pub catalog: Arc<Catalog>,
    pub metrics: BTreeMap<String, Arc<Metric>>,
    pub restrictions: Restrictions,
}

impl MetricsGrant {
    pub(super) fn check(node: &Node<'_>, catalog: Arc<Catalog>) -> Result<Self, ConfigError> {
        let Table { metrics, scope, masks } = node.parse()?;
        let grant = Self {
            metrics: Catalog::matching(&catalog.metrics, &metrics, node, KIND)?,
            restrictions: Restrictions { scope, masks },
            catalog,
        };
        for database in grant.databases() {
            database.guard_files(&grant.restrictions, &grant.catalog.setup);
        }
        Ok(grant)
    }

    fn databases(&self) -> impl Iterator<Item = &Database> {
        self.metrics.values().flat_map(|metric| &metric.parts).map(|part| &*part.database)
    }
}

impl Grant for MetricsGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        right == "read"
    }

    fn reach(&self, _: &SlotAccess) -> Reach {
        // A comparison of a ratio is several statements.
        let waits = self.databases().map(|database| database.timeout * 2);
        Reach {
            effects: Effects {
                writes: false,
                reaches_outside: self.databases().any(Database::is_remote),
            },
            subject: Some(crate::subject()),
            wait: waits.max().unwrap_or_default(),
            ..Reach::default()
        }
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }

    fn source(&self) -> String {
        "metrics".into()
    }

    fn describe(&self) -> serde_json::Value {
        json!({ "metrics": self.metrics.keys().collect::<Vec<_>>() })
    }

    fn summary(&self) -> String {
        format!(
            "metrics {}{}",
            self.metrics.keys().cloned().collect::<Vec<_>>().join(", "),
            self.restrictions
        )
    }
}

#[async_trait::async_trait]
impl Checks for MetricsGrant {
    async fn refusals(self: Arc<Self>, role: &Restrictions) -> Vec<String> {
        let guard = Guard::new(&self.restrictions, role);
        let mut refusals = Vec::new();
        for name in self.metrics.keys().filter(|name| Access::by_name(&self, &guard, name).is_ok())
        {
            let error = Access::new(&self, &guard, name).await.err();
            refusals.extend(
                error.filter(|error| error.code == Code::Denied).map(|error| error.message),
            );
        }
        refusals
    }

    fn restrictions(&self) -> Option<&Restrictions> {
        Some(&self.restrictions).filter(|own| !own.is_empty())
    }
}
