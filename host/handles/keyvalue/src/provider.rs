//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Built, ConfigSchema, Context, Provider, RetentionTable, StateTables};

use crate::{KIND, KeyValues};

/// Provides the `keyvalue` capability.
pub struct KeyValueProvider;

impl Provider for KeyValueProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        Ok(vec![Arc::new(KeyValues(context.store.clone()))])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.retention::<crate::values::ValueTables>();
        schema.grant::<crate::grant::KeyValueGrant>(KIND);
    }

    fn retention_keys(&self) -> &'static [&'static str] {
        &["values"]
    }

    fn state_tables(&self, retention: &RetentionTable<'_>) -> StateTables {
        retention.tables::<crate::values::ValueTables>()
    }
}
