//! A failed call's record, and `haft call --again`.

use serde_json::{Value, json};

use crate::{
    support::{World, assert_contains},
    team::write,
};

fn record(world: &World, trace: &str) -> Value {
    let mut all = world.haft(&["trace", trace, "--json"]).exits(0).json();
    all.as_array_mut().unwrap().pop().unwrap()
}

fn call(world: &World, tool: &str, arguments: &Value, flags: &[&str]) -> String {
    let mut client = world.serve(flags);
    let trace = client.call(tool, arguments.clone()).trace().to_owned();
    client.close().exits(0);
    trace
}

#[test]
fn a_failed_write_is_made_again_whole_from_anywhere_but_only_after_a_yes() {
    let world = World::with_rogue("");
    let text = "长 … line\n".repeat(5000);
    let mut arguments =
        json!({ "do": "all", "acts": [{ "do": "read", "path": "ready" }, write("a.txt", &text)] });
    let expected = arguments.clone();
    arguments["idempotency_key"] = "k".into();
    let trace = call(&world, "writer", &arguments, &[]);
    let failed = record(&world, &trace);
    assert!(failed["outcome"] == "not_found" && failed["arguments"] == expected);
    assert_eq!(failed["project"], world.path("haft.toml").to_str().unwrap());

    world.write("project/ready", "").write("elsewhere/haft.toml", "");
    let again = |more: &[&str]| {
        let mut command = world.command(&[&["call", "--again", &trace], more].concat());
        crate::support::Ran::from(command.current_dir(world.path("elsewhere")).output().unwrap())
    };
    assert_contains(again(&[]).exits(1).stderr, "It can write");
    assert!(!world.exists("project/a.txt"));
    again(&["--yes"]).exits(0);
    assert!(world.read("project/a.txt") == text);
}

#[test]
fn it_keeps_its_role_and_what_the_log_lacks_must_be_given() {
    let world = World::with_rogue(
        "settings.key = { file = 'key', expose = true }\n[roles.narrow]\ntools = ['rogue.bare']",
    );
    world.write("key", "sk-live-9f3a1c77e0b2").write("project/a", "found");
    let read = json!({ "do": "read", "path": "a" });
    let closed = call(&world, "reader", &read, &["--role", "narrow"]);
    world.haft(&["call", "--again", &closed]).exits(1);

    let secrets = json!({ "do": "read", "path": "b", "deep": [{ "Password": "hunter2" }], "note": "sk-live-9f3a1c77e0b2" });
    let trace = call(&world, "reader", &secrets, &[]);
    let kept = record(&world, &trace).to_string();
    assert!(!kept.contains("hunter2") && !kept.contains("sk-live"), "{kept}");
    assert_contains(world.haft(&["call", "--again", &trace]).exits(2).stderr, "deep, note");
    let given = r#"{"deep": [], "note": "", "path": "a"}"#;
    assert_contains(world.haft(&["call", "--again", &trace, given]).exits(0).stdout, "found");

    // One that is too large, and one that succeeded, have only a summary.
    for (path, length) in [("b", 300_000), ("a", 1000)] {
        let trace = call(
            &world,
            "reader",
            &json!({ "do": "read", "path": path, "text": "x".repeat(length) }),
            &[],
        );
        assert!(record(&world, &trace)["arguments"].to_string().len() < 400);
        assert_contains(
            world.haft(&["call", "--again", &trace]).exits(2).stderr,
            "up to 256KiB: text",
        );
    }
}

#[test]
fn a_secret_that_no_call_has_needed_yet_is_struck_too() {
    let world = World::with_rogue(
        "grants.web = { http = 'https://api.test', headers.x-key = { file = 'key' } }",
    );
    world.write("key", "sk-live-9f3a1c77e0b2\n");
    let text = format!("{} sk-live-9f3a1c77e0b2", "x".repeat(300));
    let trace = call(&world, "reader", &json!({ "do": "read", "path": "a", "text": text }), &[]);
    assert!(record(&world, &trace)["arguments"]["text"].as_str().unwrap().ends_with("x [secret]"));
}

#[test]
fn a_call_that_had_flags_for_its_config_names_them() {
    let world = World::new();
    let trace = call(&world, "read_text_file", &json!({ "path": "a" }), &["--dir", "project"]);
    let flags = format!("--dir {}", world.path("project").display());
    assert_eq!(record(&world, &trace)["project"], flags);
    assert_contains(world.haft(&["call", "--again", &trace]).exits(2).stderr, &flags);
    world.write("project/a", "found");
    assert_contains(
        world.haft(&["call", "--again", &trace, "--dir", "project"]).exits(0).stdout,
        "found",
    );
}

#[test]
fn a_command_s_record_has_its_exit_code_and_its_log() {
    let world = crate::containers::world("");
    let mut client = world.serve(&[]);
    let mut run = |script: &str| client.call("exec_run", json!({ "argv": ["sh", "-c", script] }));
    let passed = run("true");
    let failed = run(&format!("echo broken; exit 3 #{}", "x".repeat(500)));
    client.close().exits(0);
    assert_eq!(record(&world, passed.trace())["commands"][0]["exit_code"], 0);
    let found = world.haft(&["audit", "--json", "--outcome", "command_failed"]).exits(0).json();
    assert_eq!((found.as_array().unwrap().len(), &found[0]["trace"]), (1, &json!(failed.trace())));
    assert_eq!(
        found[0]["commands"],
        json!([{ "failed": true, "log": failed.ok()["id"], "exit_code": 3 }])
    );
    assert_contains(world.haft(&["audit"]).stdout, "ok, exit 3");
    assert_contains(world.haft(&["call", "--again", failed.trace(), "--yes"]).stdout, "broken");
}
