//! `haft:plugin/server` for guests.

use std::sync::{Arc, Mutex};

use haft_sandbox::{
    Action, Answer, CallState, Conversation, bindings::haft::plugin::context::Host as _,
    leave_event_loop, wait_in_place,
};
use haft_types::{ByteSize, ToolError, json, lock, text::clip};
use serde_json::Value;
use wasmtime::component::{HasSelf, Linker, Resource};

pub(crate) use self::bindings::haft::plugin::server as wit;
use crate::{
    grant::ServerGrant,
    request::{Pending, Request},
    session::Report,
};

const MAX_PARAMS: ByteSize = ByteSize::mib(16);

/// Up to this many bytes are read on the event loop.
const SHORT_PARAMS: usize = 64 << 10;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/server@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/server.server": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Line>;

/// One caller's way to a granted server.
pub struct Line {
    pub(crate) grant: Arc<ServerGrant>,
    pub(crate) owner: String,
    pub(crate) conversation: Option<Arc<Conversation>>,
    /// The request that has returned questions.
    pub(crate) pending: Mutex<Option<Pending>>,
}

/// Passes what a server says on, as if the tool had said it.
fn relay(state: &mut CallState, report: Report) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match report {
        Report::Progress(params) => state.progress(
            params["progress"].as_f64().unwrap_or_default(),
            params["total"].as_f64(),
            params.get("message").map(text),
        ),
        Report::Log(params) => state.log(text(&params["level"]), text(&params["data"])),
    }
}

fn action<'a>(name: &'a str, writes: bool) -> Action<'a> {
    let action = if writes { Action::write("write", name) } else { Action::read("read", name) };
    action.previewed().marking_itself().remote()
}

async fn send(
    state: &mut CallState,
    handle: &Resource<Handle>,
    name: &str,
    params: &str,
    is_completion: bool,
) -> Answer<wit::Reply> {
    let handle = state.handle(handle)?;
    let grant = handle.describe(|line| line.grant.clone());
    let item = grant.items.get(name).filter(|item| handle.slot().items.contains(&item.name));
    let writes = item.is_some_and(|item| !item.reads);
    let work = async |line| {
        let item = item.ok_or_else(|| {
            ToolError::denied(format!(
                "this tool may not use the server's `{}`. It must both declare it and be granted \
                 it.",
                clip(name, 80)
            ))
        })?;
        let request =
            Request::new(item.clone(), json::request(params, MAX_PARAMS)?, is_completion)?;
        request.send(&line, &mut |report| relay(state, report)).await
    };
    if params.len() > SHORT_PARAMS {
        leave_event_loop().await;
    }
    wait_in_place(handle.act_async(action(name, writes), work)).await
}

impl wit::Host for CallState {}

impl wit::HostServer for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot_in_place::<ServerGrant, _>(&slot, "", |opening| {
            Ok(Line {
                grant: opening.bind(0),
                owner: opening.state.caller.owner(),
                conversation: opening.state.conversation.clone(),
                pending: Mutex::default(),
            })
        })
    }

    async fn request(
        &mut self,
        handle: Resource<Handle>,
        item: String,
        params: String,
    ) -> Answer<wit::Reply> {
        send(self, &handle, &item, &params, false).await
    }

    async fn complete(
        &mut self,
        handle: Resource<Handle>,
        item: String,
        params: String,
    ) -> Answer<wit::Reply> {
        send(self, &handle, &item, &params, true).await
    }

    async fn answer(&mut self, handle: Resource<Handle>, answers: String) -> Answer<wit::Reply> {
        let handle = self.handle(&handle)?;
        let Some(pending) = handle.describe(|line| lock(&line.pending).take()) else {
            return Ok(Err(ToolError::conflict("the server has asked nothing.").into()));
        };
        leave_event_loop().await;
        let item = pending.request.item.clone();
        let work = async |line| {
            let answers = json::request(&answers, MAX_PARAMS)?;
            pending.answer(&line, answers, &mut |report| relay(self, report)).await
        };
        handle.act_async(action(&item.name, !item.reads), work).await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
