//! MCP on Streamable HTTP, at `/mcp`.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::any,
    serve::ListenerExt,
};
use futures::{StreamExt, TryStreamExt};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
    },
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    ServeError, Server, log_message,
    screen::{self, MAX_MESSAGE_BYTES, Refusal},
};

/// Sessions of the 2025 lifecycle. Clients often leave without ending theirs.
const MAX_SESSIONS: usize = 1024;
const SESSION_IDLE: Duration = Duration::from_secs(30 * 60);

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Listens on `PORT` or `HOST:PORT`, which must be on loopback.
pub async fn bind(address: &str) -> Result<TcpListener, ServeError> {
    let port = address.strip_prefix("localhost:").or(address.strip_prefix(':')).unwrap_or(address);
    let address = match port.parse::<u16>() {
        Ok(port) => SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        Err(_) => address.parse().map_err(|_| ServeError::BadAddress(address.into()))?,
    };
    if !address.ip().is_loopback() {
        return Err(ServeError::NotLoopback(address));
    }
    TcpListener::bind(address).await.map_err(|error| ServeError::Listen(address, error))
}

struct Endpoint {
    service: StreamableHttpService<Server, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
}

/// Serves until `stop` is cancelled.
pub async fn serve_http(
    server: Server,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<(), ServeError> {
    let failed = |error: std::io::Error| ServeError::Connection(error.to_string());
    let bound = listener.local_addr().map_err(failed)?.ip();
    // Any other Host is a rebound DNS name, and any other Origin is a page from elsewhere.
    let hosts = ["localhost", "127.0.0.1", "[::1]"]
        .map(String::from)
        .into_iter()
        .chain(bound.is_ipv4().then(|| bound.to_string()));
    let config = StreamableHttpServerConfig::default()
        .with_allowed_origins(hosts.clone().map(|host| format!("http://{host}:*")))
        .with_allowed_hosts(hosts)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .with_json_response(true)
        .with_cancellation_token(stop.clone());
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE);
    let sessions = Arc::new(sessions);
    let service = StreamableHttpService::new(
        move || Ok(server.for_another_session()),
        sessions.clone(),
        config,
    );
    let router = Router::new()
        .route("/mcp", any(handle))
        .route("/mcp/", any(handle))
        .fallback(async || (StatusCode::NOT_FOUND, "Haft serves MCP at /mcp.\n"))
        .with_state(Arc::new(Endpoint { service, sessions }));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    stop.run_until_cancelled(axum::serve(listener, router).into_future())
        .await
        .unwrap_or(Ok(()))
        .map_err(failed)
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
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
    if endpoint.sessions.sessions.read().await.len() >= MAX_SESSIONS && opens_session(&body) {
        let message = format!(
            "{MAX_SESSIONS} sessions are open. End one with DELETE, or use protocol version \
             2026-07-28, which needs none.\n"
        );
        return (StatusCode::SERVICE_UNAVAILABLE, message).into_response();
    }
    let response =
        endpoint.service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new);
    if !tracing::enabled!(target: "haft::protocol", tracing::Level::DEBUG) {
        return response;
    }
    response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect_ok(|bytes| log_message("->", bytes)))
    })
}

async fn read(body: Body) -> Result<Vec<u8>, Response> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(|_| StatusCode::BAD_REQUEST.into_response())?);
        if bytes.len() > MAX_MESSAGE_BYTES {
            // A client that is still sending would see a reset in place of the answer.
            let _ =
                tokio::time::timeout(Duration::from_secs(1), chunks.try_for_each(async |_| Ok(())))
                    .await;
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
