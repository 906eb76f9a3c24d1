//! The `keyvalue` capability: values that outlast a call, in Haft's state.
//!
//! A handle is bound to one space, which the host names from the plugin, the grant's namespace and
//! the caller. A plugin never names a space, so it can't reach another.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_keyvalue::KeyValues(None).kind(), "keyvalue");
//! ```

mod host;

use std::sync::Arc;

use haft_sandbox::{CallState, Capability, Effects, Grant, GrantError, GrantSite, SlotAccess};
use haft_store::Store;
use haft_types::ByteSize;
use serde::{Deserialize, Serialize};

const KIND: &str = "keyvalue";

/// Without a store, its grants are only to be looked at.
pub struct KeyValues(pub Option<Store>);

impl Capability for KeyValues {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn link(&self, linker: &mut wasmtime::component::Linker<CallState>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        let grant = KeyValueGrant { store: self.0.clone(), ..site.table.parse()? };
        if grant.access.is_empty() {
            return Err(site
                .table
                .error_at("access", "`access` is empty. List \"read\", \"write\" or both")
                .into());
        }
        Ok(Arc::new(grant))
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Right {
    Read,
    Write,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyValueGrant {
    #[serde(rename = "keyvalue")]
    namespace: String,
    #[serde(default = "least")]
    access: Vec<Right>,
    #[serde(default)]
    shared: bool,
    #[serde(default = "usual_quota")]
    quota: ByteSize,
    #[serde(skip)]
    store: Option<Store>,
}

fn least() -> Vec<Right> {
    vec![Right::Read]
}

fn usual_quota() -> ByteSize {
    ByteSize::mib(16)
}

impl Grant for KeyValueGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.access.iter().any(|held| ["read", "write"][*held as usize] == right)
    }

    fn effects(&self, access: &SlotAccess) -> Effects {
        Effects { writes: access.has("write"), reaches_outside: false }
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "namespace": self.namespace, "access": self.access, "shared": self.shared, "quota": self.quota.0 })
    }

    fn summary(&self) -> String {
        let access: Vec<_> =
            ["read", "write"].into_iter().filter(|right| self.allows(right)).collect();
        let whose = if self.shared { "for all callers" } else { "for each caller" };
        format!("values in `{}` ({}; {} {whose})", self.namespace, access.join(", "), self.quota)
    }
}
