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

#[test]
fn it_finds_the_request_that_an_endpoint_takes_or_names_the_setting() {
    let web = Web::start();
    web.configure(&format!("{MODEL}settings.request = {{ max_tokens = 99 }}"));
    let refusal = |said: &str| json!({ "status": 400, "error": said });
    let good = json!({ "content": { "n": 2 } });
    let replies = json!([
        refusal("Use 'max_completion_tokens' instead."),
        refusal("response_format.json_schema.strict: Field required"),
        refusal("This response_format type is unavailable now"),
        { "content": "" },
        good,
    ]);
    assert_contains(ask(&web, replies).ok()["summary"].as_str().unwrap(), "format = \"text\"");
    let asked = bodies(&web, "/v1/chat/completions");
    let formats: Vec<_> =
        asked.iter().map(|body| body["response_format"]["type"].as_str()).collect();
    assert_eq!(
        formats,
        [Some("json_schema"), Some("json_schema"), Some("json_object"), None, None]
    );
    assert_eq!(
        (&asked[4]["max_completion_tokens"], asked[4].get("max_tokens")),
        (&json!(99), None)
    );
    assert_eq!(asked[4]["messages"][2], json!({ "role": "assistant", "content": "(no reply)" }));

    assert_contains(ask(&web, json!([refusal("No."), good])).fails("failed"), "`settings.format`");
    web.configure(&format!("{MODEL}settings.format = 'json_object'"));
    assert_contains(
        ask(&web, json!([refusal("Bad format"), good])).fails("failed"),
        "`settings.format`",
    );
}

#[test]
fn a_key_that_is_an_ordinary_word_changes_no_reply() {
    let web = Web::start();
    let key = "headers.Authorization = { file = 'key', prefix = 'Bearer ' }, read_posts";
    for word in ["none", "EMPTY", "not-needed", "12345678", "n"] {
        web.configure(&MODEL.replace("read_posts", key)).write("key", word);
        let reply = json!({ "n": 2, "text": format!("Sorry that {word} of the parcels arrived.") });
        assert_eq!(ask(&web, json!([{ "content": reply }])).ok()["reply"], reply);
        let refusal = json!([{ "status": 401, "error": format!("Wrong key: {word}.") }]);
        assert_contains(ask(&web, refusal).fails("denied"), "Wrong key: [secret].");
    }
}
