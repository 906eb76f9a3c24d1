//! What the state keeps of a task. As JSON this is a stored format.

use std::sync::Arc;

use haft_sandbox::{Conversation, Writes};
use haft_store::{TaskProgress, TaskRow, TaskState};
use haft_types::{Caller, Code, Marks, ToolError, json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Order, declared::Job};
use crate::{Dispatcher, Output, Response, TraceContext};

/// The rights of the `client` capability.
const ABILITIES: [&str; 3] = ["elicit", "sample", "roots"];

const SUMMARY_CHARS: usize = 500;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Record {
    pub tool: String,
    /// These two are emptied once the call can't be made again.
    pub arguments: json::Object,
    pub answers: json::Object,
    abilities: Vec<String>,
    context: Value,
    /// How often the call has been made.
    pub calls: u8,
    /// Of the latest call.
    pub trace: String,
    pub writes: Writes,
    /// What its calls have read.
    pub marks: Marks,
    /// What its caller had read when it began, and so may have put into the arguments.
    pub earlier_marks: Marks,
    pub stage: Stage,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// The call is to be made.
    #[default]
    Ready,
    Calling {
        may_write: bool,
    },
    Approval {
        id: String,
        /// Whether the client's user has already been asked about it.
        was_asked: bool,
    },
    /// The tool's questions that are still open, by its own keys.
    Questions(json::Object),
    Following {
        job: Box<Job>,
        id: Value,
        summary: Option<String>,
    },
    Succeeded(Output),
    /// It ended with an error that a call could have ended with.
    Refused {
        error: ToolError,
        approval: Option<String>,
    },
    /// It ended with no verdict from its tool.
    Failed(ToolError),
    /// With what the caller should know of it.
    Cancelled(String),
}

impl Stage {
    pub(super) fn refused(error: ToolError) -> Self {
        Self::Refused { approval: error.approval.clone(), error }
    }

    /// What a tool's final answer makes of a task.
    pub(super) fn ended(result: &Result<Output, ToolError>) -> Self {
        match result {
            Ok(output) => Self::Succeeded(output.clone()),
            Err(error) if error.code == Code::Crashed => Self::Failed(error.clone()),
            Err(error) => Self::refused(error.clone()),
        }
    }

    pub(super) fn following(job: Box<Job>, id: Value, latest: &Output) -> Self {
        let summary = latest.structured.as_ref().and_then(|result| result["summary"].as_str());
        let summary = summary.map(|summary| text::clip(summary, SUMMARY_CHARS).into_owned());
        Self::Following { job, id, summary }
    }

    /// What is left to do after a call of `tool`, if its response isn't the last word.
    pub(super) async fn after(
        host: &Dispatcher,
        caller: &Caller,
        tool: &str,
        response: &Response,
    ) -> Option<Self> {
        let output = match &response.result {
            Ok(output) => output,
            // Both of these end in making the call again.
            Err(_) if response.writes != Writes::None => return None,
            Err(ToolError { approval: Some(id), .. }) => {
                return Some(Self::Approval { id: id.clone(), was_asked: false });
            }
            Err(_) => return response.asked.clone().map(Self::Questions),
        };
        let registry = host.registry();
        let job = registry.get(tool)?.task.job.as_ref().filter(|job| job.goes_on(output))?;
        let id = job.id_in(output)?;
        // It is called again and again, with nobody watching.
        let follow = host.tool_for(&registry, caller, &job.follow).await?;
        let is_harmless = !follow.effects.writes && registry.approval_for(caller, follow).is_none();
        is_harmless.then(|| Self::following(job.clone(), id.clone(), output))
    }

    pub(super) fn state(&self) -> TaskState {
        match self {
            Self::Ready | Self::Calling { .. } | Self::Following { .. } => TaskState::Working,
            Self::Approval { .. } => TaskState::Approval,
            Self::Questions(_) => TaskState::Input,
            Self::Succeeded(_) | Self::Refused { .. } | Self::Failed(_) | Self::Cancelled(_) => {
                TaskState::Ended
            }
        }
    }
}

impl Record {
    /// For a call that has been made once.
    pub(super) fn new(order: Order) -> Self {
        let Conversation { abilities, answers } = order.conversation;
        Self {
            tool: order.tool,
            arguments: order.arguments,
            answers,
            abilities: abilities.into_iter().map(String::from).collect(),
            context: serde_json::json!(order.context),
            calls: 1,
            ..Self::default()
        }
    }

    pub(super) fn of(row: &TaskRow) -> Self {
        let unreadable = |_| {
            let mut record = Self::default();
            record.end_as_unknown("this version of Haft can't read the task");
            record
        };
        let mut record: Self = serde_json::from_str(&row.body).unwrap_or_else(unreadable);
        if row.state == TaskState::Lost {
            record.end_as_unknown("the state was restored from a backup that had it unfinished");
        }
        record
    }

    pub(super) fn end_as_unknown(&mut self, why: &str) {
        self.writes = Writes::Unanswered;
        self.move_to(Stage::Failed(ToolError::conflict(format!(
            "the outcome is unknown, as {why}. The call is not run again. Check whether it took \
             effect before you repeat it."
        ))));
    }

    pub(super) fn move_to(&mut self, stage: Stage) {
        if stage.state() == TaskState::Ended || matches!(stage, Stage::Following { .. }) {
            self.arguments.clear();
            self.answers.clear();
        }
        self.stage = stage;
    }

    /// Adds what the host knows of one more call.
    pub(super) fn note(&mut self, response: &Response) {
        self.trace.clone_from(&response.trace);
        self.marks.add_all(&response.marks);
        if response.writes != Writes::None {
            self.writes = response.writes;
        }
    }

    pub(super) fn conversation(&self) -> Arc<Conversation> {
        let is_able = |right: &&str| self.abilities.iter().any(|own| own == right);
        let abilities = ABILITIES.into_iter().filter(is_able).collect();
        Arc::new(Conversation { abilities, answers: self.answers.clone() })
    }

    pub(super) fn context(&self) -> Option<TraceContext> {
        let state = self.context["tracestate"].as_str();
        TraceContext::parse(self.context["traceparent"].as_str()?, state)
    }

    /// What the client calls one of the tool's questions. No two in a task may have the same key.
    pub(super) fn public_key(&self, key: &str) -> String {
        format!("{}-{key}", self.calls)
    }

    /// With `keep_hold`, this process goes on holding a task that has work to do.
    pub(super) fn progress(&self, keep_hold: bool) -> TaskProgress {
        let state = self.stage.state();
        let approval = match &self.stage {
            Stage::Approval { id, .. } => id.clone(),
            _ => String::new(),
        };
        TaskProgress {
            state,
            approval,
            body: serde_json::json!(self).to_string(),
            is_held: keep_hold && state == TaskState::Working,
        }
    }
}
