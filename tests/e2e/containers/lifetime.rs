//! How commands and containers end.

use serde_json::{Value, json};

use super::{containers, script, sh, world};
use crate::support::{Client, World, assert_contains, eventually};

fn running(world: &World) -> usize {
    containers(world).iter().filter(|state| *state == "running").count()
}

fn within(container: &Value, text: &str) -> Value {
    json!({ "argv": ["sh", "-c", text], "container": container })
}

fn start(client: &mut Client) -> Value {
    client.call("exec_start", json!({})).ok()["id"].clone()
}

#[test]
fn a_timeout_kills_the_command_and_keeps_its_output() {
    let world = world(
        "commands.stuck = { argv = ['sh', '-c', 'trap \"\" TERM; printf begun; sleep 600'], \
         timeout = '3s' }",
    );
    let mut client = world.serve(&[]);
    let result = client.call("exec_stuck", json!({})).ok();
    assert_eq!(
        (&result["timed_out"], &result["exit_code"], &result["stdout_head"]),
        (&json!(true), &Value::Null, &json!("begun"))
    );
    assert_eq!(containers(&world), [""; 0]);
}

#[test]
fn cancelling_kills_the_command_in_either_kind_of_container() {
    let world = world("");
    let mut client = world.serve(&[]);
    for is_started in [false, true] {
        let container = if is_started { start(&mut client) } else { Value::Null };
        let id = client.begin("exec_run", within(&container, "sleep 600"));
        let has_sleeper = || {
            let listed =
                world.run("docker", &["ps", "--no-trunc", "--format", "{{.Names}} {{.Mounts}}"]);
            let ours = listed.lines().find(|line| line.contains(world.root.to_str().unwrap()));
            ours.is_some_and(|line| {
                world.run("docker", &["top", line.split(' ').next().unwrap()]).contains("sleep 600")
            })
        };
        eventually("it runs", has_sleeper);
        client.notify("notifications/cancelled", json!({ "requestId": id }));
        eventually("it has gone", || containers(&world).is_empty());
    }
}

#[test]
fn a_long_command_outlasts_its_call_and_its_plugins_timeout() {
    let world = world("limits.wait = '5s'\n[plugins.exec.limits]\ntimeout = '4s'");
    let mut client = world.serve(&[]);
    let mut result =
        sh(&mut client, "echo first; until [ -e go ]; do sleep 0.1; done; echo second");
    let id = json!({ "id": result["id"] });
    eventually("it has printed", || {
        result = client.call("exec_wait", id.clone()).ok();
        result["stdout_head"] == "first\n"
    });
    assert_eq!((&result["running"], &result["exit_code"]), (&json!(true), &Value::Null));

    world.write("project/go", "");
    eventually("it ends", || client.call("exec_wait", id.clone()).ok()["running"].is_null());
    let result = client.call("exec_wait", id).ok();
    assert_eq!(
        (&result["exit_code"], &result["stdout_head"]),
        (&json!(0), &json!("first\nsecond\n"))
    );

    let id = json!({ "id": sh(&mut client, "sleep 600")["id"] });
    client.call("exec_stop", id.clone()).ok();
    eventually("it is stopped", || client.call("exec_wait", id.clone()).text().contains("Stopped"));
    eventually("both have gone", || containers(&world).is_empty());
}

#[test]
fn haft_call_waits_for_the_whole_command_and_leaves_nothing() {
    let world = world("limits.wait = '100ms'");
    assert_eq!(
        world
            .haft(&["call", "exec_run", &script("sleep 1; echo done").to_string()])
            .exits(0)
            .json()["stdout_head"],
        "done\n"
    );
    assert_eq!(containers(&world), [""; 0]);
}

