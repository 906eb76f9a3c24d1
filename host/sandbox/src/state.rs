//! The data in one call's store.

use std::{any::Any, sync::Arc, time::Instant};

use haft_types::{Caller, Limits, Restrictions, ToolError, text::clip};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{
    Access, Grant, HandleTrail, Invocation, Origin, SlotAccess, Stop, bindings::types::Error,
    context::ProgressGate, meter::Meter, printed::Capture,
};

/// The most that one `get-random-bytes` may ask for: generating more would outlast a time slice.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What a host function returns. The outer error is a trap, and the inner one is the guest's to handle.
pub type Answer<T> = wasmtime::Result<Result<T, Error>>;

/// All that a running plugin can reach. It lives for one call.
pub struct CallState {
    /// The handles that the plugin holds.
    pub table: ResourceTable,
    pub trail: HandleTrail,
    pub stop: Stop,
    /// The owner of any id that the call is given.
    pub caller: Arc<Caller>,
    /// Those of the caller's role. A handle that reads data must apply them.
    pub restrictions: Option<Arc<Restrictions>>,
    /// Whether a handle has queued something for a person. Only then may the plugin answer `approval_required`.
    pub awaits_approval: bool,
    pub(crate) limits: Limits,
    pub(crate) meter: Meter,
    pub(crate) settings: Arc<str>,
    pub(crate) progress: ProgressGate,
    pub(crate) stdout: Capture,
    pub(crate) stderr: Capture,
    pub(crate) slice_started: Instant,
    pub(crate) access: Arc<Access>,
    wasi: WasiCtx,
    locals: Vec<Box<dyn Any + Send>>,
}

impl CallState {
    pub(crate) fn new(invocation: Invocation, stop: Stop) -> Self {
        let limits = invocation.limits;
        let (stdout, stderr) = (Capture::new(limits.output), Capture::new(limits.output));
        let wasi = WasiCtx::builder()
            .stdout(stdout.clone())
            .stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        Self {
            table,
            trail: HandleTrail::default(),
            stop,
            caller: invocation.caller,
            restrictions: invocation.restrictions,
            awaits_approval: false,
            limits,
            meter: Meter::new(limits.memory),
            settings: invocation.settings,
            progress: ProgressGate::new(invocation.progress),
            stdout,
            stderr,
            slice_started: Instant::now(),
            access: invocation.access,
            wasi,
            locals: Vec::new(),
        }
    }

    pub fn origin(&self) -> &Origin {
        &self.access.origin
    }

    /// The running tool's rights on a slot, and the slot's grants, if they are of type `G`.
    pub fn slot<G: Grant>(
        &mut self,
        name: &str,
    ) -> Result<(Arc<SlotAccess>, Vec<Arc<G>>), ToolError> {
        let found = self.access.slots.iter().find(|slot| slot.name == name).and_then(|slot| {
            let grants = slot
                .grants
                .iter()
                .map(|grant| (grant.clone() as Arc<dyn Any + Send + Sync>).downcast().ok());
            Some((slot.clone(), grants.collect::<Option<_>>()?))
        });
        found.ok_or_else(|| {
            let error = ToolError::denied(format!(
                "this tool holds no slot `{}` of that kind. It must both declare the slot and be \
                 granted it.",
                clip(name, 64)
            ));
            self.trail.note_denial(name, "open", "", &error);
            error
        })
    }

    /// Gives the guest a new handle, which counts towards its limit.
    pub fn hand_over<T: Send + 'static>(
        &mut self,
        opened: Result<T, Error>,
    ) -> Answer<Resource<T>> {
        Ok(match opened {
            Ok(value) => Ok(self.table.push(value)?),
            Err(error) => Err(error),
        })
    }

    /// A capability's own data for this call, such as a quota that all its handles share.
    pub fn local<T: Any + Default + Send>(&mut self) -> &mut T {
        if !self.locals.iter().any(|local| local.is::<T>()) {
            self.locals.push(Box::new(T::default()));
        }
        self.locals.iter_mut().find_map(|local| local.downcast_mut()).expect("it was just added")
    }
}

impl WasiView for CallState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
