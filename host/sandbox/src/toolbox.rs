//! How a running tool reaches its caller's other tools.
//!
//! The sandbox knows no registry. It passes each request out on a channel, and the code that made
//! the call carries it out.

use std::sync::Arc;

use haft_types::{ToolError, json};
use tokio::sync::{mpsc, oneshot};

use crate::Grant;

/// What a call can do with its caller's other tools.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OtherTools {
    #[default]
    Nothing,
    /// It can read their descriptions.
    Finds,
    /// It can call them, and waits for those calls.
    Calls,
    /// It can start work that calls them and outlasts it, such as a run.
    Starts,
}

/// Where a running tool sends its requests.
#[derive(Clone)]
pub struct ToolRequests {
    /// It needs no bound: a capability lets only a few calls be open, and waits for each answer.
    pub sender: mpsc::UnboundedSender<ToolRequest>,
    /// Whether the tool may wait for calls of its own, which then need memory too.
    pub may_call: bool,
}

pub enum ToolRequest {
    Call(InnerCall),
    Ask(ToolQuestion, oneshot::Sender<Result<String, ToolError>>),
}

/// A call that a running tool makes.
pub struct InnerCall {
    pub number: u32,
    pub tool: String,
    pub arguments: json::Object,
    /// The grant that must [let it be made](Grant::lets_call).
    pub grant: Arc<dyn Grant>,
    pub ends: mpsc::UnboundedSender<InnerEnd>,
}

/// How an [`InnerCall`] ended.
pub struct InnerEnd {
    pub number: u32,
    /// The result as JSON.
    pub result: Result<String, ToolError>,
    pub wrote: bool,
    pub caveats: Vec<String>,
}

/// `wit/toolbox.wit` describes each answer.
pub enum ToolQuestion {
    Available(Arc<dyn Grant>),
    Schemas(String),
    Writes,
}
