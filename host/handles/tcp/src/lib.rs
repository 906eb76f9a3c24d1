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

mod gate;
mod lookup;

use std::sync::Arc;

use haft_sandbox::{
    CallState, Capability, Effects, Exposure, Grant, GrantError, GrantSite, SlotAccess,
};
use haft_types::ToolError;
use serde::Deserialize;
use url::Host;
use wasmtime_wasi::WasiCtxBuilder;

const KIND: &str = "tcp";
const RIGHT: &str = "connect";

pub struct Sockets;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    tcp: String,
    name: Option<String>,
}

impl Capability for Sockets {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn link(&self, linker: &mut wasmtime::component::Linker<CallState>) -> wasmtime::Result<()> {
        lookup::link(linker)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let Table { tcp, name } = site.table.parse()?;
        let address =
            tcp.rsplit_once(':').filter(|_| !tcp.contains('*')).and_then(|(host, port)| {
                Some((Host::parse(host).ok()?, port.parse().ok().filter(|port| *port != 0)?))
            });
        let (host, port) = address.ok_or_else(|| {
            site.table.error_at(
                KIND,
                "this is one host and one port, such as \"cache.example:6379\" or \"[::1]:6379\"",
            )
        })?;
        Ok(Arc::new(TcpGrant { host, port, name }))
    }
}

struct TcpGrant {
    host: Host,
    port: u16,
    name: Option<String>,
}

impl Grant for TcpGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        right == RIGHT
    }

    /// The host can't tell what the bytes mean.
    fn exposure(&self, access: &SlotAccess) -> Exposure {
        let held = access.has(RIGHT);
        Exposure { private: held, untrusted: held, outward: held }
    }

    fn effects(&self, access: &SlotAccess) -> Effects {
        Effects { writes: access.has(RIGHT), reaches_outside: access.has(RIGHT) }
    }

    fn is_ambient(&self) -> bool {
        true
    }

    fn furnish(
        self: Arc<Self>,
        _: &SlotAccess,
        state: &mut CallState,
        wasi: &mut WasiCtxBuilder,
    ) -> Result<(), ToolError> {
        gate::Gate::of(state).guard(wasi);
        Ok(())
    }

    fn describe(&self) -> serde_json::Value {
        let host = self.host.to_string();
        serde_json::json!({ "host": host.trim_matches(['[', ']']), "port": self.port, "name": self.name })
    }

    fn summary(&self) -> String {
        format!("TCP to {}:{}", self.host, self.port)
    }
}
