//! The path of a call.

use std::{sync::Arc, time::Duration};

use haft_sandbox::{Progress, Usage};
use haft_store::{AuditLog, AuditPolicy, Store, StoreError};
use haft_types::{Caller, ToolError, json};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Output, Registry, Retention,
    stages::{arguments, audit::CallRecord, authorize, fit, run},
};

/// Calls running or waiting to run.
const MAX_IN_FLIGHT: usize = 4096;

/// For removing containers and the like.
const SHUT_DOWN: Duration = Duration::from_secs(30);

pub struct Request<'a> {
    pub caller: &'a Arc<Caller>,
    /// A tool's name or id.
    pub tool: &'a str,
    pub arguments: json::Object,
    pub cancel: CancellationToken,
    pub progress: Option<mpsc::Sender<Progress>>,
}

impl<'a> Request<'a> {
    pub fn new(caller: &'a Arc<Caller>, tool: &'a str, arguments: json::Object) -> Self {
        Self { caller, tool, arguments, cancel: CancellationToken::new(), progress: None }
    }
}

pub struct Response {
    pub trace: String,
    pub result: Result<Output, ToolError>,
}

pub struct Dispatcher {
    registry: Registry,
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
        Self { registry, store, audit, policy, retention, in_flight: TaskTracker::new() }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Makes a call. To end one early, cancel it and keep waiting: dropping it would lose its record.
    pub async fn call(&self, mut request: Request<'_>) -> Response {
        let _in_flight = self.in_flight.token();
        let arguments = Value::Object(std::mem::take(&mut request.arguments));
        let mut record = CallRecord::begin(
            &self.audit,
            request.caller,
            request.tool,
            self.registry.get(request.tool),
            &arguments,
        );
        if let Err(error) = record.make_room().await {
            return Response { trace: record.trace, result: Err(error) };
        }
        let mut usage = Usage::default();
        let result = self.attempt(request, arguments, &mut record, &mut usage).await;
        Response { trace: record.end(&result, &usage).await, result }
    }

    async fn attempt(
        &self,
        request: Request<'_>,
        arguments: Value,
        record: &mut CallRecord<'_>,
        usage: &mut Usage,
    ) -> Result<Output, ToolError> {
        let caller = request.caller;
        let tool = authorize::find(&self.registry, caller, request.tool)?;
        let arguments = arguments::check(tool, arguments).await?;
        if self.in_flight.len() > MAX_IN_FLIGHT {
            return Err(ToolError::unavailable(format!(
                "{MAX_IN_FLIGHT} calls are already under way. Try again when some have finished."
            )));
        }
        if tool.effects.writes {
            record.declare_intent().await?;
        }
        // A role that doesn't exist has no tools, and didn't get this far.
        let role = caller.role.as_ref().and_then(|name| self.registry.roles.get(name));
        let restrictions = role.map(|role| role.restrictions.clone());
        let output = run::run(&self.store, tool, request, restrictions, arguments, usage).await;
        fit::fit(&self.store, caller, output, tool.limits.result as usize, self.retention.results)
            .await
    }

    /// Removes what has passed its retention, and what dead processes left. What it can't is left for next time.
    pub async fn prune(&self) {
        futures::future::join_all(
            self.registry.capabilities.iter().map(|capability| capability.tidy()),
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
        let endings = futures::future::join_all(
            self.registry.capabilities.iter().map(|capability| capability.shut_down()),
        );
        // The log is written first, as a client may kill a server that is slow to exit.
        let (flushed, _) =
            tokio::join!(self.audit.flush(), tokio::time::timeout(SHUT_DOWN, endings));
        flushed?;
        self.store.close().await;
        Ok(())
    }
}
