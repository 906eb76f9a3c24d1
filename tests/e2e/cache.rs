//! The compile cache, and starting without what is in it.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::json;

use crate::support::{Client, Ran, World, assert_contains, fixture, fixtures::target_dir};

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

fn entries(world: &World) -> Vec<PathBuf> {
    let paths = fs::read_dir(world.path("cache")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect()
}

fn entry(world: &World) -> PathBuf {
    let entries = entries(world);
    assert_eq!(entries.len(), 1);
    entries[0].clone()
}

#[test]
fn a_built_in_plugin_is_never_compiled() {
    let world = world();
    assert_eq!(echo(&world), "");
    fs::remove_dir_all(world.path("cache")).unwrap();
    assert!(!echo(world.write("cache", "a file")).contains("compiling"));
}

#[test]
fn of_processes_that_start_together_one_compiles() {
    let copy = target_dir().join("plugins/wasm32-wasip2/plugin/haft_plugin_demo.wasm");
    let world = World::with_config("[plugins.demo]\nsource = 'demo.wasm'");
    world.write("demo.wasm", fs::read(copy).unwrap());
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
    assert_eq!(entries(&world).len(), 0);
    let checked = world.command(&["check"]).env("HAFT_CACHE", world.path("cache")).output();
    Ran::from(checked.unwrap()).exits(0);
    assert_eq!(entries(&world).len(), 1);

    for path in fs::read_dir(world.path("cache")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        bytes.iter_mut().filter(|byte| **byte == b'e').for_each(|byte| *byte = b'a');
        fs::write(path, bytes).unwrap();
    }
    let again = list();
    assert_contains(again.stderr, "damaged");
    assert_eq!(again.stdout, listed.stdout);
}

/// Serves `builtin:demo` and the rogue plugin. That one's compile lasts until the file is dropped.
fn serve_while_compiling(more: &str) -> (World, Client, fs::File) {
    let rogue = format!("[plugins.rogue]\nsource = '{}'\n", fixture("rogue").display());
    let world = World::with_config(&rogue);
    let command = |name| {
        let mut command = world.command(&[name]);
        command.env("HAFT_CACHE", world.path("cache"));
        command
    };
    Ran::from(command("tools").output().unwrap()).exits(0);
    // Haft takes it that another process is compiling the plugin.
    let turn = fs::File::create(entry(&world).with_extension("lock")).unwrap();
    turn.lock().unwrap();
    fs::remove_file(entry(&world)).unwrap();
    world.write("haft.toml", format!("{rogue}[plugins.demo]\nsource = 'builtin:demo'\n{more}"));
    let client = Client::start(&mut command("serve")).initialized();
    (world, client, turn)
}

#[test]
fn a_slow_compile_holds_up_only_the_calls_of_its_own_plugin() {
    let (_world, mut client, turn) = serve_while_compiling("");
    let has_rogue = |names: Vec<String>| names.iter().any(|name| name == "rogue_bare");
    assert!(!has_rogue(client.tool_names()));
    let waiting = client.begin("rogue_bare", json!({ "do": "remember" }));
    assert_eq!(client.call("demo_echo", json!({ "text": "hi" })).ok()["text"], "hi");

    drop(turn);
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
    client.finish(waiting).ok();
    assert!(has_rogue(client.tool_names()));
    client.close().exits(0);
}

#[test]
fn a_rule_that_guards_nothing_still_stops_the_server_once_the_plugin_is_known() {
    let role = "[roles.helper]\ntools = ['*']\napproval = ['rogue.wirter']";
    let (_world, mut client, turn) = serve_while_compiling(role);
    drop(turn);
    assert_contains(client.wait().exits(2).stderr, "`rogue.wirter` matches no tool");
}

#[test]
fn a_server_ends_with_its_client_though_a_plugin_is_still_compiling() {
    let (_world, client, _turn) = serve_while_compiling("");
    client.close().exits(0);
}
