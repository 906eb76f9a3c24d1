//! An approval covers what the call will do, and lapses if that changes.

use serde_json::json;

use super::{SECRET, all, approve, get, held, leaked, read_secret, request, scene};
use crate::{
    git::repository,
    support::{World, assert_contains},
    team::write,
};

fn files(tool: &str) -> World {
    let world = World::with_config(&format!(
        "[plugins.files]\nsource = 'builtin:files'\nprefix = ''\ntools.{tool}.approval = true
        grants.workspace = {{ dir = 'project', access = ['read', 'write'] }}"
    ));
    world.write("project/a.txt", "one\ntwo\n");
    world
}

#[test]
fn a_push_is_approved_with_its_remote_branch_and_commits_and_no_others_go() {
    let world =
        repository("access = ['read', 'commit', 'branch', 'push']\npush.url = 'remote.git'");
    world.write(
        "haft.toml",
        world.read("haft.toml") + "\n[plugins.git.tools.push]\napproval = true",
    );
    world.run("git", &["init", "--bare", "../remote.git"]);
    let pushed = || world.run("git", &["--git-dir=../remote.git", "log", "--all", "--format=%s"]);
    let mut client = world.serve(&[]);
    let first = held(client.call("git_push", json!({})));
    let shown = approve(&world, &first);
    for part in ["Push main to remote.git", "Write a.txt (Test User)", "    a.txt"] {
        assert_contains(&shown, part);
    }

    world.run("git", &["commit", "--allow-empty", "-m", "Unseen"]);
    let second = client.call("git_push", json!({}));
    assert_contains(second.text(), "isn't what was approved");
    assert_contains(approve(&world, &held(second)), "Unseen");
    assert_contains(world.haft(&["approvals", &first]).stdout, "has changed since it asked");
    world.run("git", &["checkout", "-b", "other"]);
    held(client.call("git_push", json!({})));
    assert_eq!(pushed(), "");

    world.run("git", &["checkout", "main"]);
    approve(&world, &held(client.call("git_push", json!({}))));
    client.call("git_push", json!({})).ok();
    assert_eq!(pushed(), "Unseen\nWrite a.txt\n");
}

#[test]
fn a_commit_is_approved_with_its_diff() {
    let world =
        repository("access = ['read', 'commit']\n[plugins.git.tools.commit]\napproval = true");
    let mut client = world.serve(&[]);
    let mut commit = || client.call("git_commit", json!({ "message": "Count on" }));
    assert_contains(commit().fails("conflict"), "nothing is staged");
    world.write("project/a.txt", "one\ntwo\nthree\nfour\n").run("git", &["add", "."]);
    assert_contains(approve(&world, &held(commit())), " | +four");
    world.write("project/b.txt", "more").run("git", &["add", "."]);
    assert_contains(approve(&world, &held(commit())), " | +more");
    assert_eq!(world.run("git", &["rev-list", "--count", "HEAD"]), "1\n");
    commit().ok();
    assert_eq!(world.run("git", &["status", "--short"]), "");
}

#[test]
fn an_edit_is_approved_with_its_diff_and_a_dry_run_or_a_failure_asks_nobody() {
    let world = files("edit_file");
    let mut client = world.serve(&[]);
    let edit = |old, is_dry| json!({ "path": "a.txt", "edits": [{ "oldText": old, "newText": "2" }], "dryRun": is_dry });
    assert_contains(client.call("edit_file", edit("two", true)).text(), "+2");
    assert_ne!(client.call("edit_file", edit("ten", false)).code(), "approval_required");
    assert_eq!(world.haft(&["approvals", "--json"]).json(), json!([]));

    assert_contains(
        approve(&world, &held(client.call("edit_file", edit("two", false)))),
        " | -two\n | +2",
    );
    world.write("project/a.txt", "ONE\ntwo\n");
    approve(&world, &held(client.call("edit_file", edit("two", false))));
    assert_eq!(world.read("project/a.txt"), "ONE\ntwo\n");
    client.call("edit_file", edit("two", false)).ok();
    assert_eq!(world.read("project/a.txt"), "ONE\n2\n");
}

