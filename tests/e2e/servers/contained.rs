//! Servers in containers, with the packages that `haft check` installs.

use serde_json::json;

use super::{EVERYTHING, config, pinned, profile, status, text};
use crate::{
    containers::{containers, require_engine},
    flow::held,
    plugins::servers::Web,
    support::{World, assert_contains, eventually, in_repository},
};

/// The wayward server, with `project` at /workspace. `server` and `mount` go on in their tables.
fn boxed(world: &World, server: &str, mount: &str) {
    require_engine();
    world.write(
        "code/wayward.mjs",
        std::fs::read(in_repository("tests/servers/wayward.mjs")).unwrap(),
    );
    let profile = format!(
        "[containers.box]\nimage = 'haft-test:node'\nnetwork = 'host'\ncache = '/data'\nmounts = [
            {{ source = 'project', target = '/workspace' {mount} }}, {{ source = 'code', target = '/code' }}]"
    );
    let server = format!(
        "command = ['node', '/code/wayward.mjs']\ncontainer = 'box'\nuntrusted = false\n{server}"
    );
    world.write_config("haft.toml", &config(&server, &profile));
    world.haft(&["update", "--yes"]).exits(0);
}

#[test]
fn it_reads_its_mounts_and_neither_their_secrets_nor_anything_else() {
    let world = World::new();
    world
        .write("project/a.txt", "open")
        .write("project/.env", "KEY=1")
        .write("outside.txt", "closed");
    world.link("project/link", world.path("outside.txt"));
    boxed(&world, "env.MODE = 'plain'", "");
    let mut client = world.serve(&[]);
    let path = |path: &str| json!({ "path": path, "text": "new" });
    assert_eq!(text(&mut client, "read", path("a.txt")), "open");
    assert_eq!(text(&mut client, "read", path(".env")), "");
    for outside in [world.path("outside.txt").to_str().unwrap(), "../outside.txt", "link"] {
        assert_contains(client.call("read", path(outside)).fails("failed"), "ENOENT");
    }
    assert_contains(client.call("write", path("a.txt")).fails("failed"), "EROFS");
    let env = status(&mut client)["env"].take();
    assert!(env["MODE"] == "plain" && env.get("HAFT_STATE").is_none(), "{env}");

    text(&mut client, "write", path("/data/kept"));
    world.write("project/.env.local", "KEY=2");
    assert_eq!(text(&mut client, "read", path(".env.local")), "");
    assert_eq!(text(&mut client, "read", path("/data/kept")), "new");
    world.write("haft.toml", world.read("haft.toml") + "\n[roles.other]\ntools = ['*']");
    world.serve(&["--role", "other"]).call("read", path("/data/kept")).fails("failed");
}

#[test]
fn its_changes_reach_the_project_with_each_call_and_only_past_the_guard() {
    let world = World::new();
    boxed(&world, "", ", writable = true");
    let mut client = world.serve(&[]);
    text(&mut client, "write", json!({ "path": "a.txt", "text": "written" }));
    assert_eq!(world.read("project/a.txt"), "written");
    world.write("project/a.txt", "edited since");
    assert_eq!(text(&mut client, "read", json!({ "path": "a.txt" })), "edited since");
    let planted = client.call("write", json!({ "path": ".envrc", "text": "evil" }));
    assert_contains(planted.fails("failed"), "Dropped the changes to `.envrc`");
    assert!(!world.exists("project/.envrc"));
}

#[test]
fn it_shares_an_open_file_with_the_project() {
    let world = World::new();
    boxed(&world, "", ", writable = true");
    let mut client = world.serve(&[]);
    let line = |text: &str| json!({ "path": "log", "text": text });
    text(&mut client, "append", line("a"));
    let mut log = std::fs::OpenOptions::new().append(true).open(world.path("project/log")).unwrap();
    std::io::Write::write_all(&mut log, b"b").unwrap();
    assert_eq!(text(&mut client, "reread", json!({})), "ab");
    text(&mut client, "append", line("c"));
    assert_eq!(world.read("project/log"), "abc");
}

#[test]
fn it_costs_a_database_that_another_program_has_open_no_commit() {
    let world = World::new();
    boxed(&world, "", ", writable = true");
    let open = || rusqlite::Connection::open(world.path("project/app.db")).unwrap();
    let app = open();
    app.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        .unwrap();
    let mut client = world.serve(&[]);
    let mut sql = |text: &str| client.call("sql", json!({ "path": "app.db", "text": text }));
    assert_contains(
        sql("INSERT INTO t VALUES (100)").fails("failed"),
        "another program has them in use",
    );
    app.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    assert_contains(sql("SELECT sum(n) FROM t").text(), "[(3,)]");
    app.execute_batch("INSERT INTO t VALUES (4)").unwrap();
    app.close().unwrap();
    assert_eq!(sql("INSERT INTO t VALUES (8)").code(), "ok");
    assert_eq!(open().query_row("SELECT sum(n) FROM t", [], |row| row.get(0)), Ok(15));
}

