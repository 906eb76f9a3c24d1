//! Runs WASI components, one fresh instance per call.
//!
//! A [`Sandbox`] owns the engines, the compile cache and a linker with every [`Capability`]. It
//! turns a component's bytes into a [`Program`] of one [`Shape`] or another. Each [`Program::run`] makes a store that holds
//! one [`CallState`], with the [`Invocation`]'s limits and [`Access`] and nothing else, and no
//! other call ever sees it.
//!
//! ```no_run
//! # async fn example(bytes: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
//! use haft_sandbox::{Entry, Invocation, Sandbox, Wasm};
//! use haft_types::Limits;
//!
//! let limits = Limits::default();
//! let program = Sandbox::new(Vec::new(), None).load(&Wasm::new(bytes.to_vec()), limits.stack)?;
//! let manifest = program.run(Entry::Manifest, Invocation::new(limits)).await.result?;
//! # Ok(()) }
//! ```

mod access;
mod approvals;
pub mod bindings;
mod cache;
mod capability;
mod context;
mod engine;
mod grant;
mod meter;
mod plain;
mod preview1;
mod printed;
mod program;
mod schedule;
mod settings;
mod shape;
mod state;
mod verdict;

pub use access::{Access, HandleTrail, Origin, SharedTrail, SlotAccess};
pub use approvals::Approvals;
pub use capability::{Capability, Finding, GrantError, GrantSite, Interface, WasiInterface};
pub use context::{Conversation, Level, Notice, Progress};
pub use engine::{LoadError, MAX_RUNNING, Sandbox, Wasm};
pub use grant::{Checks, Effects, Exposure, Grant, Reach, Subject, WasiGrant};
pub use plain::{Function, Plain};
pub use printed::Printed;
pub use program::{Invocation, Program, Run, Usage};
pub use schedule::{Stop, leave_event_loop};
pub use shape::{Entry, Shape};
pub use state::{Answer, CallState};