#[test]
fn a_started_container_keeps_its_files_until_it_is_stopped() {
    let world = world("");
    let mut client = world.serve(&[]);
    let container = start(&mut client);
    client.call("exec_run", within(&container, "echo installed > /tmp/package")).ok();
    let piped = client.call("exec_run", json!({ "argv": ["sh"], "stdin": "cat /tmp/package; pwd; exit 4", "container": container })).ok();
    assert_eq!(
        (&piped["stdout_head"], &piped["exit_code"]),
        (&json!("installed\n/workspace\n"), &json!(4))
    );
    assert_eq!(sh(&mut client, "ls /tmp")["stdout_head"], "");

    client.call("exec_stop", json!({ "id": container })).ok();
    assert_contains(
        client.call("exec_run", within(&container, "true")).fails("not_found"),
        "it was stopped",
    );
    client.call("exec_run", within(&json!("0123"), "true")).fails("not_found");
    eventually("all have gone", || containers(&world).is_empty());
}

#[test]
fn a_started_containers_mounts_are_fixed() {
    let mounts = "mounts = [{ source = 'project', target = '/workspace', writable = true }]";
    let narrow = "[plugins.look]\nsource = 'builtin:exec'\ngrants.box = { container = 'box', \
                  commands = [] }";
    let world = world(&format!(
        "{mounts}\ncommands.change = {{ argv = ['touch', 'changed'], writable = true }}\n{narrow}"
    ));
    let mut client = world.serve(&[]);
    let read_only = start(&mut client);
    let writable = client.call("exec_start", json!({ "writable": true })).ok()["id"].clone();
    client.call("exec_change", json!({ "container": read_only })).fails("conflict");
    client.call("exec_run", within(&writable, "touch changed")).fails("conflict");
    client.call("look_start", json!({ "writable": true })).fails("denied");
    assert!(!world.exists("project/changed"));
    client.call("exec_change", json!({ "container": writable })).ok();
    assert!(world.exists("project/changed"));
    client.close().exits(0);
    assert_eq!(containers(&world), [""; 0]);
}

#[test]
fn a_timeout_or_idleness_destroys_a_started_container_and_says_so() {
    let world = world("limits = { timeout = '8s', idle = '5s' }");
    let mut client = world.serve(&[]);
    let busy = start(&mut client);
    // It runs for longer than the idle limit, and isn't taken for idle.
    let result = client.call("exec_run", within(&busy, "sleep 600")).ok();
    assert_eq!(result["timed_out"], true);
    assert_contains(
        result["summary"].as_str().unwrap(),
        "destroyed because a command in it timed out",
    );
    assert_eq!(containers(&world), [""; 0]);

    let idle = start(&mut client);
    eventually("it has gone", || containers(&world).is_empty());
    assert_contains(
        client.call("exec_run", within(&idle, "true")).fails("not_found"),
        "idle for 5s",
    );
}

#[test]
fn a_hundred_calls_at_once_all_run_and_leave_no_container() {
    let world = world("limits.wait = '10m'");
    let mut client = world.serve(&[]);
    let calls: Vec<_> = (0..100)
        .map(|number| client.begin("exec_run", script(&format!("echo {number}"))))
        .collect();
    for (number, id) in calls.into_iter().enumerate() {
        assert_eq!(client.finish(id).ok()["stdout_head"], format!("{number}\n"));
    }
    eventually("all have gone", || containers(&world).is_empty());
}

#[test]
fn a_restart_removes_a_killed_hafts_containers_and_spares_a_live_ones() {
    let world = world("");
    let mut survivor = world.serve(&[]);
    let mut victim = world.serve(&[]);
    let kept = start(&mut survivor);
    start(&mut victim);
    victim.begin("exec_run", script("sleep 600"));
    eventually("all three run", || running(&world) == 3);
    victim.kill();
    assert_eq!(containers(&world).len(), 3);

    let _restarted = world.serve(&[]);
    eventually("only the survivor's is left", || containers(&world) == ["running"]);
    assert_eq!(
        survivor.call("exec_run", within(&kept, "echo alive")).ok()["stdout_head"],
        "alive\n"
    );
    survivor.close();
}

#[test]
fn another_process_says_that_a_started_container_is_not_its_own() {
    let world = world("");
    let mut one = world.serve(&[]);
    let mut arguments = script("true");
    arguments["container"] = start(&mut one);
    assert_contains(
        world.serve(&[]).call("exec_run", arguments.clone()).fails("not_found"),
        "belongs to another replica",
    );
    one.call("exec_run", arguments).ok();
    one.close();
}
