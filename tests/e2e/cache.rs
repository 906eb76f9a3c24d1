//! The compile cache.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use crate::support::{Ran, World, assert_contains};

fn world() -> World {
    World::with_config("[plugins.demo]\nsource = 'builtin:demo'")
}

/// Returns the log.
fn echo(world: &World) -> String {
    let output = world
        .command(&["call", "demo_echo", r#"{"text": "hi"}"#])
        .env("HAFT_CACHE", world.path("cache"))
        .output();
    let ran = Ran::from(output.unwrap()).exits(0);
    assert_eq!(ran.json()["text"], "hi");
    ran.stderr
}

fn entry(world: &World) -> PathBuf {
    let paths = fs::read_dir(world.path("cache")).unwrap().map(|entry| entry.unwrap().path());
    let entries: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "cwasm"))
        .collect();
    assert_eq!(entries.len(), 1);
    entries[0].clone()
}

#[test]
fn of_processes_that_start_together_one_compiles() {
    let world = world();
    let logs: Vec<_> = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| echo(&world))).map(|start| start.join().unwrap()).into()
    });
    assert_eq!(logs.iter().filter(|log| log.contains("compiling")).count(), 1, "{logs:?}");
    assert_eq!(echo(&world), "");
}

#[test]
fn a_damaged_entry_is_replaced() {
    let world = world();
    echo(&world);
    let sound = fs::read(entry(&world)).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 3] ^= 1;
    for damaged in [&flipped[..], &sound[..sound.len() / 2], b"", b"junk"] {
        fs::write(entry(&world), damaged).unwrap();
        assert_contains(echo(&world), "damaged");
        assert_eq!(echo(&world), "");
    }
}

#[test]
fn a_cache_that_others_can_write_to_or_that_cannot_be_made_is_done_without() {
    let world = world();
    echo(&world);
    fs::set_permissions(world.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    assert_contains(echo(&world), "other users can write to it");
    fs::remove_dir_all(world.path("cache")).unwrap();
    assert_contains(echo(world.write("cache", "a file")), "without the compile cache");
}

#[test]
fn a_built_in_plugin_is_listed_without_being_loaded() {
    let world = world();
    echo(&world);
    fs::remove_file(entry(&world)).unwrap();
    let list = || {
        let output =
            world.command(&["tools", "--json"]).env("HAFT_CACHE", world.path("cache")).output();
        Ran::from(output.unwrap()).exits(0)
    };
    let listed = list();
    assert_contains(&listed.stdout, "demo_echo");
    assert_eq!(listed.stderr, "");
    let checked = world.command(&["check"]).env("HAFT_CACHE", world.path("cache")).output();
    assert_contains(Ran::from(checked.unwrap()).exits(0).stderr, "compiling");

    for path in fs::read_dir(world.path("cache")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        bytes.iter_mut().filter(|byte| **byte == b'e').for_each(|byte| *byte = b'a');
        fs::write(path, bytes).unwrap();
    }
    let again = list();
    assert_contains(again.stderr, "compiling");
    assert_eq!(again.stdout, listed.stdout);
}
