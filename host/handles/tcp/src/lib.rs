//! The `tcp` capability: `wasi:sockets`, to granted hosts and ports only.
//!
//! A call with such a grant gets TCP in its WASI context, behind a check of every address that it
//! connects to. It can't listen, use UDP, or look up any other name, since a lookup is a message too.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_tcp::Sockets.kind(), "tcp");
//! ```

mod destinations;
mod grant;
mod lookup;
mod provider;

use std::sync::Arc;

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface, WasiInterface};

use crate::grant::TcpGrant;
pub use crate::provider::TcpProvider;

const KIND: &str = "tcp";
const RIGHT: &str = "connect";

pub struct Sockets;

impl Capability for Sockets {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn interface(&self) -> Interface {
        let wasi = WasiInterface {
            import: "wasi:sockets/tcp",
            slot: "sockets",
            rights: &[RIGHT],
            needs_mount: false,
        };
        Interface { link: lookup::link, wasi: Some(wasi) }
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(TcpGrant::check(site)?))
    }
}
