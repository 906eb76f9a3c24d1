//! Calls that a running tool makes, as a script does.
//!
//! Each takes the path of every call, as the outer call's caller. A tool that may be called in this
//! way can't make calls itself, so nothing nests deeper, and an inner call never waits for an outer one.

mod describe;
mod result;
mod serve;
mod writes;

use std::sync::Arc;

use haft_sandbox::{Grant, Trail};
use haft_types::{Limits, ToolError};
pub(crate) use serve::Outer;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Tool;

/// The seats of calls that wait for calls. They are a quarter of all, so the rest are left for those.
pub(crate) struct OuterSeats(Arc<Semaphore>);

impl Default for OuterSeats {
    fn default() -> Self {
        Self(Semaphore::new(haft_sandbox::MAX_RUNNING as usize / 4).into())
    }
}

impl OuterSeats {
    /// Waits for a seat, if a call of `tool` needs one.
    pub(crate) async fn take(&self, tool: &Tool) -> Option<OwnedSemaphorePermit> {
        if !tool.calls_tools() {
            return None;
        }
        self.0.clone().acquire_owned().await.ok()
    }
}

/// What sets an inner call apart from any other.
pub(crate) struct Inner {
    grant: Arc<dyn Grant>,
    /// Whether the outer tool is advertised as one that writes. A reload may have changed the inner one since.
    may_write: bool,
    /// Where the inner call's gate records what it does.
    pub trail: Trail,
}

impl Inner {
    /// Refuses a tool that the caller may call, but not from inside this other.
    pub(crate) fn allow(&self, tool: &Tool) -> Result<(), ToolError> {
        let name = &tool.name;
        if !tool.may_be_inner() {
            return Err(ToolError::denied(format!(
                "a script can't call `{name}`, as it can't start a script or a run. Call it \
                 directly."
            )));
        }
        if !self.grant.lets_call(&tool.id) {
            return Err(ToolError::denied(format!(
                "a script can't call `{name}`, as it is granted only {}. Call it directly, or ask \
                 the operator.",
                self.grant.summary()
            )));
        }
        if tool.effects.writes && !self.may_write {
            return Err(ToolError::conflict(format!(
                "the config changed while the script ran, and `{name}` can now write. Run the \
                 script again."
            )));
        }
        Ok(())
    }
}

/// The limits of an inner call. No model reads its result, so its budget is all that it may return.
pub(crate) fn limits(tool: &Tool) -> Limits {
    // A character takes up to four bytes.
    let fits = u32::try_from(tool.limits.output.0 / 4).unwrap_or(u32::MAX);
    Limits { result: fits.max(tool.limits.result), ..tool.limits }
}

/// Gives each tool that calls others the effects of all that it may call, and the time to wait for the slowest.
pub(crate) fn take_on_effects(tools: &mut [Tool]) {
    for at in 0..tools.len() {
        let outer = &tools[at];
        if !outer.calls_tools() {
            continue;
        }
        let offered = tools.iter().filter(|tool| tool.withheld.is_none() || tool.unlockable);
        let callable: Vec<_> = offered.filter(|tool| outer.may_call(tool)).collect();
        let effects = callable.iter().fold(outer.effects, |all, tool| all | tool.effects);
        let wait = callable.iter().map(|tool| tool.waiting_time()).max().unwrap_or_default();
        tools[at].effects = effects;
        tools[at].limits.timeout.0 += wait;
    }
}
