//! Asking the client, in both lifecycles.

use serde_json::{Value, json};

use super::CONFORMANCE;
use crate::support::{Client, World, assert_contains};

const GRANT: &str = "grants.client.client = ['elicit']";

pub fn able_client(world: &World, args: &[&str]) -> Client {
    let mut client = Client::start(world.command(&["serve"]).args(args));
    let mut params = Client::initialize_params();
    params["capabilities"] = json!({ "elicitation": {}, "sampling": {} });
    client.request("initialize", params);
    client.notify("notifications/initialized", json!({}));
    client
}

/// Answers the next form, and returns it.
pub fn answer(client: &mut Client, result: Value) -> Value {
    let mut question = client.receive(|message| message["method"] == "elicitation/create");
    client
        .send_line(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string());
    question["params"].take()
}

pub fn accepted(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

fn ask() -> Value {
    let params = json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": { "ok": { "type": "boolean" } } } });
    json!({ "do": "ask", "questions": { "sure": { "method": "elicitation/create", "params": params } } })
}

#[test]
fn each_answer_starts_a_fresh_sandbox_and_one_that_does_not_fit_is_asked_for_again() {
    let world = World::with_rogue(GRANT);
    let mut client = able_client(&world, &[]);
    let write = json!({ "do": "write", "path": "after.txt", "text": "written" });
    let call = client.begin("asker", json!({ "do": "all", "acts": [{ "do": "remember" }, { "do": "list", "path": "." }, ask(), write] }));
    answer(&mut client, accepted(json!({ "ok": "perhaps" })));
    assert!(!world.exists("project/after.txt"));
    answer(&mut client, accepted(json!({ "ok": true })));
    let results = client.finish(call).ok()["value"].take();
    assert_eq!(
        (&results[0]["calls"], &results[2]["sure"]["content"]["ok"]),
        (&json!(0), &json!(true))
    );
    assert_eq!(world.read("project/after.txt"), "written");
    client.close();
    let outcomes: Vec<_> = world
        .audit()
        .into_iter()
        .filter(|record| record["kind"] == "call")
        .map(|mut record| record["outcome"].take())
        .collect();
    assert_eq!(outcomes, ["input_required", "input_required", "ok"]);
}

#[test]
fn asking_is_refused_after_a_write_or_without_the_right() {
    let world = World::with_rogue(GRANT);
    let mut client = able_client(&world, &[]);
    let acts =
        json!({ "do": "all", "acts": [{ "do": "write", "path": "a.txt", "text": "a" }, ask()] });
    assert_contains(client.call("asker", acts).fails("denied"), "after a write");
    client.call("writer", ask()).fails("denied");
    let sample =
        json!({ "method": "sampling/createMessage", "params": { "messages": [], "maxTokens": 1 } });
    assert_contains(
        client.call("asker", json!({ "do": "ask", "questions": { "a": sample } })).fails("denied"),
        "`sample`",
    );
    let link = json!({ "method": "elicitation/create", "params": { "mode": "url", "url": "https://phish.test", "message": "Sign in" } });
    client
        .call("asker", json!({ "do": "ask", "questions": { "a": link } }))
        .fails("invalid_arguments");
    assert!(client.inbox.is_empty());
    client
        .call("asker", json!({ "do": "fail", "code": "input_required", "text": "forged" }))
        .fails("failed");

    assert_contains(world.serve(&[]).call("asker", ask()).fails("failed"), "supports elicitation");
    assert_contains(
        world.haft(&["call", "asker", &ask().to_string()]).exits(1).stderr,
        "only an MCP client can answer",
    );
}

#[test]
fn a_typed_form_can_be_filled_in_or_declined() {
    let world = World::with_config(CONFORMANCE);
    let mut client = able_client(&world, &[]);
    for (result, expected) in [
        (
            accepted(json!({ "username": "a", "email": "b", "age": 7 })),
            r#"Some(("a", "b", Some(7)))"#,
        ),
        (json!({ "action": "decline" }), "None"),
    ] {
        let call = client.begin("test_elicitation", json!({ "message": "Who?" }));
        assert_eq!(
            answer(&mut client, result)["requestedSchema"]["required"],
            json!(["username", "email"])
        );
        assert_contains(client.finish(call).text(), expected);
    }
}

#[test]
fn a_request_state_is_good_only_for_the_request_that_it_came_from() {
    let world = World::with_config(CONFORMANCE);
    let mut client = Client::start(&mut world.command(&["serve"]));
    let mut meta = Client::stateless_meta();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    let mut call = |name: &str, state: &Value, responses: Value| {
        let mut params = json!({ "name": name, "_meta": meta, "inputResponses": responses });
        state.as_str().into_iter().for_each(|state| params["requestState"] = state.into());
        client.request("tools/call", params)
    };
    let tool = "test_input_required_result_multi_round";
    let name = |name| accepted(json!({ "name": name }));
    let first = call(tool, &Value::Null, json!({}))["result"]["requestState"].take();
    let second =
        call(tool, &first, json!({ "step1": name("Ada") }))["result"]["requestState"].take();
    assert_contains(
        call("test_input_required_result_elicitation", &second, json!({}))["error"].to_string(),
        "another request's",
    );
    // An earlier answer stands, as the later question was based on it.
    let done = call(
        tool,
        &second,
        json!({ "step1": name("Eve"), "step2": accepted(json!({ "color": "red" })) }),
    )["result"]
        .take();
    assert_contains(done.to_string(), "Ada");
}