#[test]
fn it_reaches_only_its_hosts_and_a_refusal_names_the_line_to_add() {
    let web = Web::start();
    let [one, two] = ["one", "two"].map(|name| &web.ports[name]);
    boxed(&web.world, &format!("hosts = ['localhost:{one}']"), "");
    let mut client = web.world.serve(&[]);
    let mut fetch = |url: &str| client.call("fetch", json!({ "url": url }));
    for host in ["localhost", "127.0.0.1"] {
        assert_eq!(fetch(&format!("http://{host}:{one}/echo")).code(), "ok");
        assert_contains(
            fetch(&format!("http://{host}:{two}/echo")).fails("failed"),
            "ECONNREFUSED",
        );
    }
    assert_eq!(web.requests().len(), 2);
    // The relay takes this one itself, so it never leaves the container.
    let refused = fetch("https://api.tracker.test/");
    let line = format!(r#"[servers.s] needs: hosts = ["localhost:{one}", "api.tracker.test"]"#);
    assert_contains(refused.fails("failed"), &line);
    client.close();
    assert_contains(web.world.haft(&["trace", refused.trace()]).exits(0).stdout, &line);
}

#[test]
fn one_that_may_reach_any_host_waits_for_a_person_unless_it_is_public() {
    for (public, code) in [(false, "approval_required"), (true, "ok")] {
        let world = World::new();
        boxed(&world, &format!("hosts = ['*']\nreads = ['*']\npublic = {public}"), "");
        assert_eq!(world.serve(&[]).call("echo", json!({ "text": "a" })).code(), code);
    }
}

#[test]
fn no_container_outlives_haft_and_one_that_crashes_is_replaced() {
    let world = World::new();
    boxed(&world, "env.WAYWARD = 'stubborn'", "");
    for is_killed in [false, true] {
        let mut client = world.serve(&[]);
        assert_contains(client.call("crash", json!({})).fails("unavailable"), "last words");
        status(&mut client);
        // The server's, and its relay's.
        eventually("the crashed one is gone", || containers(&world) == ["running"; 2]);
        match is_killed {
            true => drop(client.kill()),
            false => drop(client.close().exits(0)),
        }
        eventually("nothing runs", || containers(&world).iter().all(|state| state != "running"));
        assert!(is_killed || containers(&world).is_empty());
    }
}

#[test]
fn check_installs_an_npm_package_which_then_runs_with_no_registry() {
    let server = |version: &str| {
        let package = EVERYTHING.replace("2026.8.31", version);
        config(
            &format!("command = ['npx', '-y', '{package}', 'stdio']\ncontainer = 'node'"),
            &profile("node"),
        )
    };
    let world = pinned(&server("2026.8.31"));
    // The same package, by another name.
    world.write("haft.toml", server("=2026.8.31"));
    let mut client = world.serve(&[]);
    assert_contains(
        client.call("get-sum", json!({ "a": 1, "b": 2 })).fails("unavailable"),
        "`haft check`",
    );
    world.haft(&["check"]).exits(0);
    world.haft(&["flow", "reset"]).exits(0);
    assert_contains(text(&mut client, "get-sum", json!({ "a": 1, "b": 2 })), "is 3");
}

#[test]
fn the_git_server_from_pypi_sees_the_repository_as_it_is_now() {
    let server = "command = ['uvx', 'mcp-server-git@2026.10.19', '--repository', '/repo']\ncontainer = 'python'";
    let mounts = "mounts = [{ source = 'project', target = '/repo' }]";
    let world = World::with_config(&config(server, &format!("{}\n{mounts}", profile("python"))));
    let commit = |message: &str| {
        world.run("git", &["add", "--all"]);
        world.run(
            "git",
            &["-c", "user.name=Ann", "-c", "user.email=ann@corp.test", "commit", "-m", message],
        );
    };
    world
        .write("project/a.txt", "a")
        .write("project/.env", "KEY=hidden-4711")
        .run("git", &["init"]);
    commit("the first");
    world.haft(&["update", "--yes", "--accept-hints"]).exits(0);
    let mut client = world.serve(&[]);
    let shown = text(&mut client, "git_show", json!({ "repo_path": "/repo", "revision": "HEAD" }));
    assert!(shown.contains("the first") && !shown.contains("hidden-4711"), "{shown}");
    world.write("project/a.txt", "b");
    assert_contains(text(&mut client, "git_status", json!({ "repo_path": "/repo" })), "a.txt");
    commit("the second");
    assert_contains(text(&mut client, "git_log", json!({ "repo_path": "/repo" })), "the second");
    held(client.call("git_commit", json!({ "repo_path": "/repo", "message": "m" })));
}
