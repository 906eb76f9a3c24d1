//! What the operator asked for.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Grant, GrantNote, Wasm};
use haft_types::LimitOverrides;

use crate::{Settings, ToolSpec};

/// A plugin's grants, by slot.
pub type Grants = BTreeMap<String, Vec<Arc<dyn Grant>>>;

/// One `[plugins.NAME]` table, with its source read and its grants checked.
#[derive(Clone)]
pub struct PluginSpec {
    pub name: String,
    pub wasm: Arc<Wasm>,
    /// Put before each tool's name. It ends in its separator, unless it is empty.
    pub prefix: String,
    pub compat: bool,
    pub grants: Grants,
    /// What the operator said of each grant, in the same order.
    pub notes: BTreeMap<String, Vec<GrantNote>>,
    /// The table as it was written. An approval holds only while it stays the same.
    pub definition: Arc<str>,
    pub settings: Settings,
    pub limits: LimitOverrides,
    pub tools: BTreeMap<String, ToolSpec>,
    /// For a WASI command.
    pub commands: Vec<Arc<haft_commands::Command>>,
}

/// The longest name that every model's API accepts for a tool.
pub(crate) const MAX_NAME: usize = 64;

/// Whether this can name a plugin, a slot or a tool.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-')
}
