//! The plugin registry and the path of a call.
//!
//! [`Registry::load`] turns the operator's [`PluginSpec`]s into [`Tool`]s, each with its schemas,
//! its limits and exactly the access that it declared and was granted. A [`Dispatcher`] takes every
//! [`Request`], whoever brings it, through the same stages, and always answers with a [`Response`]
//! that the audit log knows about.
//!
//! ```no_run
//! # async fn example(dispatcher: haft_dispatch::Dispatcher) {
//! use haft_dispatch::Request;
//! use haft_types::Caller;
//!
//! let caller = std::sync::Arc::new(Caller::local(None));
//! let response = dispatcher.call(Request::new(&caller, "files_list_allowed_directories", Default::default())).await;
//! println!("{}: {:?}", response.trace, response.result);
//! # }
//! ```

mod decisions;
mod dispatcher;
mod load;
mod manifest;
mod output;
mod read_result;
mod registry;
mod role;
mod schema;
mod spec;
mod stages;
mod tool;

pub use decisions::Decisions;
pub use dispatcher::{Dispatcher, Request, Response};
pub use haft_sandbox::Progress;
pub use manifest::{Manifest, Slot};
pub use output::{Content, Output};
pub use registry::{Broken, Plugin, Registry};
pub use role::Role;
pub use spec::{PluginSpec, Retention, ToolSpec, is_valid_name};
pub use tool::{Tool, Withheld};
