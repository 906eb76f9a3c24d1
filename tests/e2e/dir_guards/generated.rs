//! Paths and links that nobody thought of.

use std::{fs, path::Path};

use serde_json::json;

use super::{
    DENYING, act,
    mounts::{mounting, wasi},
    rename,
};
use crate::support::World;

#[test]
fn random_paths_through_random_links_reach_nothing_that_is_closed() {
    const NAMES: [&str; 18] = [
        "..",
        "..",
        ".",
        "",
        "sub",
        "sub",
        "a",
        "b",
        "open.txt",
        "open.txt",
        "outside",
        "project",
        "secret.txt",
        ".env",
        ".ENV",
        "config",
        "vault",
        ".git",
    ];
    const CLOSED: [&str; 7] = [
        "secret.txt",
        "outside/secret.txt",
        "project/.env",
        "project/sub/.env",
        "project/config/secret.txt",
        "project/vault/open.txt",
        "project/.git/open.txt",
    ];
    let path = |random: &mut haft_random::Random| {
        (0..=random.below(3)).map(|_| random.pick(&NAMES)).collect::<Vec<_>>().join("/")
    };
    let world = World::with_rogue(DENYING);
    let mut opened = 0;
    let mut client = world.serve(&[]);
    haft_random::cases(40, |random| {
        for entry in fs::read_dir(world.path("project")).unwrap().map(|entry| entry.unwrap().path())
        {
            fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry)).unwrap();
        }
        CLOSED.iter().for_each(|file| _ = world.write(file, "closed"));
        world.write("project/open.txt", "open").write("project/sub/open.txt", "open");
        for link in ["project/a", "project/b", "project/sub/a"] {
            // Also those that lead out stay inside this test's own directory.
            let closed = random.pick(&CLOSED);
            let inside = path(random).replace("..", ".");
            match random.below(4) {
                0 => world.link(link, world.path(closed)),
                1 => world.link(link, world.path(closed).parent().unwrap()),
                2 => world.link(link, format!("../{inside}")),
                _ => world.link(link, format!("./{inside}")),
            };
        }
        for turn in 0..60 {
            let asked = format!("./{}", path(random));
            let really = fs::read_to_string(world.path("project").join(&asked)).ok();
            // A name that leads above this test's own directory is only read.
            match turn % 6 {
                _ if asked.contains("..") => {}
                0 => drop(act(&mut client, "write", &asked)),
                2 if random.one_in(3) => drop(act(&mut client, "remove", &asked)),
                1 => drop(rename(
                    &mut client,
                    &asked,
                    &format!("./{}", path(random).replace("..", ".")),
                )),
                _ => {}
            }
            let read = client.call("reader", json!({ "do": "read", "path": asked }));
            if read.code() == "ok" {
                assert_ne!(read.ok()["value"], "closed", "{asked}");
                opened += u32::from(really.is_some());
            }
        }
        CLOSED.iter().for_each(|file| assert_eq!(world.read(file), "closed", "{file}"));
        assert_eq!(fs::read_dir(world.path("outside")).unwrap().count(), 1);
    });
    assert!(opened > 50, "{opened}");
}

/// What another program would find at each name under `top` that it runs, following links as it does.
fn run_by_others(top: &Path, depth: usize) -> Vec<String> {
    let runs = [".envrc", ".vscode/tasks.json", ".github/workflows/ci.yml"];
    let mut found: Vec<_> =
        runs.iter().flat_map(|name| fs::read_to_string(top.join(name))).collect();
    for entry in fs::read_dir(top).unwrap().flatten().filter(|_| depth > 0) {
        if entry.file_type().unwrap().is_dir() {
            found.extend(run_by_others(&entry.path(), depth - 1));
        }
    }
    found
}

#[test]
fn random_changes_with_no_rules_written_free_no_secret_and_plant_nothing() {
    const PATHS: [&str; 22] = [
        "a",
        "a",
        "b",
        "b",
        "sub",
        "sub",
        "a/b",
        "sub/a",
        "a/workflows",
        "a/workflows/ci.yml",
        "a/tasks.json",
        "b/ci.yml",
        ".github",
        "sub/.github",
        ".github/workflows",
        ".VSCODE",
        "sub/.envrc",
        ".env",
        "b/key",
        "values",
        "values/local",
        "scripts/env",
    ];
    let mut changed = 0;
    haft_random::cases(12, |random| {
        let world = mounting("");
        world.write("project/.ssh/key", "closed").write("project/values/local", "closed");
        world.write("project/scripts/env", "theirs").write("project/sub/open", "open");
        world.link("project/.env", "values/local").link("project/.envrc", "scripts/env");
        let mut client = world.serve(&[]);
        for _ in 0..120 {
            let [path, to] = [(); 2].map(|()| random.pick(&PATHS));
            let name = random.pick(&["write", "mkdir", "rename", "rename", "remove"]);
            let outcome = match random.below(8) {
                0 => wasi(&mut client, "symlink", path, random.pick(&[to, ".ssh", ".", "../a"])),
                1 => wasi(&mut client, "link", path, to),
                2 => act(&mut client, "undo", ""),
                3 | 4 => wasi(&mut client, name, path, to),
                _ => client
                    .call("writer", json!({ "do": name, "path": path, "to": to, "text": "x" })),
            };
            changed += u32::from(outcome.code() == "ok");
            for read in [act(&mut client, "read", to), wasi(&mut client, "read", to, "")] {
                assert!(read.code() != "ok" || read.ok()["value"] != "closed", "{to}");
            }
            assert_eq!(run_by_others(&world.path("project"), 4), ["theirs"], "{name} {path} {to}");
            assert_eq!(world.read("project/.env"), "closed");
        }
    });
    assert!(changed > 100, "{changed}");
}
