//! The one way in for every call.

use std::{
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, OnceLock, RwLock},
    time::{Duration, Instant},
};

use futures::FutureExt;
use haft_sandbox::{Ending, Usage, Writes};
use haft_store::{AuditLog, AuditPolicy, Store, StoreError, bounded};
use haft_types::{Caller, ToolError, redact};
use serde_json::Value;
use tokio::sync::broadcast;
use tokio_util::task::TaskTracker;

use crate::{
    Change, Changed, Meters, Registry, Request, Response, Tool, Verb,
    flow::{Flow, Guard},
    inner::{Inner, OuterSeats},
    path,
    stages::{
        Call,
        audit::{CallRecord, Facts},
        authorize, explain, once,
        pace::{Admitted, CallerLimits},
        queue::Queues,
        span,
        turn::Turns,
    },
};

/// Calls running or waiting to run.
const MAX_IN_FLIGHT: usize = 4096;

/// For removing containers and the like.
const SHUT_DOWN: Duration = Duration::from_secs(30);

/// How many seconds a write that follows a call's effect is tried for.
const RETRY_SECONDS: u32 = 3600;

/// One config at work in one state: what tells its records from those of other configs.
#[derive(Clone)]
pub struct Deployment {
    pub audit: AuditPolicy,
    /// Names this config's share of a state that others may use too. Replicas have the same.
    pub realm: String,
    /// What `haft approve` needs to find the config.
    pub source: String,
}

impl Deployment {
    /// The config whose audit records are this deployment's. A PostgreSQL state is all one team's, and has `None`.
    pub fn audit_config(&self) -> Option<String> {
        (!self.realm.is_empty()).then(|| self.audit.config.clone())
    }
}

pub struct Dispatcher {
    /// A call keeps the one that it started with.
    registry: RwLock<Arc<Registry>>,
    changes: broadcast::Sender<Change>,
    /// What goes on after a call or a reload, and is waited for at the end.
    pub(crate) background: TaskTracker,
    pub(crate) store: Store,
    pub(crate) deployment: Deployment,
    pub(crate) turns: Turns,
    queues: Queues,
    pub(crate) outer_seats: OuterSeats,
    pub(crate) audit: AuditLog,
    pub(crate) flow: Arc<Flow>,
    caller_limits: CallerLimits,
    meters: OnceLock<Meters>,
    /// Closed once no new call is taken.
    pub(crate) in_flight: TaskTracker,
    pub(crate) tasks: crate::tasks::Workers,
    pub(crate) started: Instant,
}

impl Dispatcher {
    pub fn new(mut registry: Registry, store: Store, deployment: Deployment) -> Self {
        let queues = Queues::default();
        registry.take_effect(&queues);
        Self {
            registry: RwLock::new(registry.into()),
            changes: broadcast::Sender::new(256),
            background: TaskTracker::new(),
            audit: AuditLog::start(store.clone(), deployment.audit.clone()),
            flow: Flow::new(store.clone(), &deployment),
            store,
            deployment,
            turns: Turns::default(),
            queues,
            outer_seats: OuterSeats::default(),
            caller_limits: CallerLimits::default(),
            meters: OnceLock::new(),
            in_flight: TaskTracker::new(),
            tasks: Default::default(),
            started: Instant::now(),
        }
    }

