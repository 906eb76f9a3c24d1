//! One `{ tcp = … }` table, checked.

use std::sync::Arc;

use haft_sandbox::{
    CallState, Effects, Exposure, Grant, GrantSite, Reach, SlotAccess, Subject, WasiGrant,
};
use haft_types::{ToolError, config::ConfigError};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Host;
use wasmtime_wasi::WasiCtxBuilder;

use crate::{KIND, RIGHT, destinations};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "tcp_grant")]
pub(crate) struct Table {
    /// One host and one port, such as "cache.example:6379".
    tcp: String,
    /// For the plugin to tell several grants apart.
    name: Option<String>,
}

pub(crate) struct TcpGrant {
    pub host: Host,
    pub port: u16,
    name: Option<String>,
}

impl TcpGrant {
    pub(crate) fn check(site: &GrantSite<'_>) -> Result<Self, ConfigError> {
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
        Ok(Self { host, port, name })
    }
}

impl Grant for TcpGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        right == RIGHT
    }

    /// The host can't tell what the bytes mean, so it assumes the most.
    fn reach(&self, access: &SlotAccess) -> Reach {
        let held = access.has(RIGHT);
        Reach {
            effects: Effects { writes: held, reaches_outside: held },
            exposure: Exposure { private: held, untrusted: held, outward: held },
            subject: Some(Subject::Named(self.summary())),
            ..Reach::default()
        }
    }

    fn wasi(self: Arc<Self>) -> Option<Arc<dyn WasiGrant>> {
        Some(self)
    }

    fn describe(&self) -> serde_json::Value {
        let host = self.host.to_string();
        serde_json::json!({ "host": host.trim_matches(['[', ']']), "port": self.port, "name": self.name })
    }

    fn summary(&self) -> String {
        format!("TCP to {}:{}", self.host, self.port)
    }
}

impl WasiGrant for TcpGrant {
    fn set_up(
        self: Arc<Self>,
        _: &Arc<SlotAccess>,
        state: &mut CallState,
        wasi: &mut WasiCtxBuilder,
    ) -> Result<(), ToolError> {
        destinations::Destinations::of(state).guard(wasi);
        Ok(())
    }
}
