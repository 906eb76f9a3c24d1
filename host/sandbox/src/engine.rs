//! Engines, and loading a component into one.

use std::{
    any::Any,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use haft_types::{ByteSize, text};
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig,
    component::{Component, HasSelf, Linker},
};

use crate::{
    Admission, CallState, Capability, Interface, MAX_RUNNING, Program, Shape, WasiInterface, Wasm,
    admission::Capacity,
    bindings::Guest,
    cache::Cache,
    codegen, preview1,
    program::{Linked, interfaces},
    shape::other_contract,
    spare::{MAX_SPARES, Spares},
};

const MEMORIES_PER_CALL: u32 = 2;
const TABLES_PER_CALL: u32 = 8;
const INSTANCES_PER_CALL: u32 = 128;

/// Room for host functions above the guest's own stack.
const HOST_STACK: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is not WebAssembly. Point `source` at a component built for wasm32-wasip2")]
    NotWasm,
    #[error(
        "it is a core WebAssembly module, not a component, and no WASI command either. Build it \
         for wasm32-wasip2"
    )]
    NotComponent,
    #[error("it is not a valid component ({0}). It may be cut short; copy or build it again")]
    Invalid(String),
    #[error("it imports something that this Haft doesn't have ({0}). It may need a newer Haft")]
    Import(String),
    #[error("it doesn't export `haft:plugin/tools@1.0.0` ({0}). Build it against Haft's WIT")]
    Export(String),
    #[error(
        "it was built for version {0} of Haft's contract, and this Haft has 1.0.0. Use a newer \
         Haft, or build it against this one's WIT"
    )]
    Contract(String),
    #[error(
        "it exports no function that can be a tool{0}, and is no command. Check that it is the \
         right file"
    )]
    NoTools(String),
    #[error("the WebAssembly engine can't start ({0})")]
    Engine(String),
}

