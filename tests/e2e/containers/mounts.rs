//! What a command can see and change of the project.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    sync::{Arc, Once},
};

use serde_json::json;

use super::{IMAGE, both_sizes, engines, require_engine, sh, world};
use crate::support::{Client, World, assert_contains};

/// A project with its config, its state and its secrets inside it. `change` runs a script with the mount writable.
fn project(deny: &str) -> World {
    require_engine();
    let world = World::new();
    let config = format!(
        r#"
        state = "var/state"
        [plugins.files]
        source = "builtin:files"
        grants.workspace = {{ dir = ".", deny = {deny} }}
        [plugins.sample]
        source = "plugins/sample.wasm"
        settings.greeting = {{ file = "token.txt", expose = true }}
        [containers.box]
        image = "{IMAGE}"
        mounts = [{{ source = ".", target = "/workspace", writable = true }}]
        [plugins.exec]
        source = "builtin:exec"
        grants.box = {{ container = "box", programs = ["sh"] }}
        [plugins.change]
        source = "builtin:exec"
        grants.box = {{ container = "box", programs = ["sh"], writable_programs = true }}
        "#
    );
    world
        .write("project/haft.toml", config)
        .write("project/plugins/sample.wasm", fs::read(crate::support::fixture("sample")).unwrap());
    for path in ["token.txt", ".env", "app/.env", "config/prod.key", "vault/a", "var/state/note"] {
        world.write(&format!("project/{path}"), "SECRET");
    }
    world
        .write("project/.git/HEAD", "main\n")
        .write("project/lib/.git/HEAD", "main\n")
        .write("project/open.txt", "open\n");
    world
}

const DENY: &str = r#"[".env", "config/*.key", "vault/**"]"#;

fn serve(world: &World) -> Client {
    Client::start(
        world.command(&["serve", "--config", "project/haft.toml"]).env_remove("HAFT_STATE"),
    )
    .initialized()
}

fn change(client: &mut Client, text: &str) -> String {
    client.call("change_run", super::script(text)).ok()["stdout_head"].as_str().unwrap().into()
}

#[test]
fn what_is_denied_or_is_hafts_own_cannot_be_read_in_any_container() {
    let world = project(DENY);
    fs::hard_link(world.path("project/.env"), world.path("project/alias")).unwrap();
    let mut client = serve(&world);
    let search = "grep -rl SECRET . ; ls -A var/state vault; cat open.txt";
    let expected = "var/state:\n\nvault:\nopen\n";
    assert_eq!(sh(&mut client, search)["stdout_head"], expected);
    assert_eq!(change(&mut client, search), expected);
    world.write("project/later/.env", "SECRET");
    assert_eq!(sh(&mut client, "grep -rl SECRET .")["stdout_head"], "");
}

#[test]
fn only_a_command_that_asks_can_write_and_its_files_are_the_operators() {
    let world = project(DENY);
    let mut client = serve(&world);
    assert_ne!(sh(&mut client, "touch new")["exit_code"], 0);
    change(&mut client, "echo made > new; echo more >> open.txt; touch config/other");
    assert_eq!(
        [
            world.read("project/new"),
            world.read("project/open.txt"),
            world.read("project/config/other")
        ],
        ["made\n", "open\nmore\n", ""]
    );
    assert_eq!(
        world.path("project/new").metadata().unwrap().uid(),
        world.path("project").metadata().unwrap().uid()
    );

    let hint = |name: &str| {
        client.tools().into_iter().find(|tool| tool["name"] == name).unwrap()["annotations"]
            ["readOnlyHint"]
            .clone()
    };
    assert_eq!(["exec_run", "change_run"].map(hint), [true, false]);
}

#[test]
fn a_writable_mount_cannot_change_git_the_config_or_what_is_denied() {
    let world = project(DENY);
    let mut client = serve(&world);
    let config = world.read("project/haft.toml");
    let plugin = fs::read(world.path("project/plugins/sample.wasm")).unwrap();
    let attempts = [
        "echo x >> haft.toml",
        "rm haft.toml",
        "mv haft.toml other",
        "echo x > haft.lock",
        "touch .git/hook",
        "mv .git old",
        "touch lib/.git/hook",
        "echo x >> plugins/sample.wasm",
        "mv plugins moved",
        "mv var moved",
        "touch var/state/planted",
        "mv config moved",
        "mv vault moved",
        "rm .env",
        "mv .env moved",
        "ln .env linked",
        "ln haft.toml linked",
        "mv token.txt moved",
        "echo x > .env",
    ];
    for attempt in attempts {
        change(&mut client, &format!("rm -rf moved linked; {attempt}"));
        assert_eq!(sh(&mut client, "grep -rl SECRET .")["stdout_head"], "", "{attempt}");
    }
    assert_eq!(world.read("project/haft.toml"), config);
    for path in ["token.txt", ".env", "config/prod.key", "vault/a", "var/state/note"] {
        assert_eq!(world.read(&format!("project/{path}")), "SECRET");
    }
    for path in ["haft.lock", ".git/hook", "lib/.git/hook", "var/state/planted"] {
        assert!(!world.exists(&format!("project/{path}")), "{path}");
    }
    assert_eq!(world.read("project/.git/HEAD"), "main\n");
    assert!(fs::read(world.path("project/plugins/sample.wasm")).unwrap() == plugin);
}

