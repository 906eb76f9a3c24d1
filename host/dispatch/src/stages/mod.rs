//! The stages of a call. `path` has their order.

pub(crate) mod approval;
pub(crate) mod arguments;
pub(crate) mod audit;
pub(crate) mod authorize;
pub(crate) mod breaker;
pub(crate) mod cache;
mod credentials;
pub(crate) mod explain;
pub(crate) mod fit;
pub(crate) mod once;
pub(crate) mod pace;
pub(crate) mod queue;
pub(crate) mod reader;
pub(crate) mod retry;
mod returned;
mod run;
mod seats;
pub(crate) mod shrink;
pub(crate) mod span;
pub(crate) mod summary;
pub(crate) mod turn;

use std::{sync::Arc, time::Duration};

use haft_sandbox::{Admission, Script, Usage};
use haft_store::RENEW_EVERY;
use haft_types::{Span, ToolError, id, lock};
use serde_json::Value;

use crate::{Dispatcher, Registry, Request, Tool, flow::Guard, schema::Schema};

/// A call on its way through the stages.
pub(crate) struct Call<'a> {
    pub host: &'a Dispatcher,
    pub registry: &'a Registry,
    pub tool: &'a Tool,
    pub request: Request<'a>,
    /// What the tool will get, parsed and as text.
    pub arguments: Arc<Value>,
    pub json: String,
    pub record: &'a mut audit::CallRecord,
    pub usage: &'a mut Usage,
    /// Its seats and its turn, once it has them.
    pub admission: Option<Arc<Admission>>,
    /// `None` if the flow guard is off, or has nothing to do with the tool.
    pub guard: Option<Arc<Guard>>,
    /// What the next run of the tool may do, if the call needs an approval.
    pub script: Option<Arc<Script>>,
    /// What the host adds to a failure's message, such as when to try again.
    pub advice: String,
    /// Whether a running tool made it.
    pub is_inner: bool,
}

/// A digest that doesn't depend on the order of keys.
pub(crate) fn fingerprint(mut value: Value) -> String {
    value.sort_all_objects();
    id::digest([value.to_string().as_bytes()])
}

/// Rounded up to a second, so that whoever waits that long isn't early.
fn roughly(wait: Duration) -> Span {
    Span::seconds(wait.as_secs_f64().ceil() as u64)
}

/// Above this, parsing or validating could hold up other calls.
const LARGE_BYTES: usize = 16 << 10;

/// Does work that grows with `bytes`. It goes to another thread if there is much of it, or if it
/// will be the first to use `schema`, and so compile it.
async fn sized<T: Send + 'static>(
    bytes: usize,
    schema: Option<&Schema>,
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    if bytes <= LARGE_BYTES && schema.is_none_or(Schema::is_compiled) {
        return work();
    }
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(ToolError::own_fault()))
}
