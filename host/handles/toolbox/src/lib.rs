//! The `tools` capability: finding and calling the caller's other tools.
//!
//! This crate only counts calls and passes them on. The dispatcher makes each one, as the caller,
//! on the path that every call takes.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_toolbox::Toolboxes.kind(), "tools");
//! ```

mod grant;
mod host;
mod provider;

use std::sync::Arc;

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface};

use crate::grant::ToolsGrant;
pub use crate::provider::ToolboxProvider;

const KIND: &str = "tools";

/// The `tools` capability.
pub struct Toolboxes;

impl Capability for Toolboxes {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn shares_its_key(&self) -> bool {
        true
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(ToolsGrant::check(site)?))
    }
}
