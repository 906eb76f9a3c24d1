//! The data in one call's store.

use std::{
    any::Any,
    sync::{Arc, Weak},
    time::Instant,
};

use haft_types::{Caller, Limits, Restrictions, ToolError, json};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::{
    Access, Audience, Conversation, Gate, Grant, Invocation, Origin, SlotAccess, Stop,
    ToolRequests,
    bindings::types::Error,
    context::NoticeLimiter,
    handle::downcast,
    leave_event_loop,
    memory::{Memory, Share},
    meter::Meter,
    printed::Capture,
};

/// The most that one `get-random-bytes` may ask for: generating more would outlast a time slice.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What a host function returns. The outer error is a trap, and the inner one is the guest's to handle.
pub type Answer<T> = wasmtime::Result<Result<T, Error>>;

/// All that a running plugin can reach. It lives for one call.
pub struct CallState {
    /// The handles that the plugin holds.
    pub table: ResourceTable,
    /// The owner of any id that the call is given.
    pub caller: Arc<Caller>,
    /// The call's id in the audit log.
    pub trace: String,
    /// Those of the caller's role. A handle that reads data must apply them.
    pub restrictions: Option<Arc<Restrictions>>,
    pub conversation: Option<Arc<Conversation>>,
    /// Questions for the client. Whoever sets this traps, to end the call.
    pub asked: Option<json::Object>,
    /// The way to the caller's other tools, if the tool holds a grant of them.
    pub tool_requests: Option<ToolRequests>,
    pub(crate) audience: Audience,
    pub(crate) changed: Vec<String>,
    pub(crate) caveats: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) meter: Meter,
    pub(crate) settings: Arc<str>,
    pub(crate) notices: NoticeLimiter,
    pub(crate) stdout: Capture,
    pub(crate) stderr: Capture,
    pub(crate) slice_started: Instant,
    pub(crate) access: Arc<Access>,
    /// Most calls never use it, so it is made when it is first needed.
    wasi: Option<WasiCtx>,
    gate: Gate,
    locals: Vec<Box<dyn Any + Send>>,
}

impl CallState {
    pub(crate) fn new(invocation: Invocation, gate: Gate, memory: Share) -> Self {
        let limits = invocation.limits;
        let stdout = Capture::new(limits.output);
        let stderr = Capture::new(limits.output);
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        Self {
            table,
            caller: invocation.caller,
            trace: invocation.trace,
            restrictions: invocation.restrictions,
            conversation: invocation.conversation,
            asked: None,
            tool_requests: invocation.tool_requests,
            audience: invocation.audience,
            changed: Vec::new(),
            caveats: Vec::new(),
            limits,
            meter: Meter::new(limits.memory, memory),
            settings: invocation.settings,
            notices: NoticeLimiter::new(invocation.notices),
            stdout,
            stderr,
            slice_started: Instant::now(),
            access: invocation.access,
            wasi: None,
            gate,
            locals: Vec::new(),
        }
    }

    /// For a sandbox that has no call yet. It holds no grant, and shares nothing with any call.
    pub(crate) fn of_nobody(limits: Limits) -> Self {
        let invocation = Invocation::new(limits);
        let gate = Gate {
            stop: Stop::new(limits.timeout.0, invocation.cancel.clone(), Vec::new()),
            trail: invocation.trail.clone(),
            admission: Weak::new(),
            guard: None,
            script: None,
        };
        Self::new(invocation, gate, Share::new(Memory::new().into()))
    }

    /// Gives WASI the call's directories and sockets. `argv` is for a command, and `with_env` for
    /// any program that isn't Haft's own kind.
    pub(crate) async fn set_up_wasi(
        &mut self,
        argv: &[String],
        with_env: bool,
    ) -> Result<(), ToolError> {
        let slots = self.access.slots.iter();
        let each = slots.flat_map(|slot| slot.grants.iter().map(move |grant| (slot, grant)));
        let grants: Vec<_> =
            each.filter_map(|(slot, grant)| Some((grant.clone().wasi()?, slot.clone()))).collect();
        if !grants.is_empty() {
            leave_event_loop().await;
        } else if !with_env {
            return Ok(());
        }
        let mut wasi = bare_wasi(&self.stdout, &self.stderr, &self.gate);
        if with_env {
            wasi.args(argv).envs(&crate::settings::pairs(&self.settings));
        }
        for (grant, slot) in grants {
            grant.set_up(&slot, self, &mut wasi)?;
        }
        self.wasi = Some(wasi.build());
        Ok(())
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn stop(&self) -> &Stop {
        &self.gate.stop
    }

    /// Each grant of type `G` that the call holds, with its slot. It is for WASI's own interfaces,
    /// which name no slot, and so must go to the [gate](Self::gate) themselves.
    pub fn wasi_grants<G: Grant>(&self) -> Vec<(Arc<SlotAccess>, Arc<G>)> {
        let slots = self.access.slots.iter();
        let each = slots.flat_map(|slot| slot.grants.iter().map(move |grant| (slot, grant)));
        each.filter_map(|(slot, grant)| Some((slot.clone(), downcast(grant.clone())?))).collect()
    }

    pub fn origin(&self) -> &Origin {
        &self.access.origin
    }

    /// A capability's own data for this call, such as a quota that all its handles share.
    pub fn local<T: Any + Default + Send>(&mut self) -> &mut T {
        self.local_and_table().0
    }

    pub fn local_and_table<T: Any + Default + Send>(&mut self) -> (&mut T, &mut ResourceTable) {
        if !self.locals.iter().any(|local| local.is::<T>()) {
            self.locals.push(Box::new(T::default()));
        }
        let local = self.locals.iter_mut().find_map(|local| local.downcast_mut());
        (local.expect("it was just added"), &mut self.table)
    }
}

fn bare_wasi(stdout: &Capture, stderr: &Capture, gate: &Gate) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(stdout.clone())
        .stderr(stderr.clone())
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MAX_RANDOM_BYTES);
    if let Some(script) = &gate.script {
        script.replay.pin(&mut wasi);
    }
    wasi
}

impl WasiView for CallState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self
            .wasi
            .get_or_insert_with(|| bare_wasi(&self.stdout, &self.stderr, &self.gate).build());
        WasiCtxView { ctx, table: &mut self.table }
    }
}
