//! Run the operator's commands in containers. The host builds each argv and enforces the profile.

mod commands;
mod log;
mod outcome;

use haft_sdk::{
    Result, Slot,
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
    /// The program and its arguments, up to 1,024 words. There is no shell, so no pipes, globs or quoting.
    #[schemars(length(min = 1, max = 1024))]
    argv: Vec<String>,
    /// Text for its standard input. Default none.
    stdin: Option<String>,
    /// An id from `start`, to run there. Default: a new container.
    container: Option<String>,
}

/// Run one of the programs that the operator allows, with any arguments, in a container. Prefer a named
/// command where there is one. Another program is refused with the list of those allowed. A non-zero
/// `exit_code` is a result, not an error.
///
/// Example: {"argv": ["jq", ".version", "package.json"]}.
#[tool]
fn run(r#box: Container<Programs>, args: Run) -> Result<Outcome> {
    let started = args.container.as_deref().filter(|id| !id.is_empty());
    r#box
        .run_program(&args.argv, args.stdin.as_deref().map(str::as_bytes), started)
        .map(Outcome::from)
}

#[derive(Deserialize, JsonSchema)]
struct Id {
    /// From an earlier result.
    id: String,
}

/// Go on waiting for a command whose result said `running`. It returns when the command ends, or with
/// `running` again after up to 45 seconds. To look without waiting use `read_log`, and to give up `stop`.
///
/// Example: {"id": "019b55…"}.
#[tool]
fn wait(r#box: Container<Follow>, args: Id) -> Result<Outcome> {
    r#box.wait(&args.id).map(Outcome::from)
}

#[derive(Deserialize, JsonSchema)]
struct StartContainer {
    /// True for commands that change the project, false for the others. Default false.
    writable: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Started {
    summary: &'static str,
    id: String,
}

/// Start a container that lasts between commands, for when one leaves something for the next, as in
/// install then test. Pass its `id` as a command's `container`. Otherwise each command gets a new one,
/// which is simpler. It ends at `stop`, when left idle, or when a command in it times out.
///
/// Example: {}.
#[tool]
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

/// Destroy a started container, or kill a command that is still running. Stopping one that has already
/// ended succeeds.
///
/// Example: {"id": "019b55…"}.
#[tool]
fn stop(r#box: Container<Start>, args: Id) -> Result<Stopped> {
    r#box.stop(&args.id).map(|()| Stopped { summary: "Stopped." })
}

/// See what commands find in the container: the working directory and its first entries, the mounts, and
/// whether the expected files are there. Use it when a command can't find the project.
///
/// Example: {}. Empty `problems` means that all is as the operator described.
#[tool]
fn probe(r#box: Container<Probe>) -> Result<serde_json::Map<String, serde_json::Value>> {
    r#box.probe()
}
