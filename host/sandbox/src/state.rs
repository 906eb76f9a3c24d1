//! The data in one call's store.

use std::{any::Any, sync::Arc, time::Instant};

use haft_types::{Caller, Limits, Restrictions, ToolError, json, text::clip};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::{
    Access, Conversation, Grant, HandleTrail, Invocation, Origin, SharedTrail, SlotAccess, Stop,
    bindings::types::Error, context::NoticeGate, meter::Meter, printed::Capture,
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
    /// The call's id in the audit log.
    pub trace: String,
    /// Those of the caller's role. A handle that reads data must apply them.
    pub restrictions: Option<Arc<Restrictions>>,
    /// Whether a handle has queued something for a person. Only then may the plugin answer `approval_required`.
    pub awaits_approval: bool,
    pub conversation: Option<Arc<Conversation>>,
    /// Questions for the client. Whoever sets this traps, to end the call.
    pub asked: Option<json::Object>,
    pub(crate) changed: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) meter: Meter,
    pub(crate) settings: Arc<str>,
    pub(crate) notices: NoticeGate,
    pub(crate) stdout: Capture,
    pub(crate) stderr: Capture,
    pub(crate) slice_started: Instant,
    pub(crate) access: Arc<Access>,
    /// Most calls never use it, so it is made when it is first needed.
    wasi: Option<WasiCtx>,
    shared_trail: Option<SharedTrail>,
    locals: Vec<Box<dyn Any + Send>>,
}

impl CallState {
    pub(crate) fn new(invocation: Invocation, stop: Stop) -> Self {
        let limits = invocation.limits;
        let (stdout, stderr) = (Capture::new(limits.output), Capture::new(limits.output));
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        Self {
            table,
            trail: HandleTrail::default(),
            stop,
            caller: invocation.caller,
            trace: invocation.trace,
            restrictions: invocation.restrictions,
            awaits_approval: false,
            conversation: invocation.conversation,
            asked: None,
            changed: Vec::new(),
            limits,
            meter: Meter::new(limits.memory),
            settings: invocation.settings,
            notices: NoticeGate::new(invocation.notices),
            stdout,
            stderr,
            slice_started: Instant::now(),
            access: invocation.access,
            wasi: None,
            shared_trail: None,
            locals: Vec::new(),
        }
    }

    /// Gives WASI the call's directories and sockets. `argv` is for a command, and `with_env` for any program that isn't Haft's own kind.
    pub(crate) fn furnish(&mut self, argv: &[String], with_env: bool) -> Result<(), ToolError> {
        if !with_env
            && !self
                .access
                .slots
                .iter()
                .flat_map(|slot| &slot.grants)
                .any(|grant| grant.clone().wasi().is_some())
        {
            return Ok(());
        }
        let (mut wasi, access) = (bare_wasi(&self.stdout, &self.stderr), self.access.clone());
        if with_env {
            wasi.args(argv).envs(&crate::settings::pairs(&self.settings));
        }
        for slot in &access.slots {
            for grant in slot.grants.iter().filter_map(|grant| grant.clone().wasi()) {
                grant.set_up(slot, self, &mut wasi)?;
            }
        }
        self.wasi = Some(wasi.build());
        Ok(())
    }

    pub fn shared_trail(&mut self) -> SharedTrail {
        self.shared_trail.get_or_insert_default().clone()
    }

    pub(crate) fn whole_trail(&mut self) -> &mut HandleTrail {
        self.shared_trail.iter().for_each(|shared| shared.move_to(&mut self.trail));
        &mut self.trail
    }

    /// Whether it has used a slot that can write for anything but looking.
    pub fn may_have_written(&mut self) -> bool {
        let access = self.access.clone();
        let writes = |name: &str| {
            let mut slots = access.slots.iter().filter(|slot| slot.name == name);
            slots.any(|slot| slot.writes())
        };
        self.whole_trail()
            .used
            .iter()
            .any(|used| !["read", "preview", "open"].contains(&used.right) && writes(&used.slot))
    }

    /// Each grant of type `G` that the call holds, with its slot. WASI's own interfaces name no slot.
    pub fn all_grants<G: Grant>(&self) -> Vec<(Arc<SlotAccess>, Arc<G>)> {
        let each = self
            .access
            .slots
            .iter()
            .flat_map(|slot| slot.grants.iter().map(move |grant| (slot, grant)));
        each.filter_map(|(slot, grant)| {
            Some((slot.clone(), (grant.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()?))
        })
        .collect()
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

fn bare_wasi(stdout: &Capture, stderr: &Capture) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(stdout.clone())
        .stderr(stderr.clone())
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MAX_RANDOM_BYTES);
    wasi
}

impl WasiView for CallState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| bare_wasi(&self.stdout, &self.stderr).build());
        WasiCtxView { ctx, table: &mut self.table }
    }
}