pub(crate) fn brief(error: wasmtime::Error) -> String {
    text::clip(&format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "), 400)
        .into_owned()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Allocation {
    Pooled,
    /// For a component too large for the pool's slots, and for a system that refuses the pool's
    /// address space.
    OnDemand,
}

/// An engine's stack size is fixed, so there is one for each size in use. `Err` remembers a refusal.
type Linkers = HashMap<(u64, Allocation), Result<Arc<Linker<CallState>>, String>>;

/// The engines, and the seats and memory that calls share. A process has one, and a reload keeps it.
pub struct Runtime {
    /// With each one's kind.
    interfaces: Vec<(&'static str, Interface)>,
    cache: Option<Cache>,
    linkers: Mutex<Linkers>,
    capacity: Capacity,
}

impl Runtime {
    /// Without a usable `cache_dir`, every load compiles.
    pub fn new(capabilities: &[Arc<dyn Capability>], cache_dir: Option<PathBuf>) -> Self {
        Self {
            interfaces: capabilities.iter().map(|each| (each.kind(), each.interface())).collect(),
            cache: cache_dir.and_then(Cache::open),
            linkers: Mutex::default(),
            capacity: Capacity::new(),
        }
    }

    /// The capabilities that a program with only WASI can reach, with each one's kind.
    pub fn wasi_kinds(&self) -> impl Iterator<Item = (&'static str, WasiInterface)> {
        self.interfaces.iter().filter_map(|(kind, interface)| Some((*kind, interface.wasi?)))
    }

    /// Waits for a seat. `rest` is whatever else the call holds while it runs.
    pub async fn admit(&self, rest: impl Any + Send + Sync) -> Arc<Admission> {
        self.capacity.admit(rest).await
    }

    /// Sets the memory for all calls together. `None` is a share of the machine's, but at least
    /// `largest`, which is the most that any one call may have.
    pub fn limit_memory(&self, total: Option<ByteSize>, largest: ByteSize) {
        self.capacity.memory.limit(total, largest);
    }

    /// What was [remembered](Self::remember) under this key, by any process.
    pub fn recall(&self, key: &str) -> Option<String> {
        self.cache.as_ref()?.read_answer(key)
    }

    pub fn remember(&self, key: &str, answer: &str) {
        if let Some(cache) = &self.cache {
            cache.write_answer(key, answer);
        }
    }

    /// Whether the next [`load`](Self::load) of this will have to compile it, and spare later ones that.
    pub fn is_yet_to_compile(&self, wasm: &Wasm, stack: ByteSize) -> bool {
        let Some(cache) = self.cache.as_ref().filter(|_| !wasm.is_built_in) else { return false };
        let is_cached = |allocation| {
            self.linker(stack, allocation).is_ok_and(|linker| cache.has(linker.engine(), wasm))
        };
        !is_cached(Allocation::Pooled) && !is_cached(Allocation::OnDemand)
    }

    /// Compiles a component, or takes it from the cache. This blocks, for seconds when it compiles.
    pub fn load(&self, wasm: &Wasm, stack: ByteSize) -> Result<Program, LoadError> {
        preview1::check(&wasm.bytes)?;
        let (linker, component) =
            self.compile(wasm, stack, Allocation::Pooled).or_else(|error| {
                tracing::debug!("allocating on demand: {error}");
                self.compile(wasm, stack, Allocation::OnDemand)
            })?;
        let [imports, exports] = interfaces(&component);
        let linked = linker
            .instantiate_pre(&component)
            .map_err(|error| LoadError::Import(brief(error)))
            .and_then(|pre| {
                Ok(Linked {
                    shape: Shape::of(&pre, &exports, &wasm.bytes)?,
                    pre,
                    capacity: self.capacity.clone(),
                    spares: Spares::default(),
                })
            });
        // One built for a later minor version loads if it uses nothing new.
        let other = || other_contract(&[imports, exports].concat());
        Ok(Program(Arc::new(linked.map_err(|error| other().map_or(error, LoadError::Contract))?)))
    }

    fn compile(
        &self,
        wasm: &Wasm,
        stack: ByteSize,
        allocation: Allocation,
    ) -> Result<(Arc<Linker<CallState>>, Component), LoadError> {
        let linker = self.linker(stack, allocation)?;
        let engine = linker.engine();
        let component = match &self.cache {
            Some(cache) => cache.load(engine, wasm),
            None if let Some(component) = wasm.load_native(engine) => Ok(component),
            None => wasm.compile(|bytes| Component::from_binary(engine, bytes)),
        };
        Ok((linker, component.map_err(|error| LoadError::Invalid(brief(error)))?))
    }

    fn linker(
        &self,
        stack: ByteSize,
        allocation: Allocation,
    ) -> Result<Arc<Linker<CallState>>, LoadError> {
        haft_types::lock(&self.linkers)
            .entry((stack.0, allocation))
            .or_insert_with(|| self.new_linker(stack, allocation).map(Arc::new).map_err(brief))
            .clone()
            .map_err(LoadError::Engine)
    }

    /// Everything is linked, and denied at use: guests in some languages import their whole world.
    fn new_linker(
        &self,
        stack: ByteSize,
        allocation: Allocation,
    ) -> wasmtime::Result<Linker<CallState>> {
        let mut linker = Linker::new(&Engine::new(&config(stack, allocation))?);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        Guest::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        crate::settings::link(&mut linker)?;
        for (_, interface) in &self.interfaces {
            (interface.link)(&mut linker)?;
        }
        Ok(linker)
    }
}

fn config(stack: ByteSize, allocation: Allocation) -> Config {
    let mut config = codegen::config();
    config.max_wasm_stack(stack.as_usize()).async_stack_size(stack.as_usize() + HOST_STACK);
    match allocation {
        Allocation::Pooled => {
            config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool()))
        }
        // Bounds checks take the place of the 4 GiB that each memory would otherwise reserve.
        Allocation::OnDemand => config
            .memory_reservation(0)
            .memory_reservation_for_growth(32 << 20)
            .memory_guard_size(64 << 10),
    };
    config
}

fn pool() -> PoolingAllocationConfig {
    let slots = MAX_RUNNING + MAX_SPARES;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .max_memories_per_component(MEMORIES_PER_CALL)
        .total_memories(slots * MEMORIES_PER_CALL)
        .max_tables_per_component(TABLES_PER_CALL)
        .total_tables(slots * TABLES_PER_CALL)
        .max_core_instances_per_component(INSTANCES_PER_CALL)
        .total_core_instances(slots * INSTANCES_PER_CALL)
        .table_elements(65_536)
        .max_unused_warm_slots(16)
        // Clearing the few pages that a call dirtied is cheaper than faulting them in again.
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto)
        .linear_memory_keep_resident(if PoolingAllocationConfig::is_pagemap_scan_available() {
            2 << 20
        } else {
            0
        });
    pool
}
