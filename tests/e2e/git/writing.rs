//! Staging, committing and branching.

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, id, repository, short_status};
use crate::support::assert_contains;

#[test]
fn add_and_commit_make_the_tree_that_git_would() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "gone.txt", "bye");
    std::fs::remove_file(world.path("project/gone.txt")).unwrap();
    world
        .write("project/.gitignore", "*.log\n")
        .write("project/.gitattributes", "*.txt text\n")
        .write("project/a.txt", "one\r\ntwo\r\n");
    world
        .write("project/src/[id].py", "x")
        .write("project/src/run.sh", "")
        .write("project/src/x.log", "")
        .link("project/link", "../haft.toml");
    world.run("chmod", &["+x", "src/run.sh"]);
    let mut client = world.serve(&[]);
    assert_eq!(
        client.call("git_add", json!({ "files": ["src/[id].py", "*.sh"] })).ok()["files"],
        json!(["added: src/[id].py", "added: src/run.sh"])
    );
    client.call("git_add", json!({ "files": ["a.txt", "src/x.log"] })).fails("invalid_arguments");
    client.call("git_add", json!({ "files": ["a.txt", "missing"] })).fails("not_found");
    assert_contains(short_status(&world), " M a.txt");

    client.call("git_add", json!({ "files": ["."] })).ok();
    let committed =
        client.call("git_commit", json!({ "message": "Subject\n\n# Body with $(id)" })).ok();
    assert_eq!(
        world.run("git", &["log", "-1", "--format=%H %an%n%B"]),
        format!(
            "{} Test User\nSubject\n\n# Body with $(id)\n\n",
            committed["id"].as_str().unwrap()
        )
    );
    world.run("git", &["rm", "-r", "--cached", "."]);
    world.run("git", &["add", "."]);
    assert_eq!(world.run("git", &["write-tree"]).trim(), id(&world, "HEAD^{tree}"));
    world.run("git", &["fsck", "--strict"]);
    assert_contains(
        client.call("git_commit", json!({ "message": "Again" })).fails("conflict"),
        "nothing is staged",
    );
}

#[test]
fn reset_unstages_and_leaves_the_files() {
    let world = repository(ALL_BUT_PUSH);
    world.write("project/a.txt", "changed").write("project/new", "new").run("git", &["add", "."]);
    world.serve(&[]).call("git_reset", json!({})).ok();
    assert_eq!(
        [short_status(&world), world.read("project/a.txt")],
        [" M a.txt\n?? new\n", "changed"]
    );
}

#[test]
fn a_repository_with_no_commits_gets_its_first() {
    let world = repository(&format!("{ALL_BUT_PUSH}\nauthor = 'Agent <agent@example.test>'"));
    world.run("git", &["update-ref", "-d", "HEAD"]);
    let mut client = world.serve(&[]);
    assert_contains(client.call("git_status", json!({})).text(), "no commits yet");
    assert_eq!(client.call("git_log", json!({})).ok()["commits"], json!([]));
    client.call("git_commit", json!({ "message": "First" })).ok();
    assert_eq!(world.run("git", &["log", "--format=%s by %an"]), "First by Agent\n");
}

#[test]
fn calls_at_once_take_turns() {
    let world = repository(ALL_BUT_PUSH);
    (0..20).for_each(|number| _ = world.write(&format!("project/f{number}"), ""));
    let mut client = world.serve(&[]);
    let calls: Vec<_> = (0..20)
        .map(|number| client.begin("git_add", json!({ "files": [format!("f{number}")] })))
        .collect();
    calls.into_iter().for_each(|call| drop(client.finish(call).ok()));
    assert_eq!(short_status(&world).matches("A  f").count(), 20);
}

#[test]
fn creating_a_branch_that_exists_succeeds_and_does_not_move_it() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "b.txt", "b");
    let mut client = world.serve(&[]);
    client
        .call("git_create_branch", json!({ "branch_name": "topic", "base_branch": "HEAD~1" }))
        .ok();
    assert_contains(
        client.call("git_create_branch", json!({ "branch_name": "topic" })).ok()["summary"]
            .as_str()
            .unwrap(),
        "already exists",
    );
    assert_eq!(id(&world, "topic"), id(&world, "HEAD~1"));
    for name in ["a b", "../x", "-f", "HEAD", "refs/tags/v1"] {
        client.call("git_create_branch", json!({ "branch_name": name })).fails("invalid_arguments");
    }
}

#[test]
fn checkout_never_discards_a_change() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "same.txt", "same");
    commit(&world, ".gitignore", "*.log\n");
    world.run("git", &["checkout", "-b", "topic"]);
    for path in ["a.txt", "new.txt", "kept.log"] {
        commit(&world, path, "topic");
    }
    world.run("git", &["checkout", "main"]);
    let mut client = world.serve(&[]);
    let mut checkout = || client.call("git_checkout", json!({ "branch_name": "topic" }));
    for (path, staged) in [
        ("a.txt", false),
        ("a.txt", true),
        ("new.txt", false),
        ("new.txt", true),
        ("kept.log", false),
    ] {
        world.write(&format!("project/{path}"), "mine");
        staged.then(|| world.run("git", &["add", path]));
        let before = short_status(&world);
        checkout().fails("conflict");
        assert_eq!(
            [world.read(&format!("project/{path}")), short_status(&world), id(&world, "HEAD")],
            ["mine".into(), before, id(&world, "main")]
        );
        world.run("git", &["reset", "--hard"]);
        world.run("git", &["clean", "-fx"]);
    }
    world.write("project/staged.txt", "mine").run("git", &["add", "staged.txt"]);
    world.write("project/same.txt", "mine").write("project/loose.txt", "mine");
    checkout().ok();
    assert_eq!(
        [short_status(&world), world.read("project/a.txt")],
        [" M same.txt\nA  staged.txt\n?? loose.txt\n", "topic"]
    );
    assert_eq!(world.run("git", &["branch", "--show-current"]), "topic\n");
}

