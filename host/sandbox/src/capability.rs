//! What a kind of handle must provide.

use std::{any::Any, path::Path, sync::Arc, time::Duration};

use haft_types::{
    Restrictions, ToolError,
    config::{ConfigError, Node},
};
use wasmtime::component::Linker;
use wasmtime_wasi::WasiCtxBuilder;

use crate::{CallState, SlotAccess};

/// A kind of handle, such as `dir`.
///
/// It has three moments. It links its interface once per engine. It checks each grant when the
/// config loads. And when a plugin opens a slot, its host function narrows the grants from
/// [`CallState::slot`] into a handle, so a call pays nothing for slots that it leaves alone.
#[async_trait::async_trait]
pub trait Capability: Send + Sync {
    /// The key that names it in a grant, and the `kind` of a manifest's slot.
    fn kind(&self) -> &'static str;

    fn link(&self, linker: &mut Linker<CallState>) -> wasmtime::Result<()>;

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError>;

    /// For `haft check`: gets ready whatever a tool must never fetch, and tries it out.
    async fn prepare(&self, _afresh: bool) -> Vec<Finding> {
        Vec::new()
    }

    /// Says why a mask with this key hides nothing, if that is certain.
    async fn idle_mask(&self, _key: &str) -> Option<String> {
        None
    }

    /// Clears away what dead processes left. It runs at start, and now and then after that.
    async fn tidy(&self) {}

    /// Ends whatever outlasted its call.
    async fn shut_down(&self) {}
}

/// What [`Capability::prepare`] found out about one thing.
#[derive(serde::Serialize)]
pub struct Finding {
    pub subject: String,
    pub facts: Vec<[String; 2]>,
    pub errors: Vec<String>,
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
#[async_trait::async_trait]
pub trait Grant: Any + Send + Sync {
    fn kind(&self) -> &'static str;

    fn allows(&self, right: &str) -> bool;

    /// Whether it has a named part, such as a command.
    fn has_item(&self, _item: &str) -> bool {
        false
    }

    /// The checks that depend on other grants, made once all are known.
    fn confirm(&self) -> Result<(), String> {
        Ok(())
    }

    /// What a call that holds this grant through `access` can do.
    fn effects(&self, access: &SlotAccess) -> Effects;

    /// The default is for the operator's own data, which goes nowhere.
    fn exposure(&self, _access: &SlotAccess) -> Exposure {
        Exposure { private: true, ..Exposure::default() }
    }

    /// Whether the caller picks the server, so that one which is down says nothing about the next.
    fn has_many_backends(&self) -> bool {
        false
    }

    /// How long such a call may have to wait on it. This is added to the call's timeout.
    fn waiting_time(&self, _access: &SlotAccess) -> Duration {
        Duration::ZERO
    }

    /// Whether a call reaches it through WASI's own context, which [`furnish`](Self::furnish) sets up.
    fn is_ambient(&self) -> bool {
        false
    }

    /// Runs before the guest starts.
    fn furnish(
        self: Arc<Self>,
        _slot: &SlotAccess,
        _state: &mut CallState,
        _wasi: &mut WasiCtxBuilder,
    ) -> Result<(), ToolError> {
        Ok(())
    }

    /// What the plugin is told when it lists its tools. It holds no secret.
    fn describe(&self) -> serde_json::Value;

    /// One line for the operator.
    fn summary(&self) -> String;

    /// What this grant gives away that `other` withholds, for `haft check` to warn about.
    fn undercuts(&self, _other: &dyn Grant) -> Option<String> {
        None
    }

    /// Its own scope and masks on the data that it serves.
    fn restrictions(&self) -> Option<&Restrictions> {
        None
    }

    /// For `haft check`: what it would deny to a role with this scope and these masks, and why.
    async fn refusals(self: Arc<Self>, _role: &Restrictions) -> Vec<String> {
        Vec::new()
    }

    /// For a grant that asks for approvals: it changes whenever what the grant allows does.
    fn digest(&self) -> Option<&str> {
        None
    }

    /// Voids an approval if what it covers has gone stale.
    async fn recheck(self: Arc<Self>, _approval: &str) -> Result<(), ToolError> {
        Ok(())
    }

    /// Replaces what waits with `person`'s edit of it. Returns the new approval's id.
    async fn revise(
        self: Arc<Self>,
        _approval: &str,
        _person: &str,
        _edit: serde_json::Value,
    ) -> Result<String, ToolError> {
        Err(ToolError::failed("this kind of grant has nothing to edit."))
    }

    /// Does what `person` has approved, and says what happened.
    async fn carry_out(
        self: Arc<Self>,
        _approval: &str,
        _person: &str,
    ) -> Result<String, ToolError> {
        Err(ToolError::failed("this kind of grant has nothing to approve."))
    }
}

/// With all three, a stranger's words can have an agent send private data away.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exposure {
    /// It reads data that isn't public.
    pub private: bool,
    /// It reads what strangers wrote.
    pub untrusted: bool,
    /// It can send data to others, with no person's say.
    pub outward: bool,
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
