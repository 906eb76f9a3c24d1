//! What the operator asked for.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Grant, Wasm};
use haft_types::{LimitOverrides, Span, json};
use serde::Deserialize;

/// One `[plugins.NAME]` table, with its source read and its grants checked.
pub struct PluginSpec {
    pub name: String,
    pub wasm: Arc<Wasm>,
    /// Put before each tool's name. It ends in its separator, unless it is empty.
    pub prefix: String,
    pub compat: bool,
    pub grants: BTreeMap<String, Vec<Arc<dyn Grant>>>,
    pub settings: json::Object,
    pub limits: LimitOverrides,
    pub tools: BTreeMap<String, ToolSpec>,
    /// For a WASI command.
    pub commands: Vec<Arc<haft_commands::Command>>,
}

/// One `tools.NAME` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSpec {
    pub limits: LimitOverrides,
    pub hidden: bool,
    /// In place of the plugin's own.
    pub description: Option<String>,
}

/// The `[retention]` table.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub audit: Span,
    pub results: Span,
}

impl Default for Retention {
    fn default() -> Self {
        Self { audit: Span::seconds(90 * 86_400), results: Span::seconds(3600) }
    }
}

/// The longest name that every model's API accepts for a tool.
pub(crate) const MAX_NAME: usize = 64;

/// Whether this can name a plugin, a slot or a tool.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-')
}
