//! How a call becomes a task.
//!
//! The call has begun by then. So where no task can be made, as at a limit, its request is
//! answered as it would be without the extension.

use std::{sync::Arc, time::Duration};

use haft_sandbox::{Conversation, Notice};
use haft_store::{TaskLimits, TaskRow, bounded};
use haft_types::{Caller, id, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    Task,
    record::{Record, Stage},
    worker::{Worker, response_of},
};
use crate::{Dispatcher, Request, Response, TraceContext, Tracing};

/// A call that ends within this time is answered at once, and leaves nothing in the state.
const MOMENT: Duration = Duration::from_millis(500);

/// The same for a tool that may ask the client, as questions are best settled before a task begins.
const MOMENT_WITH_QUESTIONS: Duration = Duration::from_secs(2);

const LIMITS: TaskLimits = TaskLimits { unfinished: 100, kept: 10_000, bytes: 256 << 20 };

/// For the call as the state keeps it: its arguments, and its client's answers.
pub(super) const MAX_CALL_BYTES: usize = 2 << 20;

/// A tool call from a client that takes tasks.
#[derive(Clone)]
pub struct Order {
    pub caller: Arc<Caller>,
    pub tool: String,
    pub arguments: json::Object,
    pub conversation: Conversation,
    pub context: Option<TraceContext>,
    pub tracing: Option<Tracing>,
}

/// What a request is answered with.
pub enum Begun {
    Answer(Box<Response>),
    Task(Box<Task>),
}

impl Dispatcher {
    /// Makes a call, which becomes a task if it is still running after a moment.
    /// `cancel` and `notices` are the request's, and count only until this returns.
    pub async fn call_or_begin_task(
        self: &Arc<Self>,
        order: Order,
        cancel: &CancellationToken,
        notices: Option<mpsc::Sender<Notice>>,
    ) -> Begun {
        let registry = self.registry();
        let tool = registry.get(&order.tool);
        let may_write = tool.is_none_or(|tool| tool.effects.writes);
        let may_ask = tool.is_some_and(|tool| tool.task.may_ask);
        let own_cancel = self.tasks.stop.child_token();
        let mut call = self.tasks.tracker.spawn({
            let host = self.clone();
            let Order { caller, tool, arguments, conversation, context, tracing } = order.clone();
            let cancel = own_cancel.clone();
            async move {
                let conversation = Some(conversation.into());
                let plain = Request::new(&caller, &tool, arguments);
                Box::pin(host.call(Request {
                    cancel,
                    notices,
                    conversation,
                    context,
                    tracing,
                    ..plain
                }))
                .await
            }
        });
        let moment = if may_ask { MOMENT_WITH_QUESTIONS } else { MOMENT };
        tokio::select! {
            biased;
            () = cancel.cancelled() => {}
            () = tokio::time::sleep(moment) => {
                let caller = order.caller.clone();
                let mut record = Record::new(order);
                record.move_to(Stage::Calling { may_write });
                if let Some(row) = self.add_task(&caller, &mut record).await {
                    // The client will never learn of a task whose request it has withdrawn.
                    if cancel.is_cancelled() {
                        own_cancel.cancel();
                    }
                    let task = Task::working(&row, &record);
                    Worker::start(self, &row, record, own_cancel, Some(call));
                    return Begun::Task(task.into());
                }
            }
            ended = &mut call => return Begun::Answer(response_of(ended).into()),
        }
        let ended = match cancel.run_until_cancelled(&mut call).await {
            Some(ended) => ended,
            None => {
                own_cancel.cancel();
                call.await
            }
        };
        Begun::Answer(response_of(ended).into())
    }

    /// Makes a task of a call that has returned, if it waits for an approval or has left a job running.
    pub async fn continue_as_task(self: &Arc<Self>, order: Order, response: Response) -> Begun {
        let is_required = self.registry().get(&order.tool).is_some_and(|it| it.task.is_required);
        let stage = match Stage::after(self, &order.caller, &order.tool, &response).await {
            Some(stage) => stage,
            None if is_required && response.ran => Stage::ended(&response.result),
            None => return Begun::Answer(response.into()),
        };
        let caller = order.caller.clone();
        let mut record = Record::new(order);
        record.note(&response);
        record.move_to(stage);
        let Some(row) = self.add_task(&caller, &mut record).await else {
            return Begun::Answer(response.into());
        };
        let task = Task::working(&row, &record);
        if matches!(record.stage, Stage::Following { .. }) {
            Worker::start(self, &row, record, self.tasks.stop.child_token(), None);
        }
        Begun::Task(task.into())
    }

    async fn add_task(&self, caller: &Caller, record: &mut Record) -> Option<TaskRow> {
        let realm = &self.deployment.realm;
        let added = async {
            record.earlier_marks = self.marks_of(caller).await?;
            let progress = record.progress(true);
            if !record.arguments.is_empty() && progress.body.len() > MAX_CALL_BYTES {
                return Ok(None);
            }
            match self.store.add_task(realm, caller, &id::new(), &progress, LIMITS).await? {
                Some(id) => self.store.task(realm, &id).await,
                None => Ok(None),
            }
        };
        bounded(added).await.unwrap_or_else(|error| {
            tracing::warn!("can't keep a task, so its request is answered without one: {error}");
            None
        })
    }
}
