//! What the host needs to know of this capability.

use std::sync::Arc;

use haft_capability::{Answer, Built, ConfigSchema, Context, GrantTable, Provider, Slot};

use crate::{
    Web,
    grant::{KIND, right_of},
};

/// Provides the `http` capability.
pub struct HttpProvider;

impl Provider for HttpProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Web::new(context.fences.clone()))])
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
    }

    fn question(&self, slot: &Slot<'_>) -> String {
        slot.form("URL")
    }

    /// A grant has methods in place of rights.
    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        let mut grant = GrantTable::new();
        grant.insert(KIND.into(), answer.value.into());
        if answer.rights.contains(&"write") {
            let methods = vec!["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
            grant.insert("methods".into(), methods.into());
        }
        grant
    }

    fn narrow(&self, grant: &mut GrantTable, needed: &[&str]) {
        let Some(methods) = grant.get_mut("methods").and_then(|it| it.as_array_mut()) else {
            return;
        };
        methods.retain(|method| {
            method.as_str().is_some_and(|method| needed.contains(&right_of(&method.to_uppercase())))
        });
    }
}
