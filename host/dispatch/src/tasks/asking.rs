//! What a caller can do with its task: look at it, answer its questions, and cancel it.

use std::sync::Arc;

use haft_store::{Holder, TaskRow, TaskState, bounded};
use haft_types::{Caller, ToolError, id, json, lock, text};

use super::{
    begin::MAX_CALL_BYTES,
    record::{Record, Stage},
};
use crate::{ClientAnswer, Dispatcher, MarksOf, Response};

/// A task, as its caller sees it. The times are milliseconds since 1970.
pub struct Task {
    pub id: String,
    pub created_at: i64,
    pub updated_at: i64,
    pub expires_at: i64,
    pub status: Status,
}

pub enum Status {
    /// With its tool's latest summary, if there is one.
    Working(Option<String>),
    Approval {
        id: String,
        /// Whether the client's user has already been asked about it.
        was_asked: bool,
    },
    /// Questions for the client, by key.
    Questions(json::Object),
    /// It has the result, or the error, that a call would have had.
    Completed(Box<Response>),
    /// Its tool crashed, or Haft did, so there is no verdict. The response is an error.
    Failed(Box<Response>),
    /// With what the caller should know of it.
    Cancelled(String),
}

impl Task {
    fn new(row: &TaskRow, status: Status) -> Self {
        let TaskRow { created_at, updated_at, expires_at, .. } = *row;
        Self { id: row.id.clone(), created_at, updated_at, expires_at, status }
    }

    /// A task as it is first shown, with nothing that its tool has said.
    pub(super) fn working(row: &TaskRow, record: &Record) -> Self {
        let status = match &record.stage {
            Stage::Approval { id, .. } => Status::Approval { id: id.clone(), was_asked: true },
            _ => Status::Working(None),
        };
        Self::new(row, status)
    }
}

impl Record {
    fn into_status(mut self) -> Status {
        let stage = std::mem::take(&mut self.stage);
        let response = |result| {
            let made = Response::made_by_host(self.trace.clone(), result, self.writes);
            Box::new(Response { marks: self.marks.clone(), ..made })
        };
        match stage {
            Stage::Ready | Stage::Calling { .. } => Status::Working(None),
            Stage::Following { summary, .. } => Status::Working(summary),
            Stage::Approval { id, was_asked } => Status::Approval { id, was_asked },
            Stage::Questions(open) => Status::Questions(
                open.into_iter().map(|(key, question)| (self.public_key(&key), question)).collect(),
            ),
            Stage::Succeeded(output) => Status::Completed(response(Ok(output))),
            Stage::Refused { error, approval } => {
                Status::Completed(response(Err(ToolError { approval, ..error })))
            }
            Stage::Failed(error) => Status::Failed(response(Err(error))),
            Stage::Cancelled(note) => Status::Cancelled(note),
        }
    }
}

