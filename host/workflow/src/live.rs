//! One run for real: its calls go through the dispatcher, and its records to the store, under a lease.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use haft_dispatch::{Content, Dispatcher, MarksOf, Request, TraceContext, Tracing, Writes};
use haft_store::{RENEW_EVERY, Store, StoreError};
use haft_telemetry::{Kind, Place, Span};
use haft_types::{Caller, Code, Expiry, id};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    Flag, Plan, Record, Run,
    capability::KIND,
    monitor::{self, Monitoring, Progress},
    store::{Lease, LeaseStore, StepStore},
    walk::{AT_ONCE, Called, Ending, Executor, Halt, Walk, Work},
};

/// In seconds, for a call that a rate, a queue or a breaker has turned away.
const PAUSES: [u64; 7] = [1, 1, 2, 4, 8, 16, 32];

const MAX_EVIDENCE_BYTES: usize = 256 << 20;

/// Calls a tool as a step does, for its whole result as JSON.
pub(crate) async fn invoke(dispatcher: &Dispatcher, request: Request<'_>) -> Called {
    let response = dispatcher.call(Request { whole: true, ..request }).await;
    let caveats = response.result.as_ref().map(|output| output.caveats.clone()).unwrap_or_default();
    let result = response.result.map(|output| {
        let text = || json!({ "text": output.content.iter().filter_map(Content::text).collect::<Vec<_>>().join("\n") });
        output.structured.clone().unwrap_or_else(text)
    });
    Called {
        result,
        trace: response.trace,
        ran: response.ran,
        writes: response.writes,
        caveats,
        as_recorded: None,
    }
}

pub(crate) fn request<'a>(caller: &'a Arc<Caller>, record: &'a Record) -> Request<'a> {
    Request::new(
        caller,
        &record.evidence.tool,
        record.evidence.arguments.as_object().cloned().unwrap_or_default(),
    )
}

struct Live<'a> {
    dispatcher: &'a Dispatcher,
    store: &'a Store,
    lease: &'a Lease,
    caller: Arc<Caller>,
    /// No call begins after this.
    halt: &'a CancellationToken,
    /// Running calls are cancelled, as when the lease is lost.
    stop: CancellationToken,
    /// The lease's. No call writes after it.
    expiry: Expiry,
    calls: Semaphore,
    bytes: AtomicUsize,
    /// The run's own span, if spans are exported.
    span: Option<TraceContext>,
    /// Whether the config has its workflow. The names in any other are an agent's arguments, which no span has.
    is_named: bool,
    monitor: Option<Monitoring<'a>>,
}

/// A run has one span for each stretch in which a process holds it.
fn begin_span(run: &Run) -> Option<Span> {
    let parent = TraceContext::from_text(&run.row.parent_span);
    let place = Place { parent: parent.as_ref(), trace: &run.row.id };
    let mut span =
        Span::begin(Kind::Internal, place, || format!("invoke_workflow {}", run.name()))?;
    span.set("gen_ai.operation.name", "invoke_workflow");
    span.set("gen_ai.workflow.name", run.name().to_owned());
    span.set("haft.run", run.row.id.clone());
    Some(span)
}

/// Goes on with a run until it ends, pauses or is halted, and then lets go of it.
pub(crate) async fn carry_on(
    dispatcher: &Dispatcher,
    lease: &Lease,
    taken_at: Instant,
    halt: &CancellationToken,
    stop: &CancellationToken,
) -> Result<(), StoreError> {
    let store = dispatcher.store();
    let Some(run) = Run::load(store, &dispatcher.deployment().realm, &lease.run, true).await?
    else {
        return Ok(());
    };
    let plan = match run.plan() {
        Ok(plan) => plan,
        Err(why) => return store.release_run(lease, "failed", &why, None).await,
    };
    let monitor = Monitoring::of(&run, &plan);
    if monitor.is_some() {
        monitor::catch_up(store, &run.row.realm, &run.row.workflow).await?;
    }
    let span = begin_span(&run);
    let live = Live {
        span: span.as_ref().map(Span::context),
        is_named: !run.row.workflow.is_empty(),
        monitor,
        dispatcher,
        store,
        lease,
        caller: run.row.caller.clone().into(),
        halt,
        stop: stop.child_token(),
        expiry: haft_store::lease_expiry(taken_at),
        calls: Semaphore::new(AT_ONCE),
        bytes: AtomicUsize::new(0),
    };
    let (state, note, result) = match live.walk(&plan, run).await {
        Ending::Done(result) => ("done", String::new(), Some(result.to_string())),
        Ending::Failed(why) => ("failed", why, None),
        Ending::Paused(why) => ("paused", why, None),
        Ending::Halted if live.bytes.load(Ordering::Relaxed) > MAX_EVIDENCE_BYTES => {
            ("failed", "Its evidence has passed 256MiB. Have its steps ask for less.".into(), None)
        }
        Ending::Halted => ("running", String::new(), None),
    };
    if let Some(mut span) = span {
        span.set("haft.outcome", state);
        if state == "failed" {
            span.fail("failed");
        }
    }
    if state == "failed" && live.caller.issuer == "trigger" {
        tracing::warn!(
            workflow = live.caller.subject,
            run = lease.run,
            "a trigger's run has failed: {note}"
        );
    }
    if matches!(state, "done" | "failed") && live.caller.issuer == "trigger" {
        crate::triggers::note_if_due(store, &dispatcher.deployment().realm, &lease.run, &plan)
            .await?;
    }
    store.release_run(lease, state, &note, result.as_deref()).await
}

