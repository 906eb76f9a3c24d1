//! The plugin registry and the path of a call.
//!
//! [`Registry::load`] turns the operator's [`PluginSpec`]s into [`Tool`]s, each with its schemas,
//! its limits and exactly the access that it declared and was granted. Resources and prompts are
//! tools of another [`Kind`]. A [`Dispatcher`] takes every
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

mod adapt;
mod assets;
mod code;
mod constraint;
mod decisions;
mod dispatcher;
mod flow;
mod grant_use;
mod in_client;
mod inner;
mod listing;
mod load;
mod manifest;
mod meters;
mod output;
mod partial;
mod path;
mod policy;
mod powers;
mod read_result;
mod registry;
mod request;
mod reviews;
mod role;
mod schema;
mod settings;
mod sheet;
mod spec;
mod stages;
pub mod tasks;
mod todo_list;
mod tool;
mod unlocks;
mod uri;

pub use adapt::Mounts;
pub use decisions::{Decisions, recheck};
pub use dispatcher::{Deployment, Dispatcher};
pub use flow::{FlowOptions, KnownGlob, reset_marks};
pub use grant_use::{GrantUse, RightUse, Usage};
pub use haft_sandbox::{Conversation, Level, Notice, OtherTools, Progress, Writes, review};
pub use haft_telemetry::TraceContext;
pub use in_client::{ClientAnswer, ClientQuestion};
pub use manifest::{Manifest, Slot};
pub use meters::Meters;
pub use output::{Content, Output, Speaker};
pub use policy::{Rate, ToolSpec, TurnTaking};
pub use powers::Powers;
pub use registry::{Broken, Plugin, Registry};
pub use request::{Change, Changed, MarksOf, Request, Response, Tracing, Verb};
pub use reviews::{ApprovalKinds, call_outcome, flow_question_in, read_context, review_lines};
pub use role::{ConsoleRights, Role};
pub use settings::Settings;
pub use sheet::{Offered, Sheet};
pub use spec::{Grants, PluginSpec, is_valid_name};
pub use stages::{reader::Reader, summary::KeptArguments};
pub use todo_list::{TodoList, TodoSection};
pub use tool::{Kind, Tool, Withheld};
pub use uri::Uri;
