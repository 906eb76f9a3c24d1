//! What a capability, such as `dir`, must provide.

use std::{any::Any, path::Path, sync::Arc};

use haft_types::config::{ConfigError, Node};
use wasmtime::component::Linker;

use crate::{CallState, Grant, review::ApprovalKind};

/// One kind of thing that a plugin can be granted, such as directories.
///
/// It checks each grant when the config loads. Its [`Interface`] has the host functions, which a
/// plugin reaches through [`CallState::open_slot`], so a call pays nothing for slots that it leaves alone.
#[async_trait::async_trait]
pub trait Capability: Any + Send + Sync {
    /// The key that names it in a grant, and the `kind` of a manifest's slot.
    fn kind(&self) -> &'static str;

    /// Whether other kinds of grant have an option with its kind's name, as `{ server, tools }` does.
    /// A table is then of this kind only if it names no other.
    fn shares_its_key(&self) -> bool {
        false
    }

    fn interface(&self) -> Interface;

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError>;

    /// How to show what its grants queue for approval, if they queue anything.
    fn approval_kind(&self) -> Option<&'static dyn ApprovalKind> {
        None
    }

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

/// How guests reach a capability. It holds nothing from the config, so it outlasts a reload.
#[derive(Clone, Copy)]
pub struct Interface {
    /// Adds the host functions to a linker.
    pub link: fn(&mut Linker<CallState>) -> wasmtime::Result<()>,
    /// `None` if only Haft's own interface reaches it.
    pub wasi: Option<WasiInterface>,
}

impl Interface {
    pub fn new(link: fn(&mut Linker<CallState>) -> wasmtime::Result<()>) -> Self {
        Self { link, wasi: None }
    }
}

/// How a program that knows only WASI reaches a capability.
#[derive(Clone, Copy)]
pub struct WasiInterface {
    /// How the names of its imports start, such as `wasi:http/`.
    pub import: &'static str,
    /// The name that `haft add` suggests for the slot.
    pub slot: &'static str,
    pub rights: &'static [&'static str],
    /// Whether a grant is reached only if it has a [mount](crate::WasiGrant::mount).
    pub needs_mount: bool,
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
