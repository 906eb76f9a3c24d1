//! One call, from a new store to its drop.

use std::sync::Arc;

use haft_types::{Caller, Code, Limits, Restrictions, ToolError};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use wasmtime::Store;

use crate::{
    Access, CallState, HandleTrail, Printed, Progress, Stop,
    bindings::GuestPre,
    schedule::{self, Lost, Pacer},
    verdict,
};

/// What one host call may copy out of a guest, unless `limits.output` is higher.
const HOSTCALL_BYTES: usize = 64 << 20;

/// A component that is compiled and linked, ready to be instantiated.
#[derive(Clone)]
pub struct Program {
    pub(crate) pre: GuestPre<CallState>,
    pub(crate) seats: Arc<Semaphore>,
}

/// The function of `haft:plugin/tools` to run.
pub enum Entry {
    Manifest,
    ListTools { grants: String },
    Call { tool: String, arguments: String },
}

/// What a run is given.
pub struct Invocation {
    pub limits: Limits,
    pub caller: Arc<Caller>,
    /// Those of the caller's role.
    pub restrictions: Option<Arc<Restrictions>>,
    pub access: Arc<Access>,
    /// A JSON object.
    pub settings: Arc<str>,
    pub progress: Option<mpsc::Sender<Progress>>,
    pub cancel: CancellationToken,
}

impl Invocation {
    /// With no handles and no settings.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            caller: Arc::new(Caller::local(None)),
            restrictions: None,
            access: Arc::default(),
            settings: "{}".into(),
            progress: None,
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
}

impl Program {
    /// Runs `entry` in a fresh instance. To end it early, cancel it and keep waiting.
    ///
    /// Time spent waiting for one of the [`MAX_RUNNING`](crate::MAX_RUNNING) seats counts towards the timeout.
    pub async fn run(&self, entry: Entry, invocation: Invocation) -> Run {
        let limits = invocation.limits;
        let stop = Stop::new(limits.timeout.0, invocation.cancel.clone());
        let failed = |error| Run { result: Err(error), usage: Usage::default() };
        let seat = tokio::select! {
            biased;
            Ok(seat) = self.seats.clone().acquire_owned(), if !stop.is_cancelled() => seat,
            () = stop.due() => return failed(verdict::stopped(&stop, &limits)),
        };
        let (pre, state) = (self.pre.clone(), CallState::new(invocation, stop.clone()));
        let call = Box::pin(async move {
            let mut store = Store::new(pre.engine(), state);
            let run = run_in(&mut store, &pre, entry).await;
            // The seat goes after the store, whose slot in the pool it stands for.
            (run, (store, seat))
        });
        match schedule::drive(call, &stop).await {
            Ok(run) => run,
            Err(Lost::Stuck) => failed(verdict::stopped(&stop, &limits)),
            Err(Lost::Panicked) => failed(ToolError::failed(
                "Haft itself failed during the call. Its log has the details; please report them.",
            )),
        }
    }
}

async fn run_in(store: &mut Store<CallState>, pre: &GuestPre<CallState>, entry: Entry) -> Run {
    let (limits, stop) = (store.data().limits, store.data().stop.clone());
    let result = tokio::select! {
        biased;
        result = enter(pre, store, entry) => result.unwrap_or_else(|trap| Err(verdict::trapped(&trap, &limits))),
        () = stop.due() => Err(verdict::stopped(&stop, &limits)),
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
    let usage = Usage {
        fuel,
        peak_memory: state.meter.used as u64,
        handles: std::mem::take(&mut state.trail),
        printed: Printed { stdout: state.stdout.text(), stderr: state.stderr.text() },
    };
    Run { result, usage }
}

async fn enter(
    pre: &GuestPre<CallState>,
    store: &mut Store<CallState>,
    entry: Entry,
) -> wasmtime::Result<Result<String, ToolError>> {
    let limits = store.data().limits;
    store.limiter(|state| &mut state.meter);
    store.set_fuel(limits.fuel)?;
    store.fuel_async_yield_interval(Some(schedule::FUEL_SLICE))?;
    store.call_hook_async(Pacer);
    store.set_hostcall_fuel(HOSTCALL_BYTES.max(limits.output.as_usize()));
    store.set_max_component_handles(limits.handles as usize);

    let instance = pre.instantiate_async(&mut *store).await?;
    let tools = instance.haft_plugin_tools();
    let result = match entry {
        Entry::Manifest => Ok(tools.call_manifest(&mut *store).await?),
        Entry::ListTools { grants } => tools.call_list_tools(&mut *store, &grants).await?,
        Entry::Call { tool, arguments } => tools.call_call(&mut *store, &tool, &arguments).await?,
    };
    Ok(result.map_err(|error| {
        if store.data().awaits_approval && error.code == Code::ApprovalRequired.as_str() {
            return ToolError::new(Code::ApprovalRequired, error.message);
        }
        error.into()
    }))
}
