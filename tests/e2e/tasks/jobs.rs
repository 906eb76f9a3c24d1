//! Work that goes on after its call has returned: container commands, runs, and a plugin's own.

use serde_json::{Value, json};

use super::{TakesTasks, approve, provide, serve, status_message, tool, with_tools};
use crate::{
    containers::{self, containers},
    support::{Outcome, World, assert_contains, eventually},
    workflows::{await_run, posting, with_workflow},
};

#[test]
fn a_container_command_is_followed_to_its_end_or_killed() {
    let world = containers::world("limits.wait = '1s'");
    let script = |text: &str| json!({ "argv": ["sh", "-c", text] });
    let is_followed = |seen: &Value| status_message(seen).starts_with("Still running");
    let mut client = serve(&world);
    let task = client.task("exec_run", script("until [ -e go ]; do sleep 0.1; done; echo done"));
    client.until(&task, is_followed);
    provide(&world, "go", "");
    let result = client.outcome(&task).ok();
    assert_eq!(result["exit_code"], 0);
    assert_eq!(result["stdout_head"], "done\n");

    let task = client.task("exec_run", script("sleep 600"));
    client.until(&task, is_followed);
    client.cancel(&task);
    assert_contains(status_message(&client.reaches(&task, "cancelled")), "has ended");
    eventually("its container has gone", || containers(&world).is_empty());

    let task = client.task("exec_run", script("sleep 600"));
    client.until(&task, is_followed);
    client.kill();
    let mut client = serve(&world);
    assert_contains(client.outcome(&task).fails("not_found"), "its outcome is unknown");
    eventually("its container has gone", || containers(&world).is_empty());
}

#[test]
fn a_run_is_followed_through_an_approval_and_a_crash_or_cancelled() {
    let web = with_workflow(
        &posting("pay", ""),
        "[plugins.rogue.tools.poster]\napproval = true\n[plugins.research]\nsource = \
         'builtin:research'\ngrants.workflows = { workflows = ['w'], access = ['read', 'start'] }",
    );
    let world = &web.world;
    let is_paused = |seen: &Value| status_message(seen).contains("paused");
    let mut client = serve(world);
    let task = client.task("research_start", json!({ "workflow": "w" }));
    client.until(&task, is_paused);
    client.kill();

    let mut client = serve(world);
    approve(world, world.haft(&["approvals", "--json"]).json()[0]["id"].as_str().unwrap());
    let result = client.outcome(&task).ok();
    assert_eq!(result["state"], "done");
    assert_eq!(result["run"], await_run(world, "done")["run"]);

    let task = client.task("research_start", json!({ "workflow": "w" }));
    client.until(&task, is_paused);
    client.cancel(&task);
    client.reaches(&task, "cancelled");
    await_run(world, "cancelled");
    assert_eq!(web.requests().len(), 1);
}

/// `begin` leaves a job that goes on for as long as `project/state` says so.
fn with_job(follow: &str, more: &str) -> World {
    let job = json!({
        "id": "job", "status": "value", "unfinished": ["going"], "follow": follow,
        "arguments": { "do": "read", "path": "state" }, "cancel": "look",
    });
    let tools = json!([
        tool("begin", &["read"], json!({ "job": job })),
        tool("look", &["read"], Value::Null),
        tool("meddle", &["read", "write"], Value::Null),
    ]);
    let world = with_tools(tools, more);
    provide(&world, "state", "going");
    world
}

fn begin() -> Value {
    let result = json!({ "structuredContent": { "job": "j1", "value": "going" } });
    json!({ "do": "return", "text": result.to_string() })
}

#[test]
fn a_plugin_s_job_ends_with_its_last_look_and_a_failed_cancel_says_so() {
    let world = with_job("look", "");
    let mut client = serve(&world);
    let [cancelled, finished] = [(); 2].map(|()| client.task("begin", begin()));
    // The rogue crashes at a call with only the job's id.
    client.until(&cancelled, |seen| seen["lastUpdatedAt"] != seen["createdAt"]);
    client.cancel(&cancelled);
    assert_contains(status_message(&client.reaches(&cancelled, "cancelled")), "\"j1\" may go on");
    provide(&world, "state", "gone");
    assert_eq!(client.outcome(&finished).ok()["value"], "gone");
}

#[test]
fn a_job_is_not_followed_with_a_tool_that_writes_needs_approval_or_is_hidden() {
    for (follow, more) in [
        ("meddle", ""),
        ("look", "tools.look.approval = true"),
        ("look", "tools.look.hidden = true"),
    ] {
        let world = with_job(follow, more);
        let mut client = serve(&world);
        let answer = client.offer("begin", begin());
        // On a busy machine, even this call may outlast the moment.
        let outcome = match answer["taskId"].as_str() {
            Some(task) => client.outcome(task),
            None => Outcome(answer),
        };
        assert_eq!(outcome.ok(), json!({ "job": "j1", "value": "going" }));
        client.close();
        assert_eq!(world.audit().len(), 1);
    }
}
