//! One request to a server, until it has its answer.

use std::sync::Arc;

use haft_types::{ToolError, lock};
use rmcp::{
    RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ServerResult},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{
    Session, Use,
    inbox::{Event, Listener},
};

/// That a call hasn't passed on yet. Any more are dropped.
const MAX_EVENTS: usize = 64;

/// Dropping it before its answer tells the server that the request is cancelled.
pub(crate) struct Exchange {
    entered: Use,
    /// `None` once it is answered.
    request: Option<RequestHandle<RoleClient>>,
    events: mpsc::Receiver<Event>,
}

/// How far a request has come.
pub(crate) enum Step {
    Result(Value),
    Error(Value),
    /// The server's own request, and where its answer goes.
    Question(Value, oneshot::Sender<Value>),
}

/// What a server says while it works: the params of a notification.
pub(crate) enum Report {
    Progress(Value),
    Log(Value),
}

impl Exchange {
    pub(crate) async fn begin(
        entered: Use,
        owner: &str,
        method: &str,
        params: Value,
    ) -> Result<Self, ToolError> {
        let (sender, events) = mpsc::channel(MAX_EVENTS);
        let mut request = CustomRequest::new(method, Some(params));
        request.extensions.insert(Listener { owner: owner.into(), events: sender });
        let request = ClientRequest::CustomRequest(request);
        let session = entered.session();
        let sent = session.peer.send_request_with_option(request, PeerRequestOptions::no_options());
        let request = Some(sent.await.map_err(|error| session.failure(&error))?);
        Ok(Self { entered, request, events })
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        self.entered.session()
    }

    /// Waits for the answer or a question.
    pub(crate) async fn next(
        &mut self,
        report: &mut (dyn FnMut(Report) + Send),
    ) -> Result<Step, ToolError> {
        let request = self.request.as_mut().ok_or_else(ToolError::own_fault)?;
        let answer = loop {
            tokio::select! {
                biased;
                Some(event) = self.events.recv() => match event {
                    Event::Progress(params) => report(Report::Progress(params)),
                    Event::Log(params) => report(Report::Log(params)),
                    Event::Question(question, reply) => return Ok(Step::Question(question, reply)),
                },
                answer = &mut request.rx => break answer,
            }
        };
        self.request = None;
        match answer.unwrap_or(Err(ServiceError::TransportClosed)) {
            Ok(ServerResult::CustomResult(result)) => Ok(Step::Result(result.0)),
            Ok(result) => Ok(Step::Result(json!(result))),
            Err(ServiceError::McpError(error)) => Ok(Step::Error(json!(error))),
            Err(error) => Err(self.session().failure(&error)),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(request) = self.request.take() else { return };
        let session = self.entered.session();
        lock(&session.usage).is_suspect = true;
        session.runtime.spawn(request.cancel(Some("the call was cancelled, or timed out".into())));
    }
}
