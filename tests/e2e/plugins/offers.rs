//! Resources, prompts, completion, logs and changes, beyond what the conformance suite looks at.

use serde_json::{Value, json};

use super::CONFORMANCE;
use crate::support::{Client, World, assert_contains};

fn read(client: &mut Client, uri: &str) -> Value {
    client.request("resources/read", json!({ "uri": uri }))
}

#[test]
fn resources_and_prompts_go_by_roles_and_into_the_audit_log() {
    let world = World::with_config(&format!("{CONFORMANCE}[roles.narrow]\ntools = ['c.by_id']"));
    let mut client = world.serve(&["--role", "narrow"]);
    assert_eq!(client.tool_names(), ["haft_read_result"]);
    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"], json!([]));
    assert_eq!(
        client.request("resources/templates/list", json!({}))["result"]["resourceTemplates"][0]["uriTemplate"],
        "test://template/{id}/data"
    );
    assert_eq!(
        read(&mut client, "test://template/a%20b/data")["result"]["contents"][0]["text"],
        r#"{"id":"a b"}"#
    );
    for uri in ["test://static-text", "test://template/gone/data"] {
        assert_eq!(read(&mut client, uri)["error"]["code"], -32002, "{uri}");
    }
    assert_eq!(
        client.request("prompts/get", json!({ "name": "test_simple_prompt" }))["error"]["code"],
        -32602
    );
    client.call("c.by_id", json!({})).fails("denied");
    client.close();
    let first = &world.audit()[0];
    assert_eq!(
        [&first["tool"], &first["arguments"]["uri"], &first["outcome"]],
        ["c.by_id", "test://template/a%20b/data", "ok"]
    );
}

#[test]
fn a_prompt_s_arguments_are_listed_checked_and_completed() {
    let world = World::with_config(CONFORMANCE);
    let mut client = world.serve(&[]);
    let name = "test_prompt_with_arguments";
    let listed = client.request("prompts/list", json!({}))["result"]["prompts"][1].take();
    assert_eq!(
        listed["arguments"][0],
        json!({ "name": "arg1", "description": "The first.", "required": true })
    );
    let refused =
        client.request("prompts/get", json!({ "name": name, "arguments": { "arg1": "a" } }));
    assert_contains(refused["error"]["message"].as_str().unwrap(), "arg2");
    let messages = client.request("prompts/get", json!({ "name": "test_prompt_with_image" }))
        ["result"]["messages"]
        .take();
    assert_eq!([&messages[0]["role"], &messages[1]["role"]], ["user", "assistant"]);

    let mut complete = |of: Value, value: &str| {
        let asked = json!({ "ref": of, "argument": { "name": "arg2", "value": value }, "context": { "arguments": { "arg1": "given" } } });
        client.request("completion/complete", asked)["result"]["completion"].take()
    };
    assert_eq!(
        complete(json!({ "type": "ref/prompt", "name": name }), "")["values"],
        json!(["given", "arg2"])
    );
    let many = complete(json!({ "type": "ref/resource", "uri": "test://template/{id}/data" }), "1");
    assert_eq!(
        (many["values"].as_array().unwrap().len(), &many["total"], &many["hasMore"]),
        (100, &json!(111), &json!(true))
    );
}

#[test]
fn a_client_gets_the_log_levels_and_the_updates_that_it_asked_for() {
    let world = World::with_config(CONFORMANCE);
    let mut client = world.serve(&[]);
    let trace = client.call("test_logging_tool", json!({})).trace().to_owned();
    assert!(client.inbox.is_empty());
    client.request("logging/setLevel", json!({ "level": "warning" }));
    client.call("test_logging_tool", json!({}));
    assert_eq!(
        client.inbox.drain(..).map(|message| message["params"]["data"].clone()).collect::<Value>(),
        json!(["a problem"])
    );

    // The second is no resource of the plugin's.
    for uri in ["test://watched-resource", "test://another-s"] {
        client.request("resources/subscribe", json!({ "uri": uri }));
    }
    for what in ["test://static-text", "test://another-s", "test://watched-resource"] {
        client.call("touch", json!({ "what": what }));
    }
    let update = client.receive(|message| message["method"] == "notifications/resources/updated");
    assert_eq!(update["params"]["uri"], "test://watched-resource");
    client.close();
    assert_contains(world.haft(&["trace", &trace]).exits(0).stdout, "a detail");
}

#[test]
fn two_plugins_with_one_uri_or_prompt_name_are_told_the_fix() {
    let world =
        World::with_config(&format!("{CONFORMANCE}[plugins.again]\nsource = '$CONFORMANCE'"));
    assert_contains(
        world.haft(&["check"]).exits(1).stdout,
        "test://static-text is taken by `c.static_text`. Hide one",
    );
}
