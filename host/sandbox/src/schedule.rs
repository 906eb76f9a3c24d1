//! Where a guest runs, and how it is stopped.
//!
//! A call starts on the caller's event loop, since most finish in microseconds and a thread
//! switch would cost more than they do. The first time it yields, it moves to a thread of its own
//! and stays there. So the operating system shares out the cores among busy guests, host functions
//! may block, and the event loop stays free to answer other calls.
//!
//! A guest yields after a slice of fuel, after a slice of time spent in host calls (which burn no
//! fuel), and whenever it waits. Each yield is also a point at which it can be stopped. The one
//! wait that doesn't move it is [`wait_in_place`].

use std::{
    cell::Cell,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::Poll,
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use wasmtime::{CallHook, CallHookHandler, StoreContextMut};

use crate::{CallState, Stop};

/// About a quarter of a millisecond.
pub(crate) const FUEL_SLICE: u64 = 2_000_000;
const TIME_SLICE: Duration = Duration::from_millis(1);

/// A guest that has run for longer than this can wait for the others.
const LONG: Duration = Duration::from_millis(10);

/// How long a stopped call has to leave a host function that is blocked, say on a dead network mount.
const GRACE: Duration = Duration::from_secs(2);

thread_local! {
    /// Whether this thread is one that a call has to itself.
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
    /// Whether the call that was just polled is in [`wait_in_place`].
    static WAITS_IN_PLACE: Cell<bool> = const { Cell::new(false) };
}

/// The trap for a guest that called the host after it should have ended.
#[derive(Debug, thiserror::Error)]
#[error("the call was stopped")]
pub(crate) struct Stopped;

/// After this, the call is on its own thread, where its host functions may block.
pub async fn leave_event_loop() {
    if !IS_OWN_THREAD.get() {
        yield_once().await;
    }
}

/// Waits for `work` without moving the call to a thread, so `work` must never block. It is for a
/// request that other tasks on the event loop carry out, where each switch would cost as much as they do.
pub async fn wait_in_place<T>(work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let polling = std::future::poll_fn(|context| {
        let poll = work.as_mut().poll(context);
        WAITS_IN_PLACE.set(poll.is_pending());
        poll
    });
    polling.await
}

async fn yield_once() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Makes a guest yield when host calls have used up its time slice, and stops it if it is due.
pub(crate) struct Pacer;

/// This is written without `async_trait`, which would allocate at each crossing. A box of nothing doesn't.
impl CallHookHandler<CallState> for Pacer {
    fn handle_call_event<'pacer: 'future, 'store: 'future, 'future>(
        &'pacer self,
        mut store: StoreContextMut<'store, CallState>,
        event: CallHook,
    ) -> BoxFuture<'future, wasmtime::Result<()>> {
        if !matches!(event, CallHook::CallingHost)
            || store.data().slice_started.elapsed() <= TIME_SLICE
        {
            return Box::pin(std::future::poll_fn(|_| Poll::Ready(Ok(()))));
        }
        Box::pin(async move {
            yield_once().await;
            // A process that was suspended comes here first, so no stream or socket is written after that.
            if store.data().stop().is_due() {
                return Err(Stopped.into());
            }
            store.data_mut().slice_started = Instant::now();
            Ok(())
        })
    }
}

/// With more busy guests than cores, the system would make a short call wait for their whole turns.
/// So each long one then ends its turn at every yield. With fewer it doesn't, as it would lose its share to other programs.
async fn share_cores<T>(mut call: Pin<Box<dyn Future<Output = T> + Send>>) -> T {
    /// Each guest holds a reference while it wants a core.
    static CORES: LazyLock<Arc<usize>> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).into());
    let mut has_run = Duration::ZERO;
    let polling = std::future::poll_fn(|context| {
        let cores = CORES.clone();
        if has_run > LONG && Arc::strong_count(&cores) - 1 > *cores {
            std::thread::yield_now();
        }
        let started = Instant::now();
        let poll = call.as_mut().poll(context);
        has_run += started.elapsed();
        poll
    });
    polling.await
}

/// Why [`drive`] has no result.
pub(crate) enum Lost {
    /// The call is stuck in the host, and is left to end by itself.
    Stuck,
    Panicked,
}

/// Runs a call, which must end by itself once `stop` is due.
pub(crate) async fn drive<T: Send + 'static>(
    mut call: Pin<Box<dyn Future<Output = T> + Send>>,
    stop: &Stop,
) -> Result<T, Lost> {
    let first_slice = std::future::poll_fn(|context| {
        WAITS_IN_PLACE.set(false);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call.as_mut().poll(context)))
        {
            Ok(Poll::Pending) if WAITS_IN_PLACE.get() => Poll::Pending,
            polled => Poll::Ready(polled),
        }
    });
    if let Poll::Ready(result) = first_slice.await.map_err(|_| Lost::Panicked)? {
        return Ok(result);
    }
    let runtime = tokio::runtime::Handle::current();
    let thread = tokio::task::spawn_blocking(move || {
        IS_OWN_THREAD.set(true);
        let result = runtime.block_on(share_cores(call));
        IS_OWN_THREAD.set(false);
        result
    });
    tokio::select! {
        biased;
        result = thread => result.map_err(|_| Lost::Panicked),
        () = async { stop.due().await; tokio::time::sleep(GRACE).await } => Err(Lost::Stuck),
    }
}
