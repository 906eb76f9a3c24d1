//! A sandbox that is made while Haft is idle, so that the next call needn't wait for one.
//!
//! A spare is as fresh as any other sandbox, and serves one call. It is made with no grants, and
//! thrown away if its start asks anything of the host. So it is just what that call would have made
//! for itself, and the call is charged its fuel and its memory.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use futures::FutureExt;
use haft_types::{ByteSize, Limits, lock};
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{CallHook, Store, component::Instance};

use crate::{CallState, program::Linked, schedule::FUEL_SLICE};

/// For all programs together. The engines' pools have room for these beside the running calls.
pub(crate) const MAX_SPARES: u32 = 16;

/// The most that a spare may start with. It has touched hardly any of that.
const MAX_MEMORY: ByteSize = ByteSize::mib(64);

/// One program's spare.
#[derive(Default)]
pub(crate) struct Spares {
    ready: Mutex<Option<(Spare, OwnedSemaphorePermit)>>,
    /// Whether the program's start needs the host, or takes long.
    is_unfit: AtomicBool,
}

pub(crate) struct Spare {
    store: Store<CallState>,
    started: Started,
}

/// An instance that hasn't been called, and what its start has cost.
pub(crate) struct Started {
    pub instance: Instance,
    pub fuel: u64,
    pub memory: usize,
}

impl Linked {
    /// A store for a call that has its seat, and with it the spare's instance if there is one.
    pub(crate) fn store_for(&self, state: CallState) -> (Store<CallState>, Option<Started>) {
        let ready = lock(&self.spares.ready).take();
        match ready {
            Some((Spare { mut store, started }, _slot)) => {
                *store.data_mut() = state;
                (store, Some(started))
            }
            None => (Store::new(self.pre.engine(), state), None),
        }
    }

    pub(crate) fn make_spare(&self) {
        let Spares { ready, is_unfit } = &self.spares;
        if is_unfit.load(Ordering::Relaxed) || lock(ready).is_some() {
            return;
        }
        let Some(slot) = self.capacity.spare_slot() else { return };
        match self.start_alone().now_or_never() {
            Some(Ok(spare)) => *lock(ready) = Some((spare, slot)),
            _ => is_unfit.store(true, Ordering::Relaxed),
        }
    }

    async fn start_alone(&self) -> wasmtime::Result<Spare> {
        let limits = Limits { memory: MAX_MEMORY, ..Limits::default() };
        let mut store = Store::new(self.pre.engine(), CallState::of_nobody(limits));
        store.limiter_async(|state| &mut state.meter);
        store.set_fuel(FUEL_SLICE)?;
        store.call_hook(|_, event| match event {
            CallHook::CallingHost => wasmtime::bail!("its start needs the host"),
            _ => Ok(()),
        });
        let instance = self.pre.instantiate_async(&mut store).await?;
        let fuel = FUEL_SLICE - store.get_fuel()?;
        let memory = store.data().meter.share.bytes();
        Ok(Spare { store, started: Started { instance, fuel, memory } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Entry, Invocation, Program, Run, Runtime, Wasm};

    /// Its one function counts its calls. `start` runs before that.
    fn program(start: &str) -> Program {
        let text = format!(
            r#"(component
              (import "wasi:random/random@0.2.0" (instance $random
                (export "get-random-u64" (func (result u64)))))
              (core func $random (canon lower (func $random "get-random-u64")))
              (core module $module
                (import "host" "random" (func $random (result i64)))
                (memory 32)
                (global $calls (mut i32) (i32.const 0))
                (func $start {start})
                (start $start)
                (func (export "count") (result i32)
                  (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
                  (global.get $calls)))
              (core instance $instance (instantiate $module
                (with "host" (instance (export "random" (func $random))))))
              (func (export "count") (result u32) (canon lift (core func $instance "count"))))"#
        );
        let wasm = Wasm::new(wat::parse_str(text).unwrap());
        Runtime::new(&[], None).load(&wasm, Limits::default().stack).unwrap()
    }

    async fn count(program: &Program, limits: Limits) -> Run {
        let entry = Entry::Call { tool: "count".into(), arguments: "{}".into() };
        program.run(entry, Invocation::new(limits)).await
    }

    fn gets_a_spare(program: &Program) -> bool {
        program.0.make_spare();
        lock(&program.0.spares.ready).is_some()
    }

    #[tokio::test]
    async fn a_call_in_a_spare_has_the_same_result_costs_and_limits_as_one_without() {
        let program = program("(i64.store (i32.const 8) (i64.const 1))");
        let first = count(&program, Limits::default()).await;
        let summary =
            |run: &Run| (run.result.clone().unwrap(), run.usage.fuel, run.usage.peak_memory);
        for _ in 0..3 {
            assert!(gets_a_spare(&program));
            assert_eq!(summary(&count(&program, Limits::default()).await), summary(&first));
        }
        assert!(gets_a_spare(&program));
        let tight = Limits { memory: ByteSize::mib(1), ..Limits::default() };
        assert!(count(&program, tight).await.result.unwrap_err().message.contains("memory"));
    }

    #[tokio::test]
    async fn a_program_whose_start_needs_the_host_or_never_ends_gets_none() {
        let asking = program("(drop (call $random))");
        assert!(!gets_a_spare(&asking));
        assert!(count(&asking, Limits::default()).await.result.is_ok());
        assert!(!gets_a_spare(&program("(loop $again (br $again))")));
    }
}
