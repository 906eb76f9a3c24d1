//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{
    Answer, Built, ConfigSchema, ConfigTable, Context, GrantTable, Mistake, Provider,
    RetentionTable, Slot, StateTables,
};

use crate::{Catalog, Metrics, Queries, Setup};

/// In the order in which they are read, as each may name those before it.
pub(crate) const TABLES: [ConfigTable; 4] = [
    ConfigTable::includable("databases"),
    ConfigTable::includable("views"),
    ConfigTable::includable("metrics"),
    ConfigTable::includable("queries"),
];

/// The folder with imports and rollups.
const DERIVED: &str = "derived";

/// Provides the `metrics` and `queries` capabilities.
pub struct DataProvider;

impl Provider for DataProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &["metrics", "queries"]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let setup = Setup {
            derived: context.state_folder(DERIVED),
            fences: context.fences.clone(),
            callers_may_be_restricted: context.callers_may_be_restricted,
            store: context.store.clone(),
            config: context.config_name.clone(),
            one_call: context.is_one_call,
        };
        let roots: Vec<_> = context
            .documents
            .iter()
            .map(|document| (document.root.clone(), document.base))
            .collect();
        let catalog = Catalog::read(&roots, setup)
            .map_err(|(document, error)| Mistake { document, error })?;
        Ok(vec![Arc::new(Metrics(catalog.clone())), Arc::new(Queries(catalog))])
    }

    fn state_tables(&self, _: &RetentionTable<'_>) -> StateTables {
        Ok(Some(Arc::new(crate::definitions::DefinitionTables)))
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        &TABLES
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::metrics::grant::Table>("metrics");
        schema.grant::<crate::queries::grant::Table>("queries");
        crate::define::describe_tables(schema);
    }

    fn state_folders(&self) -> &'static [&'static str] {
        &[DERIVED]
    }

    fn question(&self, _: &Slot<'_>) -> String {
        "NAME,NAME or *".into()
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.list())
    }
}
