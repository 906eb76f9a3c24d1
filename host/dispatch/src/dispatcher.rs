//! The path of a call.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use haft_sandbox::Usage;
use haft_store::{AuditLog, AuditPolicy, Store, StoreError};
use haft_types::{Caller, ToolError};
use serde_json::Value;
use tokio::sync::broadcast;
use tokio_util::task::TaskTracker;

use crate::{
    Change, Changed, Output, Registry, Request, Response, Retention, Tool, Verb,
    stages::{arguments, audit::CallRecord, authorize, fit, run},
    tool::Body,
};

/// Calls running or waiting to run.
const MAX_IN_FLIGHT: usize = 4096;

/// For removing containers and the like.
const SHUT_DOWN: Duration = Duration::from_secs(30);

pub struct Dispatcher {
    /// A call keeps the one that it started with.
    registry: RwLock<Arc<Registry>>,
    changes: broadcast::Sender<Change>,
    /// Tasks that shut down a replaced registry once its calls have ended.
    retiring: TaskTracker,
    store: Store,
    audit: AuditLog,
    policy: AuditPolicy,
    retention: Retention,
    in_flight: TaskTracker,
}

impl Dispatcher {
    /// `config` is the path of the config that `retention` came from, or empty.
    pub fn new(registry: Registry, store: Store, retention: Retention, config: String) -> Self {
        let policy = AuditPolicy { config, retention: retention.audit };
        let audit = AuditLog::start(store.clone(), policy.clone());
        Self {
            registry: RwLock::new(registry.into()),
            changes: broadcast::Sender::new(256),
            retiring: TaskTracker::new(),
            store,
            audit,
            policy,
            retention,
            in_flight: TaskTracker::new(),
        }
    }

    pub fn registry(&self) -> Arc<Registry> {
        self.registry.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// New calls go to `registry` from now on, and clients are told.
    pub fn replace(&self, registry: Registry) {
        let old = std::mem::replace(
            &mut *self.registry.write().unwrap_or_else(PoisonError::into_inner),
            registry.into(),
        );
        for what in [Changed::Tools, Changed::Prompts, Changed::Resources] {
            let _ = self.changes.send(Change { owner: None, what });
        }
        self.retiring.spawn(async move {
            while Arc::strong_count(&old) > 1 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            shut_down(&old).await;
        });
    }

    /// Whether a response to this could have questions for the client.
    pub fn may_ask(&self, caller: &Caller, verb: Verb, name: &str) -> bool {
        self.registry()
            .find(caller, verb, name)
            .is_some_and(|tool| matches!(&tool.body, Body::Plugin(call) if call.asks))
    }

    /// Makes a call. To end one early, cancel it and keep waiting: dropping it would lose its record.
    pub async fn call(&self, mut request: Request<'_>) -> Response {
        let _in_flight = self.in_flight.token();
        let (registry, caller) = (self.registry(), request.caller);
        if request.verb == Verb::Read {
            // For the audit log.
            request.arguments.insert("uri".into(), request.tool.into());
        }
        let arguments = Value::Object(std::mem::take(&mut request.arguments));
        let tool = registry.find(caller, request.verb, request.tool);
        let mut record = CallRecord::begin(&self.audit, caller, request.tool, tool, &arguments);
        if let Err(error) = record.make_room().await {
            return Response {
                trace: record.trace,
                result: Err(error),
                asked: None,
                printed: Default::default(),
            };
        }
        let mut usage = Usage::default();
        let result = self.attempt(&registry, request, arguments, &mut record, &mut usage).await;
        let trace = record.end(&result, &usage).await;
        for what in tool.into_iter().flat_map(|tool| {
            usage.changed.iter().filter_map(|what| changed(&registry, caller, tool, what))
        }) {
            let _ = self.changes.send(Change { owner: Some(caller.owner()), what });
        }
        Response { trace, result, asked: usage.asked, printed: usage.printed }
    }

    async fn attempt(
        &self,
        registry: &Registry,
        request: Request<'_>,
        arguments: Value,
        record: &mut CallRecord<'_>,
        usage: &mut Usage,
    ) -> Result<Output, ToolError> {
        let (caller, verb) = (request.caller, request.verb);
        let tool = authorize::find(registry, caller, verb, request.tool)?;
        let arguments = match verb {
            Verb::Call | Verb::Prompt => arguments::check(tool, arguments).await?,
            _ => arguments.to_string(),
        };
        if self.in_flight.len() > MAX_IN_FLIGHT {
            return Err(ToolError::unavailable(format!(
                "{MAX_IN_FLIGHT} calls are already under way. Try again when some have finished."
            )));
        }
        if tool.effects.writes {
            record.declare_intent().await?;
        }
        // A role that doesn't exist has no tools, and didn't get this far.
        let role = caller.role.as_ref().and_then(|name| registry.roles.get(name));
        let restrictions = role.map(|role| role.restrictions.clone());
        let output = run::run(&self.store, tool, request, restrictions, arguments, usage).await;
        fit::fit(
            &self.store,
            caller,
            output,
            verb,
            tool.limits.result as usize,
            self.retention.results,
        )
        .await
    }

    /// Removes what has passed its retention, and what dead processes left. What it can't is left for next time.
    pub async fn prune(&self) {
        futures::future::join_all(
            self.registry().capabilities.iter().map(|capability| capability.tidy()),
        )
        .await;
        let pruned = self.store.prune_kept().await.and(self.store.prune_approvals().await);
        if let Err(error) = pruned.and(self.store.prune_audit(&self.policy).await) {
            tracing::warn!("can't prune the state: {error}");
        }
    }

    /// Waits up to `patience` for calls to end, then writes the rest of the audit log.
    pub async fn finish(&self, patience: Duration) -> Result<(), StoreError> {
        self.in_flight.close();
        let _ = tokio::time::timeout(patience, self.in_flight.wait()).await;
        self.retiring.close();
        let registry = self.registry();
        let endings = futures::future::join(shut_down(&registry), self.retiring.wait());
        // The log is written first, as a client may kill a server that is slow to exit.
        let (flushed, _) =
            tokio::join!(self.audit.flush(), tokio::time::timeout(SHUT_DOWN, endings));
        flushed?;
        self.store.close().await;
        Ok(())
    }
}

async fn shut_down(registry: &Registry) {
    futures::future::join_all(
        registry.capabilities.iter().map(|capability| capability.shut_down()),
    )
    .await;
}

/// A plugin speaks only for its own resources.
fn changed(registry: &Registry, caller: &Caller, tool: &Tool, what: &str) -> Option<Changed> {
    match what {
        "tools" => Some(Changed::Tools),
        "prompts" => Some(Changed::Prompts),
        "resources" => Some(Changed::Resources),
        uri => (registry.find(caller, Verb::Read, uri)?.plugin() == tool.plugin())
            .then(|| Changed::Resource(uri.into())),
    }
}
