//! Finding the engine, getting images, and the probe.

use std::process::Stdio;

use serde_json::json;

use super::{IMAGE, script, sh, world};
use crate::support::{Background, Client, Ran, assert_contains, eventually};

#[test]
fn with_no_engine_other_plugins_work_and_the_error_says_what_to_do() {
    let world = world("[plugins.demo]\nsource = 'builtin:demo'");
    let absent = format!("unix://{}", world.path("late.sock").display());
    assert_contains(
        Ran::from(world.command(&["check"]).env("DOCKER_HOST", &absent).output().unwrap())
            .exits(1)
            .stdout,
        "start Docker or Podman",
    );
    let mut client =
        Client::start(world.command(&["serve"]).env("DOCKER_HOST", &absent)).initialized();
    client.call("demo_echo", json!({ "text": "" })).ok();
    assert_contains(
        client.call("exec_run", script("true")).fails("unavailable"),
        "start Docker or Podman",
    );

    world.link("late.sock", std::env::var("DOCKER_HOST").unwrap().trim_start_matches("unix://"));
    assert_eq!(sh(&mut client, "true")["exit_code"], 0);
}

#[test]
fn the_engine_is_found_through_a_docker_context_or_podmans_variable() {
    let world = world("");
    let host = std::env::var("DOCKER_HOST").unwrap();
    let call = || {
        let mut command = world.command(&["call", "exec_run", &script("true").to_string()]);
        command.env_remove("DOCKER_HOST");
        command
    };
    Ran::from(call().env("CONTAINER_HOST", &host).output().unwrap()).exits(0);
    world.run("docker", &["context", "create", "other", "--docker", &format!("host={host}")]);
    Ran::from(call().env("DOCKER_CONTEXT", "other").output().unwrap()).exits(0);
    world.write("home/.docker/config.json", r#"{"currentContext": "gone"}"#);
    assert_contains(
        Ran::from(call().output().unwrap()).exits(1).stderr,
        "context `gone` does not exist",
    );
}

#[test]
fn check_pulls_an_image_and_a_tool_never_does() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let name = format!("127.0.0.1:{port}/haft-test");
    let world = world(&format!("image = '{name}'"));
    world.write(
        "registry.yml",
        format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {:?}}}}}\nhttp: {{addr: \
             '127.0.0.1:{port}'}}",
            world.path("registry")
        ),
    );
    let mut registry = std::process::Command::new("docker-registry");
    let _registry = Background(
        registry
            .arg("serve")
            .arg(world.path("registry.yml"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("docker-registry"),
    );
    eventually("the registry listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    assert_contains(world.haft(&["check"]).exits(1).stdout, "can't pull");
    for args in [&["tag", IMAGE, &name][..], &["push", &name], &["rmi", &name]] {
        world.run("docker", args);
    }

    let mut client = world.serve(&[]);
    assert_contains(
        client.call("exec_run", script("true")).fails("unavailable"),
        "run `haft check`",
    );
    assert_contains(world.haft(&["check"]).exits(0).stderr, &format!("Pulling {name}"));
    assert_eq!(sh(&mut client, "true")["exit_code"], 0);
    client.close();
    world.run("docker", &["rmi", &name]);
}

#[test]
fn check_builds_a_dockerfile_without_what_is_denied_or_ignored() {
    let world = world(
        "dockerfile = 'project/Dockerfile'\nmounts = [{ source = 'project', target = \
         '/workspace', deny = ['.env'] }]",
    );
    world
        .write("project/Dockerfile", format!("\u{feff}FROM {IMAGE}\r\nCOPY . /copied\r\n"))
        .write("project/.dockerignore", "\u{feff}*.log\r\n!keep.log\r\nDockerfile\r\n");
    for name in [".env", "a.log", "keep.log", "app.py"] {
        world.write(&format!("project/{name}"), "");
    }
    let mut client = world.serve(&[]);
    assert_contains(
        client.call("exec_run", script("true")).fails("unavailable"),
        "has not been built",
    );
    assert_contains(world.haft(&["check"]).exits(0).stderr, "COPY . /copied");
    assert_eq!(
        sh(&mut client, "ls /copied; test -e /copied/.env || echo none")["stdout_head"],
        "app.py\nkeep.log\nnone\n"
    );
}

#[test]
fn a_build_takes_a_file_with_holes_and_names_one_that_is_too_large() {
    let world = world("dockerfile = 'project/Dockerfile'");
    world.write("project/Dockerfile", format!("FROM {IMAGE}\nCOPY disk.img /\n"));
    let disk = std::fs::File::create(world.path("project/disk.img")).unwrap();
    disk.set_len((2 << 30) + 1).unwrap();
    assert_contains(
        world.haft(&["check"]).exits(1).stdout,
        "disk.img: with it, the Dockerfile's directory holds more than 2GiB",
    );
    disk.set_len(1 << 20).unwrap();
    world.haft(&["check"]).exits(0);
    assert_eq!(sh(&mut world.serve(&[]), "wc -c < /disk.img")["stdout_head"], "1048576\n");
}

#[test]
fn check_runs_setup_once_and_again_when_an_expected_file_changes() {
    let world = world(
        "setup = ['sh', '-ec', 'echo installing; grep -v broken needs.txt > /installed']\nexpect \
         = ['needs.txt']",
    );
    let check = |needs: &str| world.write("project/needs.txt", needs).haft(&["check"]);
    assert_contains(check("broken\n").exits(1).stdout, "`setup` ended with exit code 1");
    assert_contains(check("one\n").exits(0).stderr, "installing");
    assert!(!check("one\n").exits(0).stderr.contains("installing"));
    check("two\n").exits(0);
    assert_eq!(sh(&mut world.serve(&[]), "cat /installed")["stdout_head"], "two\n");
}

#[test]
fn the_probe_reports_what_a_command_would_find() {
    let world =
        world("expect = ['a.txt', 'pyproject.toml']\ncommands.lint.argv = ['no-such-linter']");
    world.write("project/a.txt", "").write("project/.hidden", "");
    let probe = world.serve(&[]).call("exec_probe", json!({})).ok();
    assert_eq!(
        (&probe["workdir"], &probe["entries"], &probe["ok"]),
        (&json!("/workspace"), &json!(["a.txt", ".hidden"]), &json!(false))
    );
    assert_eq!(
        probe["mounts"],
        json!([{ "source": world.path("project"), "target": "/workspace", "writable": false }])
    );
    assert_eq!(
        probe["expected"],
        json!([{ "path": "a.txt", "found": true }, { "path": "pyproject.toml", "found": false }])
    );
    let shown = world.haft(&["check"]).exits(1).stdout;
    ["a.txt, .hidden", "pyproject.toml: MISSING", "no program `no-such-linter`"]
        .iter()
        .for_each(|part| assert_contains(&shown, part));
}

#[test]
fn a_misspelt_mount_is_reported_as_that_at_load() {
    let world =
        world("workdir = '/workspace'\nmounts = [{ source = 'project', target = '/workpsace' }]");
    let message = "the mount is at /workpsace but the workdir is /workspace";
    assert_contains(world.serve(&[]).close().stderr, message);
    assert_eq!(world.haft(&["check"]).exits(1).stdout.matches(message).count(), 1);
}
