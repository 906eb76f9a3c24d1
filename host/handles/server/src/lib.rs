//! The `server` capability: other MCP servers, behind Haft's roles, approvals, flow guard and audit.
//!
//! [`Servers`] reads the `[servers.NAME]` tables. A server is `local`, a command in a container or on
//! this machine, or `remote`. Its `catalog` is what the lock pins of it, and is all that a plugin is
//! offered. At its first use a `server` opens a `session` for the caller, which checks that catalog
//! against what the server lists now. A plugin's `request` is `parked` while the
//! server waits for the answer to a question.
//!
//! ```no_run
//! # async fn example(servers: &haft_server::Servers) -> Result<(), String> {
//! let offered = servers.survey("tracker", false).await?;
//! println!("{} tools", offered.pin.tools.len());
//! # Ok(()) }
//! ```

mod catalog;
mod grant;
mod host;
mod local;
mod parked;
mod provider;
mod remote;
mod request;
mod server;
mod session;
mod table;

use std::{collections::BTreeMap, sync::Arc};

pub use catalog::{Hints, Survey};
use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface};
use haft_types::text::suggest;
pub use local::Runner;
pub use provider::{IMPORTED, ServerProvider};
pub use remote::Login;

use crate::{grant::ServerGrant, server::Server, table::Place};

const KIND: &str = "server";

/// The servers of one config.
pub struct Servers(BTreeMap<String, Arc<Server>>);

impl Servers {
    /// Finds them among a registry's capabilities.
    pub fn among(capabilities: &[Arc<dyn Capability>]) -> Option<&Self> {
        capabilities.iter().find_map(|each| (&**each as &dyn std::any::Any).downcast_ref())
    }

    fn find(&self, name: &str) -> Result<&Arc<Server>, String> {
        self.0.get(name).ok_or_else(|| {
            let near = suggest(name, self.0.keys().map(String::as_str));
            format!("there is no [servers.{name}] table. {near}")
        })
    }

    /// Installs a server, starts it, and asks what it offers. `afresh` installs it again.
    pub async fn survey(&self, name: &str, afresh: bool) -> Result<Survey, String> {
        self.find(name)?.survey(afresh).await.map_err(|error| error.message)
    }

    /// Begins an OAuth login to a remote server.
    pub async fn login(&self, name: &str) -> Result<Login, String> {
        self.remote(name)?.login().await
    }

    /// Removes a server's login from the state. Returns whether it had one.
    pub async fn forget_login(&self, name: &str) -> Result<bool, String> {
        self.remote(name)?.forget_login().await
    }

    fn remote(&self, name: &str) -> Result<&remote::Remote, String> {
        match &self.find(name)?.definition.place {
            Place::Remote(remote) => Ok(remote),
            Place::Local(_) => {
                Err(format!("`{name}` is a command, and has no login. Give it its key in `env`."))
            }
        }
    }
}

#[async_trait::async_trait]
impl Capability for Servers {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(ServerGrant::check(site.table, self)?))
    }

    async fn prepare(&self, afresh: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, server) in &self.0 {
            let subject = format!("Server {name}");
            findings.push(match server.survey(afresh).await {
                Ok(survey) => {
                    let (facts, errors) = server.catalog.compare(&survey);
                    Finding { subject, facts, errors }
                }
                Err(error) => Finding { subject, facts: Vec::new(), errors: vec![error.message] },
            });
        }
        findings
    }

    async fn shut_down(&self) {
        futures::future::join_all(self.0.values().map(|server| server.shut_down())).await;
    }
}
