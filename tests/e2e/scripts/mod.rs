//! Scripts, tool search, and roles that list only some of their tools.

mod approvals;
mod engine;
mod language;
mod limits;
mod lists;
mod rights;
mod rogue;

use serde_json::{Value, json};

use crate::support::{Client, Outcome, World};

const SCRIPT: &str =
    "[plugins.script]\nsource = 'builtin:script'\ngrants.tools = { tools = ['*'] }";

/// The file tools, the demo tools and scripts. `more` goes on in the file tools' table.
fn world(more: &str) -> World {
    World::with_config(&format!(
        "{SCRIPT}\n[plugins.demo]\nsource = 'builtin:demo'\n[plugins.files]\nsource = 'builtin:files'
        grants.workspace = {{ dir = 'project', access = ['read', 'write'] }}\n{more}"
    ))
}

/// Replaces a part of the world's config.
fn reconfigure(world: &World, old: &str, new: &str) {
    let config = world.read("haft.toml");
    assert!(config.contains(old), "{config}");
    world.write("haft.toml", config.replace(old, new));
}

fn limit_script(world: &World, limits: &str) {
    reconfigure(world, "'builtin:script'", &format!("'builtin:script'\nlimits = {{ {limits} }}"));
}

fn run(client: &mut Client, code: &str) -> Outcome {
    client.call("script_run", json!({ "code": code }))
}

/// What a script returns.
#[track_caller]
fn value(client: &mut Client, code: &str) -> Value {
    run(client, code).ok()["value"].take()
}

/// The code with which a call in a script fails, or `ok`.
#[track_caller]
fn code_of(client: &mut Client, call: &str) -> Value {
    value(
        client,
        &format!("try {{ await {call}; return 'ok' }} catch (error) {{ return error.code }}"),
    )
}
