//! A tool's `task` key, as documented in `wit/tools.wit`.

use haft_sandbox::Access;
use haft_types::{json, text::clip};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Output, PluginSpec,
    manifest::{Declared, Noun},
};

/// Each task that follows a job keeps a copy of its declaration.
const MAX_JOB_BYTES: usize = 4096;

#[derive(Deserialize)]
pub(crate) struct DeclaredTask {
    #[serde(default)]
    required: bool,
    job: Option<Job>,
}

/// Work that goes on after its call has returned. As JSON this is also a stored format.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Job {
    id: String,
    status: String,
    unfinished: Vec<Value>,
    /// These two are names in a declaration, and ids everywhere else.
    pub follow: String,
    pub cancel: Option<String>,
    #[serde(default)]
    arguments: json::Object,
}

impl Job {
    pub(super) fn goes_on(&self, output: &Output) -> bool {
        let status = output.structured.as_ref().and_then(|result| result.get(&self.status));
        status.is_some_and(|status| self.unfinished.contains(status))
    }

    /// What a result calls the job.
    pub(super) fn id_in<'a>(&self, output: &'a Output) -> Option<&'a Value> {
        output.structured.as_ref()?.get(&self.id).filter(|id| id.is_string() || id.is_number())
    }

    pub(super) fn cancel_arguments(&self, id: &Value) -> json::Object {
        [(self.id.clone(), id.clone())].into_iter().collect()
    }

    pub(super) fn follow_arguments(&self, id: &Value) -> json::Object {
        let mut arguments = self.arguments.clone();
        arguments.insert(self.id.clone(), id.clone());
        arguments
    }
}

impl DeclaredTask {
    /// A job can be followed and cancelled only with tools of its own plugin, which has `all`.
    pub(crate) fn check(&self, all: &[Declared]) -> Result<(), String> {
        let Some(job) = &self.job else { return Ok(()) };
        if serde_json::json!(job).to_string().len() > MAX_JOB_BYTES {
            return Err("has a `task.job` of more than 4KiB".into());
        }
        for name in [&job.follow].into_iter().chain(&job.cancel) {
            if !all.iter().any(|tool| tool.noun == Noun::Tool && tool.name == *name) {
                return Err(format!(
                    "names `{}` in its `task.job`, which is not one of the plugin's tools",
                    clip(name, 80)
                ));
            }
        }
        Ok(())
    }
}

/// Whether a tool's calls become tasks by taking long. Any tool's may by waiting for an approval.
#[derive(Default)]
pub struct TaskUse {
    pub is_long: bool,
    /// Whether MCP clients without the tasks extension are refused.
    pub is_required: bool,
    pub(super) may_ask: bool,
    pub(super) job: Option<Box<Job>>,
}

impl TaskUse {
    pub(crate) fn of(spec: &PluginSpec, tool: &Declared, access: &Access) -> Result<Self, String> {
        let Some(task) = &tool.task else { return Ok(Self::default()) };
        if tool.noun != Noun::Tool {
            let noun = tool.noun.as_str();
            return Err(format!("its {noun} `{}` has a `task`, which only a tool may", tool.name));
        }
        let id = |name: &String| format!("{}.{name}", spec.name);
        let with_ids = |job: &Job| Job {
            follow: id(&job.follow),
            cancel: job.cancel.as_ref().map(id),
            ..job.clone()
        };
        Ok(Self {
            is_long: true,
            is_required: task.required,
            may_ask: access.reaches().any(|reach| reach.asks_client),
            job: task.job.as_ref().map(with_ids).map(Box::new),
        })
    }
}
