//! The `container` capability and the `exec` plugin, against the real engine that `./x test` provides.

mod changes;
mod commands;
mod engines;
mod git_dir;
mod hosts;
mod images;
mod lifetime;
mod mounts;
mod network;
mod output;
mod scratch;
mod secrets;
mod whole_job;

use serde_json::{Value, json};

use crate::support::{Client, World};

const IMAGE: &str = "haft-test:python";

pub fn require_engine() {
    assert!(
        std::env::var_os("DOCKER_HOST").is_some(),
        "there is no engine to test against. `./x test` starts one."
    );
}

/// The profile `box`, with `project` at /workspace and `sh` as a program. `more` goes on in its table.
fn config(more: &str) -> String {
    require_engine();
    let mounts = if more.contains("mounts =") {
        ""
    } else {
        "mounts = [{ source = 'project', target = '/workspace' }]"
    };
    let image = if more.contains("image =") || more.contains("dockerfile =") {
        String::new()
    } else {
        format!("image = '{IMAGE}'")
    };
    format!(
        "[plugins.exec]\nsource = 'builtin:exec'\ngrants.box = {{ container = 'box', programs = \
         ['sh'] }}\n[containers.box]\n{image}\n{mounts}\n{more}"
    )
}

pub fn world(more: &str) -> World {
    World::with_config(&config(more))
}

/// A project that is small enough to be copied for a command that writes, and one that isn't.
fn both_sizes(more: &str) -> [World; 2] {
    let large = world(more);
    for number in 0..1100 {
        large.write(&format!("project/node_modules/{}/{number}.js", number % 20), "");
    }
    [world(more), large]
}

/// How many containers' layers are in the state.
fn layers(world: &World) -> usize {
    world.path("state/haft.db.containers/layers").read_dir().unwrap().count()
}

fn summary(result: &Value) -> &str {
    result["summary"].as_str().unwrap()
}

fn script(text: &str) -> Value {
    json!({ "argv": ["sh", "-c", text] })
}

#[track_caller]
fn sh(client: &mut Client, text: &str) -> Value {
    client.call("exec_run", script(text)).ok()
}

/// The state of each container that mounts something of this world's.
pub fn containers(world: &World) -> Vec<String> {
    let listed =
        world.run("docker", &["ps", "--all", "--no-trunc", "--format", "{{.State}} {{.Mounts}}"]);
    let ours = listed.lines().filter(|line| line.contains(world.root.to_str().unwrap()));
    ours.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}
