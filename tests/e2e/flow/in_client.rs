//! `approve_in_client`, in both lifecycles.

use serde_json::{Value, json};

use super::{SECRET, get, held, leak, leaked, read_secret, scene};
use crate::{
    mail::office::Office,
    plugins::asking::{able_client, accepted, answer},
    support::{Client, World, assert_contains},
    team::{prepend, service::Service, token, write},
};

fn decision(word: &str) -> Value {
    accepted(json!({ "decision": word }))
}

fn able_meta() -> Value {
    let mut meta = Client::stateless_meta();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    meta
}

#[test]
fn the_user_is_asked_and_the_call_goes_on_at_once_or_does_not() {
    let web = scene("");
    let mut client = able_client(&web.world, &["--approve-in-client"]);
    read_secret(&mut client);
    let mut ask = |path: &str, result: Value| {
        let call = client.begin("browser", get(&web, &format!("$two/{path}")));
        let form = answer(&mut client, result);
        assert_contains(
            form["message"].as_str().unwrap(),
            &web.expand(&format!("GET $two/{path}")),
        );
        client.finish(call)
    };
    ask("once", decision("approve")).ok();
    ask("no", decision("reject")).fails("denied");
    ask("declined", json!({ "action": "decline" })).fails("denied");
    let closed = held(ask("closed", json!({ "action": "cancel" })));
    held(ask("odd", decision("perhaps")));
    ask("always", decision("remember")).ok();
    leak(&web, &mut client).ok();
    assert_eq!(leaked(&web), ["/once", "/always", &format!("/?{SECRET}")]);
    assert_eq!(web.world.haft(&["approvals", &closed, "--json"]).json()["state"], "pending");

    client.close();
    let is_answer = |it: &Value| it["caller"]["issuer"] == "mcp-client" && it["outcome"] == "ok";
    let answers = web.world.audit().into_iter().filter(is_answer).map(|mut it| it["tool"].take());
    let expected = ["haft.approve", "haft.reject", "haft.reject", "haft.approve"];
    assert_eq!(answers.collect::<Vec<_>>(), expected);
}

#[test]
fn it_is_off_by_default_and_a_client_that_shows_no_forms_gets_the_id() {
    let world = World::with_rogue("tools.writer.approval = true");
    held(able_client(&world, &[]).call("writer", write("a", "")));
    prepend(&world, "approve_in_client = true");
    held(world.serve(&[]).call("writer", write("a", "")));
}

#[test]
fn a_stateless_client_is_asked_and_can_not_answer_ahead_of_the_question() {
    let world = World::with_rogue("tools.writer.approval = true");
    prepend(&world, "approve_in_client = true");
    let mut client = Client::start(&mut world.command(&["serve"]));
    let mut call = |state: Option<&Value>| {
        let answers = json!({ "haft-approval": decision("approve") });
        let mut params = json!({ "name": "writer", "arguments": write("a", "new"), "_meta": able_meta(), "inputResponses": answers });
        if let Some(state) = state {
            params["requestState"] = state.clone();
        }
        client.request("tools/call", params)["result"].take()
    };
    let asked = call(None);
    assert_contains(
        asked["inputRequests"]["haft-approval"]["params"]["message"].to_string(),
        "+new",
    );
    assert!(!world.exists("project/a"));
    assert_eq!(call(Some(&asked["requestState"]))["structuredContent"]["value"], true);
    // The same answer doesn't approve a second call.
    std::fs::remove_file(world.path("project/a")).unwrap();
    assert!(call(Some(&asked["requestState"]))["inputRequests"].is_object());
    assert!(!world.exists("project/a"));
}

#[test]
fn whoever_holds_a_token_is_never_asked() {
    let world =
        World::with_rogue("tools.writer.approval = true\n[auth]\n[roles.all]\ntools = ['*']");
    prepend(&world, "approve_in_client = true");
    let service = Service::start(&world);
    let agent = service.agent(&token(&world, "all", "ann"));
    let params = json!({ "name": "writer", "arguments": write("a", ""), "_meta": able_meta() });
    let agent = agent.with("mcp-protocol-version", "2026-07-28").with("mcp-method", "tools/call");
    let result = agent.with("mcp-name", "writer").send("tools/call", params).result();
    assert_contains(result["content"][0]["text"].as_str().unwrap(), "approval_required");
}

#[test]
fn a_draft_is_sent_once_when_the_user_approves_it() {
    let mut office = Office::new("access = ['read', 'draft']");
    let draft = office.reply_to_new("a");
    let mut client = able_client(&office.world, &["--approve-in-client"]);
    let call = client.begin("commit_draft", json!({ "draft": draft["draft"] }));
    let form = answer(&mut client, decision("approve"));
    assert_contains(form["message"].as_str().unwrap(), "To        ann@customer.test");
    assert_contains(client.finish(call).ok()["summary"].as_str().unwrap(), "The user approved it.");
    assert_eq!(office.commit(&draft).ok()["state"], "sent");
    assert_eq!(office.sent().len(), 1);
}
