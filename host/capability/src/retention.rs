//! A capability's keys in the config's `[retention]` table.

use std::sync::Arc;

use haft_store::Tables;
use haft_types::config::{ConfigError, Node};
use serde::de::DeserializeOwned;

/// A provider's tables in the state, if it has any, or a mistake in its keys.
pub type StateTables = Result<Option<Arc<dyn Tables>>, ConfigError>;

/// The config's `[retention]`, if it has one.
pub struct RetentionTable<'a>(pub Option<Node<'a>>);

impl RetentionTable<'_> {
    /// Reads the keys that `T` has. `T` must let other keys pass.
    pub fn tables<T: Tables + Default + DeserializeOwned>(&self) -> StateTables {
        let tables = self.0.as_ref().map_or_else(|| Ok(T::default()), Node::parse)?;
        Ok(Some(Arc::new(tables)))
    }
}
