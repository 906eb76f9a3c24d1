//! Calls that go on after their request has been answered.
//!
//! `begin` makes a task of a call that takes long or waits for a person. A `worker` moves it from
//! one stage of its `record` to the next, and saves each in the state, where any process can take
//! it on. `asking` has what its caller can do. Each of a task's calls takes the one path of a call.

mod approval;
mod asking;
mod begin;
mod declared;
mod job;
mod record;
mod worker;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use asking::{Status, Task};
pub use begin::{Begun, Order};
pub(crate) use declared::DeclaredTask;
pub use declared::TaskUse;
use haft_store::bounded;
use haft_types::lock;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{record::Record, worker::Worker};
use crate::Dispatcher;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The tasks that this process is working on.
#[derive(Default)]
pub(crate) struct Workers {
    /// What cancels each, by its id.
    running: Mutex<HashMap<String, CancellationToken>>,
    tracker: TaskTracker,
    stop: CancellationToken,
}

impl Dispatcher {
    /// Takes on tasks whose approval has been decided, or whose process has gone. It never returns.
    /// Without it, such a task goes on when its caller next looks at it.
    pub async fn tend_tasks(self: &Arc<Self>) {
        loop {
            let ready = bounded(self.store.ready_tasks(&self.deployment.realm)).await;
            for (id, version) in ready.unwrap_or_default() {
                self.take_on_task(&id, version).await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// If this fails, the task is left for a later look.
    async fn take_on_task(self: &Arc<Self>, id: &str, version: i64) {
        if self.is_stopping() || lock(&self.tasks.running).contains_key(id) {
            return;
        }
        if bounded(self.store.claim_task(id, version)).await.unwrap_or(false)
            && let Ok(Some(row)) = bounded(self.store.task(&self.deployment.realm, id)).await
            && row.version == version + 1
        {
            Worker::start(self, &row, Record::of(&row), self.tasks.stop.child_token(), None);
        }
    }

    /// Ends once no task is being worked on. After [`drain`](Self::drain), each is put down when its call has ended.
    pub async fn tasks_idle(&self) {
        self.tasks.tracker.close();
        self.tasks.tracker.wait().await;
    }

    /// Cancels the calls that tasks are making, and waits up to `patience` until the tasks are saved.
    pub async fn stop_tasks(&self, patience: Duration) {
        self.tasks.stop.cancel();
        let _ = tokio::time::timeout(patience, self.tasks_idle()).await;
    }

    fn is_stopping(&self) -> bool {
        self.in_flight.is_closed() || self.tasks.stop.is_cancelled()
    }
}
