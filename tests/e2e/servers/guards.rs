//! Roles, approvals, the flow guard and the gate, on a server's tools.

use serde_json::{Value, json};

use super::{pinned, status, text, unconfined, wayward};
use crate::{
    flow::{approve, held},
    support::assert_contains,
};

#[test]
fn a_tool_that_is_not_known_to_read_is_sensitive_and_results_have_both_marks() {
    let world = wayward("reads = ['stat*']", "tools.odd_name.sensitive = false");
    let mut client = world.serve(&[]);
    text(&mut client, "echo", json!({ "text": "first" }));
    let marks = world.haft(&["flow"]).exits(0).stdout;
    for kind in ["private", "untrusted"] {
        assert!(
            marks.lines().any(|line| line.contains(kind) && line.contains("the server `s`")),
            "{marks}"
        );
    }
    let approval = held(client.call("echo", json!({ "text": "second" })));
    assert_eq!(status(&mut client)["calls"], 1);
    let shown = approve(&world, &approval);
    assert_contains(&shown, "Use the tool `echo` of the server `s`");
    assert_contains(&shown, r#""text": "second""#);
    held(client.call("echo", json!({ "text": "third" })));
    assert_eq!(text(&mut client, "echo", json!({ "text": "second" })), "second");
    text(&mut client, "odd_name", json!({}));
    assert_eq!(status(&mut client)["calls"], 3);

    let world = wayward("public = true\nuntrusted = false", "");
    text(&mut world.serve(&[]), "echo", json!({ "text": "first" }));
    assert!(!world.haft(&["flow"]).exits(0).stdout.contains("the server `s`"));
}

#[test]
fn a_role_s_tools_constraints_and_approvals_apply() {
    let role = "[roles.agent]\ntools = ['s.echo', 's.status', 's.read']\napproval = ['s.read']
        arguments.'s.echo'.text = { pattern = '[a-z]+' }";
    let world = wayward("untrusted = false\nreads = ['read']", role);
    world.write("note.txt", "a note");
    let mut client = world.serve(&["--role", "agent"]);
    assert_eq!(client.tool_names(), ["echo", "read", "status", "haft_read_result"]);
    client.call("crash", json!({})).fails("denied");
    client.call("echo", json!({ "text": "NO" })).fails("denied");
    let approval = held(client.call("read", json!({ "path": "note.txt" })));
    assert_eq!(status(&mut client)["calls"], 0);
    approve(&world, &approval);
    assert_eq!(text(&mut client, "read", json!({ "path": "note.txt" })), "a note");
    held(client.call("read", json!({ "path": "note.txt" })));
}

#[test]
fn a_grant_with_a_list_has_only_what_its_lists_name() {
    let world = wayward("", "grants.server = { server = 's', tools = ['e*', 'odd.name'] }");
    let mut client = world.serve(&[]);
    assert_eq!(client.tool_names(), ["echo", "odd_name", "haft_read_result"]);
    assert!(
        client.request("resources/read", json!({ "uri": "wayward://open" }))["error"].is_object()
    );
}

#[test]
fn a_plugin_that_ignores_the_sdk_reaches_only_what_it_declared_and_was_granted() {
    let tool = |name, right, items: &[&str]| {
        let uses = json!([{ "slot": "server", "rights": [right], "items": items }]);
        json!({ "name": name, "inputSchema": { "type": "object" }, "uses": uses })
    };
    let tools = json!([
        tool("looker", "read", &["status", "echo", "open"]),
        tool("doer", "write", &["echo"])
    ]);
    let world = pinned(&format!(
        "[servers.s]\n{}\nreads = ['status']\nuntrusted = false
        [plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ntools.doer.approval = true
        settings.list = {{ do = 'return', text = '{tools}' }}
        grants.server = {{ server = 's', tools = ['status', 'echo', 'read'], resources = ['*open'] }}",
        unconfined("wayward.mjs")
    ));
    let mut client = world.serve(&[]);
    let request =
        |item: &str, params: Value| json!({ "do": "server", "item": item, "params": params });
    for (act, code) in [
        (request("echo", json!({ "text": "it writes" })), "denied"),
        (request("read", json!({ "path": "not declared" })), "denied"),
        (request("crash", json!({})), "denied"),
        (request("closed", json!({ "uri": "wayward://closed" })), "denied"),
        (request("open", json!({ "uri": "wayward://closed" })), "invalid_arguments"),
        (request("status", json!([])), "invalid_arguments"),
        (json!({ "do": "server", "params": {} }), "conflict"),
        (request("open", json!({ "uri": "wayward://open" })), "ok"),
    ] {
        assert_eq!(client.call("looker", act.clone()).code(), code, "{act}");
    }
    let twice = json!({ "do": "all", "acts": [request("echo", json!({ "text": "a" })), request("echo", json!({ "text": "b" }))] });
    let shown = approve(&world, &held(client.call("doer", twice)));
    assert_eq!(shown.matches("\nUse the tool `echo`").count(), 2, "{shown}");
    let said = client.call("looker", request("status", json!({}))).ok();
    assert_contains(said["value"]["content"][0]["text"].as_str().unwrap(), r#""calls":0"#);
}
