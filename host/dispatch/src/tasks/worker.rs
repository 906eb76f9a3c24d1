//! Works on one task, until it has ended or must wait for a person.

use std::{sync::Arc, time::Duration};

use haft_sandbox::Writes;
use haft_store::{RENEW_EVERY, TaskRow, bounded};
use haft_types::{Caller, Code, ToolError, id, json, lock};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;

use super::record::{Record, Stage};
use crate::{Dispatcher, Request, Response};

/// How often a task's own call may be made: after approvals, answers and restarts.
const MAX_CALLS: u8 = 12;

pub(super) struct Worker {
    pub host: Arc<Dispatcher>,
    pub caller: Arc<Caller>,
    pub id: String,
    version: i64,
    pub record: Record,
    /// Cancelled when the caller asks for that, and when Haft stops.
    pub cancel: CancellationToken,
}

impl Worker {
    /// Begins work on a task that this process holds. `call` is its call, if that is under way.
    pub(super) fn start(
        host: &Arc<Dispatcher>,
        row: &TaskRow,
        record: Record,
        cancel: CancellationToken,
        call: Option<JoinHandle<Response>>,
    ) {
        if row.is_cancelled {
            cancel.cancel();
        }
        lock(&host.tasks.running).insert(row.id.clone(), cancel.clone());
        let renewing = renew_forever(host.clone(), row.id.clone(), row.version, cancel.clone());
        let mut worker = Self {
            host: host.clone(),
            caller: row.caller.clone().into(),
            id: row.id.clone(),
            version: row.version,
            record,
            cancel,
        };
        host.tasks.tracker.spawn(async move {
            tokio::select! { () = worker.work(call) => {}, () = renewing => {} }
        });
    }

    async fn work(&mut self, call: Option<JoinHandle<Response>>) {
        match call {
            Some(call) => self.take(response_of(call.await)).await,
            None => self.step().await,
        }
        while self.save().await {
            self.step().await;
        }
    }

    async fn step(&mut self) {
        match &self.record.stage {
            // Only a process that has died leaves a task at this stage.
            Stage::Calling { may_write: true } => {
                self.record.end_as_unknown("Haft stopped during the call");
            }
            Stage::Ready | Stage::Calling { .. } | Stage::Questions(_) if self.is_cancelled() => {
                self.record.move_to(Stage::Cancelled("It was cancelled.".into()));
            }
            Stage::Ready | Stage::Calling { .. } => self.call(self.cancel.clone()).await,
            Stage::Approval { id, .. } => self.after_approval(id.clone()).await,
            Stage::Following { job, id, .. } => self.follow(job.clone(), id.clone()).await,
            _ => {}
        }
    }

    /// Whether its caller has cancelled it. If Haft stops too, the next process will see to that.
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled() && !self.host.tasks.stop.is_cancelled()
    }

    /// Writes the record to the state. Returns whether this worker is to go on.
    pub(super) async fn save(&self) -> bool {
        self.save_with(|| !self.host.is_stopping()).await
    }

    async fn save_with(&self, keep_hold: impl Fn() -> bool) -> bool {
        loop {
            let progress = self.record.progress(keep_hold());
            match bounded(self.host.store.save_task(&self.id, [self.version; 2], &progress)).await {
                Ok(is_own) => return is_own && progress.is_held,
                Err(error) if self.host.tasks.stop.is_cancelled() => {
                    tracing::warn!("can't save the task {}: {error}", self.id);
                    return false;
                }
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// Makes the task's own call again. None of the earlier ones has written.
    pub(super) async fn call(&mut self, cancel: CancellationToken) {
        if self.record.calls >= MAX_CALLS {
            return self.record.move_to(Stage::refused(ToolError::failed(format!(
                "the call was made {MAX_CALLS} times, and still had not ended. It has written \
                 nothing. Check that the answers fit the tool's forms, and call again."
            ))));
        }
        // The marks may have ended while it waited, though the arguments still hold what was read.
        if let Err(error) = self.host.carry_task_marks(&self.caller, &self.record).await {
            return self.record.move_to(Stage::refused(error));
        }
        let may_write =
            self.host.registry().get(&self.record.tool).is_none_or(|it| it.effects.writes);
        self.record.calls += 1;
        self.record.move_to(Stage::Calling { may_write });
        // Whoever found it at this stage with no holder would take the call for one that was cut.
        if !self.save_with(|| true).await {
            return self.record.move_to(Stage::Ready);
        }
        let arguments = self.record.arguments.clone();
        let response = self.call_tool(&self.record.tool, arguments, cancel).await;
        self.take(response).await;
    }

    pub(super) async fn call_tool(
        &self,
        tool: &str,
        arguments: json::Object,
        cancel: CancellationToken,
    ) -> Response {
        let request = Request {
            cancel,
            conversation: Some(self.record.conversation()),
            context: self.record.context(),
            ..Request::new(&self.caller, tool, arguments)
        };
        Box::pin(self.host.call(request)).await
    }

    /// Whether a call got nowhere because Haft is stopping.
    pub(super) fn was_stopped(&self, response: &Response) -> bool {
        match response.result.as_ref().map_err(|error| error.code) {
            Err(Code::Cancelled) => self.host.tasks.stop.is_cancelled(),
            Err(Code::Unavailable) => !response.ran && self.host.is_stopping(),
            _ => false,
        }
    }

    /// Moves on from what the task's own call has answered.
    async fn take(&mut self, response: Response) {
        self.record.note(&response);
        let next = Stage::after(&self.host, &self.caller, &self.record.tool, &response).await;
        let stage = match (next, &response.result) {
            (Some(stage), _) => stage,
            _ if self.was_stopped(&response) && response.writes == Writes::None => Stage::Ready,
            (_, Err(error)) if self.was_stopped(&response) => {
                Stage::Failed(ToolError::conflict(format!(
                    "the outcome is unknown, as Haft stopped during the call: {}",
                    error.message
                )))
            }
            (_, Err(error)) if error.code == Code::Cancelled => Stage::Cancelled(error.to_string()),
            (_, result) => Stage::ended(result),
        };
        let is_waiting = matches!(stage, Stage::Approval { .. } | Stage::Questions(_));
        self.record.move_to(stage);
        // Its request may have been withdrawn, which the state doesn't know.
        if is_waiting && self.is_cancelled() {
            let _ = bounded(self.host.store.cancel_task(&self.id)).await;
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        lock(&self.host.tasks.running).remove(&self.id);
    }
}

/// Shows other processes that the task is in hand, and hears if one of them was asked to cancel it.
async fn renew_forever(host: Arc<Dispatcher>, id: String, version: i64, cancel: CancellationToken) {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        if bounded(host.store.renew_task(&id, version)).await.unwrap_or(false) {
            cancel.cancel();
        }
    }
}

pub(super) fn response_of(ended: Result<Response, JoinError>) -> Response {
    let panicked =
        || Response::made_by_host(id::new(), Err(ToolError::own_fault()), Writes::Unanswered);
    ended.unwrap_or_else(|_| panicked())
}
