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

/// Stands in for ssh: it checks the host, and runs the remote command here.
const RUNS_HERE: &str = "[ \"$3\" = git@code.test ] && exec sh -c \"$4\"";

fn script(world: &World, path: &str, body: &str) {
    world.write(path, format!("#!/bin/sh\n{body}\n")).run("chmod", &["+x", &format!("../{path}")]);
}

fn serve_with_ssh(world: &World, ssh: &str) -> Client {
    script(world, "bin/ssh", ssh);
    if !world.read("haft.toml").contains("code.test") {
        grant(world, "url = 'git@code.test:remote.git'");
    }
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    Client::start(world.command(&["serve"]).env("PATH", path)).initialized()
}

/// Serves `remote.git` over HTTPS. Returns the server, and the keys of `push` apart from `ca_file`.
fn https_server(world: &World) -> (Background, String) {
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
    world.write("token.txt", "right-token\n");
    (server, format!("url = 'https://127.0.0.1:{port}/remote.git', token.file = 'token.txt'"))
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
    let mut client = serve_with_ssh(&world, RUNS_HERE);
    assert_pushes_forwards_only(&world, &mut client);

    script(&world, "remote.git/hooks/pre-receive", "echo Name a ticket in each subject; exit 1");
    world.run("git", &["branch", "agent/new"]);
    let refusal = client.call("git_push", json!({ "branch_name": "agent/new" })).fails("denied");
    assert_contains(&refusal, "hook declined");
    assert_contains(&refusal, "Name a ticket in each subject");
}

#[test]
fn it_pushes_over_https_with_a_token_to_a_server_that_it_trusts() {
    let world = world();
    let (_server, push) = https_server(&world);
    grant(&world, &push);
    assert_contains(
        world.serve(&[]).call("git_push", json!({})).fails("unavailable").to_lowercase(),
        "certificate",
    );
    grant(&world, &format!("{push}, ca_file = 'ca.pem'"));
    let mut client = world.serve(&[]);
    assert_pushes_forwards_only(&world, &mut client);
    script(&world, "remote.git/hooks/update", "echo This branch is protected >&2; exit 1");
    world.run("git", &["branch", "agent/new"]);
    assert_contains(
        client.call("git_push", json!({ "branch_name": "agent/new" })).fails("denied"),
        "This branch is protected",
    );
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

#[test]
fn a_push_that_takes_too_long_says_how_far_it_got() {
    let impatient = |world: &World| {
        world.write("haft.toml", world.read("haft.toml") + "\nlimits.timeout = '1s'");
    };
    let silent = world();
    grant(&silent, "url = 'git@code.test:remote.git'");
    impatient(&silent);
    let mut clients = vec![serve_with_ssh(&silent, "exec sleep 600")];
    let mut remotes = Vec::new();
    for hook in ["pre-receive", "post-receive"] {
        let world = world();
        let (server, push) = https_server(&world);
        // It ends when the test's files are removed.
        script(&world, &format!("remote.git/hooks/{hook}"), "while [ -e HEAD ]; do sleep 1; done");
        grant(&world, &format!("{push}, ca_file = 'ca.pem'"));
        impatient(&world);
        clients.push(world.serve(&[]));
        remotes.push((server, world));
    }
    let calls: Vec<_> =
        clients.iter_mut().map(|client| client.begin("git_push", json!({}))).collect();
    let mut outcome = |number: usize| clients[number].finish(calls[number]);
    assert_contains(outcome(0).fails("unavailable"), "the time ran out. Nothing was sent");
    assert_contains(outcome(1).fails("unavailable"), "got no answer: the time ran out");
    assert_contains(outcome(2).text(), "Pushed");
}

#[test]
fn a_push_publishes_no_hidden_file_that_the_remote_lacks() {
    for url in ["remote.git", "git@code.test:remote.git"] {
        let world = world();
        grant(&world, &format!("url = '{url}'"));
        let mut client =
            if url == "remote.git" { world.serve(&[]) } else { serve_with_ssh(&world, RUNS_HERE) };
        let mut push = || client.call("git_push", json!({}));

        // A person has pushed a fixture, and since their last fetch the remote has moved on.
        commit(&world, "tests/server.pem", "a fixture");
        world.run("git", &["push", "../remote.git", "main"]);
        world.run("git", &["remote", "add", "shared", url]);
        world.run("git", &["update-ref", "refs/remotes/shared/main", "main"]);
        world.run("git", &["clone", "-b", "main", "../remote.git", "../colleague"]);
        world.run("git", &["-C", "../colleague", "commit", "--allow-empty", "-m", "Later"]);
        world.run("git", &["-C", "../colleague", "push"]);
        world.run("git", &["checkout", "-b", "agent/fix"]);
        commit(&world, "b.txt", "b");
        push().ok();

        let pushed = id(&world, "HEAD");
        commit(&world, "app/.env", "SECRET");
        let secret = id(&world, "HEAD:app/.env");
        world.run("git", &["rm", "app/.env"]);
        commit(&world, "c.txt", "c");
        assert_contains(push().fails("denied"), &id(&world, "HEAD~1")[..10]);
        let all = ["--git-dir=../remote.git", "cat-file", "--batch-all-objects", "--batch-check"];
        let objects = world.run("git", &all);
        assert!(objects.contains(&pushed) && !objects.contains(&secret));
    }
}

#[test]
fn a_partial_clone_pushes_to_a_remote_that_has_moved_on() {
    let world = world();
    commit(&world, "a.txt", "second");
    world.run("git", &["push", "../remote.git", "main"]);
    world.run("git", &["--git-dir=../remote.git", "config", "uploadpack.allowFilter", "true"]);
    std::fs::rename(world.path("project"), world.path("colleague")).unwrap();
    std::fs::create_dir(world.path("project")).unwrap();
    let remote = format!("file://{}", world.path("remote.git").display());
    world.run("git", &["clone", "--filter=blob:none", "-b", "main", &remote, "."]);
    world.run("git", &["remote", "set-url", "origin", "https://code.test/remote"]);
    world.run("git", &["-C", "../colleague", "commit", "--allow-empty", "-m", "Later"]);
    world.run("git", &["-C", "../colleague", "push", "../remote.git", "main"]);
    world.run("git", &["checkout", "-b", "agent/fix"]);
    commit(&world, "b.txt", "b");
    serve_with_ssh(&world, RUNS_HERE).call("git_push", json!({})).ok();
    world.run("git", &["--git-dir=../remote.git", "fsck", "--strict", "agent/fix"]);
}
