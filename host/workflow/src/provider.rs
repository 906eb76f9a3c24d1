//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{
    Answer, Built, ConfigSchema, Context, GrantTable, Provider, RetentionTable, StateTables,
};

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
        schema.retention::<crate::store::RunTables>();
        schema.grant::<crate::capability::Table>(KIND);
    }

    fn retention_keys(&self) -> &'static [&'static str] {
        &["runs"]
    }

    fn state_tables(&self, retention: &RetentionTable<'_>) -> StateTables {
        retention.tables::<crate::store::RunTables>()
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.list())
    }
}
