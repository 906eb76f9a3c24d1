//! What a kind of handle must provide.

use std::{any::Any, path::Path, sync::Arc};

use haft_types::config::{ConfigError, Node};
use wasmtime::component::Linker;

use crate::CallState;

/// A kind of handle, such as `dir`.
///
/// It has three moments. It links its interface once per engine. It checks each grant when the
/// config loads. And when a plugin opens a slot, its host function narrows the grants from
/// [`CallState::slot`] into a handle, so a call pays nothing for slots that it leaves alone.
pub trait Capability: Send + Sync {
    /// The key that names it in a grant, and the `kind` of a manifest's slot.
    fn kind(&self) -> &'static str;

    fn rights(&self) -> &'static [&'static str];

    fn link(&self, linker: &mut Linker<CallState>) -> wasmtime::Result<()>;

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError>;
}

/// One grant table in the config.
pub struct GrantSite<'a> {
    pub table: &'a Node<'a>,
    /// Where relative paths start.
    pub base: &'a Path,
}

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    /// The table is wrong. Haft won't start.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// What it names can't be used now. Only its plugin is left out.
    #[error("{0}")]
    Unavailable(String),
}

/// A checked grant.
pub trait Grant: Any + Send + Sync {
    fn kind(&self) -> &'static str;

    fn allows(&self, right: &str) -> bool;

    /// What a call that holds `rights` on this grant can do.
    fn effects(&self, rights: &[String]) -> Effects;

    /// What the plugin is told when it lists its tools. It holds no secret.
    fn describe(&self) -> serde_json::Value;

    /// One line for the operator.
    fn summary(&self) -> String;

    /// What this grant gives away that `other` withholds, for `haft check` to warn about.
    fn undercuts(&self, _other: &dyn Grant) -> Option<String> {
        None
    }
}

/// MCP's hints, the audit's durability and any caching rest on these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub writes: bool,
    pub reaches_outside: bool,
}

impl std::ops::BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            writes: self.writes | other.writes,
            reaches_outside: self.reaches_outside | other.reaches_outside,
        }
    }
}
