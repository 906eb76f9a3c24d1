//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Answer, Built, ConfigSchema, Context, GrantTable, Provider, Slot};
use haft_undo::Journal;

use crate::{Repositories, grant::KIND};

/// Provides the `repository` capability.
pub struct RepositoryProvider;

impl Provider for RepositoryProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let journal = Journal::new(context.store.clone(), context.config_name.clone());
        Ok(vec![Arc::new(Repositories::new(context.fences.clone(), journal))])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
    }

    fn question(&self, slot: &Slot<'_>) -> String {
        slot.form("PATH")
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.path())
    }
}
