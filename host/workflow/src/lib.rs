//! Workflows: a DAG of calls whose every step is kept as evidence.
//!
//! A [`Definition`] is what a file or an agent's plan says, and a [`Plan`] is one whose references
//! hold together. The [`Engine`] walks plans through a dispatcher, as whoever started them, and writes
//! each step to the store under a lease. It passes JSON and no more: expressions and models are plugins.
//! A [`Run`] is what was written, to show, [`report`] on or [`replay`].
//!
//! ```
//! let definition = serde_json::from_str(r#"{ "steps": { "a": { "expr": "steps.b + 1" } } }"#).unwrap();
//! let mistake = haft_workflow::Plan::new(definition).err().unwrap();
//! assert!(mistake.to_string().contains("there is no step `b`"));
//! ```

mod capability;
mod catalog;
mod check;
mod definition;
mod engine;
mod host;
mod inputs;
mod live;
mod model;
pub mod monitor;
mod plan;
mod provider;
mod record;
mod reference;
mod replay;
pub mod report;
mod run;
mod step;
pub mod store;
pub mod triggers;
mod values;
mod walk;

pub use capability::Workflows;
pub use catalog::{Catalog, Entry, Table, builtin, builtin_names};
pub use check::problems;
pub use definition::Definition;
pub use engine::{Engine, Link, StartingCall};
pub use plan::{Mistake, Outline, Plan};
pub use provider::WorkflowProvider;
pub use record::{Flag, Record, State};
pub use replay::{Difference, ReplayVerdict, Replayed, replay};
pub use run::{Run, Verdict};
