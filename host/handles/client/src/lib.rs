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

mod grant;
mod host;
mod provider;
mod question;

use std::sync::Arc;

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface};

use crate::grant::ClientGrant;
pub use crate::provider::ClientProvider;

const KIND: &str = "client";

pub struct Clients;

impl Capability for Clients {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(ClientGrant::check(site)?))
    }
}
