//! Pushing, to a real `git receive-pack`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use super::{commit, id, repository};
use crate::support::{Background, Client, World, assert_contains, in_repository, target_dir};

/// With a bare `remote.git`, and a config in the repository that tries to send pushes to `decoy.git`.
fn world() -> World {
    let world = repository("");
    for name in ["../remote.git", "../decoy.git"] {
        world.run("git", &["init", "--bare", name]);
    }
    world.run("git", &["remote", "add", "origin", "../decoy.git"]);
    for start in ["/", "https://", "git@"] {
        world.run("git", &["config", "--add", "url.../decoy.git#.insteadOf", start]);
    }
    world
}

fn grant(world: &World, push: &str) {
    let grant = format!(
        "repository = 'project', access = ['read', 'push'], branches = ['main', 'agent/*'], push \
         = {{ {push} }}"
    );
    world.write(
        "haft.toml",
        format!("[plugins.git]\nsource = 'builtin:git'\ngrants.repository = {{ {grant} }}"),
    );
}

fn assert_pushes_forwards_only(world: &World, client: &mut Client) {
    let remote = |args: &[&str]| world.run("git", &[&["--git-dir=../remote.git"], args].concat());
    for path in ["b.txt", "c.txt"] {
        commit(world, path, path);
        assert_contains(client.call("git_push", json!({})).text(), "Pushed");
        assert_eq!(remote(&["rev-parse", "main"]).trim(), id(world, "main"));
    }
    assert_contains(client.call("git_push", json!({})).text(), "already has");
    for (name, code) in [("agent/same", "ok"), ("release", "denied")] {
        world.run("git", &["branch", name]);
        assert_eq!(client.call("git_push", json!({ "branch_name": name })).code(), code);
    }
    world.run("git", &["commit", "--amend", "-m", "Rewritten"]);
    assert_contains(client.call("git_push", json!({})).fails("conflict"), "never forces");
    assert_eq!(
        remote(&["for-each-ref", "--format=%(refname:short): %(subject)"]),
        "agent/same: Write c.txt\nmain: Write c.txt\n"
    );
    remote(&["fsck", "--strict"]);
    assert_eq!(world.run("git", &["--git-dir=../decoy.git", "for-each-ref"]), "");
}

#[test]
fn it_pushes_to_a_local_repository() {
    let world = world();
    grant(&world, "url = 'remote.git'");
    let mut client = world.serve(&[]);
    let tool = client.tools().into_iter().find(|tool| tool["name"] == "git_push").unwrap();
    assert_eq!(tool["annotations"], json!({ "readOnlyHint": false, "openWorldHint": true }));
    assert_pushes_forwards_only(&world, &mut client);
}

#[test]
fn it_pushes_through_ssh_and_passes_on_a_refusal() {
    let world = world();
    // Stands in for ssh: it checks the host, and runs the remote command here.
    world
        .write("bin/ssh", "#!/bin/sh\n[ \"$3\" = git@code.test ] && exec sh -c \"$4\"\n")
        .run("chmod", &["+x", "../bin/ssh"]);
    grant(&world, "url = 'git@code.test:remote.git'");
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    let mut client = Client::start(world.command(&["serve"]).env("PATH", path)).initialized();
    assert_pushes_forwards_only(&world, &mut client);

    world
        .write("remote.git/hooks/pre-receive", "#!/bin/sh\nexit 1\n")
        .run("chmod", &["+x", "../remote.git/hooks/pre-receive"]);
    world.run("git", &["branch", "agent/new"]);
    assert_contains(
        client.call("git_push", json!({ "branch_name": "agent/new" })).fails("denied"),
        "hook declined",
    );
}

#[test]
fn it_pushes_over_https_with_a_token_to_a_server_that_it_trusts() {
    let world = world();
    let certificate = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -keyout \
                       ../key.pem -out ../ca.pem -addext subjectAltName=IP:127.0.0.1 -addext \
                       basicConstraints=CA:FALSE";
    world.run("openssl", &certificate.split(' ').collect::<Vec<_>>());
    let mut command = world.program(target_dir().join("python/bin/python"));
    command
        .arg(in_repository("tests/python/git_server.py"))
        .env("PATH", std::env::var("PATH").unwrap());
    let mut server =
        Background(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let push = format!("url = 'https://127.0.0.1:{port}/remote.git', token.file = 'token.txt'");

    world.write("token.txt", "right-token\n");
    grant(&world, &push);
    assert_contains(
        world.serve(&[]).call("git_push", json!({})).fails("unavailable").to_lowercase(),
        "certificate",
    );
    grant(&world, &format!("{push}, ca_file = 'ca.pem'"));
    let mut client = world.serve(&[]);
    assert_pushes_forwards_only(&world, &mut client);
    world.write("token.txt", "wrong-token\n");
    assert_contains(client.call("git_push", json!({})).fails("unavailable"), "refused the token");
}

#[test]
fn a_push_grant_that_is_incomplete_or_unsafe_stops_the_start() {
    assert_contains(
        repository("access = ['push']").haft(&["tools"]).exits(2).stderr,
        "go together",
    );
    let world = repository("");
    let cases = [
        ("url = 'http://code.test/a.git'", "in the clear"),
        ("url = 'https://me:pw@code.test/a.git'", "can't hold a name or a password"),
        ("url = 'ext::sh'", "must be https://"),
    ];
    for (push, message) in cases {
        grant(&world, push);
        assert_contains(world.haft(&["tools"]).exits(2).stderr, message);
    }
}
