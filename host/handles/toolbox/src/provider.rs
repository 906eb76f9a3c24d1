//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Answer, Built, ConfigSchema, Context, GrantTable, Provider, Slot};

use crate::{KIND, Toolboxes, grant::ToolsGrant};

/// Provides the `tools` capability.
pub struct ToolboxProvider;

impl Provider for ToolboxProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn shares_its_key(&self) -> bool {
        true
    }

    fn build(&self, _: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Toolboxes)])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<ToolsGrant>(KIND);
    }

    fn question(&self, _: &Slot<'_>) -> String {
        "the tools that it may call, such as files.*,git.log, or * for all".into()
    }

    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.list())
    }
}