    pub fn registry(&self) -> Arc<Registry> {
        haft_types::read_lock(&self.registry).clone()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// They are recorded in this process's own chain.
    pub fn decisions(&self, person: Arc<haft_types::Caller>) -> crate::Decisions {
        crate::Decisions::within(self.store.clone(), self.audit.clone(), person)
    }

    pub fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    /// Calls are counted from when this is first asked for.
    pub fn meters(&self) -> &Meters {
        self.meters.get_or_init(Meters::new)
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    pub(crate) fn announce_lists(&self) {
        for what in [Changed::Tools, Changed::Prompts, Changed::Resources] {
            let _ = self.changes.send(Change { owner: None, what });
        }
    }

    /// New calls go to `registry` from now on, and clients are told.
    pub fn replace(&self, mut registry: Registry) {
        registry.take_effect(&self.queues);
        let capabilities = registry.capabilities.clone();
        let old = std::mem::replace(&mut *haft_types::write_lock(&self.registry), registry.into());
        self.announce_lists();
        if Arc::ptr_eq(&old.capabilities, &capabilities) {
            return;
        }
        self.background.spawn(async move {
            while Arc::strong_count(&old) > 1 || Arc::strong_count(&old.capabilities) > 1 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            old.shut_down().await;
        });
    }

    /// Makes a call. To end one early, cancel it and keep waiting: dropping it would lose its record.
    pub fn call<'a>(&'a self, request: Request<'a>) -> impl Future<Output = Response> + 'a {
        self.call_under(request, None)
    }

    /// With `inner`, it is a call that a running tool makes.
    pub(crate) async fn call_under(
        &self,
        mut request: Request<'_>,
        inner: Option<&Inner>,
    ) -> Response {
        let _in_flight = self.in_flight.token();
        let started = Instant::now();
        let registry = self.registry();
        let caller = request.caller;
        if request.verb == Verb::Read {
            // For the audit log.
            request.arguments.insert("uri".into(), request.tool.into());
        }
        let mut arguments = Arc::new(Value::Object(std::mem::take(&mut request.arguments)));
        let tool = registry.find(caller, request.verb, request.tool);
        let mut record = CallRecord::begin(&self.audit, caller, request.tool, tool, &arguments);
        record.facts.context = request.context.take();
        if let Some(inner) = inner {
            record.trail = inner.trail.clone();
        }
        let verb = request.verb;
        let span = span::begin(&mut request, tool, &record);
        let mut is_admitted = false;
        let mut usage = Usage::default();
        let room = record.make_room().await;
        let is_recorded = room.is_ok();
        let guard = tool
            .filter(|tool| tool.concerns_flow() && registry.guards_flow(caller, request.marks_of))
            .map(|tool| Arc::new(Guard::new(self, &registry, tool, &request, &record)));
        let mut result = match room {
            Ok(()) => {
                let guard = guard.clone();
                let attempt = async {
                    let admitted = self.admit(&registry, caller, inner)?;
                    is_admitted = true;
                    let tool = authorize::find(self, &registry, &request, tool).await?;
                    if let Some(inner) = inner {
                        inner.allow(tool)?;
                    }
                    let key = once::take_key(tool, &mut arguments)?;
                    let json = serde_json::to_string(&arguments).expect("it was parsed from JSON");
                    record.argument_bytes = Some(json.len());
                    let mut call = Call {
                        host: self,
                        registry: &registry,
                        tool,
                        request,
                        json,
                        arguments: arguments.clone(),
                        record: &mut record,
                        usage: &mut usage,
                        admission: None,
                        guard,
                        script: None,
                        advice: String::new(),
                        is_inner: inner.is_some(),
                    };
                    path::follow(&mut call, key, admitted.as_ref()).await
                };
                let ended = AssertUnwindSafe(pin!(attempt)).catch_unwind().await;
                ended.unwrap_or_else(|_| Err(after_panic(&mut record)))
            }
            Err(error) => Err(error),
        };
        // An error, a question or a printed line can hold data as well as a result can.
        if let Some(guard) = &guard
            && let Err(error) = guard.save_marks().await
        {
            result = Err(withheld(error, record.facts.writes));
            usage = Usage { fuel: usage.fuel, peak_memory: usage.peak_memory, ..Usage::default() };
        }
        let marks = record.trail.marks();
        record.facts.marks = marks.kinds();
        if let Err(error) = &mut result {
            redact::in_place(&mut error.message);
        }
        if let Some(meters) = self.meters.get() {
            let id = tool.map_or("unknown", |tool| &tool.id);
            let error = result.as_ref().err();
            meters.count(
                id,
                error.map(|error| error.code),
                started.elapsed(),
                &usage,
                &record.facts,
            );
        }
        let error = result.as_ref().err().map(|error| error.code);
        // A caller that is past its rate mustn't be able to fill the log faster.
        if is_admitted && tool.is_some() {
            record.keep_arguments_if_failed(error, &arguments);
        }
        if let Some(span) = span {
            span::end(span, verb, error, &record, &usage);
        }
        let Facts { ran, writes, .. } = record.facts;
        let trace = if is_recorded { record.end(&result, &usage).await } else { record.trace };
        for what in tool.into_iter().flat_map(|tool| {
            usage.changed.iter().filter_map(|what| changed(&registry, caller, tool, what))
        }) {
            let _ = self.changes.send(Change { owner: Some(caller.owner()), what });
        }
        Response { trace, result, ran, writes, marks, asked: usage.asked, printed: usage.printed }
    }

    /// Counts a call towards its caller's rate, and towards the calls that are under way.
    ///
    /// An inner call belongs to one that was let in already, so only the rate can refuse it.
    fn admit(
        &self,
        registry: &Registry,
        caller: &Caller,
        inner: Option<&Inner>,
    ) -> Result<Option<Admitted<'_>>, ToolError> {
        let is_new = inner.is_none();
        if is_new && self.in_flight.is_closed() {
            return Err(ToolError::unavailable(
                "Haft is stopping, so the call was not run. Try again in a few seconds.",
            ));
        }
        let admitted = self.caller_limits.admit(caller, registry.rate_of(caller), is_new)?;
        if is_new && self.in_flight.len() > MAX_IN_FLIGHT {
            return Err(ToolError::unavailable(format!(
                "{MAX_IN_FLIGHT} calls are already under way. Try again when some have finished."
            )));
        }
        Ok(admitted)
    }

    /// For a write that must follow an effect. If it fails, it goes on being tried, and this returns false.
    pub(crate) async fn write_or_keep_trying<F>(
        &self,
        write: impl Fn(Store) -> F + Send + 'static,
    ) -> bool
    where
        F: Future<Output = Result<(), StoreError>> + Send,
    {
        let store = self.store.clone();
        let first = bounded(write(store.clone()));
        if first.await.is_ok() {
            return true;
        }
        self.background.spawn(async move {
            for _ in 0..RETRY_SECONDS {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let again = bounded(write(store.clone()));
                if again.await.is_ok() {
                    break;
                }
            }
        });
        false
    }

    /// Why a call that can write would be refused now, if it would.
    pub async fn trouble(&self) -> Option<&'static str> {
        if self.in_flight.is_closed() {
            return Some("Haft is stopping");
        }
        if self.registry().is_partial() {
            return Some("a plugin is still being compiled");
        }
        let is_up = matches!(
            tokio::time::timeout(Duration::from_secs(2), self.store.ping()).await,
            Ok(Ok(()))
        );
        match is_up {
            false => Some("the state can't be reached"),
            true => self.audit.is_failing().then_some("the audit log can't be written"),
        }
    }

