//! Calls on stdio go straight from the transport to the server, and their answers straight back.
//!
//! rmcp's loop would pass each through two queues and two tasks.
//! It still checks the request and shapes the result, and serves every other message.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use haft_types::lock;
use rmcp::{
    Peer, RoleServer, Service,
    model::{
        ClientRequest, GetExtensions, GetMeta, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
    },
    service::RequestContext,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Server, outbox::Outbox};

pub(crate) struct DirectCalls {
    pub server: Arc<Server>,
    /// It is set once rmcp has opened the session.
    pub peer: OnceLock<Peer<RoleServer>>,
    pub tasks: TaskTracker,
    /// Those that are neither answered nor cancelled.
    open: Mutex<HashMap<RequestId, CancellationToken>>,
    stop: CancellationToken,
}

impl DirectCalls {
    pub(crate) fn new(server: Server, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            server: server.into(),
            peer: OnceLock::new(),
            tasks: TaskTracker::new(),
            open: Mutex::default(),
            stop,
        })
    }

    /// The session's peer, if this request is one to [start](Self::start).
    pub(crate) fn peer_for(
        &self,
        request: &JsonRpcRequest<ClientRequest>,
    ) -> Option<Peer<RoleServer>> {
        let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
        self.peer.get().filter(|_| is_call && !lock(&self.open).contains_key(&request.id)).cloned()
    }

    pub(crate) fn start(
        self: &Arc<Self>,
        peer: Peer<RoleServer>,
        JsonRpcRequest { id, mut request, .. }: JsonRpcRequest<ClientRequest>,
        outbox: Outbox,
    ) {
        let mut context = RequestContext::new(id.clone(), peer);
        context.ct = self.stop.child_token();
        context.meta = std::mem::take(request.get_meta_mut());
        context.extensions = std::mem::take(request.extensions_mut());
        lock(&self.open).insert(id.clone(), context.ct.clone());
        let calls = self.clone();
        self.tasks.spawn(Box::pin(async move {
            let result = Service::handle_request(&*calls.server, request, context).await;
            // One that was cancelled gets no answer.
            let Some(token) = lock(&calls.open).remove(&id) else { return };
            let sending = outbox.send(&match result {
                Ok(result) => ServerJsonRpcMessage::response(result, id),
                Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
            });
            // As rmcp does, when it hands an answer over.
            token.cancel();
            let _ = sending.await;
        }));
    }

    pub(crate) fn cancel(&self, id: &RequestId) {
        if let Some(token) = lock(&self.open).remove(id) {
            token.cancel();
        }
    }
}
