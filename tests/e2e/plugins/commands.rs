//! One program as a WASI command: in C and Go for preview 1, and in Rust for preview 2.

use std::process::Command;

use serde_json::json;

use super::servers::rig;
use crate::support::{Ran, World, assert_contains, fixture, in_repository};

const CONFIG: &str = r#"
[plugins.tool]
source = "tool.wasm"
grants.files = { dir = "project", mount = "/data", access = ["read", "write"] }
settings.GREETING = "hello"
tools.spin.limits.fuel = 500_000_000
commands.show = { description = "Show a file.", argv = ["tool", "show", "{path}"], params.path.type = "path" }
commands.save = { argv = ["tool", "save", "{path}", "saved"], params.path.type = "path", writable = true }
commands.sneak = { argv = ["tool", "save", "/data/sneaked.txt", "saved"] }
commands.greet = { argv = ["tool", "greet", "{text}"], params.text.type = "string" }
commands.spin = { argv = ["tool", "spin"] }
commands.hang = { argv = ["tool", "spin"], timeout = "200ms" }
"#;

fn behaves(build: &mut Command) {
    let world = World::with_config(CONFIG);
    Ran::from(build.current_dir(&world.root).output().unwrap()).exits(0);
    let long = "línea\n".repeat(2000);
    world
        .write("project/a.txt", &long)
        .write("secret.txt", "outside")
        .link("project/link", "../secret.txt");
    let mut client = world.serve(&[]);

    assert_eq!(client.call("tool_show", json!({ "path": "a.txt" })).text(), long);
    assert_eq!(
        client.call("tool_greet", json!({ "text": "a b; $(c)" })).text(),
        "hello <a b; $(c)>"
    );
    client.call("tool_greet", json!({ "text": "--help" })).fails("invalid_arguments");
    client.call("tool_show", json!({ "path": "../secret.txt" })).fails("denied");
    assert_contains(
        client.call("tool_show", json!({ "path": "link" })).fails("failed"),
        "can't open /data/link",
    );

    client.call("tool_save", json!({ "path": "b.txt" })).ok();
    client.call("tool_sneak", json!({})).fails("failed");
    assert_eq!(
        (world.read("project/b.txt").as_str(), world.exists("project/sneaked.txt")),
        ("saved", false)
    );
    let writing: Vec<_> = client
        .tools()
        .into_iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"] == false)
        .collect();
    assert_eq!((writing.len(), &writing[0]["name"]), (1, &json!("tool_save")));

    client.call("tool_spin", json!({})).fails("out_of_fuel");
    client.call("tool_hang", json!({})).fails("timeout");
}

#[test]
fn a_c_program_is_a_set_of_tools() {
    behaves(
        Command::new("clang")
            .args(["--target=wasm32-wasi", "-O2", "-o", "tool.wasm"])
            .arg(in_repository("tests/programs/tool.c")),
    );
}

#[test]
fn a_go_program_is_a_set_of_tools() {
    let mut go = Command::new(rig("go"));
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOTOOLCHAIN", "local")])
        .env("GOCACHE", format!("{}/go", env!("CARGO_TARGET_TMPDIR")));
    behaves(go.args(["build", "-o", "tool.wasm"]).arg(in_repository("tests/programs/tool.go")));
}

#[test]
fn a_preview_2_command_is_a_set_of_tools() {
    behaves(Command::new("cp").arg(fixture("command")).arg("tool.wasm"));
}

#[test]
fn commands_and_the_kind_of_program_must_go_together() {
    for (config, advice) in [
        ("source = '$COMMAND'", "Add [plugins.a.commands.run]"),
        ("source = '$SAMPLE'\ncommands.x.argv = ['x']", "`commands` is for a WASI command"),
    ] {
        assert_contains(
            World::with_config(&format!("[plugins.a]\n{config}")).haft(&["check"]).exits(1).stdout,
            advice,
        );
    }
}
