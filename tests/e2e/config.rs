//! `haft.toml`, and plugins that don't load.

use serde_json::json;

use crate::{
    files_read::saved_forms,
    support::{Client, World, assert_contains, fixture},
};

const FILES: &str = "[plugins.files]\nsource = 'builtin:files'\n";

#[test]
fn a_config_works_however_it_was_saved() {
    let world = World::new();
    world.write("项目/a.txt", "a");
    let config =
        format!("# 配置\r\n{FILES}grants.workspace = {{ dir = '项目' }}\n").replace("'\n", "'\r\n");
    for (name, bytes) in saved_forms(&config) {
        let ran = world.write("haft.toml", bytes).haft(&[
            "call",
            "files.read_text_file",
            r#"{"path": "a.txt"}"#,
        ]);
        match name {
            "gbk" | "utf16le" => assert_contains(ran.exits(2).stderr, "Save it as UTF-8"),
            _ => assert_eq!(ran.exits(0).json()["content"], "a", "{name}"),
        }
    }
}

#[test]
fn a_mistake_is_shown_with_its_line_its_column_and_the_fix() {
    let cases = [
        ("[plugin.other]", "3:2: unknown key `plugin`. Did you mean `plugins`?"),
        ("limts = {}", "3:1: unknown key `limts`. Did you mean `limits`?"),
        ("limits = { timout = '1s' }", "3:12: unknown key `timout`. Did you mean `timeout`?"),
        ("limits.timeout = 10", "3:18: `10` is not a duration"),
        ("limits.memory = '8GiB'", "`memory` must be from 64KiB to 4GiB"),
        (
            "grants.workspace = { dir = 'project', acess = ['read'] }",
            "3:39: unknown key `acess`. Did you mean `access`?",
        ),
        (
            "grants.workspace = { dir = 'project', access = ['wirte'] }",
            "unknown value `wirte`. Did you mean `write`?",
        ),
        ("grants.workspace = { dir = 'project', access = 'read' }", "3:48: invalid type"),
        ("grants.workspace = { dirs = 'project' }", "unknown key `dirs`. Did you mean `dir`?"),
        ("grants.workspace = 'project'", "a grant is a table"),
        ("grants.workspace = { dir = 'missing', deny = ['!ok'] }", "3:46: the deny glob `!ok`"),
        ("tools.write_file.hiden = true", "Did you mean `hidden`?"),
        ("[roles.r]\ntools = ['files_read_*']", "PLUGIN.tool"),
        ("[roles.r]\ntools = []\nmasks = { phone = 'hidden' }", "a mask is"),
        ("[plugins.haft]\nsource = 'builtin:demo'", "can't be named `haft`"),
        ("prefix =\u{a0}'a'", "U+00A0"),
        ("prefix = \"unclosed", "haft.toml:3:"),
    ];
    for (line, message) in cases {
        let ran = World::with_config(&format!("{FILES}{line}\n")).haft(&["serve"]).exits(2);
        assert_contains(&ran.stderr, message);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_plugin_that_cannot_load_is_reported_and_the_others_serve() {
    let listing = |tools: serde_json::Value| {
        format!("source = '$ROGUE'\nsettings.list = {{ do = 'return', text = '{tools}' }}")
    };
    let cases = [
        ("missing", "source = 'missing.wasm'".into(), "can't read"),
        ("text", "source = 'haft.toml'".into(), "not WebAssembly"),
        ("core", "source = 'core.wasm'".into(), "not a component"),
        ("short", "source = 'short.wasm'".into(), "cut short"),
        ("plain", "source = 'plain.wasm'".into(), "exports no function"),
        ("needy", "source = 'needy.wasm'".into(), "acme:magic/wand"),
        ("slip", "source = 'builtin:file'".into(), "Did you mean `files`?"),
        (
            "secret",
            "source = '$SAMPLE'\nsettings.greeting = { env = 'NOT_SET', expose = true }".into(),
            "NOT_SET is not set",
        ),
        (
            "nodir",
            "source = 'builtin:files'\ngrants.workspace.dir = 'nowhere'".into(),
            "nowhere: it does not exist",
        ),
        (
            "slot",
            "source = 'builtin:files'\ngrants.workspaec.dir = 'project'".into(),
            "Did you mean `workspace`?",
        ),
        (
            "many",
            "source = '$SAMPLE'\ngrants.workspace = [{ dir = '.' }, { dir = 'project' }]".into(),
            "takes one grant",
        ),
        (
            "tool",
            "source = 'builtin:demo'\ntools.ecko.hidden = true".into(),
            "Did you mean `echo`?",
        ),
        ("clash", "source = 'builtin:demo'\nprefix = 'demo'".into(), "is taken by `demo.echo`"),
        (
            "loops",
            "source = '$ROGUE'\nsettings.list.do = 'sleep'".into(),
            "tool list failed with timeout",
        ),
        (
            "panics",
            "source = '$ROGUE'\nsettings.list.do = 'panic'".into(),
            "the rogue's last words",
        ),
        ("name", listing(json!([{ "name": "a b", "inputSchema": {} }])), "needs a name"),
        (
            "fetch",
            listing(json!([{ "name": "a", "inputSchema": { "$ref": "file:///schema.json" } }])),
            "may refer only to itself",
        ),
        (
            "greedy",
            listing(json!([{ "name": "a", "inputSchema": {}, "uses": [{ "slot": "extra" }] }])),
            "than its manifest asks for",
        ),
    ];
    let tables: String =
        cases.iter().map(|(name, table, _)| format!("[plugins.{name}]\n{table}\n")).collect();
    let world = World::with_config(&format!("[plugins.demo]\nsource = 'builtin:demo'\n{tables}"));
    world
        .write("core.wasm", wat::parse_str("(module)").unwrap())
        .write("plain.wasm", wat::parse_str("(component)").unwrap());
    world.write(
        "needy.wasm",
        wat::parse_str(
            r#"(component (import "acme:magic/wand" (instance (export "wave" (func)))))"#,
        )
        .unwrap(),
    );
    world.write("short.wasm", &std::fs::read(fixture("rogue")).unwrap()[..50_000]);

    let mut client = world.serve(&[]);
    assert_eq!(
        client.tool_names(),
        ["demo_echo", "demo_endless_loop", "demo_memory_hog", "haft_read_result"]
    );
    client.call("demo_echo", json!({ "text": "" })).ok();
    assert_contains(client.call("secret_greet", json!({})).fails("unavailable"), "did not load");
    let log = client.close().exits(0).stderr;
    let check = world.haft(&["check"]).exits(1).stdout;
    for (name, _, reason) in cases {
        for report in [&log, &check] {
            let about_it = report
                .split("the plugin `")
                .find(|part| part.starts_with(&format!("{name}` is left out")));
            assert_contains(
                about_it.unwrap_or_else(|| panic!("nothing on {name} in:\n{report}")),
                reason,
            );
        }
    }
}

#[test]
fn it_starts_from_the_root_directory_with_an_empty_environment() {
    let world =
        World::with_config(&format!("state = 'kept'\n{FILES}grants.workspace.dir = 'project'"));
    world.write("project/a.txt", "a");
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_haft"));
    command.current_dir("/").env_clear().arg("serve").arg("--config").arg(world.path("haft.toml"));
    let mut client = Client::start(&mut command).initialized();
    assert_eq!(
        client.call("files_read_text_file", json!({ "path": "a.txt" })).ok()["content"],
        "a"
    );
    client.close().exits(0);
    assert!(world.exists("kept/haft.db"));
}

#[test]
fn the_state_is_private_and_by_default_in_the_users_state_directory() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    assert!(
        world
            .command(&["call", "list_allowed_directories", "--dir", "project"])
            .env_remove("HAFT_STATE")
            .output()
            .unwrap()
            .status
            .success()
    );
    let state = world.path(if cfg!(target_os = "macos") {
        "home/Library/Application Support/haft"
    } else {
        "home/.local/state/haft"
    });
    assert_eq!(
        [state.join("haft.db"), state]
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o600, 0o700]
    );
}
