//! Run the operator's commands in containers. The host builds each argv and enforces the profile.

mod commands;
mod log;
mod outcome;

use haft_sdk::{
    Result, Slot, Task,
    container::{Container, Follow, Probe, Programs, Start},
    tool,
};
use outcome::Outcome;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

haft_sdk::plugin! {
    name: "exec",
    slots: [Slot::new("box", "The container, and the commands that may run in it.")],
    families: [commands::Commands],
    tools: [run, wait, log::read_log, start, stop, probe],
}

#[derive(Deserialize, JsonSchema)]
struct Run {
    /// The program and its arguments. There is no shell, so no pipes, globs or quoting.
    #[schemars(length(min = 1, max = 1024))]
    argv: Vec<String>,
    stdin: Option<String>,
    /// From `start`. Default: a new one.
    container: Option<String>,
}

/// Run an allowed program in a container. Prefer a named command where there is one. A refusal lists
/// the allowed programs.
#[tool(task = outcome::task())]
fn run(r#box: Container<Programs>, args: Run) -> Result<Outcome> {
    let started = args.container.as_deref().filter(|id| !id.is_empty());
    r#box
        .run_program(&args.argv, args.stdin.as_deref().map(str::as_bytes), started)
        .map(Outcome::from)
}

#[derive(Deserialize, JsonSchema)]
struct Id {
    id: String,
}

/// Wait up to 45 seconds more for a command whose result said `running`. To look without waiting use
/// read_log, and to give up use stop.
#[tool(task = outcome::task())]
fn wait(r#box: Container<Follow>, args: Id) -> Result<Outcome> {
    r#box.wait(&args.id).map(Outcome::from)
}

#[derive(Deserialize, JsonSchema)]
struct StartContainer {
    /// True for commands that change the project.
    writable: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Started {
    summary: &'static str,
    id: String,
}

/// Start a container that lasts between commands, only when one leaves something for the next, as in
/// install then test. Pass its `id` as a command's `container`. It ends at stop, when left idle, or when
/// a command in it times out.
#[tool(task = Task::long())]
fn start(r#box: Container<Start>, args: StartContainer) -> Result<Started> {
    let id = r#box.start(args.writable.unwrap_or(false))?;
    Ok(Started {
        summary: "Started. Pass `id` as a command's `container`, and stop it when you are done.",
        id,
    })
}

#[derive(Serialize, JsonSchema)]
struct Stopped {
    summary: &'static str,
}

/// Destroy a started container, or kill a running command.
#[tool]
fn stop(r#box: Container<Start>, args: Id) -> Result<Stopped> {
    r#box.stop(&args.id).map(|()| Stopped { summary: "Stopped." })
}

/// See the container's working directory, mounts and `problems`. Use it when a command can't find the
/// project.
#[tool(task = Task::long())]
fn probe(r#box: Container<Probe>) -> Result<serde_json::Map<String, serde_json::Value>> {
    r#box.probe()
}