#[test]
fn a_delete_and_an_undo_lapse_when_there_is_something_else_to_lose() {
    let world = files("delete_file");
    world.write("project/old/b.txt", "b");
    let mut client = world.serve(&[]);
    assert_contains(
        approve(&world, &held(client.call("delete_file", json!({ "path": "a.txt" })))),
        " | -one",
    );
    let tree = json!({ "path": "old", "recursive": true });
    assert_contains(approve(&world, &held(client.call("delete_file", tree.clone()))), "old/b.txt");
    client.call("move_file", json!({ "source": "a.txt", "destination": "old/a.txt" })).ok();
    assert_contains(approve(&world, &held(client.call("delete_file", tree.clone()))), "old/a.txt");
    client.call("delete_file", tree).ok();
    assert!(!world.exists("project/old"));

    let world = files("undo");
    let mut client = world.serve(&[]);
    for name in ["b.txt", "c.txt"] {
        client.call("write_file", json!({ "path": name, "content": "new" })).ok();
        let shown = approve(&world, &held(client.call("undo", json!({}))));
        assert_contains(shown, &format!("Delete {}", world.path("project").join(name).display()));
    }
    client.call("undo", json!({})).ok();
    assert_eq!(["project/b.txt", "project/c.txt"].map(|path| world.exists(path)), [true, false]);
}

#[test]
fn all_of_a_call_s_writes_are_shown_first_and_none_happens_if_one_has_changed() {
    let web = scene("tools.courier.approval = true");
    let world = &web.world;
    let mut client = world.serve(&[]);
    let mut post = request(&web, "POST", "$one/pay");
    post["body"] = "amount=5".into();
    let note = json!({ "do": "value", "name": "set", "key": "k", "value": "v" });
    let rename = json!({ "do": "rename", "path": "new.tmp", "to": "new.txt" });
    let acts = all(&[post, note, write("new.tmp", "fresh"), rename, write("secret.txt", "gone")]);
    let shown = approve(world, &held(client.call("courier", acts.clone())));
    for part in [
        "POST $one/pay",
        " | amount=5",
        "Through `store`: write k",
        " | +fresh",
        "Move new.tmp to new.txt",
        " | -payroll",
    ] {
        assert_contains(&shown, &web.expand(part));
    }
    world.write("project/secret.txt", "changed");
    approve(world, &held(client.call("courier", acts.clone())));
    assert!(web.requests().is_empty() && !world.exists("project/new.tmp"));
    client.call("courier", acts).ok();
    assert_eq!((web.requests().len(), world.read("project/new.txt")), (1, "fresh".into()));
}

#[test]
fn nothing_is_requested_before_a_person_has_agreed_and_one_approval_answers_the_flow_guard_too() {
    let web = scene("tools.browser.approval = true\ntools.poster.approval = true");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let leak = get(&web, &format!("$two/?{SECRET}"));
    let shown = approve(&web.world, &held(client.call("browser", leak.clone())));
    assert_contains(shown, "read private data");
    assert!(web.requests().is_empty());
    client.call("browser", leak).ok();
    assert_eq!(leaked(&web).len(), 1);

    // The write depends on the answer to a read, so each is asked about in its turn.
    let acts = all(&[get(&web, "$one/find"), request(&web, "POST", "$one/change")]);
    let posts = || web.requests().iter().filter(|seen| seen["method"] == "POST").count();
    for step in ["GET $one/find", "POST $one/change"] {
        let shown = approve(&web.world, &held(client.call("poster", acts.clone())));
        assert_contains(shown, &web.expand(step));
        assert_eq!(posts(), 0);
    }
    client.call("poster", acts).ok();
    assert_eq!(posts(), 1);
}

