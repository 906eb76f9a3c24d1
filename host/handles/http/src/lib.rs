//! The `http` capability: requests to granted URLs.
//!
//! Guests come by `wasi:http` or by `haft:plugin/http`. Both lead to one `Exchange`, which finds
//! the grant that covers a request, checks where the name leads, adds the grant's
//! secrets, and takes them out of the response again.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_http::Web::new(Default::default()).kind(), "http");
//! ```

mod exchange;
mod flow;
mod grant;
mod host;
mod pattern;
mod provider;
mod secrets;
mod trace;
mod transport;
mod wasi;

use std::sync::Arc;

use haft_sandbox::{Capability, Finding, Grant, GrantError, GrantSite, Interface, WasiInterface};
use haft_types::SharedFences;
pub use provider::HttpProvider;

pub struct Web {
    fences: SharedFences,
    resolver: haft_net::Resolver,
    grants: std::sync::Mutex<Vec<Arc<grant::HttpGrant>>>,
}

impl Web {
    pub fn new(fences: SharedFences) -> Self {
        Self { fences, resolver: Arc::new(haft_net::system_resolver), grants: Default::default() }
    }
}

#[async_trait::async_trait]
impl Capability for Web {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        let wasi = WasiInterface {
            import: "wasi:http/",
            slot: "web",
            rights: &["read", "write"],
            needs_mount: false,
        };
        Interface {
            link: |linker| wasi::link(linker).and_then(|()| host::link(linker)),
            wasi: Some(wasi),
        }
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let grant = Arc::new(grant::HttpGrant::check(site, &self.fences, self.resolver.clone())?);
        if let Ok(mut grants) = self.grants.lock() {
            grants.push(grant.clone());
        }
        Ok(grant)
    }

    /// Reads each secret and CA file. It sends nothing, as any request may have an effect.
    async fn prepare(&self, _afresh: bool) -> Vec<Finding> {
        let grants = self.grants.lock().map(|grants| grants.clone()).unwrap_or_default();
        let mut findings = Vec::new();
        for grant in grants {
            let errors = [grant.secrets.read().await.err(), grant.transport.agent().err()];
            let errors = errors.into_iter().flatten().map(|error| error.message).collect();
            findings.push(Finding {
                subject: format!("HTTP to {}", grant.pattern),
                facts: Vec::new(),
                errors,
            });
        }
        findings
    }
}
