//! The `model` plugin, against a scripted endpoint.

use serde_json::{Value, json};

use super::{MODEL, bodies, script};
use crate::{
    plugins::servers::Web,
    support::{Outcome, assert_contains},
};

fn ask(web: &Web, replies: Value) -> Outcome {
    script(web, replies);
    web.world.write("requests.jsonl", "");
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer", "maximum": 9 } }, "required": ["n"] });
    let question =
        json!({ "tier": "cheap", "instructions": "Count.", "input": "a b", "schema": schema });
    Outcome(web.world.haft(&["call", "model.ask", &question.to_string(), "--json"]).json())
}

#[test]
fn it_asks_the_tier_s_model_with_a_key_that_stays_in_the_host() {
    let web = Web::start();
    let key = "headers.Authorization = { file = 'key', prefix = 'Bearer ' }, read_posts";
    web.configure(&MODEL.replace("read_posts", key)).write("key", "sk-0123456789");
    let answer =
        ask(&web, json!([{ "content": "<think>Two.</think>\n```json\n{\"n\": 2}\n```" }])).ok();
    assert_eq!((&answer["reply"], &answer["tokens"]["prompt"]), (&json!({ "n": 2 }), &json!(100)));
    let asked = &bodies(&web, "/v1/chat/completions")[0];
    assert_eq!(asked["model"], "small-1");
    assert_eq!(asked["response_format"]["json_schema"]["schema"]["required"], json!(["n"]));
    assert_eq!(web.requests()[0]["headers"]["authorization"], "Bearer sk-0123456789");
}

#[test]
fn it_tries_again_only_so_often_after_invalid_replies_and_a_busy_server() {
    let web = Web::start();
    web.configure(MODEL);
    let busy = json!({ "status": 429, "headers": { "retry-after": "0" } });
    let good = json!({ "content": { "n": 2 } });
    let replies =
        json!([busy, { "content": "Two" }, { "status": 503 }, { "content": { "n": 20 } }, good]);
    assert_eq!(ask(&web, replies).ok()["tokens"]["completion"], 30);
    assert_contains(bodies(&web, "/v1/chat/completions")[4].to_string(), "must be at most 9");

    let cut = json!({ "content": { "n": 2 }, "finish": "length" });
    for (reply, code, said, requests) in [
        (cut, "failed", "cut off", 3),
        (busy, "unavailable", "429", 3),
        (json!({ "status": 429, "headers": { "retry-after": "3600" } }), "unavailable", "429", 1),
        (json!({ "status": 400 }), "failed", "400", 1),
    ] {
        assert_contains(ask(&web, json!([reply, reply, reply, good])).fails(code), said);
        assert_eq!(web.requests().len(), requests, "{reply}");
    }
}