impl Live<'_> {
    async fn walk(&self, plan: &Plan, run: Run) -> Ending {
        let walk = Walk::new(plan, self, run.given(), run.records);
        let keep = async {
            haft_store::keep_renewing(&self.expiry, || self.store.renew_run(self.lease)).await;
            self.stop.cancel();
            std::future::pending().await
        };
        let go = async {
            let ending = walk.go().await;
            match &ending {
                Ending::Failed(why) if self.note(&walk, Progress::Failed(why)).await.is_err() => {
                    Ending::Halted
                }
                _ => ending,
            }
        };
        tokio::select! { ending = go => ending, never = keep => never }
    }

    async fn note(&self, walk: &Walk<'_>, progress: Progress<'_>) -> Result<(), Halt> {
        let Some(monitor) = &self.monitor else { return Ok(()) };
        self.keep_trying(|| monitor.note(self.store, || walk.result_so_far(), &progress)).await
    }

    /// Tries until the store answers, or the lease is lost.
    async fn keep_trying<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        ask: impl Fn() -> F,
    ) -> Result<T, Halt> {
        loop {
            if let Ok(answer) = haft_store::bounded(ask()).await {
                return Ok(answer);
            }
            self.stop.run_until_cancelled(tokio::time::sleep(RENEW_EVERY / 4)).await.ok_or(Halt)?;
        }
    }

    fn is_halted(&self) -> bool {
        self.halt.is_cancelled()
            || self.stop.is_cancelled()
            || self.bytes.load(Ordering::Relaxed) > MAX_EVIDENCE_BYTES
    }
}

#[async_trait::async_trait]
impl Executor for Live<'_> {
    async fn writes(&self, record: &Record) -> Option<bool> {
        let registry = self.dispatcher.registry();
        let tool = self.dispatcher.tool_for(&registry, &self.caller, &record.evidence.tool).await?;
        (!tool.holds(KIND, "start")).then_some(tool.effects.writes)
    }

    fn holds_back(&self, record: &Record, writes: bool) -> Option<Flag> {
        self.monitor.as_ref().filter(|_| writes)?.holds_back(record)
    }

    async fn moved_on(&self, walk: &Walk<'_>) -> Result<(), Halt> {
        self.note(walk, Progress::Sound).await
    }

    async fn call(&self, record: &Record, _: Work) -> Result<Called, Halt> {
        let mut span = self.span.as_ref().and_then(|run| {
            Span::begin(Kind::Internal, Place::below(run), || match self.is_named {
                true => format!("step {}", record.step),
                false => "step".into(),
            })
        });
        let _seat = self.calls.acquire().await;
        let mut pauses = PAUSES.into_iter();
        while !self.is_halted() {
            let context = TraceContext::parse(
                &format!("00-{}-{}-01", self.lease.run, &id::new()[16..]),
                None,
            );
            let called = invoke(
                self.dispatcher,
                Request {
                    context,
                    tracing: span.as_ref().map(|span| Tracing::Below(span.context().into())),
                    cancel: self.stop.clone(),
                    marks_of: MarksOf::Run(&self.lease.run),
                    expiries: vec![self.expiry.clone()],
                    ..request(&self.caller, record)
                },
            )
            .await;
            match called.result.as_ref().err().map(|error| error.code) {
                Some(Code::Cancelled | Code::Unavailable) if !called.ran && self.is_halted() => {
                    break;
                }
                // Whoever holds the run next can make the call again.
                Some(Code::Cancelled) if called.writes == Writes::None => break,
                Some(Code::Unavailable)
                    if !called.ran
                        && let Some(pause) = pauses.next() =>
                {
                    let pause = self
                        .stop
                        .run_until_cancelled(tokio::time::sleep(Duration::from_secs(pause)));
                    self.halt.run_until_cancelled(pause).await;
                }
                code => {
                    if let Some((span, code)) = span.as_mut().zip(code) {
                        span.fail(code.as_str());
                    }
                    return Ok(called);
                }
            }
        }
        Err(Halt)
    }

    async fn save(&self, record: &Record, began: Instant) -> Result<(), Halt> {
        let row = record.to_row();
        self.bytes.fetch_add(row.evidence.len(), Ordering::Relaxed);
        let is_held = self
            .keep_trying(|| {
                self.store.save_step(self.lease, &row, began.elapsed().as_millis() as i64)
            })
            .await?;
        if !is_held {
            self.stop.cancel();
        }
        is_held.then_some(()).ok_or(Halt)
    }

    async fn approval(&self, id: &str) -> Result<String, Halt> {
        let approval = self.keep_trying(|| self.store.approval(id)).await?;
        let state = approval.as_ref().map_or("expired", |approval| approval.state());
        if let Some(monitor) = self.monitor.as_ref().filter(|_| state == "rejected") {
            monitor.note_rejection();
        }
        Ok(state.into())
    }
}