#[test]
fn a_change_in_the_second_that_the_index_was_written_in_still_shows_in_git_afterwards() {
    for (tool, arguments) in [
        ("git_add", json!({ "files": ["loose.txt"] })),
        ("git_reset", json!({ "files": ["staged.txt"] })),
        ("git_checkout", json!({ "branch_name": "topic" })),
    ] {
        let world = repository(ALL_BUT_PUSH);
        let set_time = |path: &str, millis: u64| {
            let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(millis);
            std::fs::File::open(world.path(path)).unwrap().set_modified(time).unwrap();
        };
        commit(&world, "same.txt", "same");
        world.run("git", &["branch", "topic"]);
        world.run("git", &["config", "core.trustctime", "false"]);
        world.write("project/staged.txt", "a").write("project/loose.txt", "a");
        set_time("project/same.txt", 1_700_000_000_100);
        world.run("git", &["add", "same.txt", "staged.txt"]);
        set_time("project/.git/index", 1_700_000_000_200);
        world.write("project/same.txt", "mine");
        set_time("project/same.txt", 1_700_000_000_300);

        world.serve(&[]).call(tool, arguments).ok();
        assert_contains(short_status(&world), " M same.txt");
    }
}

#[test]
fn a_merge_under_way_and_a_branch_in_another_work_tree_are_left_alone() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["worktree", "add", "../other", "-b", "elsewhere"]);
    let mut client = world.serve(&[]);
    assert_contains(
        client.call("git_checkout", json!({ "branch_name": "elsewhere" })).fails("conflict"),
        "another work tree",
    );
    world.write("project/.git/MERGE_HEAD", id(&world, "HEAD") + "\n");
    assert_contains(
        client.call("git_commit", json!({ "message": "x" })).fails("conflict"),
        "a merge is under way",
    );

    world
        .write("haft.toml", world.read("haft.toml").replace("'project'", "'other'"))
        .write("other/new", "");
    let status = world.serve(&[]).call("git_status", json!({})).ok();
    assert_eq!((&status["branch"], &status["untracked"]), (&json!("elsewhere"), &json!(["new"])));
}

#[test]
fn only_a_merged_branch_can_be_deleted() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["branch", "merged"]);
    world.run("git", &["checkout", "-b", "ahead"]);
    commit(&world, "b.txt", "b");
    world.run("git", &["checkout", "main"]);
    let mut client = world.serve(&[]);
    for (name, code) in
        [("ahead", "conflict"), ("main", "conflict"), ("missing", "not_found"), ("merged", "ok")]
    {
        assert_eq!(
            client.call("git_delete_branch", json!({ "branch_name": name })).code(),
            code,
            "{name}"
        );
    }
    assert_eq!(world.run("git", &["branch", "--format=%(refname:short)"]), "ahead\nmain\n");
}

#[test]
fn a_checkout_that_would_fail_halfway_or_strand_commits_does_not_begin() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, ".gitignore", "*.pyc\n");
    commit(&world, "d/x", "x");
    world.run("git", &["checkout", "-b", "topic"]);
    world.run("git", &["rm", "-r", "d"]);
    ["d", "a.txt"].iter().for_each(|path| commit(&world, path, "topic"));
    world.run("git", &["checkout", "main"]);
    let mut client = world.serve(&[]);
    let mut checkout = |name: &str| client.call("git_checkout", json!({ "branch_name": name }));
    world.write("project/d/p.pyc", "");
    assert_contains(checkout("topic").fails("conflict"), "d/p.pyc");
    assert_eq!(short_status(&world), "");
    std::fs::remove_file(world.path("project/d/p.pyc")).unwrap();
    for name in ["topic", "main"] {
        checkout(name).ok();
        assert_eq!(short_status(&world), "");
    }

    world.run("git", &["checkout", "--detach"]);
    commit(&world, "b.txt", "b");
    assert_contains(checkout("main").fails("conflict"), "on no branch");
}

#[test]
fn a_submodule_and_a_skipped_file_are_left_as_they_are() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["branch", "without"]);
    world.run("git", &["clone", ".", "../library"]);
    world
        .run("git", &["-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib"]);
    world.run("git", &["commit", "-m", "Add a submodule"]);
    world
        .write("project/lib/a.txt", "work in progress")
        .run("git", &["update-index", "--skip-worktree", "a.txt"]);
    std::fs::remove_file(world.path("project/a.txt")).unwrap();
    let mut client = world.serve(&[]);
    assert_eq!(client.call("git_add", json!({ "files": ["."] })).ok()["files"], json!([]));
    assert_contains(
        client.call("git_add", json!({ "files": ["lib/a.txt"] })).fails("invalid_arguments"),
        "submodule",
    );
    assert_contains(
        client.call("git_checkout", json!({ "branch_name": "without" })).fails("conflict"),
        "submodule `lib`",
    );
    assert_eq!(
        [world.read("project/lib/a.txt"), world.run("git", &["diff", "--staged"])],
        ["work in progress", ""]
    );
}
