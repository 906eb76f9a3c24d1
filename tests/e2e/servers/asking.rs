//! A server's questions and sampling.

use serde_json::{Value, json};

use super::{config, everything, pinned, status, text, wayward};
use crate::{
    flow::{approve, held},
    plugins::{
        asking::{able_client, accepted, answer},
        servers::on_free_port,
    },
    support::{Client, World, assert_contains},
};

const GRANT: &str = "grants.client.client = ['elicit', 'sample']";

#[test]
fn a_server_is_told_of_questions_and_sampling_only_with_the_client_grant() {
    let asking = |name: &String| name.contains("elicitation") || name.contains("sampling");
    assert!(!able_client(&everything(""), &[]).tool_names().iter().any(asking));

    let world = everything(GRANT);
    let mut client = able_client(&world, &[]);
    let call = client.begin("trigger-sampling-request", json!({ "prompt": "Say a word." }));
    let question = client.receive(|message| message["method"] == "sampling/createMessage");
    assert_contains(question["params"]["messages"].to_string(), "Say a word.");
    let result = json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "walnut" } });
    client
        .send_line(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string());
    assert_contains(client.finish(call).text(), "walnut");

    let call = client.begin("trigger-elicitation-request", json!({}));
    answer(&mut client, accepted(json!({ "name": "Ann" })));
    assert_contains(client.finish(call).0.to_string(), "Ann");
}

#[test]
fn a_question_is_refused_without_the_grant_or_an_able_client() {
    let world = wayward("untrusted = false", "");
    assert_contains(
        text(&mut able_client(&world, &[]), "ask", json!({ "text": "?" })),
        "not granted",
    );
    let world = wayward("untrusted = false", GRANT);
    assert_contains(text(&mut world.serve(&[]), "ask", json!({ "text": "?" })), "can't answer");
}

#[test]
fn a_request_goes_on_where_it_was_and_uses_one_approval() {
    let world = wayward("untrusted = false", &format!("{GRANT}\ntools.ask.approval = true"));
    let mut client = able_client(&world, &[]);
    let arguments = json!({ "text": "Which?" });
    approve(&world, &held(client.call("ask", arguments.clone())));
    let call = client.begin("ask", arguments.clone());
    assert_eq!(answer(&mut client, accepted(json!({ "word": "this" })))["message"], "Which?");
    assert_contains(client.finish(call).text(), r#""word":"this""#);
    held(client.call("ask", arguments));
    assert_eq!(status(&mut client)["calls"], 1);
}

#[test]
fn two_questions_at_once_each_get_their_own_answer() {
    let world = wayward("untrusted = false", GRANT);
    let mut client = able_client(&world, &[]);
    let calls = ["one", "two"].map(|word| (word, client.begin("ask", json!({ "text": word }))));
    let questions =
        calls.map(|_| client.receive(|message| message["method"] == "elicitation/create"));
    for question in questions {
        let result = accepted(json!({ "word": question["params"]["message"] }));
        client.send_line(
            json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string(),
        );
    }
    for (word, call) in calls {
        assert_contains(client.finish(call).text(), word);
    }
}

#[test]
fn an_answer_that_comes_to_another_process_does_not_repeat_the_request() {
    let world = wayward("untrusted = false", GRANT);
    let mut meta = Client::stateless_meta();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    let mut params = json!({ "name": "ask", "arguments": { "text": "?" }, "_meta": meta });
    let mut clients = [(); 2].map(|()| Client::start(&mut world.command(&["serve"])));
    let asked = clients[0].request("tools/call", params.clone())["result"].take();
    let keys = asked["inputRequests"].as_object().unwrap().keys();
    params["inputResponses"] =
        keys.map(|key| (key, accepted(json!({ "word": "late" })))).collect::<Value>();
    params["requestState"] = asked["requestState"].clone();
    let [first, second] = &mut clients;
    assert_contains(second.request("tools/call", params.clone()).to_string(), "no longer waits");
    assert_contains(first.request("tools/call", params).to_string(), "late");
}

#[test]
fn a_stateless_server_s_questions_are_passed_on_too() {
    let inner = World::with_rogue("grants.client.client = ['elicit']");
    let (port, _server) =
        on_free_port(|port| inner.command(&["serve", "--http", &port.to_string()]));
    let server = format!("url = 'http://127.0.0.1:{port}/mcp'\nuntrusted = false");
    let world = pinned(&config(
        &server,
        &format!("{GRANT}\ngrants.server = {{ server = 's', tools = ['asker'] }}"),
    ));
    let ask = |key: &str| {
        let params = json!({ "message": key, "requestedSchema": { "type": "object", "properties": { "word": { "type": "string" } } } });
        json!({ "do": "ask", "questions": { key: { "method": "elicitation/create", "params": params } } })
    };
    let mut client = able_client(&world, &[]);
    let call = client.begin("asker", json!({ "do": "all", "acts": [ask("first"), ask("second")] }));
    for word in ["first", "second"] {
        assert_eq!(answer(&mut client, accepted(json!({ "word": word })))["message"], word);
    }
    assert_eq!(client.finish(call).ok()["value"][1]["second"]["content"]["word"], "second");
    assert_contains(world.serve(&[]).call("asker", ask("first")).fails("denied"), "`client` grant");
}
