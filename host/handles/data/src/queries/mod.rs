//! The `queries` capability: each of the operator's statements, run with bound values.

pub(crate) mod grant;
mod host;
mod run;

use std::sync::Arc;

use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface};

use crate::Catalog;

pub struct Queries(pub Arc<Catalog>);

#[async_trait::async_trait]
impl Capability for Queries {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(grant::QueriesGrant::check(site.table, &self.0)?))
    }

    /// Has each statement's database read it, and runs none.
    async fn prepare(&self, _afresh: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for statement in self.0.statements.values() {
            let errors =
                run::check(statement).await.err().map(|error| error.message).into_iter().collect();
            findings.push(Finding {
                subject: format!("Statement {}", statement.name),
                facts: Vec::new(),
                errors,
            });
        }
        findings
    }
}
