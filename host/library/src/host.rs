//! A running host: the dispatcher, and the workflow engine on top of it.

use std::{sync::Arc, time::Duration};

use haft_auth::Authenticator;
use haft_dispatch::{Dispatcher, Registry, Request, Response};
use haft_store::Store;
use haft_types::{Caller, json};
use haft_workflow::{Engine, Link};
use tokio_util::sync::CancellationToken;

use crate::{Config, Result, compiling::Compiling, guards::refuse_idle_guards, load::Parts, state};

/// How long cancelled calls have to end and be recorded before Haft exits.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// What a registry is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serving,
    /// The process ends with its one call.
    OneCall,
}

/// A config's plugins, loaded and ready to be called.
pub struct Host {
    pub engine: Arc<Engine>,
    /// Cancel this to start no more work, and let what is running finish.
    pub drain: CancellationToken,
    /// Cancel this to end what is running too. It cancels `drain`.
    pub stop: CancellationToken,
}

impl Host {
    /// Opens the state and loads the plugins. One that can't be loaded is left out, with a warning.
    pub async fn start(config: &Config, purpose: Purpose) -> Result<Self> {
        let link = Link::default();
        let dispatcher = start_dispatcher(config, purpose, link.clone()).await?;
        Ok(Self::with(config, dispatcher, link))
    }

    /// As [`start`](Self::start) for serving, but it leaves out the plugins that must be compiled first.
    pub(crate) async fn start_quickly(config: &Config) -> Result<(Self, Option<Compiling>)> {
        let link = Link::default();
        let (store, parts) = open(config, Purpose::Serving, link.clone()).await?;
        let compiling = Compiling::of(config, &parts);
        let parts = compiling.as_ref().map_or(parts, Compiling::ready);
        Ok((Self::with(config, dispatch(config, store, parts).await?, link), compiling))
    }

    fn with(config: &Config, dispatcher: Dispatcher, link: Link) -> Self {
        let stop = CancellationToken::new();
        let drain = stop.child_token();
        let engine = Engine::new(
            dispatcher.into(),
            config.workflows.clone(),
            link,
            drain.clone(),
            stop.clone(),
        );
        Self { engine, drain, stop }
    }

    /// Runs calls for any caller, and knows the tools.
    pub fn dispatcher(&self) -> &Arc<Dispatcher> {
        &self.engine.dispatcher
    }

    /// Calls a tool as the local user, who has no role and so every tool.
    pub async fn call(&self, tool: &str, arguments: json::Object) -> Response {
        let caller = Arc::new(Caller::local(None));
        let request =
            Request { cancel: self.stop.child_token(), ..Request::new(&caller, tool, arguments) };
        self.dispatcher().call(request).await
    }

    /// Ends what is still running, and waits until the audit log has every call.
    pub async fn finish(&self) -> Result {
        self.stop.cancel();
        let runs = tokio::time::timeout(PATIENCE, self.engine.idle());
        let _ = tokio::join!(runs, self.dispatcher().stop_tasks(PATIENCE));
        Ok(self.dispatcher().finish(PATIENCE).await?)
    }
}

/// Logs each plugin's warnings, and why any is left out.
pub fn warn_of_plugins(registry: &Registry) {
    for plugin in &registry.plugins {
        for warning in &plugin.warnings {
            tracing::warn!(
                "in the plugin `{}`, {}",
                plugin.name,
                haft_types::text::one_line(warning)
            );
        }
    }
    for broken in &registry.broken {
        tracing::warn!(
            "the plugin `{}` is left out: {}",
            broken.name,
            haft_types::text::one_line(&broken.reason)
        );
    }
}

/// Starts a dispatcher alone. `link` leads to the workflow engine, if one is made later.
pub async fn start_dispatcher(config: &Config, purpose: Purpose, link: Link) -> Result<Dispatcher> {
    let (store, parts) = open(config, purpose, link).await?;
    dispatch(config, store, parts).await
}

async fn open(config: &Config, purpose: Purpose, link: Link) -> Result<(Store, Parts)> {
    // Other programs' variables are often inherited, so one that Haft can't follow doesn't stop it.
    if let Err(why) = haft_telemetry::start() {
        tracing::warn!("{why}.");
    }
    let store = state::open(config).await?;
    let parts = Parts::of(config, Some((&store, purpose)), link, None).await?;
    Ok((store, parts))
}

async fn dispatch(config: &Config, store: Store, parts: Parts) -> Result<Dispatcher> {
    let registry = parts.load(config).await;
    refuse_idle_guards(&registry).await?;
    if !registry.is_partial() {
        warn_of_plugins(&registry);
    }
    Ok(Dispatcher::new(registry, store, state::deployment(config)?))
}

/// What checks callers' tokens, if the config has `[auth]`.
pub fn authenticator(config: &Config, store: &Store) -> Result<Option<Authenticator>> {
    let Some(table) = &config.options.auth else { return Ok(None) };
    let http = &config.options.http;
    let audience = state::audience(config)?;
    Ok(Some(Authenticator::new(table, &http.base, http.url.as_deref(), audience, store.clone())))
}
