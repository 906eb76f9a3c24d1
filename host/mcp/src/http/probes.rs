//! `/readyz` and `/metrics`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use haft_dispatch::Dispatcher;
use haft_types::id;
use tokio::sync::Mutex;

use super::{HttpOptions, Listener, authentication};

/// Anyone can ask, so an answer is used for this long.
const READY_FOR: Duration = Duration::from_millis(250);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) struct Probes {
    dispatcher: Arc<Dispatcher>,
    options: HttpOptions,
    is_private: bool,
    trouble: Mutex<Option<(Instant, Option<&'static str>)>>,
    /// The digest of `metrics_token`.
    token: Mutex<Option<(Instant, Option<String>)>>,
}

impl Probes {
    pub(super) fn new(listener: &Listener, dispatcher: Arc<Dispatcher>) -> Self {
        dispatcher.meters();
        let options = listener.options.clone();
        let is_private = listener.is_private();
        Self { dispatcher, options, is_private, trouble: Mutex::default(), token: Mutex::default() }
    }

    pub(super) async fn readiness(&self) -> Response {
        match lately(&self.trouble, READY_FOR, self.dispatcher.trouble()).await {
            None => "ready\n".into_response(),
            Some(why) => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")).into_response()
            }
        }
    }

    /// They name every tool, so they aren't for just anyone who can reach the port.
    pub(super) async fn metrics(&self, headers: &HeaderMap) -> Response {
        let is_own_name = |host: &str| {
            host == "localhost" || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
        };
        if let Some(secret) = &self.options.metrics_token {
            let digest = |token: &str| id::digest([token.as_bytes()]);
            let read = async {
                let token = secret.read(&self.options.base).await;
                token
                    .inspect_err(|why| tracing::warn!("`metrics_token` can't be read: {why}"))
                    .ok()
                    .map(|token| digest(token.trim()))
            };
            let expected = lately(&self.token, secret.fresh_for(), read).await;
            if expected.is_none() || expected != authentication::bearer(headers).map(digest) {
                let message = "Send `http.metrics_token` as a bearer token.\n";
                return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], message)
                    .into_response();
            }
        } else if !self.is_private
            || !authentication::host(headers).is_some_and(|host| is_own_name(host.host()))
        {
            return (
                StatusCode::FORBIDDEN,
                "To serve metrics beyond this machine, set `http.metrics_token`.\n",
            )
                .into_response();
        }
        (
            [(header::CONTENT_TYPE, OPEN_METRICS)],
            self.dispatcher.meters().render(&self.dispatcher.registry()),
        )
            .into_response()
    }
}

async fn lately<T: Clone>(
    kept: &Mutex<Option<(Instant, T)>>,
    lasts: Duration,
    find: impl Future<Output = T>,
) -> T {
    let mut kept = kept.lock().await;
    if let Some((_, value)) = kept.as_ref().filter(|(at, _)| at.elapsed() < lasts) {
        return value.clone();
    }
    let value = find.await;
    kept.insert((Instant::now(), value)).1.clone()
}