    /// Removes what has passed its retention, and what dead processes left. What it can't is left for next time.
    pub async fn prune(&self) {
        self.prune_within(Duration::MAX).await
    }

    /// As `prune`, but the state gets only about this `time`.
    pub async fn prune_within(&self, time: Duration) {
        futures::future::join_all(
            self.registry().capabilities.iter().map(|capability| capability.tidy()),
        )
        .await;
        self.caller_limits.forget_the_idle();
        if let Err(error) = self.store.prune_within(&self.deployment.audit, time).await {
            tracing::warn!("can't prune the state: {error}");
        }
    }

    /// Takes no new calls, and waits up to `patience` for the rest to end. Returns how many there were.
    pub async fn drain(&self, patience: Duration) -> usize {
        self.in_flight.close();
        let running = self.in_flight.len();
        let _ = tokio::time::timeout(patience, self.in_flight.wait()).await;
        running
    }

    /// Drains, and then writes the rest of the audit log.
    pub async fn finish(&self, patience: Duration) -> Result<(), StoreError> {
        self.drain(patience).await;
        self.background.close();
        let registry = self.registry();
        let endings = futures::future::join(registry.shut_down(), self.background.wait());
        // The log is written first, as a client may kill a server that is slow to exit.
        let (flushed, _) =
            tokio::join!(self.audit.flush(), tokio::time::timeout(SHUT_DOWN, endings));
        haft_telemetry::flush().await;
        flushed?;
        self.store.close().await;
        Ok(())
    }
}

/// The error for a call during which one of the stages panicked. It is recorded as any other is.
fn after_panic(record: &mut CallRecord) -> ToolError {
    record.facts.writes = record.trail.writes(Ending::CutShort);
    explain::failure(&ToolError::own_fault(), record, "", usize::MAX)
}

/// The error in place of a result whose marks couldn't be saved.
fn withheld(error: ToolError, writes: Writes) -> ToolError {
    match writes {
        Writes::None => error,
        _ => ToolError::conflict(
            "the call has run and written, but its result is withheld, as Haft's state can't note \
             what you have read. Check what it changed before you repeat it.",
        ),
    }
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
