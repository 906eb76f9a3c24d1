//! From a profile to tools, and from parameters to argv.

use serde_json::{Value, json};

use super::{IMAGE, config, sh, world};
use crate::flow::{approve, held};
use crate::support::{World, assert_contains};

const SHOW: &str = r#"
[containers.box.commands.show]
description = "Print the arguments."
argv = ["printf", "[%s]", "{path}", ["-k", "{word}"], ["-v", "{verbose}"], "--level={level}", "{count}", "{tag}"]
params.path = { type = "path" }
params.word = { type = "string", optional = true }
params.verbose = { type = "boolean", optional = true }
params.level = { type = "enum", values = ["low", "high"], default = "low" }
params.count = { type = "integer", optional = true, max = 9 }
params.tag = { type = "string", optional = true, pattern = "v[0-9]+" }
"#;

#[test]
fn a_command_is_a_typed_tool_and_its_values_stay_text() {
    let world = world(SHOW);
    world.write("project/src/a.py", "").write("project/-rf", "");
    let mut client = world.serve(&[]);
    let tool = client.tools().remove(0);
    assert_eq!(
        (&tool["name"], &tool["inputSchema"]["required"]),
        (&json!("exec_show"), &json!(["path"]))
    );
    assert_eq!(
        tool["inputSchema"]["properties"]["level"],
        json!({ "type": "string", "enum": ["low", "high"], "default": "low" })
    );
    assert_eq!(tool["annotations"], json!({ "readOnlyHint": true, "openWorldHint": false }));

    let cases = [
        (
            json!({ "path": "src/a.py", "verbose": false, "word": null }),
            "[./src/a.py][--level=low]",
        ),
        (
            json!({ "path": "/workspace/src/../-rf", "word": "a b; $(id) `id` 'x'" }),
            "[./-rf][-k][a b; $(id) `id` 'x'][--level=low]",
        ),
        (
            json!({ "path": world.path("project"), "verbose": true, "level": "high", "count": 3, "tag": "v1" }),
            "[.][-v][--level=high][3][v1]",
        ),
    ];
    for (arguments, printed) in cases {
        assert_eq!(client.call("exec_show", arguments).ok()["stdout_head"], printed);
    }
}

#[test]
fn a_plugin_that_ignores_the_schema_still_cannot_make_an_option_or_leave_the_mount() {
    let rogue = "commands.other.argv = ['true']\n[plugins.rogue]\nsource = '$ROGUE'\ngrants.box = \
                 { container = 'box', programs = ['sh'] }";
    let world = World::with_config(&config(&format!(
        "{rogue}\n{}",
        SHOW.replace("commands.show", "commands.say")
    )));
    world.link("project/out", "/etc").link("project/up", "..");
    let mut client = world.serve(&[]);
    let mut say = |parameters: Value| {
        client.call(
            "rogue_greeter",
            json!({ "do": "command", "name": "say", "parameters": parameters }),
        )
    };
    assert_eq!(say(json!({ "path": "." })).ok()["value"], "[.][--level=low]");
    for path in ["..", "../etc/passwd", "/etc/passwd", "/workspace2", "out/passwd", "up/haft.toml"]
    {
        say(json!({ "path": path })).fails("denied");
    }
    let wrong = [
        ("word", json!("--rootdir=/")),
        ("word", json!("@args.txt")),
        ("word", json!("a\0b")),
        ("word", json!(["a"])),
        ("count", json!(-1)),
        ("count", json!(10)),
        ("level", json!("max")),
        ("tag", json!("v1\nx")),
        ("verbose", json!("-x")),
        ("extra", json!(1)),
        ("path", Value::Null),
    ];
    for (name, value) in wrong {
        let mut parameters = json!({ "path": "." });
        parameters[name] = value;
        assert_contains(say(parameters).fails("invalid_arguments"), name);
    }
    // All of these are granted to the plugin, but its tool declared only `say`.
    for (act, name) in [("command", "other"), ("program", "sh"), ("start", ""), ("look", "0")] {
        client
            .call("rogue_greeter", json!({ "do": act, "name": name, "parameters": {} }))
            .fails("denied");
    }
}

#[test]
fn a_grant_narrows_the_commands_and_run_needs_named_programs() {
    let world = world(
        "commands.one.argv = ['true']\ncommands.two.argv = ['true']\n[plugins.few]\nsource = \
         'builtin:exec'\ngrants.box = { container = 'box', commands = ['two'] }",
    );
    let mut client = world.serve(&[]);
    let few: Vec<_> =
        client.tool_names().into_iter().filter(|name| name.starts_with("few_")).collect();
    assert_eq!(few, ["few_two", "few_wait", "few_read_log", "few_start", "few_stop", "few_probe"]);
    client.call("few_run", json!({ "argv": ["sh"] })).fails("denied");
    for program in ["python3", "/bin/sh", "./sh"] {
        client.call("exec_run", json!({ "argv": [program] })).fails("denied");
    }
    assert_eq!(
        client.call("exec_run", json!({ "argv": ["sh"], "stdin": "echo $((6 * 7))" })).ok()["stdout_head"],
        "42\n"
    );
}

