//! Bounds the answers that sessions keep for resuming.
//!
//! rmcp keeps each answer of a session for a minute, read or not, so that a client whose connection
//! broke can ask again with `Last-Event-ID`. It has no limit on their size.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use futures::Stream;
use haft_types::lock;
use rmcp::{
    model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage},
    transport::streamable_http_server::session::{
        ServerSseMessage, SessionId, SessionManager,
        local::{LocalSessionHandle, LocalSessionManager, LocalSessionManagerError},
    },
};

use super::Exchange;

const MAX_BYTES: usize = 64 << 20;

/// rmcp's session manager, with a limit on the large answers that it keeps.
#[derive(Default)]
pub(super) struct Manager {
    pub local: LocalSessionManager,
    kept: Arc<Mutex<Kept>>,
}

/// The large answers that rmcp may still have, oldest first, each with its size.
#[derive(Default)]
struct Kept {
    answers: VecDeque<(StreamKey, usize)>,
    bytes: usize,
}

/// Names the event stream of one request in one session.
struct StreamKey {
    session: LocalSessionHandle,
    number: u64,
}

/// An answer that rmcp will keep.
pub(super) struct Resumable {
    key: StreamKey,
    kept: Arc<Mutex<Kept>>,
}

impl Resumable {
    /// Counts the answer, and has rmcp forget the oldest ones that no longer fit.
    ///
    /// The newest always stays, as it may not have reached its stream yet.
    pub(super) fn keep(self, bytes: usize) {
        let mut kept = lock(&self.kept);
        kept.bytes += bytes;
        while kept.bytes > MAX_BYTES
            && let Some((oldest, freed)) = kept.answers.pop_front()
        {
            kept.bytes -= freed;
            // It fails only if the session has ended, and its answers with it.
            tokio::spawn(async move {
                let _ = oldest.session.close_request_wise_channel(oldest.number).await;
            });
        }
        kept.answers.push_back((self.key, bytes));
    }
}

impl SessionManager for Manager {
    type Error = LocalSessionManagerError;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    /// As rmcp's own, which doesn't say what number it gave the stream.
    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Self::Error> {
        let session = self.local.sessions.read().await.get(id).cloned();
        let session = session.ok_or_else(|| Self::Error::SessionNotFound(id.clone()))?;
        let mut events = session.establish_request_wise_channel().await?;
        if let JsonRpcMessage::Request(request) = &message
            && let Some(exchange) = Exchange::of(request.request.extensions())
            && let Some(number) = events.http_request_id
        {
            let key = StreamKey { session: session.clone(), number };
            let _ = exchange.resumable.set(Resumable { key, kept: self.kept.clone() });
        }
        session.push_message(message, events.http_request_id).await?;
        Ok(futures::stream::poll_fn(move |context| events.inner.poll_recv(context)))
    }

    async fn create_session(&self) -> Result<(SessionId, Self::Transport), Self::Error> {
        self.local.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Self::Error> {
        self.local.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, Self::Error> {
        self.local.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Self::Error> {
        self.local.close_session(id).await
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), Self::Error> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Self::Error> {
        self.local.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Self::Error> {
        self.local.resume(id, last_event_id).await
    }
}