#[test]
fn a_write_that_the_rehearsal_did_not_reach_is_refused_unless_previews_are_off() {
    // The rehearsal ends at the read, as `a` isn't really there.
    let acts = all(&[write("a", "1"), super::read("a"), write("b", "2")]);
    for (keys, code) in [("", "denied"), (", preview = false", "ok")] {
        let web = scene(&format!("tools.writer = {{ approval = true{keys} }}"));
        let mut client = web.world.serve(&[]);
        approve(&web.world, &held(client.call("writer", acts.clone())));
        let outcome = client.call("writer", acts.clone());
        assert_eq!((outcome.code(), web.world.exists("project/b")), (code, code == "ok"));
        assert_eq!(outcome.text().contains("preview = false"), code == "denied");
    }
}

#[test]
fn a_write_in_a_mount_can_not_be_shown_and_does_not_happen_unapproved() {
    let world = World::with_rogue(
        "grants.workspace = { dir = 'project', access = ['read', 'write'], mount = '/data' }
        tools.writer.approval = true",
    );
    let mut client = world.serve(&[]);
    let wasi = |path| json!({ "do": "wasi", "name": "write", "path": path });
    let acts = all(&[wasi("/data/a"), wasi("/data/b")]);
    assert_contains(approve(&world, &held(client.call("writer", acts.clone()))), "can't show all");
    assert!(!world.exists("project/a"));
    client.call("writer", acts).ok();
    assert!(world.exists("project/b"));
}

#[test]
fn a_tool_that_writes_the_time_and_a_random_number_writes_those_that_were_approved() {
    let world = World::with_rogue("tools.writer.approval = true");
    let mut client = world.serve(&[]);
    let mut stamps = Vec::new();
    for _ in 0..2 {
        let stamp = || json!({ "do": "stamp", "path": "stamp.txt" });
        let shown = approve(&world, &held(client.call("writer", stamp())));
        client.call("writer", stamp()).ok();
        assert_contains(shown, &format!(" | +{}", world.read("project/stamp.txt")));
        stamps.push(world.read("project/stamp.txt").split(' ').next_back().unwrap().to_owned());
    }
    assert_ne!(stamps[0], stamps[1]);
}

#[test]
fn a_statement_is_approved_with_its_values() {
    let world = World::with_config(
        "[databases.d]\nurl = 'sqlite:shop.db'
        [queries.add]\ndatabase = 'd'\ndescription = 'Adds one.'\nwrites = true
        sql = 'INSERT INTO t VALUES (:name, :tier)'
        params = { name = { type = 'string' }, tier = { type = 'string', default = 'gold' } }
        [plugins.sql]\nsource = 'builtin:sql'\ntools.add.approval = true
        grants.queries = { queries = ['*'], access = ['read', 'write'] }",
    );
    let python = crate::support::target_dir().join("python/bin/python");
    let sqlite = |sql: &str| {
        let code = format!(
            "import sqlite3; print(sqlite3.connect('../shop.db').execute({sql:?}).fetchall())"
        );
        world.run(python.to_str().unwrap(), &["-c", &code])
    };
    sqlite("CREATE TABLE t (name text, tier text)");
    let mut client = world.serve(&[]);
    let shown = approve(&world, &held(client.call("sql_add", json!({ "name": "Bo" }))));
    assert_contains(shown, " | name = \"Bo\"\n | tier = \"gold\"");
    assert_eq!(sqlite("SELECT * FROM t"), "[]\n");
    client.call("sql_add", json!({ "name": "Bo" })).ok();
    assert_eq!(sqlite("SELECT * FROM t"), "[('Bo', 'gold')]\n");
}

#[test]
fn neither_attributes_nor_a_long_file_hide_a_change_from_the_approver() {
    let world =
        repository("access = ['read', 'commit']\n[plugins.git.tools.commit]\napproval = true");
    world
        .write("project/0.lock", "padding\n".repeat(200_000))
        .write("project/a.txt", "ha\u{200b}rm\n");
    world.run("git", &["add", "."]);
    world.write("project/.gitattributes", "* -diff\n");
    let id = held(world.serve(&[]).call("git_commit", json!({ "message": "Tidy" })));
    let shown = approve(&world, &id);
    for part in [
        " | modified a.txt",
        " | +ha\\u{200b}rm",
        "Not all of 0.lock is shown",
        "WARNING   Some of it",
    ] {
        assert!(shown.contains(part), "{part}");
    }
}
