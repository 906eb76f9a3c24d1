//! The protocol on stdio.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_contains};

fn world() -> World {
    World::with_config("[plugins.demo]\nsource = 'builtin:demo'")
}

#[test]
fn each_2025_and_older_revision_is_agreed_to() {
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let world = world();
        let mut params = Client::initialize_params();
        let mut client = Client::start(&mut world.command(&["serve"]));
        params["protocolVersion"] = version.into();
        assert_eq!(client.request("initialize", params)["result"]["protocolVersion"], version);
        assert_eq!(client.call("demo_echo", json!({ "text": "hi" })).ok()["text"], "hi");
    }
}

#[test]
fn the_2026_lifecycle_needs_no_initialize() {
    let world = world();
    let mut client = Client::start(&mut world.command(&["serve"]));
    let meta = Client::stateless_meta();
    assert_contains(
        client.request("server/discover", json!({ "_meta": meta }))["result"]["supportedVersions"]
            .to_string(),
        "2026-07-28",
    );
    assert_eq!(
        client.request("tools/list", json!({ "_meta": meta }))["result"]["tools"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let called = client.request(
        "tools/call",
        json!({ "name": "demo_echo", "arguments": { "text": "hi" }, "_meta": meta }),
    );
    assert_eq!(
        (&called["result"]["resultType"], &called["result"]["structuredContent"]),
        (&json!("complete"), &json!({ "text": "hi" }))
    );
}

#[test]
fn a_bad_message_is_refused_with_its_reason_before_and_after_initialize() {
    let call = |arguments: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{{"name":"demo_echo","arguments":{arguments}}}}}"#
        )
    };
    let huge = "a".repeat(17 << 20);
    let cases: [(Vec<u8>, Value, i64, &str); 10] = [
        ("not json".into(), Value::Null, -32700, "not JSON"),
        (b"\xff\xfe".into(), Value::Null, -32700, "not JSON"),
        (r#"{"jsonrpc":"2.0","id":"x","method":"#.into(), json!("x"), -32700, "not JSON"),
        (r#"{"id":"x","method":"ping"}"#.into(), json!("x"), -32600, "not valid JSON-RPC"),
        ("42".into(), Value::Null, -32600, "not valid JSON-RPC"),
        (format!("[{}]", call("{}")).into(), Value::Null, -32600, "Batches"),
        (
            call(&format!("{{\"text\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000))).into(),
            json!("x"),
            -32600,
            "64 levels",
        ),
        (
            call(&format!("{{\"text\":[{}0]}}", "0,".repeat(600_000))).into(),
            json!("x"),
            -32600,
            "500000 values",
        ),
        (call(&format!("{{\"text\":\"{huge}\"}}")).into(), json!("x"), -32600, "16MiB"),
        (
            format!(r#"{{"method":"ping","params":{{"a":"{huge}"}},"jsonrpc":"2.0","id":"x"}}"#)
                .into(),
            json!("x"),
            -32600,
            "16MiB",
        ),
    ];
    let world = world();
    let mut client = Client::start(&mut world.command(&["serve"]));
    client.send_line(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
    for initialize in [true, false] {
        for (line, id, code, reason) in &cases {
            client.send_line(line);
            let refusal = client.receive(|_| true);
            assert_eq!(
                (&refusal["id"], &refusal["error"]["code"]),
                (id, &json!(code)),
                "{refusal}"
            );
            assert_contains(refusal["error"]["message"].as_str().unwrap(), reason);
        }
        client = if initialize { client.initialized() } else { client };
    }
    assert_eq!(client.request("tools/call", json!({ "arguments": {} }))["error"]["code"], -32602);
    assert_eq!(
        client.request("tools/call", json!({ "name": "demo_echo", "arguments": "text" }))["error"]
            ["code"],
        -32602
    );
    assert_eq!(client.request("no/such", json!({}))["error"]["code"], -32601);

    client.send_line(format!("\r\n{}\r", call(r#"{"text":"still here"}"#)));
    assert_eq!(client.receive(|_| true)["result"]["structuredContent"]["text"], "still here");
}

#[test]
fn when_stdin_closes_quick_calls_are_answered_slow_ones_are_stopped_and_all_are_recorded() {
    let world = World::with_rogue("limits.timeout = '1h'");
    assert_eq!(Client::start(&mut world.command(&["serve"])).close().exits(0).stdout, "");

    let mut client = world.serve(&[]);
    client.begin_and_await_progress("bare", json!({ "do": "sleep" }));
    client.begin("bare", json!({ "do": "sleep", "times": 0 }));
    assert_contains(client.close().exits(0).stdout, "awake");
    assert_eq!(
        world.audit().iter().map(|record| record["outcome"].clone()).collect::<Vec<_>>(),
        ["ok", "cancelled"]
    );
}

#[test]
fn a_call_that_outlasts_the_drain_is_stopped_and_recorded() {
    let world = World::with_rogue("limits.timeout = '1h'");
    world.write("haft.toml", format!("drain = '100ms'\n{}", world.read("haft.toml")));
    let mut client = world.serve(&[]);
    client.begin_and_await_progress("bare", json!({ "do": "sleep" }));
    client.terminate();
    client.wait().exits(0);
    assert_eq!(world.audit()[0]["outcome"], "cancelled");
}

#[test]
fn protocol_messages_are_logged_only_when_debugging() {
    let world = world();
    let log = |command: &mut std::process::Command| {
        let mut client = Client::start(command).initialized();
        client.call("demo_echo", json!({ "text": "marco" })).ok();
        client.close().stderr
    };
    assert!(!log(&mut world.command(&["serve"])).contains("marco"));
    let by_flag = log(&mut world.command(&["serve", "--debug"]));
    let by_variable = log(world.command(&["serve"]).env("HAFT_DEBUG", "1"));
    let by_config = log(&mut world
        .write("haft.toml", format!("debug = true\n{}", world.read("haft.toml")))
        .command(&["serve"]));
    for log in [by_flag, by_variable, by_config] {
        assert!(
            ["<- {", "-> {"].iter().all(|arrow| log
                .lines()
                .any(|line| line.contains(arrow) && line.contains("marco"))),
            "{log}"
        );
    }
}

/// As Node starts a server.
#[test]
fn stdin_and_stdout_may_be_sockets() {
    use std::{
        io::{BufRead, BufReader, Write},
        os::{fd::OwnedFd, unix::net::UnixStream},
    };

    let world = World::with_config("[plugins.demo]\nsource = 'builtin:demo'");
    let (mut requests, stdin) = UnixStream::pair().unwrap();
    let (answers, stdout) = UnixStream::pair().unwrap();
    let mut command = world.command(&["serve"]);
    let mut server =
        command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout)).spawn().unwrap();
    drop(command);
    let mut answers = BufReader::new(answers).lines();
    let text = "long ".repeat(1000);
    for id in 0..3 {
        let meta = Client::stateless_meta();
        let params = json!({ "name": "demo_echo", "arguments": { "text": text }, "_meta": meta });
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        writeln!(requests, "{call}").unwrap();
        assert_contains(answers.next().unwrap().unwrap(), &text);
    }
    drop(requests);
    assert!(answers.next().is_none());
    assert!(server.wait().unwrap().success());
}
