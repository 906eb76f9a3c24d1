//! One call, from a new store to its drop.

use std::{pin::pin, sync::Arc};

use haft_types::{ByteSize, Caller, Code, Expiry, Limits, Restrictions, ToolError, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wasmtime::{Store, component::InstancePre};

use crate::{
    Access, Admission, Audience, CallState, Conversation, Entry, FlowGuard, Gate, Notice, Printed,
    Script, Shape, Stop, ToolRequests, Trail,
    admission::Capacity,
    memory::Share,
    schedule::{self, Lost, Pacer, Stopped},
    spare::{Spares, Started},
    verdict,
};

/// What one host call may copy out of a guest, unless `limits.output` is higher.
pub(crate) const HOSTCALL_BYTES: ByteSize = ByteSize(64 << 20);

/// A component that is compiled and linked, ready to be instantiated.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Linked>);

pub(crate) struct Linked {
    pub pre: InstancePre<CallState>,
    pub shape: Shape,
    pub capacity: Capacity,
    pub spares: Spares,
}

/// The names of a component's imports, and of its exports.
pub(crate) fn interfaces(component: &wasmtime::component::Component) -> [Vec<String>; 2] {
    let kind = component.component_type();
    let engine = component.engine();
    [
        kind.imports(engine).map(|(name, _)| name.into()).collect(),
        kind.exports(engine).map(|(name, _)| name.into()).collect(),
    ]
}

/// What a run is given.
pub struct Invocation {
    pub limits: Limits,
    pub caller: Arc<Caller>,
    /// The call's id in the audit log.
    pub trace: String,
    /// Those of the caller's role.
    pub restrictions: Option<Arc<Restrictions>>,
    pub access: Arc<Access>,
    /// A JSON object.
    pub settings: Arc<str>,
    pub notices: Option<mpsc::Sender<Notice>>,
    pub conversation: Option<Arc<Conversation>>,
    pub cancel: CancellationToken,
    /// Those of the leases that it runs under. It is stopped once one has passed.
    pub expiries: Vec<Expiry>,
    /// Where its uses of handles are recorded.
    pub trail: Trail,
    /// Without one, it waits for a seat itself, and that counts towards its timeout.
    pub admission: Option<Arc<Admission>>,
    /// Without one, it may send whatever its grants allow.
    pub guard: Option<Arc<dyn FlowGuard>>,
    /// For a call that needs an approval.
    pub script: Option<Arc<Script>>,
    /// For a tool that finds or calls other tools.
    pub tool_requests: Option<ToolRequests>,
    pub audience: Audience,
}

impl Invocation {
    /// With no handles and no settings.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            caller: Arc::new(Caller::local(None)),
            trace: String::new(),
            restrictions: None,
            access: Arc::default(),
            settings: "{}".into(),
            notices: None,
            conversation: None,
            cancel: CancellationToken::new(),
            expiries: Vec::new(),
            trail: Trail::default(),
            admission: None,
            guard: None,
            script: None,
            tool_requests: None,
            audience: Audience::Model,
        }
    }
}

pub struct Run {
    /// What the plugin returned, not yet checked.
    pub result: Result<String, ToolError>,
    pub usage: Usage,
}

#[derive(Debug, Default)]
pub struct Usage {
    pub fuel: u64,
    pub peak_memory: u64,
    /// Whether the tool was kept from giving its own answer, as by a trap or a limit.
    pub is_cut_short: bool,
    /// Whether it is still inside a host function, on a thread that was left behind.
    pub is_stuck: bool,
    pub printed: Printed,
    /// Questions for the client, which ended the call.
    pub asked: Option<json::Object>,
    /// What the plugin says has changed.
    pub changed: Vec<String>,
    /// What the plugin says is doubtful about its data.
    pub caveats: Vec<String>,
}

