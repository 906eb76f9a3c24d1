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
    state,
};

const PRUNE_AT_LEAST_EVERY: Duration = Duration::from_secs(600);

/// Kubernetes kills after 30 s.
const DRAIN: Span = Span::seconds(25);

/// For the last results to be sent.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

pub async fn run(
    read: impl Fn() -> Result<Config>,
    caller: Caller,
    http: Option<&str>,
    headless: bool,
) -> Result {
    let config = &read()?;
    let seen = Snapshot::of(config);
    let listener = match http {
        Some(address) => Some(bind(config, &caller, address).await?),
        None => None,
    };
    let (engine, drain, stop) = host::start_engine(config, host::Purpose::Serving).await?;
    let dispatcher = engine.dispatcher.clone();
    if headless || http.is_some() {
        crate::signals::ignore_hang_up();
    }
    let tools = print::count(dispatcher.registry().tools_for(&caller).count(), "tool");
    let (caller, auth) = (Arc::new(caller), host::authenticator(config, dispatcher.store())?);
    let gate = Arc::new(auth.map_or_else(|| Gate::Open(caller.clone()), Gate::guarded));

    let serving = async {
        if headless {
            let triggers =
                config.workflows.entries.values().filter(|entry| entry.trigger.is_some());
            tracing::info!(
                "running {}, and serving no client",
                print::count(triggers.count(), "trigger")
            );
            stop.cancelled().await;
            return Ok(());
        }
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
                reload::watch(&engine, http.map(|_| &*gate), config, seen, &read).await;
            }
        };
        // Each desktop client starts a server of its own, and none of those is sure to be running.
        let triggering = async {
            if headless || http.is_some() {
                haft_workflow::triggers::watch(&engine).await;
            }
        };
        tokio::join!(
            reloading,
            triggering,
            engine.tend(),
            prune_forever(&dispatcher),
            dispatcher.watch_unlocks(),
            state::follow_rotation(config, dispatcher.store()),
            drain_then_stop(&dispatcher, config.options.drain.unwrap_or(DRAIN), &drain, &stop),
        );
        std::future::pending().await
    };
    let mut background = std::pin::pin!(background);
    let served: std::result::Result<(), ServeError> =
        tokio::select! { served = serving => served, never = &mut background => never };
    // The last client may have gone while steps still run. They have the same time to finish.
    drain.cancel();
    tokio::select! { () = engine.idle() => {}, _ = background => {}, () = stop.cancelled() => {} }
    stop.cancel();
    let _ = tokio::time::timeout(host::PATIENCE, engine.idle()).await;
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
