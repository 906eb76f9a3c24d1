//! `haft:plugin/toolbox` for guests.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft_sandbox::{
    Action, Answer, CallState, InnerCall, InnerEnd, ToolQuestion, ToolRequest, wait_in_place,
};
use haft_types::{ByteSize, ToolError, json, lock, text};
use tokio::sync::{mpsc, oneshot};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::toolbox as wit;
use crate::ToolsGrant;

/// Calls that have been started, and whose ends the guest hasn't taken.
const MAX_OPEN: u32 = 16;
const MAX_ARGUMENTS: ByteSize = ByteSize(16 << 20);

/// No tool's name is nearly as long.
const MAX_NAME_CHARS: usize = 256;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/toolbox@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/toolbox.toolbox": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Toolbox>;

/// One grant of tools, opened.
pub struct Toolbox {
    grant: Arc<ToolsGrant>,
    requests: mpsc::UnboundedSender<ToolRequest>,
    calls: Arc<Calls>,
}

/// The calls that one call has made. All its handles share this, so a second handle adds nothing.
struct Calls {
    counts: Mutex<Counts>,
    sender: mpsc::UnboundedSender<InnerEnd>,
    ends: tokio::sync::Mutex<mpsc::UnboundedReceiver<InnerEnd>>,
}

#[derive(Default)]
struct Counts {
    started: u32,
    open: u32,
}

impl Default for Calls {
    fn default() -> Self {
        let (sender, ends) = mpsc::unbounded_channel();
        Self { counts: Mutex::default(), sender, ends: ends.into() }
    }
}

fn out_of_reach() -> ToolError {
    ToolError::denied("other tools can't be reached from here. Only a tool's own call can do that.")
}

impl Toolbox {
    async fn ask(&self, question: ToolQuestion) -> Result<String, ToolError> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(ToolRequest::Ask(question, reply)).map_err(|_| out_of_reach())?;
        wait_in_place(answer).await.map_err(|_| out_of_reach())?
    }

    fn start(&self, tool: &str, arguments: &str) -> Result<u32, ToolError> {
        let mut counts = lock(&self.calls.counts);
        if counts.started >= self.grant.calls {
            return Err(ToolError::denied(format!(
                "one script may make {} calls, and this one has. Do less at once, or have the \
                 operator raise `calls` in the grant.",
                self.grant.calls
            )));
        }
        if counts.open == MAX_OPEN {
            return Err(ToolError::conflict(format!(
                "{MAX_OPEN} calls are under way. Wait for one to end."
            )));
        }
        let call = InnerCall {
            number: counts.started,
            tool: tool.into(),
            arguments: json::request(arguments, MAX_ARGUMENTS)?,
            grant: self.grant.clone(),
            ends: self.calls.sender.clone(),
        };
        self.requests.send(ToolRequest::Call(call)).map_err(|_| out_of_reach())?;
        counts.started += 1;
        counts.open += 1;
        Ok(counts.started - 1)
    }

    async fn next(&self, wait: Option<Duration>) -> Option<wit::Ended> {
        if lock(&self.calls.counts).open == 0 {
            return None;
        }
        let mut ends = self.calls.ends.lock().await;
        let end = match wait {
            Some(wait) => tokio::time::timeout(wait, ends.recv()).await.ok().flatten(),
            None => ends.recv().await,
        };
        let InnerEnd { number, result, wrote, caveats } = end?;
        lock(&self.calls.counts).open -= 1;
        let approval = result.as_ref().err().and_then(|error| error.approval.clone());
        let outcome = result.map_err(Into::into);
        Some(wit::Ended { call: number, outcome, wrote, approval, caveats })
    }
}

impl wit::Host for CallState {}

impl wit::HostToolbox for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot_in_place::<ToolsGrant, _>(&slot, "", |opening| {
            let grant = opening.bind(0);
            let requests = opening.state.tool_requests.clone().ok_or_else(out_of_reach)?.sender;
            Ok(Toolbox { grant, requests, calls: opening.state.local::<Arc<Calls>>().clone() })
        })
    }

    async fn available(&mut self, handle: Resource<Handle>) -> Answer<String> {
        let action = Action::read("find", "all tools");
        let listing = self.handle(&handle)?.act_async(action, |toolbox| async move {
            toolbox.ask(ToolQuestion::Available(toolbox.grant.clone())).await
        });
        listing.await
    }

    async fn schemas(&mut self, handle: Resource<Handle>, tool: String) -> Answer<String> {
        let tool = text::prefix(&tool, MAX_NAME_CHARS);
        let describing =
            self.handle(&handle)?.act_async(Action::read("find", tool), |toolbox| async move {
                toolbox.ask(ToolQuestion::Schemas(tool.into())).await
            });
        describing.await
    }

    async fn start(
        &mut self,
        handle: Resource<Handle>,
        tool: String,
        arguments: String,
    ) -> Answer<u32> {
        let tool = text::prefix(&tool, MAX_NAME_CHARS);
        // Whether the call writes is for its own gate to see.
        self.handle(&handle)?.act(Action::read("call", tool), |toolbox| {
            toolbox.permit().gate().stop().allow_write()?;
            toolbox.start(tool, &arguments)
        })
    }

    async fn next(
        &mut self,
        handle: Resource<Handle>,
        wait_ms: Option<u32>,
    ) -> Answer<Option<wit::Ended>> {
        let wait = wait_ms.map(|wait| Duration::from_millis(wait.into()));
        let waiting =
            self.handle(&handle)?.act_async(Action::read_on("call"), |toolbox| async move {
                Ok(wait_in_place(toolbox.next(wait)).await)
            });
        waiting.await
    }

    async fn writes(&mut self, handle: Resource<Handle>) -> Answer<String> {
        let asking =
            self.handle(&handle)?.act_async(Action::read_on("call"), |toolbox| async move {
                toolbox.ask(ToolQuestion::Writes).await
            });
        asking.await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
