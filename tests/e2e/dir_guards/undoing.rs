//! `undo`, against a plugin that makes many changes in one call, or tries to gain by it.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use super::{act, rename};
use crate::support::{World, assert_contains};

/// Each entry's path, mode, and contents or target.
fn snapshot(top: &Path) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(top).unwrap() {
        let path = entry.unwrap().path();
        let found = path.symlink_metadata().unwrap();
        let what = match path.read_link() {
            Ok(target) => format!("link to {target:?}"),
            Err(_) => format!("{:o} {:?}", found.permissions().mode(), fs::read(&path).ok()),
        };
        all.insert(format!("{path:?}"), what);
        if found.is_dir() {
            all.extend(snapshot(&path));
        }
    }
    all
}

#[test]
fn random_changes_are_undone_call_by_call_to_exactly_what_was_there() {
    let world = World::with_rogue("");
    let project = world.path("project");
    world.write("project/a/b", "one").write("project/a/c/a", "two").write("project/b", "three");
    world.link("project/c", "a/c");
    let mut client = world.serve(&[]);
    let mut undone = 0;
    haft_random::cases(25, |random| {
        let mut history = Vec::new();
        for _ in 0..4 {
            let acts: Vec<Value> = random.some(5, |random| {
                let [path, to] = [(); 2].map(|()| {
                    let names = (0..=random.below(2)).map(|_| random.pick(&["a", "b", "c", "d"]));
                    names.collect::<Vec<_>>().join("/")
                });
                let name = random.pick(&["write", "save", "chmod", "rename", "rename", "remove"]);
                json!({ "do": name, "path": path, "to": to, "text": random.below(99).to_string() })
            });
            let before = snapshot(&project);
            let outcome = client.call("writer", json!({ "do": "all", "acts": acts }));
            history.push((before, outcome.trace().to_owned(), acts));
        }
        for (before, trace, acts) in history.into_iter().rev() {
            let outcome = client.call("writer", json!({ "do": "undo", "trace": trace }));
            assert!(["ok", "not_found"].contains(&outcome.code()), "{acts:?}: {}", outcome.text());
            assert_eq!(snapshot(&project), before, "{acts:?}");
            undone += u32::from(outcome.code() == "ok");
        }
    });
    assert!(undone > 25, "{undone}");
}

#[test]
fn undo_needs_the_right_to_make_its_changes_today() {
    let world = World::with_rogue("");
    world.write("project/a.txt", "secret").write("project/sub/b.txt", "b");
    let mut client = world.serve(&[]);
    let deleted = act(&mut client, "remove", "a.txt").trace().to_owned();
    let moved = rename(&mut client, "sub", "other").trace().to_owned();
    client.call("reader", json!({ "do": "undo" })).fails("denied");
    client.close();

    let grant = |more: &str| {
        let config =
            "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\n[plugins.rogue.grants.workspace]";
        world.write_config("haft.toml", &format!("{config}\naccess = ['read', 'write']\n{more}"));
        world.serve(&[])
    };
    let mut client = grant("dir = 'project'\ndeny = ['a.txt']\nread_only = ['sub/b.txt']");
    for trace in [&deleted, &moved] {
        client.call("writer", json!({ "do": "undo", "trace": trace })).fails("denied");
    }
    world.write("elsewhere/c", "");
    let mut client = grant("dir = 'elsewhere'");
    act(&mut client, "undo", "").fails("not_found");
    let refusal = client.call("writer", json!({ "do": "undo", "trace": deleted })).fails("denied");
    assert_contains(refusal, "haft undo");
    assert!(!world.exists("project/a.txt") && !world.exists("project/sub"));
}

#[test]
fn undo_follows_no_link_that_has_taken_a_directorys_place() {
    let world = World::with_rogue("");
    world.write("project/sub/a.txt", "a").write("outside/b.txt", "b");
    let mut client = world.serve(&[]);
    let trace = act(&mut client, "remove", "sub/a.txt").trace().to_owned();
    fs::remove_dir(world.path("project/sub")).unwrap();
    world.link("project/sub", "../outside");
    act(&mut client, "undo", "").fails("conflict");
    assert_contains(world.haft(&["undo", &trace]).exits(1).stderr, "has changed since");
    assert!(!world.exists("outside/a.txt"));
}
