//! Sandboxes that are made ahead of their calls, on [another thread](crate::restock).
//!
//! A spare is as fresh as any other sandbox, and serves one call. It is made with no grants, and
//! thrown away if its start asks anything of the host. So it is just what that call would have made
//! for itself, and the call is charged its fuel and its memory.
//!
//! Each used sandbox is replaced by a spare, so a program gets one more whenever a call found none.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use futures::FutureExt;
use haft_types::{ByteSize, Limits, lock};
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{CallHook, Store, component::Instance};

use crate::{
    CallState,
    memory::SMALL,
    program::Linked,
    restock::{self, Used},
    schedule::FUEL_SLICE,
};

/// Spares, and used sandboxes that wait to be cleared, for all programs together. The engines' pools
/// have room for these beside the running calls.
pub(crate) const MAX_SPARES: u32 = 32;

/// The most that a spare may start with. No call is charged for that yet, so a program that starts
/// with more than a [small](SMALL) call has gets only one.
const MAX_MEMORY: ByteSize = ByteSize::mib(64);

/// One program's spares.
#[derive(Default)]
pub(crate) struct Spares {
    ready: Mutex<Vec<(Spare, OwnedSemaphorePermit)>>,
    /// Whether the program's start needs the host, or takes long.
    is_unfit: AtomicBool,
}

struct Spare {
    store: Store<CallState>,
    started: Started,
}

/// An instance that hasn't been called, and what its start has cost.
pub(crate) struct Started {
    pub instance: Instance,
    pub fuel: u64,
    pub memory: usize,
}

/// What a call keeps of its spare until it ends: the state that the store came with, and the slot.
pub(crate) struct Loan(Box<CallState>, OwnedSemaphorePermit);

impl Spares {
    pub(crate) fn keep(&self, most: usize) {
        let mut ready = lock(&self.ready);
        let at = most.min(ready.len());
        let _surplus = ready.split_off(at);
        drop(ready);
    }
}

impl Linked {
    /// A store for a call that has its seat, and with it a spare's instance if there is one.
    pub(crate) fn store_for(
        &self,
        state: CallState,
    ) -> (Store<CallState>, Option<Started>, Option<Loan>) {
        let ready = lock(&self.spares.ready).pop();
        match ready {
            Some((Spare { mut store, started }, slot)) => {
                let blank = Box::new(std::mem::replace(store.data_mut(), state));
                (store, Some(started), Some(Loan(blank, slot)))
            }
            None => (Store::new(self.pre.engine(), state), None, None),
        }
    }

    /// Drops all that the call held, here and now. Only its guest's memory is cleared later.
    pub(crate) fn give_back(self: Arc<Self>, mut store: Store<CallState>, loan: Option<Loan>) {
        let share = store.data_mut().meter.share.take();
        let loan = loan.or_else(|| {
            let slot = self.capacity.spare_slot()?;
            Some(Loan(CallState::of_nobody(Limits::default()).into(), slot))
        });
        let Some(Loan(blank, slot)) = loan else { return drop(store) };
        *store.data_mut() = *blank;
        restock::hand_over(Used { linked: self, store, share, slot });
    }

    pub(crate) fn make_spare(&self, slot: OwnedSemaphorePermit) {
        let Spares { ready, is_unfit } = &self.spares;
        let is_large = |(spare, _): &(Spare, _)| spare.started.memory > SMALL;
        if is_unfit.load(Ordering::Relaxed) || lock(ready).last().is_some_and(is_large) {
            return;
        }
        match self.start_alone().now_or_never() {
            Some(Ok(spare)) => lock(ready).push((spare, slot)),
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
    use std::time::Duration;

    use super::*;
    use crate::{Entry, Invocation, Program, Run, Runtime, Wasm};

    /// Its one function counts its calls. `start` runs before that.
    fn program(start: &str) -> Program {
        with_pages(32, start)
    }

    fn with_pages(pages: u32, start: &str) -> Program {
        let text = format!(
            r#"(component
              (import "wasi:random/random@0.2.0" (instance $random
                (export "get-random-u64" (func (result u64)))))
              (core func $random (canon lower (func $random "get-random-u64")))
              (core module $module
                (import "host" "random" (func $random (result i64)))
                (memory {pages})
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

    /// Asks for one more spare, and says how many are ready then.
    fn one_more(program: &Program) -> usize {
        program.0.make_spare(program.0.capacity.spare_slot().unwrap());
        lock(&program.0.spares.ready).len()
    }

    fn gets_a_spare(program: &Program) -> bool {
        one_more(program) > 0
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

    #[test]
    fn a_program_that_starts_large_gets_only_one() {
        let small = program("");
        let large = with_pages(65, "");
        assert_eq!([(); 3].map(|()| one_more(&small)), [1, 2, 3]);
        assert_eq!([(); 3].map(|()| one_more(&large)), [1, 1, 1]);
    }

    #[tokio::test]
    async fn every_call_of_a_burst_is_its_instances_first_and_the_spares_go_while_others_run() {
        let other = program("");
        let program = program("");
        let first = count(&program, Limits::default()).await.result.unwrap();
        for _ in 0..2000 {
            assert_eq!(count(&program, Limits::default()).await.result.unwrap(), first);
        }
        let free_slots = || Vec::from_iter(std::iter::from_fn(|| program.0.capacity.spare_slot()));
        let settled = async {
            while free_slots().len() + 1 < MAX_SPARES as usize {
                count(&other, Limits::default()).await.result.unwrap();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), settled).await.expect("slots were kept");
    }
}
