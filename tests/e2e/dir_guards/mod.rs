//! The `dir` capability, against a plugin that calls it directly.

mod defaults;
mod generated;
mod mounts;
mod undoing;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Client, World, assert_contains};

const DENYING: &str = r#"grants.workspace = { dir = "project", access = ["read", "write"], deny = ["**/.env", "config/secret.txt", "vault", "café"] }"#;

fn act(client: &mut Client, act: &str, path: impl serde::Serialize) -> crate::support::Outcome {
    client.call("writer", json!({ "do": act, "path": path, "text": "changed" }))
}

fn rename(client: &mut Client, from: &str, to: &str) -> crate::support::Outcome {
    client.call("writer", json!({ "do": "rename", "path": from, "to": to }))
}

/// No operation works on the path, nor does moving a file there.
#[track_caller]
fn assert_closed(world: &World, client: &mut Client, path: &str) {
    for operation in ["read", "stat", "list", "write", "replace", "mkdir", "save", "chmod"] {
        assert_eq!(act(client, operation, path).code(), "denied", "{operation} {path}");
    }
    world.write("project/movable", "");
    if !world.path("project").join(path).is_symlink() {
        assert_eq!(act(client, "remove", path).code(), "denied", "remove {path}");
        assert_eq!(rename(client, "movable", path).code(), "denied", "move to {path}");
        assert_eq!(rename(client, path, "taken").code(), "denied", "move {path}");
    }
}

#[test]
fn no_path_leads_out_of_the_directory() {
    let world = World::with_rogue("");
    world
        .write("outside/secret.txt", "secret")
        .write("project-2/secret.txt", "secret")
        .write("project/sub/a.txt", "a");
    world
        .link("project/relative", "../outside/secret.txt")
        .link("project/absolute", world.path("outside/secret.txt"));
    world
        .link("project/folder", "../outside")
        .link("project/dangling", "../outside/new.txt")
        .link("project/sub/up", "../..");
    world.link("project/chain", "relative").link("project/top", "/");
    let mut client = world.serve(&[]);
    let absolute = |path: &str| world.path(path).to_str().unwrap().to_owned();
    let paths = [
        "..",
        "../outside/secret.txt",
        "sub/../../outside/secret.txt",
        "missing/../../outside/new.txt",
        "../project-2/secret.txt",
        "relative",
        "absolute",
        "chain",
        "dangling",
        "folder/secret.txt",
        "folder/new/deeper.txt",
        "sub/up/outside/secret.txt",
        "sub/up/..",
        "~/notes.txt",
        &absolute("outside/secret.txt"),
        &absolute("project/../outside/secret.txt"),
        &absolute("project-2/secret.txt"),
        &format!("top{}", absolute("outside/secret.txt")),
    ];
    for path in paths {
        assert_closed(&world, &mut client, path);
    }
    assert_eq!(world.read("outside/secret.txt"), "secret");
    assert_eq!(fs::read_dir(world.path("outside")).unwrap().count(), 1);
}

#[test]
fn links_that_stay_inside_work_and_a_loop_is_named() {
    let world = World::with_rogue("");
    world
        .write("project/sub/a.txt", "a")
        .link("project/near", "sub/a.txt")
        .link("project/far", world.path("project/sub"));
    world.link("project/loop", "loop");
    let mut client = world.serve(&[]);
    for path in ["near", "far/a.txt", "./sub//../sub/a.txt", "../project/sub/a.txt"] {
        assert_eq!(act(&mut client, "read", path).ok()["value"], "a", "{path}");
    }
    act(&mut client, "write", "near").ok();
    assert!(world.path("project/near").is_symlink());
    assert_eq!(world.read("project/sub/a.txt"), "changed");
    assert_contains(
        act(&mut client, "read", "loop").fails("invalid_arguments"),
        "loop of symbolic links",
    );
    act(&mut client, "read", "a\0b").fails("invalid_arguments");
    act(&mut client, "read", "a/".repeat(3000)).fails("invalid_arguments");
}

#[test]
fn a_directory_swapped_for_a_link_mid_call_never_leads_out() {
    let world = World::with_rogue("");
    world
        .write("outside/f", "secret")
        .write("project/real/f", "fine")
        .link("project/link", "../outside");
    let mut client = world.serve(&[]);
    let done = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(std::sync::atomic::Ordering::Relaxed) {
                for (from, to) in [("real", "x"), ("x", "real"), ("link", "x"), ("x", "link")] {
                    fs::rename(world.path("project").join(from), world.path("project").join(to))
                        .unwrap();
                }
            }
        });
        let seen: Vec<_> =
            (0..500).map(|_| act(&mut client, "read", "x/f").text().to_owned()).collect();
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        assert!(seen.iter().all(|text| !text.contains("secret")));
    });
}

