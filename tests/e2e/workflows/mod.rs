//! Workflows, their evidence and their triggers, and the plugins and workflows that come with them.

mod durability;
mod evidence;
mod funnel;
mod model;
pub mod monitor;
mod moving;
mod notify;
mod replays;
mod reports;
mod rights;
mod steps;
mod triage;
mod triggers;

use serde_json::{Value, json};

use crate::{
    plugins::servers::Web,
    support::{Ran, World, eventually},
    team::with_backend,
};

pub const EXPR: &str = "[plugins.expr]\nsource = 'builtin:expr'\n";

/// It answers as [`script`] says.
const MODEL: &str = "
[plugins.model]
source = 'builtin:model'
grants.api = { http = '$two/v1', read_posts = ['/chat/completions'] }
settings.tiers = { strong = 'large-1', cheap = 'small-1' }
";

const HOOK: &str = "
[plugins.notify]
source = 'builtin:notify'
grants.hooks = { name = 'ops', http = '$one/hook', methods = ['POST'] }
grants.store = { keyvalue = 'said', access = ['read', 'write'] }
";

/// The rogue and `expr` plugins, and `steps` as the workflow `w`. `more` goes on in its table.
pub fn with_workflow(steps: &str, more: &str) -> Web {
    let web = with_backend(&format!(
        "limits.timeout = '2m'\n{EXPR}[workflows.w]\nsource = 'w.toml'\n{more}"
    ));
    web.world.write("w.toml", steps);
    web
}

/// A step whose effect the web server notes down.
pub fn posting(name: &str, more: &str) -> String {
    format!(
        "[steps.{name}]\ntool = 'rogue.poster'\nargs = {{ do = 'http', method = 'POST', url = \
         '/{name}' }}\n{more}\n"
    )
}

/// A step that runs until the file `project/go` exists. With `rogue.writer` it counts as writing.
fn waiting(name: &str, tool: &str, more: &str) -> String {
    format!(
        "[steps.{name}]\ntool = '{tool}'\nargs = {{ do = 'await_file', path = 'go' }}\n{more}\n"
    )
}

pub fn script(web: &Web, replies: Value) {
    web.world.write("script.json", replies.to_string());
}

pub fn paths(web: &Web) -> Vec<String> {
    web.requests().iter().map(|seen| seen["path"].as_str().unwrap().into()).collect()
}

/// The JSON that was sent to a path.
pub fn bodies(web: &Web, path: &str) -> Vec<Value> {
    let seen = web.requests().into_iter().filter(|seen| seen["path"] == path);
    seen.map(|seen| serde_json::from_str(seen["body"].as_str().unwrap()).unwrap()).collect()
}

pub fn run(world: &World, workflow: &str, inputs: Value) -> Ran {
    world.haft(&["run", workflow, &inputs.to_string(), "--json"])
}

pub fn id_of(run: &Value) -> &str {
    run["run"].as_str().unwrap()
}

/// Oldest first.
pub fn runs(world: &World, state: &str) -> Vec<Value> {
    let listed = world.haft(&["runs", "--json", "--state", state]).exits(0).json();
    listed.as_array().unwrap().clone()
}

fn progress(world: &World, run: &Value) -> Value {
    world.haft(&["runs", id_of(run), "--json"]).exits(0).json()
}

fn evidence_of(world: &World, run: &Value, step: &str) -> Value {
    world.haft(&["runs", id_of(run), step]).exits(0).json()
}

fn state_of(progress: &Value, step: &str) -> Value {
    let mut steps = progress["steps"].as_array().unwrap().iter();
    steps.find(|known| known["step"] == step).map_or(json!(null), |found| found["state"].clone())
}

/// Each as `KIND` or `KIND STEP`.
fn flags(progress: &Value) -> Vec<String> {
    let each = progress["flags"].as_array().unwrap().iter();
    let words = |flag: &Value| {
        ["kind", "step"].map(|key| flag[key].as_str().unwrap_or_default().to_owned())
    };
    each.map(|flag| words(flag).join(" ").trim().into()).collect()
}

/// Waits for a run in this state, and returns the latest one's progress.
#[track_caller]
pub fn await_run(world: &World, state: &str) -> Value {
    eventually(&format!("a run is {state}"), || !runs(world, state).is_empty());
    progress(world, runs(world, state).last().unwrap())
}

#[track_caller]
fn await_step(world: &World, step: &str) -> Value {
    eventually("the step runs", || state_of(&await_run(world, "running"), step) == "running");
    await_run(world, "running")
}
