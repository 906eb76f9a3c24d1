//! The `server` capability and the `mcp` plugin, against real MCP servers and a wayward one.

mod asking;
mod config;
mod contained;
mod guards;
mod importing;
mod lifetime;
mod passing;
mod pinning;
mod remote;

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Client, Ran, World, in_repository};

const EVERYTHING: &str = "@modelcontextprotocol/server-everything@2026.8.31";

/// A command for `node` and a file in `tests/servers`. Haft has no PATH in these tests.
fn node(script: &str) -> Value {
    static NODE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        World::new().run("node", &["--print", "process.execPath"]).trim().into()
    });
    json!([*NODE, in_repository("tests/servers").join(script)])
}

/// The server `s` and its plugin, with no prefix. `server` and `plugin` go on in their tables.
fn config(server: &str, plugin: &str) -> String {
    let grant = if plugin.contains("grants.server") { "" } else { "grants.server.server = 's'" };
    format!(
        "[servers.s]\n{server}\n[plugins.s]\nsource = 'builtin:mcp'\nprefix = ''\n{grant}\n{plugin}"
    )
}

fn pinned(config: &str) -> World {
    let world = World::with_config(config);
    world.haft(&["update", "--yes"]).exits(0);
    world
}

fn unconfined(script: &str) -> String {
    format!("command = {}\nunconfined = true", node(script))
}

pub fn wayward(server: &str, plugin: &str) -> World {
    pinned(&config(&format!("{}\n{server}", unconfined("wayward.mjs")), plugin))
}

pub fn everything(plugin: &str) -> World {
    let server = unconfined("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    pinned(&config(&format!("{server}\nuntrusted = false"), plugin))
}

/// The text of a call that must have succeeded.
#[track_caller]
fn text(client: &mut Client, tool: &str, arguments: Value) -> String {
    let outcome = client.call(tool, arguments);
    assert_eq!(outcome.code(), "ok", "{}", outcome.text());
    outcome.text().into()
}

/// What the wayward server says of itself.
#[track_caller]
fn status(client: &mut Client) -> Value {
    serde_json::from_str(&text(client, "status", json!({}))).unwrap()
}

/// Runs Haft, and types `answers`.
fn answering(world: &World, args: &[&str], answers: &str) -> Ran {
    let mut command = world.command(args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(answers.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

/// A profile in which a package can be installed. The tests' engine has no network but the host's.
fn profile(name: &str) -> String {
    crate::containers::require_engine();
    let bundle = "/etc/ssl/certs/ca-certificates.crt";
    format!(
        "[containers.{name}]\nimage = 'haft-test:{name}'\nnetwork = 'host'\n\
         env = {{ NODE_EXTRA_CA_CERTS = '{bundle}', PIP_CERT = '{bundle}' }}"
    )
}
