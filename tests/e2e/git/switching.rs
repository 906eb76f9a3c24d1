//! Switching between branches whose hidden and read-only files differ.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, commit_all, id, repository, short_status, summary};
use crate::support::{Client, assert_contains};

fn switch(client: &mut Client, name: &str) -> String {
    summary(&client.call("git_checkout", json!({ "branch_name": name })).ok()).into()
}

#[test]
fn ci_files_switch_and_what_this_machine_runs_stays() {
    let world =
        repository(&format!("{ALL_BUT_PUSH}\nread_only = ['.github/workflows/deploy.yml']"));
    let stay = [".vscode/tasks.json", ".env", ".github/workflows/deploy.yml", ".circleci/.envrc"];
    let go = ["a.txt", ".github/workflows/ci.yml", ".gitlab-ci.yml"];
    let write = |contents: &str| {
        for path in stay.iter().chain(&go) {
            world.write(&format!("project/{path}"), contents);
        }
    };
    write("main");
    commit_all(&world);
    world.run("git", &["checkout", "-b", "topic"]);
    write("topic");
    world.write("project/.claude/settings.json", "topic");
    commit_all(&world);
    world.run("git", &["checkout", "main"]);

    let mut client = world.serve(&[]);
    let said = switch(&mut client, "topic");
    assert_contains(&said, "1 hidden file was not switched");
    assert_contains(&said, "4 read-only files were not switched");
    assert_eq!(stay.map(|path| world.read(&format!("project/{path}"))), ["main"; 4]);
    assert_eq!(go.map(|path| world.read(&format!("project/{path}"))), ["topic"; 3]);
    assert!(!world.exists("project/.claude"));

    world.write("project/b.txt", "b");
    client.call("git_add", json!({ "files": ["."] })).ok();
    client.call("git_commit", json!({ "message": "Add b" })).ok();
    assert_eq!(world.run("git", &["show", "--format=", "--name-only"]), "b.txt\n");

    assert_eq!(switch(&mut client, "main"), "Now on main.");
    assert_eq!(short_status(&world), "");

    // What a person has staged of such a file would be lost.
    world.write("project/.vscode/tasks.json", "staged").run("git", &["add", ".vscode"]);
    client.call("git_checkout", json!({ "branch_name": "topic" })).fails("conflict");
}

#[test]
fn a_committed_config_outlasts_a_switch_to_a_branch_without_it() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["branch", "before"]);
    commit(&world, "haft.toml", "mine");
    commit(&world, "web/.env", "SECRET");
    world.run("git", &["checkout", "-b", "flat", "before"]);
    commit(&world, "web", "a file");
    world.run("git", &["checkout", "main"]);
    let mut client = world.serve(&[]);
    for name in ["before", "main", "flat", "main"] {
        switch(&mut client, name);
        assert_eq!(
            [world.read("project/haft.toml"), world.read("project/web/.env")],
            ["mine", "SECRET"]
        );
    }
    assert_eq!(short_status(&world), "");
}

#[test]
fn no_link_in_a_tree_gives_other_files_a_locked_name() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["checkout", "-b", "linked"]);
    world.write("project/mine/workflows/ci.yml", "run");
    let links = [".github", ".claude", ".circleci"];
    for name in links {
        world.link(&format!("project/{name}"), "mine");
    }
    commit_all(&world);
    world.run("git", &["checkout", "main"]);

    let mut client = world.serve(&[]);
    client.call("git_restore", json!({ "files": [".github"], "source": "linked" })).fails("denied");
    switch(&mut client, "linked");
    client.call("git_restore", json!({ "files": ["."] })).ok();
    assert!(links.iter().all(|name| !world.exists(&format!("project/{name}"))));
    assert_eq!(world.read("project/mine/workflows/ci.yml"), "run");
}

#[test]
fn nothing_is_written_through_a_link_to_a_locked_file() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "env.sh", "harmless");
    commit(&world, "shared/settings.json", "harmless");
    world.run("git", &["checkout", "-b", "topic"]);
    commit(&world, "env.sh", "payload");
    commit(&world, "shared/settings.json", "payload");
    world.run("git", &["checkout", "main"]);
    world.link("project/.claude", "shared");

    let mut client = world.serve(&[]);
    for (tool, arguments) in [
        ("git_restore", json!({ "files": ["."], "source": "topic" })),
        ("git_checkout", json!({ "branch_name": "topic" })),
    ] {
        world.write("project/env.sh", "harmless").run("ln", &["--force", "env.sh", ".envrc"]);
        client.call(tool, arguments).ok();
        assert_eq!(
            ["env.sh", ".envrc", ".claude/settings.json"]
                .map(|path| world.read(&format!("project/{path}"))),
            ["payload", "harmless", "harmless"]
        );
    }
}

#[test]
fn a_switch_leaves_the_files_that_git_would() {
    let world = repository(ALL_BUT_PUSH);
    for path in ["gone/deep/x", "to-link", "to-directory", "run.sh"] {
        commit(&world, path, "main\n");
    }
    world.run("git", &["checkout", "-b", "topic"]);
    world.run("git", &["rm", "-r", "gone", "to-link", "to-directory"]);
    world.link("project/to-link", "/nowhere").write("project/to-directory/inner", "topic\n");
    world.write("project/.gitattributes", "*.bat eol=crlf\n").write("project/new.bat", "one\n");
    world.run("chmod", &["+x", "run.sh"]);
    world.run("git", &["add", "--all"]);
    let submodule = format!("160000,{},lib", id(&world, "HEAD"));
    world.run("git", &["update-index", "--add", "--cacheinfo", &submodule]);
    world.run("git", &["commit", "-m", "Change the kinds"]);
    let state = || {
        let listing = world.run(
            "find",
            &[
                ".",
                "-name",
                ".git",
                "-prune",
                "-o",
                "!",
                "-type",
                "d",
                "-printf",
                "%p %y %m %s\n",
                "-o",
                "-print",
            ],
        );
        let mut lines: Vec<_> = listing.lines().map(String::from).collect();
        lines.sort();
        (lines, world.run("git", &["ls-files", "--stage"]), short_status(&world))
    };
    let by_git = ["main", "topic"].map(|name| {
        world.run("git", &["checkout", name]);
        (name, state())
    });

    let mut client = world.serve(&[]);
    for (name, expected) in by_git {
        assert_eq!(switch(&mut client, name), format!("Now on {name}."));
        assert_eq!(state(), expected);
    }
    assert_eq!(world.read("project/new.bat"), "one\r\n");
    assert_ne!(world.path("project/run.sh").metadata().unwrap().permissions().mode() & 0o100, 0);

    world.run("git", &["update-index", "--assume-unchanged", "new.bat"]);
    world.write("project/new.bat", "mine");
    client.call("git_checkout", json!({ "branch_name": "main" })).fails("conflict");
}
