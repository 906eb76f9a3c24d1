//! What a provider builds its capabilities from.

use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use haft_store::{Retention, Store};
use haft_types::{
    SharedFences,
    config::{ConfigError, Node},
};

use crate::confine::Confiner;

/// One config, and the parts of the host that its capabilities share.
pub struct Context<'a> {
    /// The config file, then the files that it includes, then the TOML that flags stand for.
    pub documents: Vec<Document<'a>>,
    /// The paths that no tool may reach or change.
    pub fences: SharedFences,
    /// The state. Without it, the tools are only to be looked at.
    pub store: Option<Store>,
    /// Whether the process ends with its one call, so that no work can be left for a later one.
    pub is_one_call: bool,
    /// Whether a role or a token can have a scope or masks.
    pub callers_may_be_restricted: bool,
    pub retention: Retention,
    /// Tells this config's records from those of others in the same state.
    pub config_name: String,
    /// Names this config's part of the state. A team's replicas have the same.
    pub realm: String,
    /// Says where the config came from. With an approval, it lets another process load the same.
    pub source: String,
    /// Where the state's SQLite file is, or would be.
    pub database: PathBuf,
    /// Set by the provider that can confine programs, for those that are built after it.
    pub confiner: OnceLock<Arc<dyn Confiner>>,
    /// Parts of the host that this crate can't name, such as the workflow engine.
    pub services: Vec<Box<dyn Any + Send + Sync>>,
}

impl Context<'_> {
    /// The path of one of [`Provider::state_folders`](crate::Provider::state_folders). It may not
    /// exist yet.
    pub fn state_folder(&self, name: &str) -> PathBuf {
        self.database.with_added_extension(name)
    }

    /// The one of [`services`](Self::services) that has this type.
    pub fn service<T: Any>(&self) -> Option<&T> {
        self.services.iter().find_map(|service| service.downcast_ref())
    }
}

/// One file of the config, parsed as TOML.
pub struct Document<'a> {
    pub root: Node<'a>,
    /// Where its relative paths start.
    pub base: &'a Path,
    /// Its place in [`Context::documents`].
    pub index: usize,
}

impl Document<'_> {
    /// Says that `error` is in this document, so that it is shown with its file and line.
    pub fn blame(&self, error: ConfigError) -> Mistake {
        Mistake { document: self.index, error }
    }
}

/// A mistake in one of [`Context::documents`].
#[derive(Debug)]
pub struct Mistake {
    /// The document's index.
    pub document: usize,
    pub error: ConfigError,
}
