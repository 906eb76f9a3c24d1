//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Answer, Built, ConfigSchema, Context, GrantTable, Provider, Slot};

use crate::{Clients, KIND};

/// Provides the `client` capability.
pub struct ClientProvider;

impl Provider for ClientProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, _: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Clients)])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::ClientGrant>(KIND);
    }

    fn question(&self, slot: &Slot<'_>) -> String {
        slot.rights.join(",")
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.list())
    }
}
