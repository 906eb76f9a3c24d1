//! The defaults in a mount, and what a command is told about them.

use std::fs;

use serde_json::json;

use super::{IMAGE, both_sizes, script, sh, summary, world};
use crate::support::{World, assert_contains};

const SEARCH: &str = "grep -rs SECRET . ; ls -A .ssh; cat .env.example tests/server.pem .vscode/a";

const MOUNT: &str = "mounts = [{ source = 'project', target = '/workspace', writable = true, allow = \
                     ['tests/server.pem'] }]";

fn add_secrets(world: &World) {
    for path in [
        ".env",
        "a/b/.env.local",
        ".ssh/id_ed25519",
        "tls/Server.KEY",
        "real/settings",
        "../other/.netrc",
    ] {
        world.write(&format!("project/{path}"), "SECRET\n");
    }
    for path in [".env.example", "tests/server.pem", ".vscode/a"] {
        world.write(&format!("project/{path}"), "open\n");
    }
    world.link("project/.npmrc", "real/settings");
    fs::hard_link(world.path("other/.netrc"), world.path("project/innocent")).unwrap();
}

#[test]
fn secrets_are_empty_under_every_name_for_every_kind_of_command() {
    let more = format!(
        "{MOUNT}\ncommands.say.argv = ['sh', '-c', '{SEARCH}']
        commands.scratch = {{ argv = ['sh', '-c', '{SEARCH}'], scratch = true }}
        commands.write = {{ argv = ['sh', '-c', '{SEARCH}'], writable = true }}
        [plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'other'
        [plugins.rogue]\nsource = '$ROGUE'\ngrants.box.container = 'box'"
    );
    for world in both_sizes(&more) {
        add_secrets(&world);
        let mut client = world.serve(&[]);
        for tool in ["exec_say", "exec_scratch", "exec_write"] {
            let result = client.call(tool, json!({})).ok();
            assert_eq!(result["stdout_head"], "open\nopen\nopen\n", "{tool}: {result}");
            assert!(
                !summary(&result).contains("withheld") && !summary(&result).contains("Dropped")
            );
        }
        let act = json!({ "do": "command", "name": "say", "parameters": {} });
        assert_eq!(client.call("rogue_greeter", act).ok()["value"], "open\nopen\nopen\n");
        assert_eq!(world.read("project/.env"), "SECRET\n");
    }
}

#[test]
fn a_project_with_very_many_secrets_still_works() {
    for world in both_sizes("") {
        for number in 0..600 {
            world.write(&format!("project/.venv/test/{number}.pem"), "SECRET");
        }
        world.write("project/.venv/test/open.py", "open\n");
        let mut client = world.serve(&[]);
        let result = sh(&mut client, "cat .venv/test/*; touch x");
        assert_eq!(result["stdout_head"], "open\n");
        assert_contains(result["stderr_head"].as_str().unwrap(), "Read-only");
        assert_contains(summary(&result), "and 595 more");
    }
}

#[test]
fn a_failed_command_names_what_was_withheld_and_the_key_that_opens_it() {
    let world = world("");
    world.write("project/.env", "SECRET").write("project/tests/server.pem", "fixture");
    let failing = "test -s tests/server.pem || { echo bad server.pem; exit 1; }";
    let result = sh(&mut world.serve(&[]), failing);
    assert_contains(
        summary(&result),
        "withheld, and were empty or absent: `tests/server.pem`, `.env`.",
    );
    assert_contains(summary(&result), r#"`allow = ["tests/server.pem"]`"#);

    world.write_config("haft.toml", &super::config(MOUNT));
    assert_eq!(sh(&mut world.serve(&[]), failing)["exit_code"], 0);
}

#[test]
fn a_started_container_is_destroyed_before_a_command_could_read_a_new_secret() {
    let world = world("");
    let mut client = world.serve(&[]);
    for _ in ["made", "replaced"] {
        let mut arguments = script("cat .env");
        arguments["container"] = client.call("exec_start", json!({})).ok()["id"].clone();
        assert_eq!(client.call("exec_run", arguments.clone()).ok()["stdout_head"], "");
        world.write("project/draft", "SECRET");
        fs::rename(world.path("project/draft"), world.path("project/.env")).unwrap();
        assert_contains(
            client.call("exec_run", arguments).fails("not_found"),
            "`.env`, which is hidden",
        );
    }
}

#[test]
fn a_build_and_setup_get_no_secret_and_say_so_when_they_fail() {
    let setup = "setup = ['sh', '-c', 'grep -rs SECRET . > /found; test -s tests/server.pem']";
    let world = world(&format!("dockerfile = 'project/Dockerfile'\n{setup}\n{MOUNT}"));
    add_secrets(&world);
    fs::remove_file(world.path("project/innocent")).unwrap();
    world.write("project/Dockerfile", format!("FROM {IMAGE}\nCOPY .env /\n"));
    assert_contains(world.haft(&["check"]).exits(1).stdout, r#"`allow = [".env"]`"#);

    world.write("project/Dockerfile", format!("FROM {IMAGE}\nCOPY . /copied\n"));
    world.haft(&["check"]).exits(0);
    let result = sh(&mut world.serve(&[]), &format!("cat /found; cd /copied; {SEARCH}"));
    assert_eq!(result["stdout_head"], "open\nopen\nopen\n");

    world.write_config("haft.toml", &super::config(setup));
    assert_contains(world.haft(&["check"]).exits(1).stdout, "withheld");
}

#[test]
fn a_dockerfile_outside_every_grant_gets_no_secret_either() {
    let world = world("dockerfile = 'image/Dockerfile'");
    world.write("image/Dockerfile", format!("FROM {IMAGE}\nCOPY . /copied\n"));
    world.write("image/.npmrc", "SECRET").haft(&["check"]).exits(0);
    assert_eq!(
        sh(&mut world.serve(&[]), "ls /copied; cat /copied/.npmrc")["stdout_head"],
        "Dockerfile\n"
    );
}

#[test]
fn a_secret_is_mounted_by_itself_only_with_allow() {
    let mount = |more: &str| {
        format!(
            "workdir = '/'\nmounts = [{{ source = 'project/.npmrc', target = '/npmrc'{more} }}]"
        )
    };
    let world = world(&mount(""));
    world.write("project/.npmrc", "token");
    assert_contains(world.haft(&["tools"]).stderr, r#"`allow = ["**"]`"#);
    world.write_config("haft.toml", &super::config(&mount(", allow = ['**']")));
    assert_eq!(sh(&mut world.serve(&[]), "cat /npmrc")["stdout_head"], "token");
}