#[test]
fn a_failing_command_is_a_result_with_every_field_that_says_something() {
    let world = world("commands.absent.argv = ['no-such-program']");
    let mut client = world.serve(&[]);
    let mut result = sh(&mut client, "echo out; echo err >&2; exit 3");
    assert!(result["summary"].take().as_str().unwrap().starts_with("Exited with 3"));
    assert!(result["duration_ms"].take().is_u64() && result["id"].take().is_string());
    let digest = world.run("docker", &["image", "inspect", "--format", "{{.Id}}", IMAGE]);
    let expected = json!({
        "summary": null, "exit_code": 3, "duration_ms": null, "cwd": "/workspace",
        "stdout_head": "out\n", "stderr_head": "err\n", "stdout_bytes": 4, "stderr_bytes": 4,
        "image_digest": digest.trim(), "id": null,
    });
    assert_eq!(result, expected);
    assert_eq!(client.call("exec_absent", json!({})).ok()["exit_code"], 127);
    client.close();
    assert_eq!(
        world.audit()[0]["handles"]["used"][0]["targets"][0],
        "sh -c echo out; echo err >&2; exit 3"
    );
}

#[test]
fn by_default_a_container_has_no_network_no_privileges_and_nowhere_to_write_but_tmp() {
    let world = world("env.GREETING = 'hi'");
    let script = "id -u; grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status; grep -c ' eth' \
                  /proc/net/dev; echo $GREETING$HAFT_STATE
        for place in /var/tmp /workspace /tmp; do touch $place/x 2>&1 | grep -o Read-only || echo \
                  wrote; done";
    let mut client = world.serve(&[]);
    let printed = sh(&mut client, script)["stdout_head"].as_str().unwrap().to_owned();
    let (user, rest) = printed.split_once('\n').unwrap();
    assert_ne!(user, "0");
    assert_eq!(
        rest,
        "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\n0\nhi\nRead-only\n\
         Read-only\nwrote\n"
    );
    assert_eq!(sh(&mut client, "ls /tmp")["stdout_head"], "");

    client.call("exec_start", json!({})).ok();
    let name = world.run("docker", &["ps", "--no-trunc", "--format", "{{.Names}} {{.Mounts}}"]);
    let name = name
        .lines()
        .find(|line| line.contains(world.root.to_str().unwrap()))
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let limits = world.run(
        "docker",
        &[
            "inspect",
            "--format",
            "{{with .HostConfig}}{{.NetworkMode}} {{.Memory}} {{.PidsLimit}} {{.CpuQuota}}{{end}}",
            name,
        ],
    );
    assert_eq!(limits, "none 1073741824 512 200000\n");
    client.close();
}

#[test]
fn a_network_makes_a_command_one_that_writes_and_reaches_outside() {
    let tools =
        world("network = true\ncommands.fetch.argv = ['true']").haft(&["tools", "--json"]).json();
    assert_eq!(tools[0]["annotations"], json!({ "readOnlyHint": false, "openWorldHint": true }));
}

#[test]
fn an_approved_command_runs_only_after_its_approval() {
    let world = world("commands.touch = { argv = ['touch', 'made'], writable = true }");
    let config = world.read("haft.toml").replace("/workspace' }", "/workspace', writable = true }");
    world.write("haft.toml", config + "\n[plugins.exec.tools.touch]\napproval = true");
    let mut client = world.serve(&[]);
    let shown = approve(&world, &held(client.call("exec_touch", json!({}))));
    assert_contains(shown, "which may change files\n | [\"touch\",\"made\"]");
    assert!(!world.exists("project/made"));
    client.call("exec_touch", json!({})).ok();
    assert!(world.exists("project/made"));
}

#[test]
fn a_profile_that_is_wrong_or_unsafe_stops_the_start() {
    let with_text =
        |argv: &str| format!("commands.c = {{ argv = {argv}, params.text.type = 'string' }}");
    let cases = [
        ("workdri = '/w'".into(), "Did you mean `workdir`?"),
        ("limits.memroy = '1GiB'".into(), "Did you mean `memory`?"),
        (with_text("['sh', '-ec', 'grep {text} a']"), "would run as code"),
        (with_text("['{text}']"), "starts with the program"),
        (with_text("['ls', '--{text}']"), "choose any option"),
        (with_text("['ls']"), "would do nothing"),
        (with_text("['ls', '{text}', '{txet}']"), "Did you mean `text`?"),
        ("commands.c = { argv = ['true'], writable = true }".into(), "no writable mount"),
        (
            "commands.c = { argv = ['ls', '{n}'], params.n = { type = 'integer', pattern = 'x' } }"
                .into(),
            "only for a string",
        ),
        (
            "[plugins.more]\nsource = 'builtin:exec'\ngrants.box.container = 'bxo'".into(),
            "no [containers.bxo] table",
        ),
    ];
    for (line, message) in cases {
        assert_contains(world(&line).haft(&["tools"]).exits(2).stderr, message);
    }
    world(&with_text(r#"['sh', '-c', 'grep "$1" a', 'sh', '{text}']"#)).haft(&["tools"]).exits(0);
    assert_contains(
        world("commands.wait.argv = ['true']").haft(&["tools"]).stderr,
        "one of the plugin's own tools",
    );
}
