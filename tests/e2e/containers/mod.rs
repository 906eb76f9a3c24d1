//! The `container` capability and the `exec` plugin, against the real engine that `./x test` provides.

mod commands;
mod images;
mod lifetime;
mod mounts;
mod output;
mod whole_job;

use serde_json::{Value, json};

use crate::support::{Client, World};

const IMAGE: &str = "haft-test:python";

fn require_engine() {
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

fn world(more: &str) -> World {
    World::with_config(&config(more))
}

fn script(text: &str) -> Value {
    json!({ "argv": ["sh", "-c", text] })
}

#[track_caller]
fn sh(client: &mut Client, text: &str) -> Value {
    client.call("exec_run", script(text)).ok()
}

/// The state of each container that mounts something of this world's.
fn containers(world: &World) -> Vec<String> {
    let listed =
        world.run("docker", &["ps", "--all", "--no-trunc", "--format", "{{.State}} {{.Mounts}}"]);
    let ours = listed.lines().filter(|line| line.contains(world.root.to_str().unwrap()));
    ours.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}
