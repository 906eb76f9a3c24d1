//! A plugin that misbehaves gets the right error, and costs nobody else anything.

use serde_json::json;

use crate::support::{Client, World, assert_contains, eventually};

#[test]
fn each_kind_of_misbehaviour_has_its_code_and_the_server_goes_on() {
    let world = World::with_rogue(
        r#"limits = { fuel = 3_000_000_000, memory = "32MiB", handles = 16, output = "1MiB" }"#,
    );
    let mut client = world.serve(&[]);
    let cases = [
        (json!({ "do": "spin" }), "out_of_fuel", "limits.fuel"),
        (json!({ "do": "recurse" }), "crashed", "limits.stack"),
        (json!({ "do": "hog" }), "out_of_memory", "32MiB"),
        (json!({ "do": "leak" }), "out_of_memory", "16 handles"),
        (
            json!({ "do": "print", "text": "flood ".repeat(1000) }),
            "failed",
            "printed more than its limit of 1MiB",
        ),
        (
            json!({ "do": "return_large", "times": 2 << 20 }),
            "failed",
            "returned more than its limit of 1MiB",
        ),
        (json!({ "do": "panic" }), "crashed", "panicked"),
        (json!({ "do": "exit" }), "crashed", "exited"),
    ];
    for (act, code, cause) in cases {
        let message = client.call("reader", act).fails(code);
        assert_contains(&message, cause);
        assert!(!message.contains("backtrace") && !message.contains(".rs:"), "{message}");
        client.call("reader", json!({ "do": "list", "path": "." })).ok();
    }
}

#[test]
fn just_under_each_limit_is_allowed() {
    let world = World::with_rogue(r#"limits = { memory = "32MiB", handles = 16 }"#);
    let mut client = world.serve(&[]);
    client.call("bare", json!({ "do": "hog", "times": 28 })).ok();
    client.call("reader", json!({ "do": "leak", "times": 16 })).ok();
    client.call("reader", json!({ "do": "leak", "times": 17 })).fails("out_of_memory");
}

#[test]
fn time_stops_what_fuel_does_not() {
    let world =
        World::with_rogue(r#"limits = { timeout = "300ms", fuel = 9_000_000_000_000_000 }"#);
    world.write("project/large", vec![0; 16 << 20]);
    let mut client = world.serve(&[]);
    for act in ["sleep", "spin", "spin_in_host"] {
        let outcome = client.call("reader", json!({ "do": act, "path": "large" }));
        assert_contains(outcome.fails("timeout"), "300ms");
    }
    client.close().exits(0);
    // A guest that was abandoned rather than stopped would leave no account of its fuel.
    assert!(world.audit().iter().all(|record| record["fuel"].as_u64().unwrap() > 0));
}

#[test]
fn a_tool_has_its_own_limits_and_they_win_over_the_plugins() {
    let world = World::with_rogue(
        r#"
        limits = { memory = "16MiB", stack = "64KiB" }
        tools.reader.limits = { memory = "64MiB", stack = "8MiB" }
        "#,
    );
    let mut client = world.serve(&[]);
    for (act, code) in [
        (json!({ "do": "hog", "times": 32 }), "out_of_memory"),
        (json!({ "do": "recurse", "times": 20_000 }), "crashed"),
    ] {
        client.call("bare", act.clone()).fails(code);
        client.call("reader", act).ok();
    }
}

#[test]
fn the_memory_limit_is_for_all_memories_together() {
    let world =
        World::with_config("[plugins.twin]\nsource = 'twin.wasm'\nlimits.memory = '300MiB'");
    // Three memories of 128 MiB: each is within the limit, and there are more than a pool slot takes.
    let component = r#"(component
        (core module $m (memory (export "memory") 2048)
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 0)
            (func (export "manifest") (result i32) i32.const 0)
            (func (export "list") (param i32 i32) (result i32) i32.const 0)
            (func (export "call") (param i32 i32 i32 i32) (result i32) i32.const 0))
        (core instance (instantiate $m)) (core instance (instantiate $m)) (core instance $i (instantiate $m))
        (alias core export $i "memory" (core memory $memory))
        (alias core export $i "realloc" (core func $realloc))
        (type $record (record (field "code" string) (field "message" string)))
        (export $error "error" (type $record))
        (func $manifest (result string) (canon lift (core func $i "manifest") (memory $memory)))
        (func $list (param "grants" string) (result (result string (error $error)))
            (canon lift (core func $i "list") (memory $memory) (realloc $realloc)))
        (func $call (param "name" string) (param "arguments" string) (result (result string (error $error)))
            (canon lift (core func $i "call") (memory $memory) (realloc $realloc)))
        (instance $tools (export "manifest" (func $manifest)) (export "list-tools" (func $list)) (export "call" (func $call)))
        (export "haft:plugin/tools@1.0.0" (instance $tools)))"#;
    world.write("twin.wasm", wat::parse_str(component).unwrap());
    assert_contains(
        world.haft(&["check"]).exits(1).stdout,
        "out_of_memory (the tool needed more than its 300MiB",
    );
}

