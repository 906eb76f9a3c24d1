//! One call, from a new store to its drop.

use std::sync::Arc;

use haft_types::{ByteSize, Caller, Code, Limits, Restrictions, ToolError, json, redact};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use wasmtime::{Store, component::InstancePre};

use crate::{
    Access, CallState, Conversation, Entry, HandleTrail, Notice, Printed, Shape, Stop,
    schedule::{self, Lost, Pacer},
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
    pub seats: Arc<Semaphore>,
}

/// The names of a component's imports, and of its exports.
pub(crate) fn interfaces(component: &wasmtime::component::Component) -> [Vec<String>; 2] {
    let (kind, engine) = (component.component_type(), component.engine());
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
    pub handles: HandleTrail,
    pub printed: Printed,
    /// Questions for the client, which ended the call.
    pub asked: Option<json::Object>,
    /// What the plugin says has changed.
    pub changed: Vec<String>,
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
    ///
    /// Time spent waiting for one of the [`MAX_RUNNING`](crate::MAX_RUNNING) seats counts towards the timeout.
    pub async fn run(&self, entry: Entry, invocation: Invocation) -> Run {
        let limits = invocation.limits;
        let stop = Stop::new(limits.timeout.0, invocation.cancel.clone());
        let failed = |error| Run { result: Err(error), usage: Usage::default() };
        let seat = tokio::select! {
            biased;
            Ok(seat) = self.0.seats.clone().acquire_owned(), if !stop.is_cancelled() => seat,
            () = stop.due() => return failed(verdict::stopped(&stop, &limits)),
        };
        let (linked, state) = (self.0.clone(), CallState::new(invocation, stop.clone()));
        let call = Box::pin(async move {
            let mut store = Store::new(linked.pre.engine(), state);
            let run = run_in(&mut store, &linked, entry).await;
            // The seat goes after the store, whose slot in the pool it stands for.
            (run, (store, seat))
        });
        let is_alone = self.0.seats.available_permits() + 1 == crate::MAX_RUNNING as usize;
        match schedule::drive(call, &stop, is_alone).await {
            Ok(run) => run,
            Err(Lost::Stuck) => failed(verdict::stopped(&stop, &limits)),
            Err(Lost::Panicked) => failed(ToolError::failed(
                "Haft itself failed during the call. Its log has the details; please report them.",
            )),
        }
    }
}

async fn run_in(store: &mut Store<CallState>, linked: &Linked, entry: Entry) -> Run {
    let (limits, stop) = (store.data().limits, store.data().stop.clone());
    let result = tokio::select! {
        biased;
        result = enter(linked, store, entry) => result.unwrap_or_else(|trap| Err(verdict::trapped(&trap, &limits))),
        () = stop.due() => Err(verdict::stopped(&stop, &limits)),
    };
    let asked = store.data_mut().asked.take();
    let result = match asked {
        Some(_) => Err(ToolError::new(
            Code::InputRequired,
            "the tool has a question, which only an MCP client can answer. Call it from one.",
        )),
        None => result,
    };
    let result = result.and_then(|json| {
        if json.len() > limits.output.as_usize() {
            Err(verdict::too_much_output("returned", &limits))
        } else {
            Ok(json)
        }
    });
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    let state = store.data_mut();
    let [stdout, stderr] =
        [&state.stdout, &state.stderr].map(|stream| redact::text(&stream.text()).into_owned());
    let usage = Usage {
        fuel,
        peak_memory: state.meter.used as u64,
        handles: std::mem::take(state.whole_trail()),
        asked,
        changed: std::mem::take(&mut state.changed),
        printed: Printed { stdout, stderr },
    };
    Run { result, usage }
}

async fn enter(
    linked: &Linked,
    store: &mut Store<CallState>,
    entry: Entry,
) -> wasmtime::Result<Result<String, ToolError>> {
    let limits = store.data().limits;
    store.limiter(|state| &mut state.meter);
    store.set_fuel(limits.fuel)?;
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
    if let Err(error) = store.data_mut().furnish(argv, !matches!(linked.shape, Shape::Plugin(_))) {
        return Ok(Err(error));
    }
    let instance = linked.pre.instantiate_async(&mut *store).await?;
    linked.shape.enter(store, instance, entry).await
}
