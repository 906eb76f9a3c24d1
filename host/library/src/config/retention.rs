//! `[retention]`, whose keys belong to the store and to each owner of tables in it.

use std::sync::Arc;

use haft_capability::{Provider, RetentionTable};
use haft_store::{Retention, Tables};
use haft_types::config::{ConfigError, Node};
use haft_undo::store::UndoTables;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use super::Config;
use crate::{Providers, Result};

/// For the first reading of the config, which doesn't know the providers' keys.
pub(super) fn for_later<'de, D: Deserializer<'de>>(from: D) -> Result<Retention, D::Error> {
    IgnoredAny::deserialize(from).map(|_| Retention::default())
}

/// Checks the whole table, and returns the store's part of it.
pub(super) fn read(table: Node<'_>, providers: &Providers) -> Result<Retention, ConfigError> {
    let of_providers = providers.iter().flat_map(Provider::retention_keys).copied();
    let others: Vec<_> = of_providers.chain(UndoTables::KEYS).collect();
    let own = table.parse_without(&others)?;
    state_tables(Some(table), providers)?;
    Ok(own)
}

/// The providers' tables, and those of `undo`, which several of them share.
fn state_tables(
    table: Option<Node<'_>>,
    providers: &Providers,
) -> Result<Vec<Arc<dyn Tables>>, ConfigError> {
    let table = RetentionTable(table);
    let mut tables = Vec::new();
    for provider in providers.iter() {
        tables.extend(provider.state_tables(&table)?);
    }
    tables.extend(table.tables::<UndoTables>()?);
    Ok(tables)
}

impl Config {
    fn retention_table(&self) -> Option<Node<'_>> {
        self.documents.first()?.root().ok()?.get("retention")
    }

    /// The tables that others own in the state, each with its retention.
    pub(crate) fn state_tables(&self) -> Result<Vec<Arc<dyn Tables>>> {
        state_tables(self.retention_table(), self.providers())
            .map_err(|error| crate::Error::invalid(error.message))
    }

    /// Whether `[retention]` is the same in both.
    pub(crate) fn retains_as(&self, other: &Self) -> bool {
        let written = |config: &Self| config.retention_table()?.parse::<toml::Value>().ok();
        written(self) == written(other)
    }
}
