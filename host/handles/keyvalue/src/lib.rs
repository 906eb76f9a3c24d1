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

mod grant;
mod host;
mod provider;
pub mod values;

use std::sync::Arc;

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface};
use haft_store::Store;

use crate::grant::KeyValueGrant;
pub use crate::provider::KeyValueProvider;

const KIND: &str = "keyvalue";

/// Without a store, its grants are only to be looked at.
pub struct KeyValues(pub Option<Store>);

impl Capability for KeyValues {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(KeyValueGrant::check(site, self.0.clone())?))
    }
}
