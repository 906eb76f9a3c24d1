//! A run has its starter's rights and no more, whatever plugin starts it.

use serde_json::{Value, json};

use super::{paths, posting, run, waiting, with_workflow};
use crate::{
    plugins::servers::Web,
    support::{Client, Outcome, assert_contains, eventually},
    team::{service::Service, token},
};

const ROLES: &str = "
[roles.all]
tools = ['*']
[roles.narrow]
tools = ['rogue.*er', 'research.*', 'expr.*']
arguments.'rogue.writer'.path = { under = ['own'] }
[roles.reading]
tools = ['rogue.starter', 'rogue.reader']
[plugins.research]
source = 'builtin:research'
prefix = ''
grants.workflows = { workflows = ['w'], access = ['start'], tools = ['*'] }
[workflows.other]
source = 'w.toml'
";

/// `grant` goes on in the rogue's own.
fn office(steps: &str, grant: &str) -> Web {
    with_workflow(
        steps,
        &format!(
            "{ROLES}[plugins.rogue.grants.runs]\nworkflows = ['w']\naccess = ['start']\n{grant}"
        ),
    )
}

fn start(client: &mut Client, request: Value) -> Outcome {
    client.call("starter", json!({ "do": "start_run", "with": request }))
}

fn plan(tool: &str, args: Value) -> Value {
    json!({ "plan": { "steps": { "a": { "tool": tool, "args": args } } } })
}

#[test]
fn a_grant_bounds_which_workflows_and_plans_start() {
    let web = office(&posting("a", ""), "");
    let mut client = web.world.serve(&[]);
    start(&mut client, json!({ "workflow": "other" })).fails("not_found");
    assert_contains(
        start(&mut client, plan("rogue.bare", json!({}))).fails("denied"),
        "takes no plans",
    );
    client
        .call("watcher", json!({ "do": "start_run", "with": { "workflow": "w" } }))
        .fails("denied");
    let mut reading = web.world.serve(&["--role", "reading"]);
    assert_contains(
        start(&mut reading, json!({ "workflow": "w" })).fails("invalid_arguments"),
        "no tool `rogue.poster`",
    );
    assert_contains(
        web.world.haft(&["run", "w", "--role", "reading"]).exits(2).stderr,
        "rogue.poster",
    );
    assert!(paths(&web).is_empty());
    run(&web.world, "w", json!({})).exits(0);
}

#[test]
fn a_plan_gains_no_right_and_starts_no_run() {
    let web = office(&posting("a", ""), "tools = ['rogue.bare', 'rogue.writer', 'rogue.starter']");
    let mut client = web.world.serve(&["--role", "narrow"]);
    start(&mut client, plan("rogue.poster", json!({}))).fails("denied");
    for tool in ["rogue.bare", "rogue.starter"] {
        assert_contains(
            start(&mut client, plan(tool, json!({}))).fails("invalid_arguments"),
            "has no tool",
        );
    }
    let mut renamed = plan("rogue.writer", json!({}));
    renamed["plan"]["plugins"] = json!({ "rogue": "research" });
    start(&mut client, renamed).fails("invalid_arguments");

    web.world.write("project/own/.keep", "");
    for (path, state) in [("own/a", "done"), ("b", "failed")] {
        let started = client
            .call("start", plan("rogue.writer", json!({ "do": "write", "path": path, "text": "" })))
            .ok();
        let ended = client.call("get_result", json!({ "run": started["run"], "wait": 25 })).ok();
        assert_eq!(
            (&ended["state"], web.world.exists(&format!("project/{path}"))),
            (&json!(state), state == "done")
        );
    }
}

#[test]
fn a_run_is_its_starter_s_alone_and_each_caller_has_only_so_many() {
    let web = office(&waiting("a", "rogue.reader", ""), "[auth]");
    let service = Service::start(&web.world);
    let [ann, bob] = ["ann", "bob"].map(|name| service.agent(&token(&web.world, "all", name)));
    let started: Vec<_> =
        (0..20).map(|_| ann.call("start", json!({ "workflow": "w" })).ok()).collect();
    // More than would open the tool's breaker.
    for _ in 0..6 {
        assert_contains(ann.call("start", json!({ "workflow": "w" })).fails("denied"), "20 runs");
    }
    bob.call("start", json!({ "workflow": "w" })).ok();

    let run = &started[0]["run"];
    for act in ["see_run", "cancel_run"] {
        bob.call("starter", json!({ "do": act, "run": run })).fails("not_found");
    }
    bob.call("get_evidence", json!({ "run": run, "step": "a" })).fails("not_found");
    web.world.write("project/go", "");
    assert_eq!(
        ann.call("get_result", json!({ "run": run, "wait": 25 })).ok()["result"]["value"],
        "there"
    );
    let calls = || web.world.haft(&["trace", run.as_str().unwrap(), "--json"]);
    eventually("its call is in the log", || calls().code == 0);
    assert_eq!(calls().json()[0]["caller"]["subject"], "ann");
}

#[test]
fn no_tool_can_change_a_workflow_s_file() {
    let web =
        with_workflow("steps.a.expr = '1'", "[workflows.inner]\nsource = 'project/inner.toml'");
    web.world.write("project/inner.toml", "steps.a.expr = '1'");
    web.world
        .serve(&[])
        .call("writer", json!({ "do": "write", "path": "inner.toml", "text": "" }))
        .fails("denied");
}