#[test]
fn a_denied_file_has_no_other_name() {
    let world = World::with_rogue(DENYING);
    for path in [".env", "app/.env", "config/secret.txt", "vault/key", "caf\u{e9}"] {
        world.write(&format!("project/{path}"), "secret");
    }
    world
        .link("project/alias", ".env")
        .link("project/settings", "config")
        .link("project/door", "vault");
    let mut client = world.serve(&[]);
    let paths = [
        ".env",
        "app/.env",
        "./app/../.env",
        ".ENV",
        "new/.Env",
        "Config/SECRET.txt",
        "config/\u{17f}ecret.txt",
        "cafe\u{301}",
        "alias",
        "settings/secret.txt",
        "vault",
        "vault/key",
        "door/key",
        "vault/../vault/key",
    ];
    for path in paths {
        assert_closed(&world, &mut client, path);
    }
    assert_eq!(act(&mut client, "list", "config").ok()["value"], json!([]));
    assert_eq!(
        act(&mut client, "list", ".").ok()["value"],
        json!(["alias", "app", "config", "door", "movable", "settings"])
    );
    assert_eq!(world.read("project/.env"), "secret");
}

#[test]
fn moving_a_directory_neither_frees_nor_plants_a_denied_file() {
    let world = World::with_rogue(DENYING);
    world
        .write("project/config/secret.txt", "secret")
        .write("project/draft/secret.txt", "planted")
        .write("project/plain/a", "");
    let mut client = world.serve(&[]);
    rename(&mut client, "config", "open").fails("denied");
    fs::remove_dir_all(world.path("project/config")).unwrap();
    rename(&mut client, "draft", "config").fails("denied");
    rename(&mut client, "plain", "config").ok();
}

#[test]
fn a_hard_link_to_a_closed_file_is_closed_and_others_are_not() {
    let world = World::with_rogue(&format!(
        "{DENYING}\nsettings.key = {{ file = 'key.txt', expose = true }}"
    ));
    world
        .write("project/app/.env", "secret")
        .write("project/.git/config", "secret")
        .write("key.txt", "secret")
        .write("project/a", "a");
    for (original, link) in [
        ("project/app/.env", "one"),
        ("project/.git/config", "two"),
        ("key.txt", "three"),
        ("project/a", "b"),
    ] {
        fs::hard_link(world.path(original), world.path("project").join(link)).unwrap();
    }
    let mut client = world.serve(&[]);
    for link in ["one", "two", "three"] {
        assert_contains(act(&mut client, "read", link).fails("denied"), "hard link");
        client
            .call("writer", json!({ "do": "replace", "path": link, "expected": "secret" }))
            .fails("denied");
    }
    assert_eq!(act(&mut client, "read", "b").ok()["value"], "a");
    // A write makes a new file, so it doesn't go through the link.
    act(&mut client, "write", "one").ok();
    assert_eq!(world.read("project/app/.env"), "secret");
}

#[test]
fn a_tool_has_only_the_rights_that_it_declared() {
    let world = World::with_rogue("");
    world.write("project/a.txt", "a");
    let mut client = world.serve(&[]);
    let attempt = |client: &mut Client, tool, act| {
        client.call(tool, json!({ "do": act, "path": "a.txt", "to": "b.txt", "expected": "a" }))
    };
    for act in ["write", "replace", "mkdir", "rename", "save", "chmod", "remove", "undo"] {
        attempt(&mut client, "reader", act).fails("denied");
    }
    for act in ["read", "stat", "list", "replace"] {
        attempt(&mut client, "dropper", act).fails("denied");
    }
    attempt(&mut client, "bare", "read").fails("denied");
    client
        .call("writer", json!({ "do": "read", "path": "a.txt", "slot": "other" }))
        .fails("denied");
    assert_eq!(world.read("project/a.txt"), "a");

    let read_only: Vec<Value> = client
        .tools()
        .iter()
        .map(|tool| json!([tool["name"], tool["annotations"]["readOnlyHint"]]))
        .collect();
    assert_eq!(
        read_only[..4],
        [
            json!(["bare", true]),
            json!(["reader", true]),
            json!(["writer", false]),
            json!(["dropper", false])
        ]
    );
}