impl Program {
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        interfaces(self.0.pre.component())
    }

    /// Runs `entry` in a fresh instance. To end it early, cancel it and keep waiting.
    pub async fn run(&self, entry: Entry, mut invocation: Invocation) -> Run {
        let limits = invocation.limits;
        let expiries = std::mem::take(&mut invocation.expiries);
        let stop = Stop::new(limits.timeout.0, invocation.cancel.clone(), expiries);
        let failed = |error, is_stuck| Run {
            result: Err(error),
            usage: Usage { is_cut_short: true, is_stuck, ..Usage::default() },
        };
        let linked = self.0.clone();
        let admission = match invocation.admission.take() {
            Some(admission) => Some(admission),
            None => tokio::select! {
                biased;
                admission = linked.capacity.admit(()) => Some(admission),
                () = stop.due() => None,
            },
        };
        let Some(admission) = admission.filter(|_| !stop.is_cancelled()) else {
            return failed(verdict::stopped(&stop, &limits), false);
        };
        let gate = Gate {
            stop: stop.clone(),
            trail: invocation.trail.clone(),
            admission: Arc::downgrade(&admission),
            guard: invocation.guard.take(),
            script: invocation.script.take(),
        };
        let mut share = Share::new(linked.capacity.memory.clone());
        share.waits_for_calls = invocation.tool_requests.as_ref().is_some_and(|it| it.may_call);
        let state = CallState::new(invocation, gate, share);
        let call = Box::pin(async move {
            let (mut store, started, loan) = linked.store_for(state);
            let run = run_in(&mut store, started, &linked, entry).await;
            linked.give_back(store, loan);
            // Until now, its seat stood for the store's room in the pool.
            drop(admission);
            run
        });
        match schedule::drive(call, &stop).await {
            Ok(run) => run,
            Err(Lost::Stuck) => failed(verdict::stopped(&stop, &limits), true),
            Err(Lost::Panicked) => failed(ToolError::own_fault(), false),
        }
    }
}

async fn run_in(
    store: &mut Store<CallState>,
    started: Option<Started>,
    linked: &Linked,
    entry: Entry,
) -> Run {
    let limits = store.data().limits;
    let stop = store.data().stop().clone();
    let ending = {
        let entering = pin!(enter(linked, store, started, entry));
        tokio::select! {
            biased;
            ending = entering => ending,
            () = async { stop.due().await } => Err(Stopped.into()),
        }
    };
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    let state = store.data_mut();
    let asked = state.asked.take();
    // The inner result is the tool's own answer.
    let answer = match ending {
        _ if asked.is_some() => Err(ToolError::new(
            Code::InputRequired,
            "the tool has a question, which only an MCP client can answer. Call it from one.",
        )),
        Ok(Ok(json)) if json.len() > limits.output.as_usize() => {
            Err(verdict::too_much_output("returned", &limits))
        }
        // It may only be passing on that the gate refused it.
        Ok(Err(error)) if stop.is_cancelled() || (stop.is_due() && error.code != Code::Timeout) => {
            Err(verdict::stopped(&stop, &limits))
        }
        Ok(answer) => Ok(answer),
        Err(trap) if trap.is::<Stopped>() => {
            Err(match state.meter.share.shortage(limits.timeout.0) {
                Some(shortage) if !stop.is_cancelled() => verdict::short_of_memory(&shortage),
                _ => verdict::stopped(&stop, &limits),
            })
        }
        Err(trap) => Err(verdict::trapped(&trap, &limits)),
    };
    let usage = Usage {
        fuel,
        peak_memory: state.meter.share.bytes() as u64,
        is_cut_short: answer.is_err(),
        is_stuck: false,
        asked,
        changed: std::mem::take(&mut state.changed),
        caveats: std::mem::take(&mut state.caveats),
        printed: Printed { stdout: state.stdout.text(), stderr: state.stderr.text() },
    };
    Run { result: answer.flatten(), usage }
}

async fn enter(
    linked: &Linked,
    store: &mut Store<CallState>,
    started: Option<Started>,
    entry: Entry,
) -> wasmtime::Result<Result<String, ToolError>> {
    let limits = store.data().limits;
    store.limiter_async(|state| &mut state.meter);
    store.set_fuel(limits.fuel.saturating_sub(started.as_ref().map_or(0, |it| it.fuel)))?;
    store.fuel_async_yield_interval(Some(schedule::FUEL_SLICE))?;
    store.call_hook_async(Pacer);
    store.set_hostcall_fuel(HOSTCALL_BYTES.max(limits.output).as_usize());
    store.set_max_component_handles(limits.handles as usize);

    let argv = match &entry {
        Entry::Command { argv } => {
            store.data().stdout.keep_whole();
            &argv[..]
        }
        _ => &[],
    };
    let with_env = !matches!(linked.shape, Shape::Plugin(_));
    if let Err(error) = store.data_mut().set_up_wasi(argv, with_env).await {
        return Ok(Err(error));
    }
    let instance = match started {
        Some(Started { instance, memory, .. }) => {
            store.data_mut().meter.take_over(memory).await?;
            instance
        }
        None => linked.pre.instantiate_async(&mut *store).await?,
    };
    linked.shape.enter(store, instance, entry).await
}
