//! The `metrics` and `queries` capabilities: an operator's numbers and statements, and never a caller's SQL.
//!
//! `define` reads the config into a [`Catalog`]. A `source` runs what the host compiles, on SQLite,
//! PostgreSQL, MySQL or Prometheus, and `import` turns files into SQLite. `metrics` and `queries` are
//! the two handles. They share a crate as they share the databases, and `confine`, which applies a
//! caller's scope and masks to each table before a statement sees a row.
//!
//! ```no_run
//! # fn example(config: haft_types::config::Node<'_>) -> Result<(), (usize, haft_types::config::ConfigError)> {
//! let catalog = haft_data::Catalog::read(&[(config, "/project".as_ref())], haft_data::Setup::default())?;
//! let (metrics, queries) = (haft_data::Metrics(catalog.clone()), haft_data::Queries(catalog));
//! # Ok(()) }
//! ```

mod calendar;
mod compare;
mod confine;
mod define;
pub mod definitions;
mod derived;
mod draft;
mod filter;
mod guard;
mod import;
mod mask;
mod metrics;
mod moment;
mod provider;
mod queries;
mod source;
mod sql;
mod tally;

use std::path::PathBuf;

pub use define::Catalog;
pub use draft::draft;
use haft_store::Store;
use haft_types::{SharedFences, ToolError};
pub use metrics::Metrics;
pub use provider::DataProvider;
pub use queries::Queries;

#[derive(Default)]
pub struct Setup {
    /// Where imports and rollups are kept. All of it can be made again.
    pub derived: PathBuf,
    pub fences: SharedFences,
    /// Whether a role or a token can have a scope or masks.
    pub callers_may_be_restricted: bool,
    /// It remembers each metric's definition, under the name of the `config`.
    pub store: Option<Store>,
    pub config: String,
    /// Whether there will be no later call, for which a rollup could be built meanwhile.
    pub one_call: bool,
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let panicked = |_| {
        ToolError::failed(
            "Haft itself failed while reading the data. Its log has the details; please report \
             them.",
        )
    };
    tokio::task::spawn_blocking(work).await.map_err(panicked)?
}

/// A plugin's JSON.
fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, ToolError> {
    haft_types::json::request(text, haft_types::ByteSize(1 << 20))
}

/// What every grant here is of, as any metric or statement may read what another statement writes.
fn subject() -> haft_sandbox::Subject {
    haft_sandbox::Subject::Named("data".into())
}
