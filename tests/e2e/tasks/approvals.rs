//! Calls that wait for a person.

use serde_json::json;

use super::{TakesTasks, WithForms, approve, provide, serve, status_message, world};
use crate::{
    plugins::servers::Web,
    support::{Outcome, World, assert_contains, eventually},
    team::{prepend, write},
};

fn guarded() -> World {
    world("tools.writer.approval = true")
}

#[test]
fn an_approved_call_runs_by_itself_and_once() {
    let world = guarded();
    let mut client = serve(&world);
    let created = client.offer("writer", write("a", "one"));
    let task = created["taskId"].as_str().unwrap();
    let approval = client.approval(task);
    assert_contains(status_message(&created), &format!("haft approve {approval}"));
    assert_eq!(client.task("writer", write("a", "one")), task);
    assert!(!world.exists("project/a"));

    approve(&world, &approval);
    eventually("it has run, with nobody polling", || world.exists("project/a"));
    let outcome = client.outcome(task);
    outcome.ok();
    assert_eq!(outcome.0["_meta"]["haft/writes"], "done");
    assert_eq!(world.read("project/a"), "one");
    client.close();
    assert_eq!(world.haft(&["trace", outcome.trace(), "--json"]).json()[1]["approval"], approval);
}

#[test]
fn a_call_that_is_rejected_expires_or_is_cancelled_never_runs() {
    let world = guarded();
    let mut client = serve(&world);
    let [rejected, cancelled, expired] =
        ["a", "b", "c"].map(|path| client.task("writer", write(path, "")));

    world.haft(&["reject", &client.approval(&rejected), "--reason", "Not today."]).exits(0);
    assert_contains(client.outcome(&rejected).fails("denied"), "rejected this call: Not today.");

    let approval = client.approval(&cancelled);
    client.cancel(&cancelled);
    let late = world.haft(&["approve", &approval, "--yes"]).exits(1);
    assert_contains(late.stderr, "its caller cancelled the task");
    client.reaches(&cancelled, "cancelled");

    world.sql("UPDATE approvals SET expires_at = 1 WHERE state = 'pending'");
    assert_contains(client.outcome(&expired).fails("denied"), "has expired");
    assert_eq!(world.path("project").read_dir().unwrap().count(), 0);
}

#[test]
fn a_role_that_has_lost_the_tool_does_not_get_its_approved_call() {
    let world = world("tools.writer.approval = true\n[roles.r]\ntools = ['rogue.writer']");
    let as_role = || crate::support::Client::start(&mut world.command(&["serve", "--role", "r"]));
    let mut client = as_role();
    let task = client.task("writer", write("a", ""));
    let approval = client.approval(&task);
    client.close();
    approve(&world, &approval);
    world.write("haft.toml", world.read("haft.toml").replace("rogue.writer", "rogue.reader"));
    assert_contains(as_role().outcome(&task).fails("denied"), "has no tool `writer`");
    assert!(!world.exists("project/a"));
}

#[test]
fn a_task_whose_rehearsal_takes_long_asks_the_user_in_the_client() {
    let world = world("tools.slow_writer.approval = true");
    prepend(&world, "approve_in_client = true");
    let mut client = WithForms(serve(&world));
    let acts = json!([{ "do": "await_file", "path": "go" }, write("a", "one")]);
    let task = client.task("slow_writer", json!({ "do": "all", "acts": acts }));
    provide(&world, "go", "");
    let key = format!("haft-approval-{}", client.approval(&task));
    let asked = client.reaches(&task, "input_required");
    assert_contains(asked["inputRequests"][&key]["params"]["message"].as_str().unwrap(), "one");
    client.answer(&task, &key, json!({ "action": "accept", "content": { "decision": "approve" } }));
    client.outcome(&task).ok();
    assert_eq!(world.read("project/a"), "one");
}

#[test]
fn a_client_that_may_not_approve_cannot_do_so_through_its_task() {
    let world = guarded();
    prepend(&world, "approve_in_client = false");
    let mut client = WithForms(serve(&world));
    let task = client.task("writer", write("a", ""));
    let approval = client.approval(&task);
    let answers = json!({ format!("haft-approval-{approval}"): { "action": "accept" } });
    let refused = client.ask("tasks/update", json!({ "taskId": task, "inputResponses": answers }));
    assert_contains(
        refused["error"]["message"].as_str().unwrap(),
        "can't be approved in the client",
    );
    assert_eq!(world.haft(&["approvals", "--json"]).json()[0]["id"], approval);
    assert_eq!(client.look(&task)["status"], "working");
}

#[test]
fn a_request_that_the_flow_guard_holds_goes_out_once_it_is_approved() {
    let web = Web::start();
    let world = web.configure(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.workspace.dir = 'project'\n\
         grants.web = { http = '*', networks = ['loopback'], public = true }",
    );
    world.write("project/secret", "the plan");
    let mut client = serve(world);
    Outcome(client.offer("reader", json!({ "do": "read", "path": "secret" }))).ok();
    let task = client
        .task("browser", json!({ "do": "http", "method": "GET", "url": web.expand("$one/echo") }));
    assert!(web.requests().is_empty());
    approve(world, &client.approval(&task));
    client.outcome(&task).ok();
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn another_server_s_tool_waits_for_its_approval_as_a_task() {
    let world = crate::servers::everything("tools.echo.approval = true");
    let mut client = serve(&world);
    let task = client.task("echo", json!({ "message": "later" }));
    approve(&world, &client.approval(&task));
    assert_eq!(client.outcome(&task).text(), "Echo: later");
    assert_eq!(Outcome(client.offer("get-sum", json!({ "a": 1, "b": 2 }))).code(), "ok");
}

#[test]
fn a_script_goes_on_after_an_approval_only_if_it_had_written_nothing() {
    let script = "[plugins.script]\nsource = 'builtin:script'\ngrants.tools.tools = ['*']";
    let world = world(&format!("tools.writer.approval = true\n{script}"));
    let mut client = serve(&world);
    let held = |path| format!("await tools.writer({}); return 'done'", write(path, ""));
    let task = client.task("script_run", json!({ "code": held("a") }));
    approve(&world, &client.approval(&task));
    assert_eq!(client.outcome(&task).ok()["value"], "done");

    let wait = "await new Promise(done => setTimeout(done, 1000));";
    let code = format!("{wait} await tools.slow_writer({}); {}", write("b", ""), held("c"));
    let task = client.task("script_run", json!({ "code": code }));
    assert_contains(client.outcome(&task).fails("approval_required"), "slow_writer (`b`)");
    assert!(!world.exists("project/c"));
}
