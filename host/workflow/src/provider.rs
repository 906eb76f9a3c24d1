//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Answer, Built, ConfigSchema, Context, GrantTable, Provider};
use haft_store::{Retention, Tables};

use crate::{Catalog, Link, Workflows, capability::KIND};

/// Provides the `workflows` capability. The host runs the engine, so it reads `[workflows]` itself, and
/// passes the [`Catalog`] and the [`Link`] as services.
pub struct WorkflowProvider;

impl Provider for WorkflowProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let catalog = context.service::<Arc<Catalog>>().cloned().unwrap_or_default();
        let link = context.service::<Link>().cloned().unwrap_or_default();
        Ok(vec![Arc::new(Workflows { catalog, link })])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::capability::Table>(KIND);
    }

    fn state_tables(&self, retention: &Retention) -> Option<Arc<dyn Tables>> {
        Some(Arc::new(crate::store::RunTables { retention: retention.runs }))
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.list())
    }
}
