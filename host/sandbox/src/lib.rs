//! Runs WASI components, one fresh sandbox per call.
//!
//! A [`Runtime`] lasts as long as its process. It owns the engines, the compile cache, a linker with
//! every [`Capability`], and the seats and memory that all calls share. It turns a component's bytes
//! into a [`Program`] of one [`Shape`] or another. Each [`Program::run`] makes a store that holds one
//! [`CallState`], with the [`Invocation`]'s limits and [`Access`] and nothing else, and no other call
//! ever sees it. Whatever the call does with a [`Grant`] passes its [`Gate`].
//!
//! ```no_run
//! # async fn example(bytes: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
//! use haft_sandbox::{Entry, Invocation, Runtime, Wasm};
//! use haft_types::Limits;
//!
//! let limits = Limits::default();
//! let program = Runtime::new(&[], None).load(&Wasm::new(bytes.to_vec()), limits.stack)?;
//! let manifest = program.run(Entry::Manifest, Invocation::new(limits)).await.result?;
//! # Ok(()) }
//! ```

mod access;
mod admission;
mod approvals;
pub mod bindings;
mod cache;
mod capability;
mod codegen;
mod context;
mod effect;
mod engine;
mod flow;
mod gate;
mod grant;
mod handle;
pub mod links;
mod memory;
mod meter;
mod permit;
mod plain;
mod preview1;
mod printed;
mod program;
mod restock;
pub mod review;
mod schedule;
mod script;
mod settings;
mod shape;
mod source;
mod spans;
mod spare;
mod state;
mod stop;
mod toolbox;
mod trail;
mod uses;
mod verdict;
mod wasm;

pub use access::{Access, GrantNote, Origin, SlotAccess};
pub use admission::{Admission, MAX_RUNNING};
pub use approvals::Approvals;
pub use capability::{Capability, Finding, GrantError, GrantSite, Interface, WasiInterface};
pub use context::{Audience, Conversation, Level, Notice, Progress};
pub use effect::{Effect, Findings};
pub use engine::{LoadError, Runtime};
pub use flow::{Destination, FlowGuard, FlowQuestion, Passage, Ruling};
pub use gate::{Action, Gate};
pub use grant::{Checks, Effects, Exposure, Grant, Reach, Subject, WasiGrant};
pub use handle::{Handle, Held, Opening};
pub use permit::Permit;
pub use plain::{Function, Plain};
pub use printed::Printed;
pub use program::{Invocation, Program, Run, Usage};
pub use schedule::{leave_event_loop, wait_in_place};
pub use script::{Replay, Script};
pub use shape::{Entry, Shape};
pub use source::{Source, Trust};
pub use state::{Answer, CallState};
pub use stop::Stop;
pub use toolbox::{InnerCall, InnerEnd, OtherTools, ToolQuestion, ToolRequest, ToolRequests};
pub use trail::{Ending, Trail, Writes, Written};
pub use uses::{CommandEnd, HandleUses};
pub use wasm::Wasm;
