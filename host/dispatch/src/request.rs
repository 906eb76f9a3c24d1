//! What goes into the path of a call, and what comes out.

use std::sync::Arc;

use haft_sandbox::{Conversation, Notice, Printed, Writes};
use haft_types::{Caller, Expiry, Marks, ToolError, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Output, Reader, TraceContext};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Call,
    Read,
    Prompt,
    /// The arguments of these two are `argument`, `typed` and `others`.
    CompletePrompt,
    CompleteTemplate,
}

/// Whose marks a call is judged by, and adds to.
#[derive(Clone, Copy, PartialEq)]
pub enum MarksOf<'a> {
    Caller,
    /// The run with this id.
    Run(&'a str),
    /// The result is for a person or for Haft itself, and no agent chose the call.
    Nobody,
}

/// What a call's span needs to know of where the call comes from.
#[derive(Clone)]
pub enum Tracing {
    /// A client sent it. These are the attributes of its message and its transport.
    FromClient(Vec<(&'static str, String)>),
    /// Haft makes it, as a part of this span's work.
    Below(Box<TraceContext>),
}

pub struct Request<'a> {
    pub caller: &'a Arc<Caller>,
    pub verb: Verb,
    /// A tool's name or id, a prompt's name, or a resource's URI.
    pub tool: &'a str,
    pub arguments: json::Object,
    pub cancel: CancellationToken,
    /// Those of the leases that the call runs under, such as a run's. It can't write once one has passed.
    pub expiries: Vec<Expiry>,
    pub notices: Option<mpsc::Sender<Notice>>,
    /// The client that reads the answer, if it is one that can fall behind.
    pub reader: Option<&'a dyn Reader>,
    pub conversation: Option<Arc<Conversation>>,
    /// The caller's own trace context, which the audit log keeps.
    pub context: Option<TraceContext>,
    /// `None` for a call that no client sent and no other span caused, and while spans aren't exported.
    pub tracing: Option<Tracing>,
    /// Whether the result is for a program, and so is never cut.
    pub whole: bool,
    pub marks_of: MarksOf<'a>,
}

impl<'a> Request<'a> {
    pub fn new(caller: &'a Arc<Caller>, tool: &'a str, arguments: json::Object) -> Self {
        Self {
            caller,
            verb: Verb::Call,
            tool,
            arguments,
            cancel: CancellationToken::new(),
            expiries: Vec::new(),
            notices: None,
            reader: None,
            conversation: None,
            context: None,
            tracing: None,
            whole: false,
            marks_of: MarksOf::Caller,
        }
    }
}

/// How a call ended. Code that must decide what to do next reads these fields, and never a message.
pub struct Response {
    pub trace: String,
    /// An error has the id of any approval that the call waits for, and an output has its caveats.
    pub result: Result<Output, ToolError>,
    /// Whether the tool was entered. If not, the call has certainly done nothing.
    pub ran: bool,
    pub writes: Writes,
    /// What the call has given its caller.
    pub marks: Marks,
    /// Questions for the client. With their answers, the same request can go on.
    pub asked: Option<json::Object>,
    /// For the operator, and never for the caller.
    pub printed: Printed,
}

impl Response {
    /// For a call that ends with a person's answer, and so with nothing that its tool returned.
    pub fn made_by_host(trace: String, result: Result<Output, ToolError>, writes: Writes) -> Self {
        let ran = writes != Writes::None;
        Self {
            trace,
            result,
            ran,
            writes,
            marks: Marks::default(),
            asked: None,
            printed: Printed::default(),
        }
    }
}

/// Something that clients should fetch again.
#[derive(Clone)]
pub struct Change {
    /// The only caller who is told, as [`Caller::owner`] names them.
    pub owner: Option<String>,
    pub what: Changed,
}

#[derive(Clone)]
pub enum Changed {
    Tools,
    Prompts,
    Resources,
    Resource(String),
}
