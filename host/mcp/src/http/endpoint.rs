//! `/mcp`, for a caller who has been let in.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt};
use haft_dispatch::Dispatcher;
use haft_types::Caller;
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService},
};
use tokio_util::sync::CancellationToken;

use super::{Exchange, Listener, options, resumable::Manager, sessions::Sessions};
use crate::{
    Server,
    backlog::Backlog,
    log_message,
    screen::{self, MAX_MESSAGE_BYTES, Refusal},
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const SESSION: &str = "mcp-session-id";

tokio::task_local! {
    /// rmcp makes a server for a request, or for a session, without saying whose.
    static CALLER: Arc<Caller>;
}

pub(super) struct Endpoint {
    service: StreamableHttpService<Server, Manager>,
    backlog: Arc<Backlog>,
    sessions: Option<Sessions>,
}

impl Endpoint {
    pub(super) fn new(
        listener: &Listener,
        dispatcher: Arc<Dispatcher>,
        stop: CancellationToken,
    ) -> Self {
        let bound = listener.address.ip();
        let url = listener.options.url.as_deref();
        // Any other Host is a rebound DNS name, and any other Origin is a page from elsewhere.
        let hosts = ["localhost", "127.0.0.1", "[::1]"]
            .map(String::from)
            .into_iter()
            .chain((bound.is_ipv4() && bound.is_loopback()).then(|| bound.to_string()));
        let origins = hosts
            .clone()
            .map(|host| format!("http://{host}:*"))
            .chain(url.map(|url| options::split(url).0));
        let has_sessions = listener.options.sessions.unwrap_or(true);
        let config = StreamableHttpServerConfig::default()
            .with_allowed_origins(origins)
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_json_response(true)
            .with_legacy_session_mode(has_sessions)
            .with_cancellation_token(stop);
        // A server that others reach needs a token, which a rebound page doesn't have.
        let config = if listener.is_private() {
            config.with_allowed_hosts(hosts)
        } else {
            config.disable_allowed_hosts()
        };
        let sessions = Sessions::new();
        let backlog = Arc::new(Backlog::of_many_callers());
        let shared = backlog.clone();
        let server = move || {
            let caller = CALLER.try_with(Arc::clone).map_err(std::io::Error::other)?;
            Ok(Server::with_backlog(dispatcher.clone(), caller, shared.clone()))
        };
        let service = StreamableHttpService::new(server, sessions.manager.clone(), config);
        Self { service, backlog, sessions: has_sessions.then_some(sessions) }
    }

    pub(super) async fn answer(
        &self,
        caller: Arc<Caller>,
        mut parts: Parts,
        body: Body,
    ) -> Response {
        let body = match tokio::time::timeout(BODY_TIMEOUT, read(body)).await {
            Ok(Ok(body)) => body,
            Ok(Err(response)) => return response,
            Err(_) => {
                return (
                    StatusCode::REQUEST_TIMEOUT,
                    "The request's body did not arrive within 30s.\n",
                )
                    .into_response();
            }
        };
        log_message("<-", &body);
        if let Err(refusal) = screen::check_shape(&body) {
            return refuse(StatusCode::BAD_REQUEST, refusal);
        }
        if let Some(sessions) = &self.sessions {
            for id in parts.headers.get_all(SESSION) {
                if !sessions.is_open_to(id.to_str().unwrap_or_default(), &caller).await {
                    return (StatusCode::NOT_FOUND, "You have no such session. Start another.\n")
                        .into_response();
                }
            }
            if let Some(most) = sessions.full_for(&caller).await.filter(|_| opens_session(&body)) {
                let message = format!(
                    "{most} sessions are open. End one with DELETE, or use protocol version \
                     2026-07-28, which needs none.\n"
                );
                return (StatusCode::SERVICE_UNAVAILABLE, message).into_response();
            }
        }
        let exchange = Exchange::begin(self.backlog.clone(), caller.clone(), &mut parts);
        let handled = self.service.handle(Request::from_parts(parts, Body::from(body)));
        let response = CALLER.scope(caller.clone(), handled).await;
        let response = response.map(|body| exchange.count_body(Body::new(body)));
        if let Some((sessions, id)) = self.sessions.as_ref().zip(response.headers().get(SESSION)) {
            sessions.opened(id.to_str().unwrap_or_default(), caller).await;
        }
        if !tracing::enabled!(target: "haft::protocol", tracing::Level::DEBUG) {
            return response;
        }
        response.map(|body| {
            Body::from_stream(body.into_data_stream().inspect_ok(|bytes| log_message("->", bytes)))
        })
    }
}

/// A client that is still sending would see a reset in place of the answer.
pub(super) async fn discard(body: Body) {
    let all = body.into_data_stream().try_for_each(async |_| Ok(()));
    let _ = tokio::time::timeout(Duration::from_secs(1), all).await;
}

async fn read(body: Body) -> Result<Vec<u8>, Response> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| StatusCode::BAD_REQUEST.into_response())?);
        if bytes.len() > MAX_MESSAGE_BYTES {
            discard(Body::from_stream(chunks)).await;
            return Err(refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                screen::too_large(&bytes[..1024], &[]),
            ));
        }
    }
    Ok(bytes)
}

fn opens_session(body: &[u8]) -> bool {
    matches!(
        serde_json::from_slice::<ClientJsonRpcMessage>(body),
        Ok(JsonRpcMessage::Request(message)) if matches!(message.request, ClientRequest::InitializeRequest(_))
    )
}

fn refuse(status: StatusCode, refusal: Refusal) -> Response {
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        serde_json::to_vec(&refusal).unwrap_or_default(),
    )
        .into_response()
}