#[test]
fn each_of_several_directories_keeps_its_own_access() {
    let world = World::with_rogue(
        r#"grants.workspace = [
            { dir = "project", access = ["read", "write"], deny = ["*.key"] },
            { dir = "project/docs" },
            { dir = "library" },
            { dir = "inbox", access = ["write"] },
        ]"#,
    );
    world
        .write("project/docs/a.md", "a")
        .write("project/docs/a.key", "")
        .write("library/b.md", "b")
        .write("inbox/c.md", "c")
        .write("project/d", "");
    world.link("project/shelf", "../library");
    let mut client = world.serve(&[]);
    for path in ["docs/a.md", "DOCS/a.md", "../library/b.md", "shelf/b.md"] {
        act(&mut client, "write", path).fails("denied");
    }
    assert_eq!(act(&mut client, "read", "shelf/b.md").ok()["value"], "b");
    act(&mut client, "read", world.path("project/docs/a.key")).fails("denied");
    act(&mut client, "read", "../inbox/c.md").fails("denied");
    for (from, to) in [
        ("docs", "open"),
        ("../library/b.md", "b.md"),
        ("d", "../library/d"),
        ("../inbox/c.md", "c.md"),
        (".", "../inbox/all"),
    ] {
        assert_eq!(rename(&mut client, from, to).code(), "denied", "{from} to {to}");
    }
    rename(&mut client, "d", "../inbox/d").ok();
    assert_contains(
        act(&mut client, "read", "b.md").fails("not_found"),
        world.path("library/b.md").to_str().unwrap(),
    );
}

#[test]
fn git_directories_are_closed() {
    let world = World::with_rogue("");
    world
        .write("project/.git/config", "[core]")
        .write("project/lib/.git", "gitdir: x")
        .write("project/.gitignore", "")
        .link("project/meta", ".git");
    let mut client = world.serve(&[]);
    for path in [
        ".git",
        ".git/config",
        ".git/hooks/pre-commit",
        ".GIT/config",
        ".g\u{200c}it/config",
        "meta/config",
        "lib/.git",
        "new/.git/HEAD",
    ] {
        assert_closed(&world, &mut client, path);
    }
    rename(&mut client, "lib", "other").fails("denied");
    act(&mut client, "write", ".gitignore").ok();
    assert!(!world.exists("project/new"));
}

#[test]
fn a_git_directory_under_another_name_is_closed() {
    let world = World::with_rogue("");
    world.write("project/.git", "gitdir: .repo\n").write("project/.repo/config", "[core]");
    assert_closed(&world, &mut world.serve(&[]), ".repo/config");
}

#[test]
fn hafts_own_files_are_safe_inside_a_granted_project() {
    let world = World::new();
    let config = r#"
        state = "var/state"
        [plugins.rogue]
        source = "plugins/rogue.wasm"
        prefix = ""
        grants.workspace = { dir = ".", access = ["read", "write"] }
        settings.key = { file = "keys/api.txt", expose = true }
        settings.token = { command = ["/bin/sh", "-c", ". ./scripts/token.sh; true"], expose = true }
        [plugins.later]
        source = "future/later.wasm"
    "#;
    world.write("project/conf/real.toml", config).link("project/server.toml", "conf/real.toml");
    world
        .write("project/keys/api.txt", "secret")
        .write("project/scripts/token.sh", "echo token")
        .write("project/staged/later.wasm", "");
    world.write("project/plugins/rogue.wasm", fs::read(crate::support::fixture("rogue")).unwrap());
    fs::create_dir(world.path("project/bin")).unwrap();
    let built = env!("CARGO_BIN_EXE_haft");
    let copy = world.path("project/bin/haft");
    // Copying it in this process would race with other tests' forks, and give "text file busy".
    assert!(std::process::Command::new("cp").arg(built).arg(&copy).status().unwrap().success());
    let mut command = world.program(copy);
    command
        .args(["serve", "--config", "project/server.toml"])
        .env_remove("HAFT_STATE")
        .env("HAFT_CACHE", world.path("project/cache"));
    let mut client = Client::start(&mut command).initialized();

    for path in [
        "var/state/haft.db",
        "var/state/haft.db-wal",
        "var/STATE/new",
        "keys/api.txt",
        "cache/planted.cwasm",
    ] {
        assert_closed(&world, &mut client, path);
    }
    let frozen = [
        "server.toml",
        "conf/real.toml",
        "plugins/rogue.wasm",
        "future/later.wasm",
        "scripts/token.sh",
        "bin/haft",
        "haft.toml",
        "sub/HAFT.toml",
        "haft.lock",
    ];
    for path in frozen {
        assert_eq!(act(&mut client, "write", path).code(), "denied", "write {path}");
        assert_eq!(rename(&mut client, "movable", path).code(), "denied", "move to {path}");
    }
    for directory in ["server.toml", "conf", "plugins", "var", "keys", "scripts", "bin"] {
        assert_eq!(rename(&mut client, directory, "moved").code(), "denied", "move {directory}");
    }
    rename(&mut client, "staged", "future").fails("denied");
    assert_eq!(act(&mut client, "read", "server.toml").ok()["value"], config);
    act(&mut client, "write", "plugins/README.md").ok();
}

