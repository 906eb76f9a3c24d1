//! Settings of git's that libgit2 doesn't follow.

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, id, repository, short_status};
use crate::support::{World, assert_contains};

fn stage_a_change(world: &World, contents: &str) {
    world.write("project/a.txt", contents).run("git", &["add", "a.txt"]);
}

#[test]
fn where_git_signs_an_unsigned_commit_needs_the_operators_say() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["config", "--global", "commit.gpgSign", "yes"]);
    stage_a_change(&world, "changed");
    let attempt = || world.serve(&[]).call("git_commit", json!({ "message": "Change" }));
    assert_contains(attempt().fails("denied"), "`unsigned_commits = true`");
    assert_eq!(short_status(&world), "M  a.txt\n");

    world.run("git", &["config", "commit.gpgSign", "false"]);
    attempt().ok();
    world.run("git", &["config", "--unset", "commit.gpgSign"]);
    stage_a_change(&world, "again");
    world.write("haft.toml", world.read("haft.toml") + "\nunsigned_commits = true");
    attempt().ok();
}

#[test]
fn the_author_is_the_one_that_git_chooses_by_the_remote() {
    let world = repository(ALL_BUT_PUSH);
    let include = |pattern: &str, path: &str| {
        format!("[includeIf \"hasconfig:remote.*.url:{pattern}\"]\npath = {path}\n")
    };
    world
        .write("home/.gitconfig", world.read("home/.gitconfig") + "[include]\npath = git/all\n")
        .write(
            "home/git/all",
            include("https://Work.test/**", "work")
                + &include("git@code.test:*/**", "~/git/signed"),
        )
        .write("home/git/work", "[user]\nemail = me@work.test\n[committer]\nname = At Work\n")
        .write("home/git/signed", "[commit]\ngpgsign\n");
    world.run("git", &["remote", "add", "origin", "none"]);
    let mut client = world.serve(&[]);
    let people = || world.run("git", &["log", "-1", "--format=%an <%ae>, %cn <%ce>"]);
    for (url, address) in [
        ("https://other.test/team/app.git", "user@example.test"),
        ("https://Work.test/team/app.git", "me@work.test"),
    ] {
        world.run("git", &["remote", "set-url", "origin", url]);
        commit(&world, "b.txt", url);
        let by_git = people();
        stage_a_change(&world, url);
        client.call("git_commit", json!({ "message": "Change" })).ok();
        assert_eq!(people(), by_git);
        assert_contains(by_git, address);
    }

    world.run("git", &["config", "user.email", "local@example.test"]);
    stage_a_change(&world, "local");
    assert_contains(
        client.call("git_commit", json!({ "message": "Local" })).text(),
        "local@example.test",
    );
    world.run("git", &["remote", "set-url", "origin", "git@code.test:team/app.git"]);
    stage_a_change(&world, "signed");
    assert_contains(
        client.call("git_commit", json!({ "message": "x" })).fails("denied"),
        "gpgsign",
    );
}

#[test]
fn a_partial_clone_works_until_something_was_never_fetched_and_then_names_the_fix() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let world = repository(ALL_BUT_PUSH);
        let first = id(&world, "HEAD");
        commit(&world, "a.txt", "second\n");
        world.run("git", &["config", "uploadpack.allowFilter", "true"]);
        std::fs::rename(world.path("project"), world.path("origin")).unwrap();
        std::fs::create_dir(world.path("project")).unwrap();
        let origin = format!("file://{}", world.path("origin").display());
        world.run("git", &["clone", filter, &origin, "."]);
        world.run("git", &["branch", "old", &first]);

        let mut client = world.serve(&[]);
        world.write("project/b.txt", "b");
        client.call("git_add", json!({ "files": ["."] })).ok();
        client.call("git_commit", json!({ "message": "Add b" })).ok();
        let needs_more = [
            ("git_show", json!({ "revision": "HEAD~1" })),
            ("git_show", json!({ "revision": "old:a.txt" })),
            ("git_restore", json!({ "files": ["a.txt"], "source": "old" })),
            ("git_checkout", json!({ "branch_name": "old" })),
        ];
        for (tool, arguments) in &needs_more {
            let said = client.call(tool, arguments.clone());
            assert_contains(said.text(), "`git fetch --refetch --no-filter`");
            assert_eq!(short_status(&world), "");
        }
        world.run("git", &["fetch", "--refetch", "--no-filter"]);
        for (tool, arguments) in needs_more {
            assert!(!client.call(tool, arguments).ok().to_string().contains("partial"));
            world.run("git", &["restore", "."]);
        }
    }
}
