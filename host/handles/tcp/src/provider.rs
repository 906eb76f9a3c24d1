//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Built, ConfigSchema, Context, Provider, Slot};

use crate::{KIND, Sockets};

/// Provides the `tcp` capability.
pub struct TcpProvider;

impl Provider for TcpProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, _: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Sockets)])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
    }

    fn question(&self, _: &Slot<'_>) -> String {
        "HOST:PORT".into()
    }
}