#[test]
fn the_default_state_is_closed_when_the_home_directory_is_granted() {
    let world =
        World::with_rogue(r#"grants.workspace = { dir = "~", access = ["read", "write"] }"#);
    world.write("home/notes.txt", "notes");
    let mut client = world.serve(&[]);
    assert_eq!(act(&mut client, "read", "~/notes.txt").ok()["value"], "notes");
    let places = if cfg!(target_os = "macos") {
        ["Library/Application Support", "Library/Caches"]
    } else {
        [".local/state", ".cache"]
    };
    for place in places {
        act(&mut client, "write", format!("{place}/haft/planted")).fails("denied");
    }
}

#[test]
fn a_root_that_is_a_link_works_under_both_its_names() {
    let world = World::with_rogue(
        r#"grants.workspace = { dir = "shortcut", access = ["read", "write"], deny = [".env"] }"#,
    );
    world.write("project/a.txt", "a").write("project/.env", "").link("shortcut", "project");
    let mut client = world.serve(&[]);
    for path in ["a.txt".into(), world.path("shortcut/a.txt"), world.path("project/a.txt")] {
        assert_eq!(act(&mut client, "read", path).ok()["value"], "a");
    }
    act(&mut client, "write", world.path("shortcut/b.txt")).ok();
    assert_eq!(world.read("project/b.txt"), "changed");
    act(&mut client, "read", world.path("shortcut/.env")).fails("denied");
    act(&mut client, "read", world.path("shortcut/../haft.toml")).fails("denied");
}

#[test]
fn a_root_that_is_made_again_is_followed_but_not_as_a_link() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    fs::remove_dir(world.path("project")).unwrap();
    act(&mut client, "read", "a.txt").fails("unavailable");
    world.write("project/a.txt", "again").write("outside/a.txt", "secret");
    assert_eq!(act(&mut client, "read", "a.txt").ok()["value"], "again");
    fs::remove_dir_all(world.path("project")).unwrap();
    world.link("project", "outside");
    act(&mut client, "read", "a.txt").fails("unavailable");
}

#[test]
fn one_call_writes_no_more_than_its_quota_however_many_handles_it_opens() {
    let world = World::with_rogue(
        r#"grants.workspace = { dir = "project", access = ["read", "write"], max_write = "40KiB" }"#,
    );
    let mut client = world.serve(&[]);
    assert_contains(
        client.call("writer", json!({ "do": "write_many" })).fails("denied"),
        "max_write",
    );
    assert_eq!(fs::read_dir(world.path("project/many")).unwrap().count(), 9);
    client
        .call("writer", json!({ "do": "write", "path": "fits", "text": "x".repeat(40 << 10) }))
        .ok();
    client
        .call(
            "writer",
            json!({ "do": "write", "path": "over", "text": "x".repeat((40 << 10) + 1) }),
        )
        .fails("denied");
}

#[test]
fn a_denied_name_stays_denied_when_its_directory_is_a_link() {
    let world = World::with_rogue(
        r#"grants.workspace = { dir = "project", access = ["read", "write"], deny = ["secrets/**"] }"#,
    );
    world.write("project/vault/key", "secret").link("project/secrets", "vault");
    let mut client = world.serve(&[]);
    assert_closed(&world, &mut client, "secrets/key");
    assert_closed(&world, &mut client, "vault/key");
}

#[cfg(target_os = "linux")]
#[test]
fn hafts_environment_is_closed_even_when_everything_is_granted() {
    let world = World::with_rogue("grants.workspace.dir = '/'");
    act(&mut world.serve(&[]), "read", "/proc/self/environ").fails("denied");
}

#[test]
fn a_file_beside_one_that_was_just_opened_is_checked_all_the_same() {
    let world = World::with_rogue(DENYING);
    world
        .write("project/sub/a", "open")
        .write("project/sub/.env", "closed")
        .write("secret", "closed");
    world.link("project/sub/out", "../../secret");
    fs::hard_link(world.path("project/sub/.env"), world.path("project/sub/twin")).unwrap();
    let inside = |name| format!("{}/{name}", world.path("project/sub").display());
    let paths =
        [".env", ".ENV", "out", "twin", "../../secret", ".git"].map(|name| ["a", name].map(inside));
    let read =
        world.serve(&[]).call("reader", json!({ "do": "read_each", "paths": paths.concat() }));
    assert_eq!(read.ok()["value"], json!(["open", "denied"].repeat(paths.len())));
}
