//! The `client` capability: asking the MCP client for input.
//!
//! No sandbox waits for a person. A question with no answer ends the call, and the MCP edge runs
//! the call again once it has one, so all that this crate does is check, look up and trap.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_client::Clients.kind(), "client");
//! ```

mod host;
mod question;

use std::sync::Arc;

use haft_sandbox::{
    CallState, Capability, Effects, Exposure, Grant, GrantError, GrantSite, SlotAccess,
};
use question::Right;
use serde::Deserialize;

const KIND: &str = "client";

pub struct Clients;

impl Capability for Clients {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn link(&self, linker: &mut wasmtime::component::Linker<CallState>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let grant: ClientGrant = site.table.parse()?;
        if grant.client.is_empty() {
            return Err(site
                .table
                .error_at(KIND, "list what it may ask for: \"elicit\", \"sample\" or \"roots\"")
                .into());
        }
        Ok(Arc::new(grant))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClientGrant {
    client: Vec<Right>,
}

impl ClientGrant {
    fn names(&self) -> Vec<&'static str> {
        self.client.iter().map(|right| right.as_str()).collect()
    }
}

impl Grant for ClientGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.names().contains(&right)
    }

    fn exposure(&self, _: &SlotAccess) -> Exposure {
        Exposure::default()
    }

    fn effects(&self, _: &SlotAccess) -> Effects {
        Effects::default()
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "access": self.names() })
    }

    fn summary(&self) -> String {
        format!("asking the client ({})", self.names().join(", "))
    }
}
