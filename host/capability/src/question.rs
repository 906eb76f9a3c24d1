//! What `haft add` asks about a slot, and what it makes of the answer.

use std::path::{Path, PathBuf};

use haft_types::config::resolve_path;

/// A grant as the config has it, such as `{ dir = "project" }`.
pub type GrantTable = toml::Table;

/// A slot that a plugin's manifest asks to have granted.
pub struct Slot<'a> {
    pub kind: &'a str,
    pub rights: Vec<&'a str>,
}

impl Slot<'_> {
    /// The usual question: `value`, such as `PATH`, and how to add rights to it.
    pub fn form(&self, value: &str) -> String {
        match self.rights[..] {
            [] | ["read"] => value.into(),
            ref all => format!("{value} to read, or {value}:{}", all.join(",")),
        }
    }
}

/// What the operator typed for a slot, such as `./project:rw`.
pub struct Answer<'a> {
    /// The slot's kind.
    pub kind: &'a str,
    /// What was typed, without the rights.
    pub value: &'a str,
    /// The rights that came after a colon. It is empty if none did.
    pub rights: Vec<&'a str>,
    /// Where the config's relative paths start.
    pub base: &'a Path,
    /// Whether the program knows only WASI, and none of Haft's interfaces.
    pub is_wasi_only: bool,
    /// How many grants of this kind the plugin has been given before this one.
    pub earlier: usize,
}

impl Answer<'_> {
    /// The usual grant: `value` under the slot's kind, and any rights under `access`.
    pub fn grant(&self, value: impl Into<toml::Value>) -> GrantTable {
        let mut grant = GrantTable::new();
        grant.insert(self.kind.into(), value.into());
        if !self.rights.is_empty() {
            grant.insert("access".into(), self.rights.clone().into());
        }
        grant
    }

    /// The value as a path for the config.
    pub fn path(&self) -> String {
        path_from(self.base, self.value)
    }

    /// The value as a list, split at its commas.
    pub fn list(&self) -> Vec<&str> {
        self.value.split(',').map(str::trim).collect()
    }
}

/// A path that was typed in the current directory, as a config in `base` must have it.
pub fn path_from(base: &Path, typed: &str) -> String {
    let absolute = resolve_path(&std::env::current_dir().unwrap_or_default(), typed);
    let path: PathBuf = match absolute.strip_prefix(base) {
        Ok(inside) => Path::new(".").join(inside).components().collect(),
        Err(_) => absolute,
    };
    path.to_string_lossy().into()
}
