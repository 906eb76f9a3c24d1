//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Built, ConfigSchema, Context, Provider};
use haft_store::{Retention, Tables};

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
        schema.grant::<crate::grant::KeyValueGrant>(KIND);
    }

    fn state_tables(&self, retention: &Retention) -> Option<Arc<dyn Tables>> {
        Some(Arc::new(crate::values::ValueTables { retention: retention.values }))
    }
}