impl Dispatcher {
    /// Another caller's task gets the same error as one that doesn't exist.
    async fn own_task(&self, caller: &Caller, id: &str) -> Result<TaskRow, ToolError> {
        let mut found = None;
        if id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            found = bounded(self.store.task(&self.deployment.realm, id)).await?;
        }
        found.filter(|row| row.caller.owner() == caller.owner()).ok_or_else(|| {
            ToolError::not_found(format!(
                "you have no task `{}`. Check the id. A task is kept for {}.",
                text::one_line(&text::clip(id, 64)),
                self.store.retention.tasks
            ))
        })
    }

    /// Shows a task to its caller, who gets its marks with anything that its tool has said.
    pub async fn task(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Task, ToolError> {
        let row = self.own_task(caller, id).await?;
        let record = Record::of(&row);
        if row.is_ready {
            self.take_on_task(id, row.version).await;
        }
        let is_approval = matches!(record.stage, Stage::Approval { .. });
        let is_moving_on = row.is_ready || row.is_cancelled || row.state == TaskState::Working;
        if is_moving_on && (is_approval || matches!(record.stage, Stage::Questions(_))) {
            return Ok(Task::new(&row, Status::Working(None)));
        }
        if !is_approval && !matches!(record.stage, Stage::Ready | Stage::Calling { .. }) {
            self.carry_task_marks(caller, &record).await?;
        }
        Ok(Task::new(&row, record.into_status()))
    }

    /// Gives a caller the marks of its task.
    pub(super) async fn carry_task_marks(
        &self,
        caller: &Caller,
        record: &Record,
    ) -> Result<(), ToolError> {
        let registry = self.registry();
        let mut marks = record.marks.clone();
        marks.add_all(&record.earlier_marks);
        if marks.is_empty() || !registry.guards_flow(caller, MarksOf::Caller) {
            return Ok(());
        }
        let lasts = registry.flow.expires.as_ms();
        let needed = id::now_ms() + lasts;
        let holder = Holder::caller(&self.deployment.realm, caller);
        Ok(bounded(self.store.keep_marks(&holder, &marks, needed, needed + lasts / 100)).await?)
    }

    /// Takes answers to a task's questions. Those to questions that aren't open are ignored.
    pub async fn answer_task(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        answers: &json::Object,
    ) -> Result<(), ToolError> {
        let answer = |record: &mut Record| {
            let Stage::Questions(open) = &record.stage else { return false };
            let mut still_open = open.clone();
            for key in open.keys() {
                if let Some(answer) = answers.get(&record.public_key(key)) {
                    record.answers.insert(key.clone(), answer.clone());
                    still_open.shift_remove(key);
                }
            }
            let is_changed = still_open.len() < open.len();
            record.stage =
                if still_open.is_empty() { Stage::Ready } else { Stage::Questions(still_open) };
            is_changed
        };
        self.change_waiting_task(caller, id, answer).await?;
        self.resume_task(caller, id).await
    }

    /// Takes the user's answer about the approval that a task waits for. They are asked only once.
    pub async fn decide_task(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        approval: &str,
        answer: Option<ClientAnswer>,
    ) -> Result<(), ToolError> {
        let close_question = |record: &mut Record| match &mut record.stage {
            Stage::Approval { id, was_asked } if id == approval => {
                !std::mem::replace(was_asked, true)
            }
            _ => false,
        };
        if self.change_waiting_task(caller, id, close_question).await?
            && let Some(answer) = answer
            && let Some(Response { result: Err(error), .. }) =
                self.take_client_answer(caller, approval, answer, id).await
            && answer != ClientAnswer::Reject
        {
            return Err(error);
        }
        self.resume_task(caller, id).await
    }

    /// Asks a task to stop. It may still end in another way, if its work was nearly done.
    pub async fn cancel_task(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<(), ToolError> {
        self.own_task(caller, id).await?;
        bounded(self.store.cancel_task(id)).await?;
        if let Some(cancel) = lock(&self.tasks.running).get(id) {
            cancel.cancel();
        }
        self.resume_task(caller, id).await
    }

    /// Edits a task that no process holds. `change` says whether it has changed it, and so does this.
    async fn change_waiting_task(
        &self,
        caller: &Caller,
        id: &str,
        change: impl Fn(&mut Record) -> bool,
    ) -> Result<bool, ToolError> {
        loop {
            let row = self.own_task(caller, id).await?;
            let mut record = Record::of(&row);
            let is_waiting = matches!(row.state, TaskState::Approval | TaskState::Input);
            if !is_waiting || row.is_cancelled || !change(&mut record) {
                return Ok(false);
            }
            let progress = record.progress(false);
            if row.state == TaskState::Input && progress.body.len() > MAX_CALL_BYTES {
                return Err(ToolError::invalid(
                    "a task's arguments and answers may have 2MiB together. Answer with less.",
                ));
            }
            let versions = [row.version, row.version + 1];
            if bounded(self.store.save_task(id, versions, &progress)).await? {
                return Ok(true);
            }
        }
    }

    async fn resume_task(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<(), ToolError> {
        let row = self.own_task(caller, id).await?;
        if row.is_ready {
            self.take_on_task(id, row.version).await;
        }
        Ok(())
    }
}
