//! `haft serve` and `haft console`

use std::{io::IsTerminal, sync::Arc, time::Duration};

use haft_console::Console;
use haft_dispatch::Dispatcher;
use haft_mcp::{Gate, Listener, Pages, ServeError, Server};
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

#[derive(Clone, Copy, PartialEq)]
pub enum Mode<'a> {
    Stdio,
    Http(&'a str),
    /// No client is served.
    Triggers,
    Console {
        address: Option<&'a str>,
        opens_browser: bool,
    },
}

pub async fn run(read: impl Fn() -> Result<Config>, caller: Caller, mode: Mode<'_>) -> Result {
    let config = &read()?;
    let seen = Snapshot::of(config);
    let (is_http, headless) = (matches!(mode, Mode::Http(_)), mode == Mode::Triggers);
    let listener = match mode {
        Mode::Http(address) => Some(bind(config, &caller, address).await?),
        Mode::Console { address, .. } => {
            let options = address.map(|_| config.options.http.clone()).unwrap_or_default();
            Some(Listener::bind(address.unwrap_or("0"), options, true).await.map_err(unbound)?)
        }
        Mode::Stdio | Mode::Triggers => None,
    };
    let (engine, drain, stop) = host::start_engine(config, host::Purpose::Serving).await?;
    let dispatcher = engine.dispatcher.clone();
    if headless || is_http {
        crate::signals::ignore_hang_up();
    }
    let tools = print::count(dispatcher.registry().tools_for(&caller).count(), "tool");
    let (caller, auth) = (Arc::new(caller), host::authenticator(config, dispatcher.store())?);
    let gate = Arc::new(auth.map_or_else(|| Gate::Open(caller.clone()), Gate::guarded));

    let console =
        listener.as_ref().map(|listener| Console::new(engine.clone(), listener.is_secure()));
    if let (Mode::Console { opens_browser, .. }, Some((listener, console))) =
        (mode, listener.as_ref().zip(console.as_ref()))
    {
        super::console::greet(console, &listener.origin(), opens_browser).await?;
    }
    let pages = console.map(|console| -> Pages {
        Arc::new(move |request| Box::pin(console.clone().answer(request)))
    });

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
        match pages {
            Some(pages) if !is_http => {
                listener.serve_pages(pages, drain.clone(), stop.clone()).await
            }
            pages => {
                tracing::info!("serving {tools} at {}", listener.url());
                let pages = pages.filter(|_| config.options.http.console);
                listener
                    .serve(dispatcher.clone(), gate.clone(), pages, drain.clone(), stop.clone())
                    .await;
            }
        }
        Ok(())
    };
    let background = async {
        let reloading = async {
            if config.path().is_some() {
                reload::watch(&engine, is_http.then_some(&*gate), config, seen, &read).await;
            }
        };
        // Each desktop client starts a server of its own, and none of those is sure to be running.
        let triggering = async {
            if headless || is_http {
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
    Listener::bind(address, options, has_auth).await.map_err(unbound)
}

fn unbound(error: ServeError) -> Failure {
    match error {
        ServeError::Listen(..) => Failure::failed(format!("{error}.")),
        _ => Failure::usage(format!("{error}.")),
    }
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