#[test]
fn a_file_that_the_config_names_cannot_be_made_nor_a_link_to_it_replaced() {
    let world = project(DENY);
    fs::remove_file(world.path("project/plugins/sample.wasm")).unwrap();
    change(&mut serve(&world), "echo x > plugins/sample.wasm");
    assert!(!world.exists("project/plugins/sample.wasm"));
    world.write("real.wasm", "").link("project/plugins/sample.wasm", "../../real.wasm");
    change(&mut serve(&world), "rm plugins/sample.wasm; echo x > plugins/sample.wasm");
    assert!(world.path("project/plugins/sample.wasm").is_symlink());
}

#[test]
fn the_engines_socket_can_be_neither_mounted_nor_reached_through_its_directory() {
    let socket = std::path::PathBuf::from(
        std::env::var("DOCKER_HOST").unwrap().trim_start_matches("unix://"),
    );
    let direct = world(&format!("mounts = [{{ source = {socket:?}, target = '/docker.sock' }}]"));
    assert_contains(direct.haft(&["tools"]).stderr, "can't be mounted");

    let world = world("");
    let listener =
        std::os::unix::net::UnixListener::bind(world.path("project/podman.sock")).unwrap();
    world.link("podman", "project");
    let mut client =
        Client::start(world.command(&["serve"]).env("XDG_RUNTIME_DIR", &world.root)).initialized();
    assert_eq!(sh(&mut client, "test -S podman.sock || echo covered")["stdout_head"], "covered\n");
    drop(listener);
}

#[test]
fn the_cache_volume_lasts_between_commands() {
    let world = world("cache = '/cache'");
    let mut client = world.serve(&[]);
    assert_eq!(sh(&mut client, "echo warm > /cache/x")["exit_code"], 0);
    client.call("exec_start", json!({})).ok();
    assert_eq!(sh(&mut client, "cat /cache/x")["stdout_head"], "warm\n");
    let mounts = world.run("docker", &["ps", "--no-trunc", "--format", "{{.Mounts}}"]);
    let ours = mounts.lines().find(|line| line.contains(world.root.to_str().unwrap())).unwrap();
    client.close();
    world.run(
        "docker",
        &["volume", "rm", ours.split(',').find(|mount| mount.starts_with("haft-cache-")).unwrap()],
    );
}

#[test]
fn a_denied_file_in_a_directory_made_after_the_load_cannot_be_renamed_free() {
    let world = project(r#"["*/keys/*.txt"]"#);
    let mut client = serve(&world);
    world.write("project/private/keys/a.txt", "SECRET");
    change(&mut client, "mv private/keys open");
    assert_eq!(sh(&mut client, "cat private/keys/a.txt open/a.txt")["stdout_head"], "");
    assert_eq!(world.read("project/private/keys/a.txt"), "SECRET");
    assert!(!world.exists("project/open/a.txt"));
}

/// Serves through a relay that swaps `project` for a link to `outside` when the engine is first
/// asked for `action`. With `puts_back`, it undoes that before Haft hears that the container started.
fn serve_with_swap(world: &World, action: &'static str, puts_back: bool) -> Client {
    world.write("outside/a", "SECRET").write("project/a", "open");
    let root = world.root.clone();
    let swapped = Once::new();
    let put_back = Once::new();
    let hook = move |piece: &mut [u8]| {
        let text = String::from_utf8_lossy(piece);
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.starts_with("POST") && first_line.contains(action) {
            swapped.call_once(|| {
                fs::rename(root.join("project"), root.join("moved")).unwrap();
                std::os::unix::fs::symlink("outside", root.join("project")).unwrap();
            });
        } else if puts_back && swapped.is_completed() && first_line.starts_with("HTTP/1.1 204") {
            put_back.call_once(|| {
                fs::remove_file(root.join("project")).unwrap();
                fs::rename(root.join("moved"), root.join("project")).unwrap();
            });
        }
    };
    engines::serve(&engines::with_relay(world, Arc::new(hook)))
}

#[test]
fn a_source_that_is_swapped_for_a_link_as_the_container_starts_shows_nothing() {
    let mut swaps = vec![("/containers/create", false), ("/start", false)];
    if cfg!(target_os = "linux") {
        swaps.push(("/start", true));
    }
    for (action, puts_back) in swaps {
        // The engine binds the first, and makes an overlay on the second.
        let [small, large] = both_sizes("commands.test = { scratch = true, argv = ['cat', 'a'] }");
        let calls = [(small, "exec_run", super::script("cat a")), (large, "exec_test", json!({}))];
        for (world, tool, arguments) in calls {
            let outcome = serve_with_swap(&world, action, puts_back).call(tool, arguments);
            assert_contains(outcome.fails("unavailable"), "was moved or replaced");
        }
    }
}

#[test]
fn changes_are_not_carried_through_a_link_that_was_swapped_in_while_the_command_ran() {
    let world = world(
        "mounts = [{ source = 'project', target = '/workspace', writable = true }]\n\
         commands.plant = { writable = true, argv = ['touch', 'planted'] }",
    );
    let result = serve_with_swap(&world, "/wait", false).call("exec_plant", json!({})).ok();
    assert!(!world.exists("outside/planted"));
    assert_contains(result.to_string(), "has become a link");
}
