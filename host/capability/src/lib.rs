//! How a capability declares itself to the host.
//!
//! A [`Capability`] links an interface and checks grants, for one config. A [`Provider`] is what
//! there is before any config: it says which tables of a config are its own, and builds the
//! capabilities from them at each start and reload. The host has a list of providers, and knows
//! nothing else of any capability.
//!
//! ```
//! use haft_capability::{Built, Context, Provider};
//!
//! struct Clocks;
//!
//! impl Provider for Clocks {
//!     fn kinds(&self) -> &'static [&'static str] {
//!         &["clock"]
//!     }
//!
//!     fn build(&self, _: &Context<'_>) -> Built {
//!         Ok(vec![/* a `Capability` of the kind `clock` */])
//!     }
//! }
//! ```

pub mod confine;
mod context;
mod flag;
mod question;
mod retention;
mod schema;

use std::{path::PathBuf, sync::Arc};

pub use context::{Context, Document, Mistake};
pub use flag::{Flag, FlagArgs};
use haft_sandbox::{Capability, GrantSite};
pub use question::{Answer, GrantTable, Slot, path_from};
pub use retention::{RetentionTable, StateTables};
pub use schema::ConfigSchema;

/// One capability for each of a provider's kinds, or a mistake in the config.
pub type Built = Result<Vec<Arc<dyn Capability>>, Mistake>;

/// What a capability's crate gives the host. Only `kinds` and `build` are required.
pub trait Provider: Send + Sync {
    /// The keys that name its capabilities in a grant, such as `dir`. Most providers have one.
    fn kinds(&self) -> &'static [&'static str];

    /// Says the same as [`Capability::shares_its_key`], for the config's JSON Schema.
    fn shares_its_key(&self) -> bool {
        false
    }

    /// Makes its capabilities for one config. It must not wait for a server or read a secret.
    ///
    /// It adds to [`Context::fences`] any file that its tables name and no tool may reach.
    fn build(&self, context: &Context<'_>) -> Built;

    /// The top-level tables of the config that are its own.
    fn config_tables(&self) -> &'static [ConfigTable] {
        &[]
    }

    /// The keys of `[retention]` that are its own.
    fn retention_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Its own tables in the state. The host makes, migrates, prunes and backs them up.
    fn state_tables(&self, _retention: &RetentionTable<'_>) -> StateTables {
        Ok(None)
    }

    /// Names the types that parse its grants and its tables, for the config's JSON Schema.
    fn describe_config(&self, _schema: &mut ConfigSchema<'_>) {}

    /// The names that it passes to [`Context::state_folder`]. The host hides these from every tool.
    fn state_folders(&self) -> &'static [&'static str] {
        &[]
    }

    /// The directory that a grant opens, if the grant is of one of its kinds. The host freezes MCP
    /// clients' configs there, before any capability is built.
    fn granted_directory(&self, _grant: &GrantSite<'_>) -> Option<PathBuf> {
        None
    }

    /// What `haft add` asks the operator to type for a slot. It follows the word "Give".
    fn question(&self, slot: &Slot<'_>) -> String {
        slot.form("NAME")
    }

    /// The grant that `haft add` writes for the operator's answer.
    fn grant_for(&self, answer: &Answer<'_>) -> GrantTable {
        answer.grant(answer.value)
    }

    /// Takes out of a grant's table what gives other rights than the `needed` ones, for `haft check`
    /// to suggest. The default shortens its `access`, and leaves `read`, which other rights build on.
    fn narrow(&self, grant: &mut GrantTable, needed: &[&str]) {
        if let Some(access) = grant.get_mut("access").and_then(toml::Value::as_array_mut) {
            access.retain(|right| {
                right.as_str().is_some_and(|it| it == "read" || needed.contains(&it))
            });
        }
    }

    /// Whether a grant's table has rules that hold for other grants too. Taking it out would lift
    /// those, so `haft check` never suggests that.
    fn fences_others(&self, _grant: &GrantTable) -> bool {
        false
    }

    /// Its flag on the command line, which stands in for a config.
    fn flag(&self) -> Option<&dyn Flag> {
        None
    }
}

/// A top-level table of the config, such as `containers`. Each of its keys names one thing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConfigTable {
    pub name: &'static str,
    /// Whether a file that the config includes may have it too.
    pub may_be_included: bool,
}

impl ConfigTable {
    /// A table that only the config itself may have.
    pub const fn new(name: &'static str) -> Self {
        Self { name, may_be_included: false }
    }

    /// A table that included files may have too. It should only define things, and grant nothing.
    pub const fn includable(name: &'static str) -> Self {
        Self { name, may_be_included: true }
    }
}
