//! Calls that take long.

use serde_json::{Value, json};

use super::{
    TakesTasks, WithForms, provide, reading, serve, status_message, tool, with_tools, world,
};
use crate::{
    support::{Client, Outcome, World, assert_contains, eventually},
    team::held,
};

#[test]
fn a_long_call_becomes_a_task_with_the_result_and_the_record_of_a_call() {
    let world = world("");
    let mut client = serve(&world);
    let task = client.task("slow_reader", reading("news"));
    let working = client.look(&task);
    assert_eq!(working["status"], "working");
    assert_eq!(working["ttlMs"], 2 * 86_400_000);

    provide(&world, "news", "good");
    let outcome = client.outcome(&task);
    assert_eq!(outcome.ok()["value"][1], "good");
    assert_eq!(client.outcome(&task).0, outcome.0);
    client.close();
    let records = world.audit();
    assert_eq!(records.len(), 1, "{records:?}");
    assert_eq!(records[0]["trace"], outcome.trace());
}

#[test]
fn a_tool_that_is_not_long_and_a_client_without_the_extension_get_no_task() {
    let world = world("");
    let nap = json!({ "do": "sleep", "times": 1200 });
    let mut client = serve(&world);
    assert_eq!(Outcome(client.offer("reader", nap.clone())).ok()["value"], "awake");
    let plain =
        json!({ "name": "slow_reader", "arguments": nap, "_meta": Client::stateless_meta() });
    assert_eq!(
        Outcome(client.request("tools/call", plain)["result"].take()).ok()["value"],
        "awake"
    );
    assert_eq!(world.serve(&[]).call("slow_reader", nap).ok()["value"], "awake");
    assert_no_task_is_kept(&world);
}

#[test]
fn a_quick_call_of_a_long_tool_is_answered_at_once_and_leaves_no_task() {
    let world = world("");
    provide(&world, "news", "good");
    let mut client = serve(&world);
    let mut answer = Value::Null;
    // On a busy machine, even this call may outlast the moment.
    eventually("one is quick", || {
        answer = client.offer("slow_reader", reading("news"));
        let Some(task) = answer["taskId"].as_str() else { return true };
        client.outcome(task).ok();
        world.sql("DELETE FROM tasks");
        false
    });
    assert_eq!(Outcome(answer).ok()["value"][1], "good");
    assert_no_task_is_kept(&world);
}

fn assert_no_task_is_kept(world: &World) {
    world.sql("CREATE TEMP TABLE t (n CHECK (n = 0)); INSERT INTO t SELECT COUNT(*) FROM tasks");
}

#[test]
fn a_cancelled_call_is_stopped_and_says_what_it_had_written() {
    let world = world("");
    let mut client = serve(&world);
    let task = client.task("slow_writer", held("begun"));
    eventually("it has written", || world.exists("project/begun"));
    client.cancel(&task);
    let cancelled = client.reaches(&task, "cancelled");
    assert_contains(status_message(&cancelled), "It had already written");
    client.cancel(&task);
    assert_eq!(client.look(&task), cancelled);
}

#[test]
fn the_caller_gets_the_marks_of_a_result_when_it_reads_it() {
    let world = world("");
    let marks = || world.haft(&["flow"]).exits(0).stdout;
    let mut client = serve(&world);
    let task = client.task("slow_reader", reading("secret"));
    provide(&world, "secret", "the plan");
    assert_eq!(client.outcome(&task).0["_meta"]["haft/marks"], json!(["private"]));
    world.haft(&["flow", "reset"]).exits(0);
    assert!(!marks().contains("project"), "{}", marks());
    client.look(&task);
    assert_contains(marks(), "project");
}

#[test]
fn a_question_that_comes_late_is_asked_in_the_task_under_a_key_of_its_own() {
    let mut asker = tool("asker", &["read"], json!({}));
    asker["uses"].as_array_mut().unwrap().push(json!({ "slot": "client", "rights": ["elicit"] }));
    let world = with_tools(json!([asker]), "grants.client.client = ['elicit']");
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
    let params = json!({ "message": "Who?", "requestedSchema": schema });
    let question = json!({ "method": "elicitation/create", "params": params });
    let ask = |key: &str| json!({ "do": "ask", "questions": { key: question } });
    let acts = json!([{ "do": "await_file", "path": "go" }, ask("first"), ask("second")]);

    let mut client = WithForms(serve(&world));
    let task = client.task("asker", json!({ "do": "all", "acts": acts }));
    provide(&world, "go", "");
    let named = |name| json!({ "action": "accept", "content": { "name": name } });
    let mut keys: Vec<String> = Vec::new();
    for name in ["Ann", "Bob"] {
        let asked = client.reaches(&task, "input_required");
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        assert_eq!(client.0.ask("tasks/get", json!({ "taskId": task }))["error"]["code"], -32021);
        // Neither an earlier key nor the plugin's own is open.
        for closed in keys.iter().map(String::as_str).chain(["first", "second"]) {
            client.answer(&task, closed, named("Eve"));
        }
        client.answer(&task, key, named(name));
        keys.push(key.clone());
        // Each question can wait through a restart.
        client.0.close();
        client = WithForms(serve(&world));
    }
    let answers = client.outcome(&task).ok()["value"].take();
    assert_eq!(answers[1]["first"], named("Ann"));
    assert_eq!(answers[2]["second"], named("Bob"));
}

#[test]
fn a_caller_at_its_limit_is_answered_as_if_it_had_no_extension() {
    let world = world("");
    let mut client = serve(&world);
    let first = client.task("slow_reader", reading("never"));
    world.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
         INSERT INTO tasks SELECT i, realm, owner, issuer, subject, role, scope, 'input', '', 0, 0,
            0, created_at, updated_at, expires_at, 0, '' FROM tasks, n",
    );
    let nap = json!({ "do": "sleep", "times": 1200 });
    assert_eq!(Outcome(client.offer("slow_reader", nap)).ok()["value"], "awake");
    client.cancel(&first);
    client.reaches(&first, "cancelled");
    client.task("slow_reader", reading("never"));
}

#[test]
fn an_expired_task_is_unknown_and_is_pruned() {
    let world = world("");
    let mut client = serve(&world);
    let task = client.task("slow_reader", reading("go"));
    provide(&world, "go", "");
    client.outcome(&task).ok();
    world.sql("UPDATE tasks SET expires_at = 1");
    for id in [&task, "", "a\0b"] {
        let error = client.ask("tasks/get", json!({ "taskId": id }))["error"].take();
        assert_eq!(error["code"], -32602);
        assert_contains(error["message"].as_str().unwrap(), "A task is kept for 2d");
    }
    world.haft(&["call", "reader", &reading("go").to_string()]).exits(0);
    assert_no_task_is_kept(&world);
}

#[test]
fn a_bad_declaration_is_refused_at_load() {
    let job = |follow: &str, arguments: Value| json!({ "job": { "id": "id", "status": "state", "unfinished": [1], "follow": follow, "arguments": arguments } });
    for (task, reason) in [
        (json!("yes"), "is not valid"),
        (json!({ "job": { "id": "id" } }), "missing field `status`"),
        (job("files.write_file", json!({})), "not one of the plugin's tools"),
        (job("t", json!({ "x": "x".repeat(5000) })), "more than 4KiB"),
    ] {
        let checked = with_tools(json!([tool("t", &["read"], task)]), "").haft(&["check"]);
        assert_ne!(checked.code, 0);
        assert_contains(checked.stdout + &checked.stderr, reason);
    }
}
