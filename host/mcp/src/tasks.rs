//! MCP's tasks extension.

use haft_dispatch::{
    Response, Verb,
    tasks::{Begun, Order, Status, Task},
};
use haft_types::{Code, ToolError, id, json, time};
use rmcp::{
    ErrorData, RoleServer,
    model::{
        self, ClientCapabilities, CreateTaskResult, DetailedTask, GetTaskResult, InputResponses,
        MetaObject, TaskPayload, TaskStatus,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use crate::{
    Server, approval,
    convert::{self, same},
    questions::{abilities, lacking, malformed_question, missing_abilities},
    rounds::is_stateless,
};

type Context = RequestContext<RoleServer>;

const POLL_MS: u64 = 1000;

/// For a task that is more than a minute old.
const SLOW_POLL_MS: u64 = 5000;

/// How a request may become a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tasking {
    Never,
    ForApproval,
    /// By taking long, too.
    Long,
}

impl Server {
    /// The error is for a client that lacks the extension, when the tool insists on it.
    pub(crate) async fn tasking(
        &self,
        registry: &haft_dispatch::Registry,
        verb: Verb,
        name: &str,
        context: &Context,
    ) -> Result<Tasking, ErrorData> {
        if verb != Verb::Call {
            return Ok(Tasking::Never);
        }
        let task = registry.get(name).map(|tool| &tool.task);
        // The extension is declared in each request, which a client of the 2025 lifecycle can't do.
        if is_stateless(context)
            && context.client_capabilities().is_some_and(|able| able.supports_tasks())
        {
            let is_long = task.is_some_and(|task| task.is_long);
            return Ok(if is_long { Tasking::Long } else { Tasking::ForApproval });
        }
        if task.is_some_and(|task| task.is_required)
            && Box::pin(self.dispatcher.tool_for(registry, &self.caller, name)).await.is_some()
        {
            let needed = ClientCapabilities::builder().enable_tasks().build();
            return Err(ErrorData::missing_required_client_capability(needed));
        }
        Ok(Tasking::Never)
    }

    /// Calls a tool that takes long. Its progress reports reach the client until it becomes a task.
    pub(crate) async fn call_long(&self, order: Order, context: &Context) -> Begun {
        context.ct.run_until_cancelled(self.backlog.caught_up(&self.caller)).await;
        let tool = order.tool.clone();
        let call = |notices| self.dispatcher.call_or_begin_task(order, &context.ct, notices);
        let begun = self.with_notices(&tool, context, call).await;
        if let Begun::Answer(response) = &begun
            && let Ok(output) = &response.result
        {
            self.count_answer(output, context);
        }
        begun
    }

    pub(crate) async fn show_task(
        &self,
        id: &str,
        context: &Context,
    ) -> Result<GetTaskResult, ErrorData> {
        // It can be as large as a call's answer.
        context.ct.run_until_cancelled(self.backlog.caught_up(&self.caller)).await;
        let task = self.dispatcher.task(&self.caller, id).await.map_err(protocol_error)?;
        let mut shown = outline(&task);
        let meta = meta(&task);
        let payload = match task.status {
            Status::Working(_) | Status::Approval { was_asked: true, .. } => TaskPayload::Working,
            Status::Approval { id, .. } => self.approval_payload(&id, context).await,
            Status::Questions(questions) => {
                let lacking = lacking(&questions, &abilities(context));
                if !lacking.is_empty() {
                    return Err(missing_abilities(&lacking));
                }
                match same(questions) {
                    Some(input_requests) => TaskPayload::InputRequired { input_requests },
                    None => completed(Response::made_by_host(
                        task.id,
                        Err(malformed_question()),
                        Default::default(),
                    )),
                }
            }
            Status::Completed(response) => {
                if let Ok(output) = &response.result {
                    self.count_answer(output, context);
                }
                completed(*response)
            }
            Status::Failed(response) => {
                let message = response.result.as_ref().err().map(ToolError::to_string);
                let data = Value::Object(convert::meta(&response).0);
                shown.status_message.clone_from(&message);
                let error = ErrorData::internal_error(message.unwrap_or_default(), Some(data));
                TaskPayload::Failed { error: same(error).unwrap_or_default() }
            }
            Status::Cancelled(_) => TaskPayload::Cancelled,
        };
        let mut result = GetTaskResult::new(DetailedTask::new(shown, payload));
        result.meta = meta;
        Ok(result)
    }

    /// Asks the client's user about an approval, where a call would have done so.
    async fn approval_payload(&self, id: &str, context: &Context) -> TaskPayload {
        if abilities(context).contains(&"elicit")
            && self.dispatcher.asks_in_client(&self.caller)
            && let Some(question) = self.dispatcher.client_question(&self.caller, id).await
            && let Some(form) = approval::form(&question).remove(approval::KEY)
            && let Some(input_requests) = same(json!({ approval_key(id): form }))
        {
            return TaskPayload::InputRequired { input_requests };
        }
        TaskPayload::Working
    }

    pub(crate) async fn answer_task(
        &self,
        id: &str,
        responses: InputResponses,
    ) -> Result<(), ErrorData> {
        let answers: json::Object = responses.into_iter().collect();
        let prefix = approval_key("");
        let decision =
            answers.iter().find_map(|(key, answer)| Some((key.strip_prefix(&prefix)?, answer)));
        if let Some((approval, answer)) = decision {
            let answer = approval::read_answer(answer);
            let decided = self.dispatcher.decide_task(&self.caller, id, approval, answer);
            Box::pin(decided).await.map_err(protocol_error)?;
        }
        self.dispatcher.answer_task(&self.caller, id, &answers).await.map_err(protocol_error)
    }
}

/// A tool's own questions have keys that start with a digit, so it can't pose as this one.
fn approval_key(id: &str) -> String {
    format!("{}-{id}", approval::KEY)
}

pub(crate) fn protocol_error(error: ToolError) -> ErrorData {
    match error.code {
        Code::NotFound | Code::InvalidArguments => {
            ErrorData::invalid_params(error.to_string(), None)
        }
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

pub(crate) fn created(task: &Task) -> CreateTaskResult {
    let mut result = CreateTaskResult::new(outline(task));
    result.meta = meta(task);
    result
}

fn completed(response: Response) -> TaskPayload {
    TaskPayload::Completed { result: same(convert::result(response)).unwrap_or_default() }
}

/// The fields that a task has at any status.
fn outline(task: &Task) -> model::Task {
    let is_old = id::now_ms() - task.created_at > 60_000;
    let created_at = time::instant(task.created_at);
    let updated_at = time::instant(task.updated_at);
    let mut outline = model::Task::new(&task.id, TaskStatus::Working, created_at, updated_at)
        .with_ttl_ms((task.expires_at - task.created_at).max(1) as u64)
        .with_poll_interval_ms(if is_old { SLOW_POLL_MS } else { POLL_MS });
    outline.status_message = match &task.status {
        Status::Working(summary) => summary.clone(),
        Status::Approval { id, .. } => Some(format!(
            "A person must approve it first, with `haft approve {id}`. It then goes on by itself."
        )),
        Status::Cancelled(note) => Some(note.clone()),
        Status::Questions(_) | Status::Completed(_) | Status::Failed(_) => None,
    };
    outline
}

fn meta(task: &Task) -> Option<MetaObject> {
    let Status::Approval { id, .. } = &task.status else { return None };
    Some(MetaObject([("haft/approval".into(), json!(id))].into_iter().collect()))
}
