//! `haft serve`

use std::{io::IsTerminal, sync::Arc, time::Duration};

use haft_dispatch::Dispatcher;
use haft_mcp::{Gate, Listener, ServeError, Server};
use haft_types::{Caller, Span};
use tokio_util::sync::CancellationToken;

use crate::{
    config::{Config, Locations},
    failure::{Failure, Result},
    host, print,
    reload::{self, Snapshot},
    signals, state,
};

const PRUNE_AT_LEAST_EVERY: Duration = Duration::from_secs(600);

/// Kubernetes kills after 30 s.
const DRAIN: Span = Span::seconds(25);

/// For the last results to be sent.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

pub async fn run(read: impl Fn() -> Result<Config>, caller: Caller, http: Option<&str>) -> Result {
    let config = &read()?;
    let seen = Snapshot::of(config);
    let listener = match http {
        Some(address) => Some(bind(config, &caller, address).await?),
        None => None,
    };
    let dispatcher = Arc::new(host::start_dispatcher(config, host::Purpose::Serving).await?);
    let (drain, stop) = signals::drain_and_stop();
    let tools = print::count(dispatcher.registry().tools_for(&caller).count(), "tool");
    let (caller, auth) = (Arc::new(caller), host::authenticator(config, dispatcher.store())?);
    let gate = Arc::new(auth.map_or_else(|| Gate::Open(caller.clone()), Gate::guarded));

    let serving = async {
        let Some(listener) = listener else {
            if std::io::stdin().is_terminal() {
                tracing::info!(
                    "serving {tools} on stdio, for an MCP client to use. To try one by hand, use \
                     `haft call`."
                );
            }
            return haft_mcp::serve_stdio(Server::new(dispatcher.clone(), caller), stop.clone())
                .await;
        };
        tracing::info!("serving {tools} at {}", listener.url());
        listener.serve(dispatcher.clone(), gate.clone(), drain.clone(), stop.clone()).await;
        Ok(())
    };
    let background = async {
        let reloading = async {
            if config.path().is_some() {
                reload::watch(&dispatcher, http.map(|_| &*gate), config, seen, &read).await;
            }
        };
        tokio::join!(
            reloading,
            prune_forever(&dispatcher),
            dispatcher.watch_unlocks(),
            state::follow_rotation(config, dispatcher.store()),
            drain_then_stop(&dispatcher, config.options.drain.unwrap_or(DRAIN), &drain, &stop),
        );
        std::future::pending().await
    };
    let served: std::result::Result<(), ServeError> =
        tokio::select! { served = serving => served, never = background => never };
    stop.cancel();
    dispatcher.finish(host::PATIENCE).await?;
    served.map_err(Failure::failed)
}

async fn bind(config: &Config, caller: &Caller, address: &str) -> Result<Listener> {
    let has_auth = config.options.auth.is_some();
    if has_auth && caller.role.is_some() {
        return Err(Failure::usage(
            "with [auth], each caller's role comes from its token. Leave out --role.",
        ));
    }
    let mut options = config.options.http.clone();
    // Another replica wouldn't know a session.
    options.sessions.get_or_insert(Locations::of(config)?.url.is_none());
    Listener::bind(address, options, has_auth).await.map_err(|error| match error {
        ServeError::Listen(..) => Failure::failed(format!("{error}.")),
        _ => Failure::usage(format!("{error}.")),
    })
}

async fn drain_then_stop(
    dispatcher: &Dispatcher,
    patience: Span,
    drain: &CancellationToken,
    stop: &CancellationToken,
) {
    drain.cancelled().await;
    if !stop.is_cancelled() {
        tracing::info!("stopping: running calls have {patience} to finish");
        if dispatcher.drain(patience.0).await > 0 {
            tokio::time::sleep(LAST_ANSWERS).await;
        }
        stop.cancel();
    }
}

async fn prune_forever(dispatcher: &Dispatcher) {
    let retention = dispatcher.store().retention;
    let interval = retention
        .audit
        .min(retention.results)
        .0
        .clamp(Duration::from_secs(1), PRUNE_AT_LEAST_EVERY);
    loop {
        dispatcher.prune().await;
        tokio::time::sleep(interval).await;
    }
}
