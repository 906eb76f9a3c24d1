//! Starting, stopping, and servers that misbehave.

use std::process::Command;

use serde_json::{Value, json};

use super::{status, text, wayward};
use crate::support::{Client, Ran, assert_contains, eventually};

const TRUSTED: &str = "untrusted = false";

/// One that has ended may stay as a zombie, where nothing reaps orphans.
fn is_running(pid: &Value) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    listed.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn it_gets_only_the_variables_that_its_table_names() {
    let world = wayward("", "");
    let server =
        "unconfined = true\nenv.MODE = 'plain'\nenv.TOKEN = { env = 'OWN', prefix = 'Bot ' }";
    world.write("haft.toml", world.read("haft.toml").replace("unconfined = true", server));
    let mut command = world.command(&["serve"]);
    let mut client = Client::start(command.env("OWN", "abc").env("OTHER", "def")).initialized();
    let env = status(&mut client)["env"].take();
    assert_eq!(env, json!({ "HOME": world.path("home"), "MODE": "plain", "TOKEN": "Bot abc" }));
}

#[test]
fn it_stops_when_idle_and_starts_again_at_the_next_use() {
    let world = wayward(&format!("{TRUSTED}\nidle = '1s'"), "");
    let mut client = world.serve(&[]);
    let first = status(&mut client);
    eventually("it stops", || !is_running(&first["pid"]));
    assert_ne!(status(&mut client)["started"], first["started"]);
}

#[test]
fn a_crash_a_flood_or_a_stuck_process_costs_one_call() {
    let world = wayward(TRUSTED, "tools.spin.limits.timeout = '1s'\nlimits.timeout = '100s'");
    let mut client = world.serve(&[]);
    let notification =
        r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":1}}"#;
    for (tool, flood, code, said) in [
        ("crash", "", "unavailable", "the wayward server's last words"),
        ("flood", "no line break", "unavailable", "more than 16MiB"),
        ("flood", "garbage\n", "unavailable", "flooding"),
        ("flood", &format!("{notification}\n"), "unavailable", "flooding"),
        ("spin", "", "timeout", "may have taken effect"),
    ] {
        let before = status(&mut client);
        assert_contains(client.call(tool, json!({ "text": flood })).fails(code), said);
        assert_eq!(text(&mut client, "echo", json!({ "text": "again" })), "again");
        eventually("the old process ends", || !is_running(&before["pid"]));
    }
}

#[test]
fn garbage_or_one_request_that_hangs_does_not_cost_the_process() {
    let world = wayward(TRUSTED, "");
    let mut client = world.serve(&[]);
    let before = status(&mut client);
    assert_eq!(text(&mut client, "garble", json!({})), "after the garbage");
    let call = client.begin_and_await_progress("hang", json!({}));
    assert_eq!(text(&mut client, "echo", json!({ "text": "meanwhile" })), "meanwhile");
    client.notify("notifications/cancelled", json!({ "requestId": call }));
    eventually("the server hears of it", || status(&mut client)["cancelled"] == 1);
    assert_eq!(status(&mut client)["started"], before["started"]);
}

#[test]
fn no_process_outlives_haft_however_it_ends() {
    let world = wayward(&format!("{TRUSTED}\nenv.WAYWARD = 'stubborn'"), "");
    for is_killed in [false, true] {
        let mut client = world.serve(&[]);
        let child = text(&mut client, "fork", json!({})).parse().unwrap();
        let pids = [status(&mut client)["pid"].take(), child];
        assert!(pids.iter().all(is_running));
        match is_killed {
            true => drop(client.kill()),
            false => drop(client.close().exits(0)),
        }
        eventually("they end", || !pids.iter().any(is_running));
    }
}

#[test]
fn callers_share_a_process_only_if_the_table_says_so() {
    for is_shared in [false, true] {
        let world = wayward(
            &format!("{TRUSTED}\nshared = {is_shared}"),
            "[auth]\n[roles.all]\ntools = ['*']",
        );
        let (port, _haft) = crate::plugins::servers::on_free_port(|port| {
            world.command(&["serve", "--http", &port.to_string()])
        });
        // A second Haft is the client.
        let started = |subject: &str| {
            let token =
                world.haft(&["token", "--role", "all", "--subject", subject]).exits(0).stdout;
            let server = format!(
                "url = 'http://127.0.0.1:{port}/mcp'\nheaders.Authorization = {{ env = 'KEY', prefix = 'Bearer ' }}"
            );
            let outer = crate::support::World::with_config(&super::config(
                &server,
                "grants.server = { server = 's', tools = ['status'] }",
            ));
            let run =
                |args| Ran::from(outer.command(args).env("KEY", token.trim()).output().unwrap());
            run(&["update", "--yes"]).exits(0);
            run(&["call", "status"]).exits(0).json()["started"].take()
        };
        let [ann, again, bob] = ["ann", "ann", "bob"].map(started);
        assert!(ann.is_string() && ann == again);
        assert_eq!(ann == bob, is_shared);
    }
}
