//! Says that a tool takes long, so that a client with MCP's tasks extension needn't wait for it.

use serde_json::{Value, json};

/// How a tool's calls become tasks, as in `#[tool(task = Task::long())]`.
pub struct Task(pub(crate) Value);

/// Work that goes on after the call that began it, and the plugin's other tools that deal with it.
pub struct Job {
    /// The field of the result that names the job. `follow` and `cancel` get it as an argument.
    pub id: &'static str,
    /// The field of a result that says how far the job is.
    pub status: &'static str,
    /// The values of that field while the job goes on.
    pub unfinished: Vec<Value>,
    /// The tool that reports on the job. Its last result is the task's, so it must also fit the
    /// output schema of the tool that began the job.
    pub follow: &'static str,
    /// Further arguments for `follow`, as an object.
    pub arguments: Value,
    /// The tool that ends the job early.
    pub cancel: Option<&'static str>,
}

impl Task {
    /// A call that is still running after a moment becomes a task.
    pub fn long() -> Self {
        Self(json!({}))
    }

    /// As [`long`](Self::long), and the task lasts until the job has ended.
    pub fn following(job: Job) -> Self {
        Self(json!({ "job": {
            "id": job.id,
            "status": job.status,
            "unfinished": job.unfinished,
            "follow": job.follow,
            "arguments": job.arguments,
            "cancel": job.cancel,
        } }))
    }

    /// Refuses MCP clients that lack the extension.
    pub fn required(mut self) -> Self {
        self.0["required"] = true.into();
        self
    }
}
