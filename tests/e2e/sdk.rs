//! A third party's plugin, written with the SDK.

use serde_json::json;

use crate::support::{Client, World, assert_contains};

fn world(more: &str) -> World {
    let world = World::with_config(&format!("[plugins.sample]\nsource = '$SAMPLE'\n{more}"));
    world.write("project/a.txt", "1\n2\n3\n");
    world
}

#[test]
fn a_functions_signature_and_comment_are_its_tool() {
    let world = world("grants.workspace.dir = 'project'");
    let mut client = world.serve(&[]);
    let tool = client.tools().remove(0);
    assert_eq!(
        tool["description"],
        "Count the lines of a text file, and save the count if there is a place for it."
    );
    let path = json!({ "type": "string", "description": "The file to count." });
    assert_eq!(
        tool["inputSchema"],
        json!({ "type": "object", "properties": { "path": path }, "required": ["path"], "additionalProperties": false })
    );
    assert_eq!(tool["outputSchema"]["properties"]["lines"]["type"], "integer");
    assert_eq!(
        client.call("sample_count_lines", json!({ "path": "a.txt" })).ok(),
        json!({ "lines": 3, "saved": false })
    );
    client.call("sample_count_lines", json!({ "path": "../haft.toml" })).fails("denied");
}

#[test]
fn a_tool_without_its_required_slot_is_not_offered() {
    assert_eq!(
        world("").serve(&[]).tool_names(),
        ["sample_greet", "sample_count_to", "haft_read_result"]
    );
}

#[test]
fn an_optional_slot_makes_a_tool_write_only_when_it_is_granted_so() {
    for (access, writes) in [("read", false), ("write", true)] {
        let world = world(&format!(
            "grants.workspace.dir = 'project'\ngrants.reports = {{ dir = 'project', access = \
             ['{access}'] }}"
        ));
        let mut client = world.serve(&[]);
        assert_eq!(client.tools()[0]["annotations"]["readOnlyHint"], !writes);
        assert_eq!(
            client.call("sample_count_lines", json!({ "path": "a.txt" })).ok()["saved"],
            writes
        );
        assert_eq!(world.exists("project/count.txt"), writes);
    }
}

#[test]
fn settings_are_typed_and_may_come_from_an_exposed_secret() {
    let sources = [
        "'hello'",
        "{ env = 'GREETING', expose = true }",
        "{ file = 'greeting.txt', expose = true }",
        "{ command = ['/bin/echo', 'hello'], expose = true }",
    ];
    for source in sources {
        let world = world(&format!("settings.greeting = {source}"));
        world.write("greeting.txt", "\u{feff}hello\r\n");
        let mut client =
            Client::start(world.command(&["serve"]).env("GREETING", "hello")).initialized();
        assert_eq!(client.call("sample_greet", json!({})).text(), "hello", "{source}");
    }
    assert_contains(
        world("settings.greeting = 3").haft(&["check"]).exits(1).stdout,
        "`greeting` is not of type",
    );
    assert_contains(
        world("settings.greting = 'hi'").haft(&["check"]).exits(1).stdout,
        "Did you mean `greeting`?",
    );
    assert_contains(
        world("settings.greeting.env = 'HOME'").haft(&["check"]).exits(1).stdout,
        "expose = true",
    );
}

#[test]
fn progress_arrives_in_order_before_the_result_and_is_thinned() {
    let world = world("");
    let mut client = world.serve(&[]);
    let mut reports = |last: u64| {
        client.request("tools/call", json!({ "name": "sample_count_to", "arguments": { "last": last }, "_meta": { "progressToken": 7 } }));
        client.inbox.drain(..).map(|message| message["params"].clone()).collect::<Vec<_>>()
    };
    let expected = [1.0, 2.0, 3.0].map(
        |done| json!({ "progressToken": 7, "progress": done, "total": 3.0, "message": "counting" }),
    );
    assert_eq!(reports(3), expected);
    assert!((32..2000).contains(&reports(100_000).len()));

    client.call("sample_count_to", json!({ "last": 3 })).ok();
    assert!(client.inbox.is_empty(), "progress was sent without being asked for");
}
