//! What passes through, from servers of both lifecycles.

use serde_json::json;

use super::{config, everything, pinned, text, wayward};
use crate::{
    plugins::servers::on_free_port,
    support::{World, assert_contains},
};

#[test]
fn tools_pictures_and_progress_pass_through() {
    let world = everything("");
    let mut client = world.serve(&[]);
    assert_eq!(text(&mut client, "echo", json!({ "message": "héllo" })), "Echo: héllo");
    client.call("get-sum", json!({ "a": "one", "b": 2 })).fails("invalid_arguments");
    let weather = client.call("get-structured-content", json!({ "location": "Chicago" })).ok();
    assert!(weather["temperature"].is_number(), "{weather}");
    let picture = client.call("get-tiny-image", json!({}));
    assert_eq!(picture.0["content"][1]["mimeType"], "image/png");
    assert!(picture.0["content"][1]["data"].as_str().unwrap().starts_with("iVBOR"));

    let steps = json!({ "duration": 0.3, "steps": 3 });
    let call = client.begin_and_await_progress("trigger-long-running-operation", steps);
    assert_contains(client.finish(call).text(), "completed");
    let later = client.inbox.iter().filter(|it| it["method"] == "notifications/progress");
    assert_eq!(later.map(|it| it["params"]["progress"].as_f64()).next(), Some(Some(2.0)));
}

#[test]
fn resources_prompts_and_completions_pass_through() {
    let world = everything("");
    let mut client = world.serve(&[]);
    let listed = client.request("resources/list", json!({}));
    let uri = &listed["result"]["resources"][0]["uri"];
    assert_eq!(
        &client.request("resources/read", json!({ "uri": uri }))["result"]["contents"][0]["uri"],
        uri
    );
    let read = client.request("resources/read", json!({ "uri": "demo://resource/dynamic/text/7" }));
    assert_contains(read["result"]["contents"][0]["text"].as_str().unwrap(), "Resource 7");

    let prompt = client
        .request("prompts/get", json!({ "name": "args-prompt", "arguments": { "city": "Oslo" } }));
    assert_contains(prompt["result"]["messages"][0]["content"]["text"].as_str().unwrap(), "Oslo");
    let typed = json!({
        "ref": { "type": "ref/prompt", "name": "completable-prompt" },
        "argument": { "name": "department", "value": "Eng" },
    });
    let completed = client.request("completion/complete", typed);
    assert_eq!(completed["result"]["completion"]["values"], json!(["Engineering"]));
}

#[test]
fn odd_names_schemas_banners_and_errors_are_taken_as_they_come() {
    let world = wayward("untrusted = false\nenv.WAYWARD = 'brittle'", "");
    assert_contains(world.read("haft.lock"), r#"protocol = "2025-06-18""#);
    world.haft(&["check"]).exits(0);
    let mut client = world.serve(&[]);
    assert_eq!(text(&mut client, "odd_name", json!({})), "odd");
    assert_contains(client.call("read", json!({ "path": "absent" })).fails("failed"), "ENOENT");
}

/// Haft itself speaks the lifecycle of 2026-07-28.
#[test]
fn a_stateless_server_works_on_stdio_and_on_http() {
    let inner = World::with_config("[plugins.demo]\nsource = 'builtin:demo'");
    let (port, _server) =
        on_free_port(|port| inner.command(&["serve", "--http", &port.to_string()]));
    let command = json!([env!("CARGO_BIN_EXE_haft"), "serve", "--config", inner.path("haft.toml")]);
    for server in [
        format!("url = 'http://127.0.0.1:{port}/mcp'"),
        format!(
            "command = {command}\nunconfined = true\nenv.HAFT_CACHE = '{}/cache'",
            env!("CARGO_TARGET_TMPDIR")
        ),
    ] {
        let world =
            pinned(&config(&server, "grants.server = { server = 's', tools = ['demo_*'] }"));
        assert_contains(world.read("haft.lock"), r#"protocol = "2026-07-28""#);
        assert_eq!(world.serve(&[]).call("demo_echo", json!({ "text": "hi" })).ok()["text"], "hi");
    }
}
