//! What all of a process's calls share: seats in the engines' pools, and memory.

use std::{any::Any, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{memory::Memory, spare::MAX_SPARES};

/// Calls that run at once. Each engine's pool is sized so that this many can't exhaust it.
pub const MAX_RUNNING: u32 = 128;

#[derive(Clone)]
pub(crate) struct Capacity {
    seats: Arc<Semaphore>,
    spare_slots: Arc<Semaphore>,
    pub memory: Arc<Memory>,
}

/// A call's seat, with all else that it waited for, such as its turn.
///
/// The sandbox's thread and each write that is under way hold it too. So nothing in it passes to
/// the next call while this one could still write, even if its caller has been answered.
pub struct Admission {
    _seat: Option<OwnedSemaphorePermit>,
    _rest: Box<dyn Any + Send + Sync>,
}

impl Capacity {
    pub(crate) fn new() -> Self {
        Self {
            seats: Semaphore::new(MAX_RUNNING as usize).into(),
            spare_slots: Semaphore::new(MAX_SPARES as usize).into(),
            memory: Memory::new().into(),
        }
    }

    pub(crate) async fn admit(&self, rest: impl Any + Send + Sync) -> Arc<Admission> {
        // It is never closed.
        let seat = self.seats.clone().acquire_owned().await.ok();
        Arc::new(Admission { _seat: seat, _rest: Box::new(rest) })
    }

    pub(crate) fn spare_slot(&self) -> Option<OwnedSemaphorePermit> {
        self.spare_slots.clone().try_acquire_owned().ok()
    }
}