#[test]
fn other_calls_are_answered_while_tools_spin_and_sleep_and_cancelling_stops_those() {
    let world = World::with_rogue(r#"limits = { timeout = "1h", fuel = 9_000_000_000_000_000 }"#);
    let mut client = world.serve(&[]);
    let stuck: Vec<_> = ["spin", "sleep"]
        .repeat(4)
        .iter()
        .map(|act| client.begin_and_await_progress("bare", json!({ "do": act })))
        .collect();
    for _ in 0..20 {
        client.call("bare", json!({ "do": "remember" })).ok();
    }
    for id in &stuck {
        client.notify("notifications/cancelled", json!({ "requestId": id }));
    }
    let stopped =
        |record: &&serde_json::Value| record["outcome"] == "cancelled" && record["fuel"] != 0;
    eventually("all are recorded as stopped", || {
        world.audit().iter().filter(stopped).count() == stuck.len()
    });
    client.call("bare", json!({ "do": "remember" })).ok();
    assert!(
        client.inbox.iter().all(|message| message.get("id").is_none()),
        "a cancelled call was answered"
    );
}

#[test]
fn more_calls_than_the_pool_has_slots_all_finish() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let calls: Vec<_> =
        (0..400).map(|_| client.begin("bare", json!({ "do": "sleep", "times": 200 }))).collect();
    for id in calls {
        assert_eq!(client.finish(id).ok()["value"], "awake");
    }
}

#[test]
fn nothing_carries_over_between_calls() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    for _ in 0..5 {
        assert_eq!(
            client.call("bare", json!({ "do": "remember" })).ok()["value"],
            json!({ "calls": 0, "residue": 0 })
        );
    }
}

#[test]
fn a_plugin_has_no_files_network_environment_or_stdin() {
    let world = World::with_rogue("");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let act = json!({ "do": "ambient", "path": world.path("haft.toml"), "address": listener.local_addr().unwrap() });
    let nothing = json!({ "file": false, "root": false, "network": false, "variables": 0, "arguments": 0, "stdin": "" });
    assert_eq!(world.serve(&[]).call("writer", act).ok()["value"], nothing);
}

#[test]
fn what_a_plugin_prints_goes_to_the_trace_and_nowhere_else() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let forged = "{\"jsonrpc\":\"2.0\",\"id\":999,\"result\":{}}\n";
    let outcome = client.call("bare", json!({ "do": "print", "text": forged, "times": 10_000 }));
    assert_eq!(outcome.ok()["value"], "printed");
    assert!(client.inbox.is_empty());
    let server = client.close();
    assert!(server.stdout.is_empty() && !server.stderr.contains("999,"));

    let printed = &world.haft(&["trace", outcome.trace(), "--json"]).json()[0]["printed"];
    let stdout = printed["stdout"].as_str().unwrap();
    assert!(
        stdout.starts_with(forged)
            && stdout.ends_with(forged)
            && stdout.contains("bytes left out")
            && stdout.len() < 9000
    );
    // An escape sequence reaches the operator's terminal as text.
    assert_contains(world.haft(&["trace", outcome.trace()]).stdout, "\\u{1b}[2Jdone");
}

#[cfg(target_os = "linux")]
#[test]
fn it_runs_where_the_pools_address_space_is_refused() {
    let world = World::with_rogue("limits.memory = '32MiB'");
    let script =
        ["-c", "ulimit -v 3000000 && exec \"$0\" serve --debug", env!("CARGO_BIN_EXE_haft")];
    let mut client = Client::start(world.program("/bin/sh").args(script)).initialized();
    client.call("bare", json!({ "do": "hog", "times": 8 })).ok();
    client.call("bare", json!({ "do": "hog" })).fails("out_of_memory");
    assert_contains(client.close().stderr, "allocating on demand");
}
