//! What calls share: seats, turns and memory.

use std::{io::Write, net::TcpListener, thread::sleep, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    support::{Client, World, assert_contains, eventually},
    team::{held, prepend, write},
};

/// Long enough for a call that wrongly didn't wait to have left its mark.
const A_WHILE: Duration = Duration::from_millis(700);

fn signal(client: &Client, signal: Signal) {
    kill_process(Pid::from_raw(client.pid() as i32).unwrap(), signal).unwrap();
}

fn hog(mebibytes: u32, then: Value) -> Value {
    json!({ "do": "all", "acts": [{ "do": "hog", "times": mebibytes }, then] })
}

#[test]
fn a_reload_keeps_a_tool_s_queue_and_can_change_its_size() {
    let world = World::with_rogue("limits = { concurrency = 1, timeout = '2m' }");
    let mut client = world.serve(&[]);
    let reload = |client: &mut Client, config: String| {
        world.write("haft.toml", config);
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
    };
    let mut calls = vec![client.begin_and_await_progress("writer", held("a"))];
    for name in ["b", "c"] {
        reload(&mut client, world.read("haft.toml") + "\n# Saved again.");
        calls.push(client.begin("writer", held(name)));
    }
    sleep(A_WHILE);
    assert!(!world.exists("project/b") && !world.exists("project/c"));

    reload(&mut client, world.read("haft.toml").replace("concurrency = 1", "concurrency = 2"));
    eventually("a second one runs", || world.exists("project/b"));
    assert!(!world.exists("project/c"));
    world.write("project/a.go", "").write("project/b.go", "").write("project/c.go", "");
    for call in calls {
        client.finish(call).ok();
    }
}

#[test]
fn calls_wait_for_memory_and_small_ones_go_on() {
    let world = World::with_rogue(
        "limits.timeout = '2m'\ntools.bare.limits.timeout = '2s'\ntools.reader.limits.memory = '1GiB'",
    );
    prepend(&world, "memory = '256MiB'");
    let mut client = world.serve(&[]);
    let first = client.begin_and_await_progress("writer", hog(200, held("first")));
    let others: Vec<_> =
        (0..4).map(|n| client.begin("writer", hog(200, write(&n.to_string(), "")))).collect();
    let impatient = client.call("bare", json!({ "do": "hog", "times": 200 }));
    assert_contains(impatient.fails("unavailable"), "other calls hold the 256MiB");
    assert!((0..4).all(|n| !world.exists(&format!("project/{n}"))));
    client.call("dropper", write("first.go", "")).ok();
    for call in others.into_iter().chain([first]) {
        client.finish(call).ok();
    }
    let too_large = client.call("reader", json!({ "do": "hog", "times": 300 }));
    assert_contains(too_large.fails("out_of_memory"), "raise `memory`");
}

#[test]
fn a_suspended_call_does_not_write_over_its_successor() {
    let mounted = "{ dir = 'project', access = ['read', 'write'], mount = '/data' }";
    let world = World::with_config(&format!(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\nlimits.timeout = '2m'\ngrants.workspace \
         = {mounted}\ntools.writer.serialize = 'file'"
    ));
    world.write("project/handle", "").write("project/mount", "");
    let mut first = world.serve(&[]);
    let late_writes = [
        ("handle", write("handle", "late")),
        ("mount", json!({ "do": "wasi", "name": "write", "path": "/data/mount" })),
    ];
    let suspended = late_writes.map(|(file, late)| {
        let acts = json!([held(&format!("{file}-began")), late]);
        first.begin_and_await_progress("writer", json!({ "do": "all", "file": file, "acts": acts }))
    });
    // A process that is stopped while it writes the state would hold SQLite's lock.
    let state = rusqlite::Connection::open(world.path("state/haft.db")).unwrap();
    state.execute_batch("PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE").unwrap();
    signal(&first, Signal::STOP);
    sleep(Duration::from_millis(100));
    drop(state);

    let mut second = world.serve(&[]);
    for file in ["handle", "mount"] {
        let arguments = json!({ "do": "write", "file": file, "path": file, "text": "successor" });
        second.call("writer", arguments).ok();
        world.write(&format!("project/{file}-began.go"), "");
    }
    signal(&first, Signal::CONT);
    for call in suspended {
        let message = first.finish(call).fails("cancelled");
        assert!(
            message.contains("lost its turn") && message.contains("already written"),
            "{message}"
        );
    }
    assert_eq!([world.read("project/handle"), world.read("project/mount")], ["successor"; 2]);
}

#[test]
fn a_cancelled_call_keeps_its_turn_until_its_write_has_ended() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::with_rogue(&format!(
        "tools.poster.serialize = true\ngrants.web = {{ http = 'http://{}', methods = ['GET', \
         'POST'] }}",
        server.local_addr().unwrap()
    ));
    let mut client = world.serve(&[]);
    let post = json!({ "do": "http", "method": "POST", "url": "/" });
    let first = client.begin("poster", post);
    let (mut request, _) = server.accept().unwrap();
    client.notify("notifications/cancelled", json!({ "requestId": first }));
    eventually("it is recorded", || world.audit().iter().any(|it| it["writes"] == "unanswered"));

    let second = client.begin("poster", json!({ "do": "remember" }));
    sleep(A_WHILE);
    assert_eq!(world.audit().iter().filter(|record| record["kind"] == "intent").count(), 1);
    request.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    client.finish(second).ok();
}

#[test]
fn a_waiting_call_does_not_run_under_a_grant_that_was_revoked() {
    let world = World::with_rogue("limits = { concurrency = 1, timeout = '2m' }");
    let mut client = world.serve(&[]);
    let running = client.begin_and_await_progress("writer", held("a"));
    let waiting = client.begin("writer", write("late.txt", ""));
    world.write("haft.toml", world.read("haft.toml").replace(r#", "write""#, ""));
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    world.write("project/a.go", "");
    client.finish(running).ok();
    assert_contains(client.finish(waiting).fails("unavailable"), "changed while the call waited");
    assert!(!world.exists("project/late.txt"));
}

#[test]
fn a_waiting_call_does_not_run_without_a_deny_that_another_grant_has_gained() {
    const FILES: &str =
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'";
    const EXEC: &str = "[plugins.exec]\nsource = 'builtin:exec'
        grants.box = { container = 'box', programs = ['sh'] }
        [containers.box]\nimage = 'haft-test:python'
        [[containers.box.mounts]]\nsource = 'project'\ntarget = '/workspace'";
    for (other, added, expected) in [
        (FILES, "grants.workspace.deny = ['late.txt']", "unavailable"),
        (FILES, "grants.workspace.read_only = ['late.txt']", "unavailable"),
        (EXEC, "deny = ['late.txt']", "unavailable"),
        (FILES, "grants.workspace.allow = ['.env']", "ok"),
    ] {
        let world = World::with_rogue(&format!(
            "limits = {{ concurrency = 1, timeout = '2m' }}
            grants.workspace = {{ dir = 'project', access = ['read', 'write'] }}\n{other}"
        ));
        let mut client = world.serve(&[]);
        let running = client.begin_and_await_progress("writer", held("a"));
        let waiting = client.begin("writer", write("late.txt", ""));
        world.write("haft.toml", world.read("haft.toml") + "\n" + added);
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
        world.write("project/a.go", "");
        client.finish(running).ok();
        assert_eq!(client.finish(waiting).code(), expected, "{added}");
        assert_eq!(world.exists("project/late.txt"), expected == "ok");
    }
}
