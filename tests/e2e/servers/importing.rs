//! `haft import`

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{answering, node, profile, remote::Remote, status, text};
use crate::support::{Client, World, assert_contains};

fn wayward_entry(env: Value) -> Value {
    let words = node("wayward.mjs");
    json!({ "command": words[0], "args": [words[1]], "env": env })
}

fn listed(world: &World, file: &str, key: &str) -> Vec<String> {
    let file: Value = serde_json::from_str(&world.read(file)).unwrap();
    file[key].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn a_claude_config_moves_with_its_tools_names_its_data_and_no_secret_in_the_config() {
    const SECRETS: [&str; 2] = ["right-key", "Zq81xT0pLm4vB7nC"];
    let remote = Remote::start();
    let world = World::with_config(&profile("node"));
    let graph = r#"{"type":"entity","name":"Ann","entityType":"person","observations":[]}"#;
    world.write("notes/memory.jsonl", graph).write("keys/server.pem", "a key");
    let old = json!({ "theme": "dark", "mcpServers": {
        "memory": {
            "command": "npx",
            "args": ["-y", "@modelcontextprotocol/server-memory@2026.8.31"],
            "env": { "MEMORY_FILE_PATH": world.path("notes/memory.jsonl"), "UNUSED": SECRETS[1], "TEAM_ID": "T01234567AB", "CERT": world.path("keys/server.pem") },
        },
        "team wiki": { "type": "http", "url": format!("{}/mcp", remote.origin), "headers": { "Authorization": "Bearer right-key" } },
        "old": { "type": "sse", "url": "https://old.test/sse" },
    } });
    world.write(".mcp.json", format!("{old:#}"));
    // May read the key and write the file, no other directory, one host, pin, believe; then pin, and don't believe.
    let ran =
        answering(&world, &["import", ".mcp.json"], "r\nw\n\napi.test\ny\ny\ny\nn\n").exits(1);
    assert_contains(&ran.stdout, "Moved 2 servers");
    assert_contains(&ran.stderr, "only stdio and Streamable HTTP");
    assert_eq!(listed(&world, ".mcp.json", "mcpServers"), ["old", "haft"]);
    assert_contains(world.read("haft.toml"), r#"hosts = ["api.test"]"#);
    assert_contains(world.read("haft.toml"), r#"env.TEAM_ID = "T01234567AB""#);
    let written = ["haft.toml", "haft.lock", ".mcp.json"].map(|file| world.read(file)).concat();
    assert!(!SECRETS.iter().any(|secret| written.contains(secret) || ran.stdout.contains(secret)));
    let copy = ran.stdout.rsplit_once("can read it: ").unwrap().1.trim();
    assert_eq!(world.read(copy), format!("{old:#}"));
    assert_eq!(world.path(copy).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world.haft(&["check"]).exits(0);
    let mut client = world.serve(&[]);
    let entities =
        json!({ "entities": [{ "name": "Bob", "entityType": "person", "observations": [] }] });
    text(&mut client, "create_entities", entities);
    assert!(["Ann", "Bob"].iter().all(|name| world.read("notes/memory.jsonl").contains(name)));
    assert_contains(text(&mut client, "read_graph", json!({})), "Ann");
    assert!(client.tool_names().contains(&"get-sum".into()));
}

#[test]
fn a_vs_code_config_keeps_its_comments_and_its_variables_and_a_taken_name_gets_a_prefix() {
    let world = World::new();
    let first =
        wayward_entry(json!({ "KEY": "Bot ${env:OWN}", "ROOT": "${workspaceFolder}/project" }));
    let second = wayward_entry(json!({}));
    let old = format!(
        "\u{feff}{{\r\n// Ours.\r\n\"servers\": {{ \"a\": {first}, \"b\": {second}, }},\r\n}}"
    );
    world.write(".vscode/mcp.json", &old);
    let import = |answers| answering(&world, &["import", ".vscode/mcp.json"], answers);

    assert_contains(
        world.haft(&["import", ".vscode/mcp.json", "--yes"]).exits(1).stderr,
        "unconfined",
    );
    assert_contains(import("y\nn\n").exits(1).stderr, "OWN is not set");
    assert_eq!(world.read(".vscode/mcp.json"), old);
    world.write("own", "abc");
    world.write("haft.toml", world.read("haft.toml").replace(r#"env = "OWN""#, "file = 'own'"));
    assert_contains(import("y\nn\ny\ny\nn\n").exits(0).stdout, "these start with `b_`");
    for kept in ["// Ours.", r#""OWN": "${env:OWN}""#, r#""type": "stdio""#] {
        assert_contains(world.read(".vscode/mcp.json"), kept);
    }
    let mut client = Client::start(&mut world.command(&["serve"])).initialized();
    assert!(client.tool_names().contains(&"b_echo".into()));
    let env = status(&mut client)["env"].take();
    assert_eq!((&env["KEY"], &env["ROOT"]), (&json!("Bot abc"), &json!(world.path("project"))));
}

#[test]
fn a_bridge_to_a_url_becomes_the_url() {
    let remote = Remote::start();
    let args = json!([
        "-y",
        "mcp-remote@latest",
        format!("{}/mcp", remote.origin),
        "--header",
        "Authorization:${AUTH}"
    ]);
    let entry = json!({ "command": "npx", "args": args, "env": { "AUTH": "Bearer right-key" } });
    let world = World::new();
    world.write("desktop.json", json!({ "mcpServers": { "wiki": entry } }).to_string());
    world.haft(&["import", "desktop.json", "--yes"]).exits(0);
    assert_contains(world.read("haft.toml"), r#"prefix = "Bearer " }"#);
    assert_eq!(text(&mut world.serve(&[]), "echo", json!({ "message": "hi" })), "Echo: hi");
}

#[test]
fn a_relative_path_is_mounted_and_clients_keys_in_it_are_hidden() {
    let world = World::with_config(&profile("node"));
    let args = ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "project"];
    world.write("project/a.txt", "open").write("project/.mcp.json", "a key");
    world.write(
        ".cursor/mcp.json",
        json!({ "mcpServers": { "fs": { "command": "npx", "args": args } } }).to_string(),
    );
    world.haft(&["import", ".cursor/mcp.json", "--yes", "--accept-hints"]).exits(0);
    let mut client = world.serve(&[]);
    for (file, expected) in [("project/a.txt", "open"), ("project/.mcp.json", "")] {
        assert_eq!(
            client.call("read_text_file", json!({ "path": world.path(file) })).ok()["content"],
            expected
        );
    }
}

#[test]
fn a_file_that_cannot_be_moved_is_left_as_it_is() {
    let entry = |entry: Value| json!({ "mcpServers": { "a": entry } }).to_string();
    for (file, code, said) in [
        ("{ \"mcpServers\": ".into(), 2, "it is not JSON"),
        ("{}".into(), 2, "lists no server"),
        (
            entry(json!({ "command": "npx", "args": ["a"], "disabledTools": ["b"] })),
            1,
            "`disabledTools`",
        ),
        (entry(json!({ "command": "npx", "args": "s3cr3t" })), 1, "a list of `args`"),
        (entry(json!({ "url": "https://${HOST}/mcp" })), 1, "in the middle"),
    ] {
        let world = World::new();
        let stderr = world
            .write("mcp.json", &file)
            .haft(&["import", "mcp.json", "--yes"])
            .exits(code)
            .stderr;
        assert!(stderr.contains(said) && !stderr.contains("s3cr3t"), "{stderr}");
        assert!(world.read("mcp.json") == file && !world.exists("haft.toml"));
    }
}
