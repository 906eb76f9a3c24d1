//! Restoring and unstaging files.

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, repository, short_status, summary};
use crate::support::assert_contains;

const FILES: &str = "[plugins.files]\nsource = 'builtin:files'\n\
                     grants.workspace = { dir = 'project', access = ['read', 'write'] }";

#[test]
fn restore_is_offered_only_with_both_of_its_rights() {
    for (access, offered) in
        [("'commit'", false), ("'branch'", false), ("'commit', 'branch'", true)]
    {
        let world = repository(&format!("access = ['read', {access}]"));
        assert_eq!(world.serve(&[]).tool_names().contains(&"git_restore".into()), offered);
    }
}

#[test]
fn restore_takes_the_staged_version_or_a_commits_and_leaves_the_index() {
    let world = repository(ALL_BUT_PUSH);
    world.write("project/a.txt", "staged").run("git", &["add", "a.txt"]);
    world.write("project/a.txt", "edited again").write("project/untracked", "mine");
    let mut client = world.serve(&[]);
    let mut restore = |arguments| client.call("git_restore", arguments);
    assert_eq!(restore(json!({ "files": ["."] })).ok()["files"], json!(["modified: a.txt"]));
    assert_eq!(world.read("project/a.txt"), "staged");
    restore(json!({ "files": ["*.txt"], "source": "HEAD" })).ok();
    assert_eq!(world.read("project/a.txt"), "one\ntwo\nthree\n");
    assert_eq!(restore(json!({ "files": ["."], "source": "HEAD" })).ok()["files"], json!([]));
    restore(json!({ "files": ["untracked"] })).fails("not_found");
    restore(json!({ "files": ["a.txt"], "source": "nowhere" })).fails("not_found");
    assert_eq!(short_status(&world), "MM a.txt\n?? untracked\n");
}

#[test]
fn undo_reverts_a_restore() {
    let world = repository(&format!("{ALL_BUT_PUSH}\n{FILES}"));
    commit(&world, "old/deep/gone.txt", "back");
    world.run("git", &["branch", "earlier"]);
    world.run("git", &["rm", "-r", "old"]);
    commit(&world, "new/file.txt", "committed");
    world.write("project/a.txt", "hours of work").write("project/new/file.txt", "more work");
    let before = short_status(&world);

    let mut client = world.serve(&[]);
    for by_command in [false, true] {
        let restored = client.call("git_restore", json!({ "files": ["."], "source": "earlier" }));
        assert_eq!(
            restored.ok()["files"],
            json!(["modified: a.txt", "deleted: new/file.txt", "added: old/deep/gone.txt"])
        );
        assert!(world.read("project/old/deep/gone.txt") == "back" && !world.exists("project/new"));
        assert_contains(summary(&restored.ok()), restored.trace());
        if by_command {
            world.haft(&["undo", restored.trace()]).exits(0);
        } else {
            client.call("files_undo", json!({})).ok();
        }
        assert_eq!(
            [world.read("project/a.txt"), world.read("project/new/file.txt")],
            ["hours of work", "more work"]
        );
        assert!(short_status(&world) == before && !world.exists("project/old"));
    }
}

#[test]
fn what_is_too_large_to_keep_is_overwritten_only_when_the_call_says_so() {
    let world = repository(&format!("{ALL_BUT_PUSH}\n[retention]\nundo_size = '4MiB'"));
    world.write("project/a.txt", "x".repeat(2 << 20));
    let mut client = world.serve(&[]);
    let refusal = client.call("git_restore", json!({ "files": ["a.txt"] })).fails("conflict");
    assert_contains(refusal, "permanent: true");
    assert_eq!(short_status(&world), " M a.txt\n");
    let done = client.call("git_restore", json!({ "files": ["a.txt"], "permanent": true })).ok();
    assert_contains(summary(&done), "can't be undone");
    assert_eq!(short_status(&world), "");
}

#[test]
fn restore_goes_through_no_link_and_removes_no_directory() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "src/b.txt", "committed");
    world.run("rm", &["-r", "src", "a.txt"]);
    world.write("outside/b.txt", "theirs").link("project/src", "../outside");
    world.write("project/a.txt/notes", "mine");
    let mut client = world.serve(&[]);
    for path in ["src/b.txt", "a.txt"] {
        let refusal = client.call("git_restore", json!({ "files": [path] })).fails("conflict");
        assert_contains(refusal, "is in the way");
    }
    assert_eq!(
        [world.read("outside/b.txt"), world.read("project/a.txt/notes")],
        ["theirs", "mine"]
    );
}

#[test]
fn reset_unstages_only_the_files_that_it_is_given() {
    let world = repository(ALL_BUT_PUSH);
    for path in ["a.txt", "src/b.py", "src/c.md", "d.py"] {
        world.write(&format!("project/{path}"), "changed");
    }
    world.run("git", &["add", "."]);
    let mut client = world.serve(&[]);
    client.call("git_reset", json!({ "files": ["a.txt", "missing"] })).fails("not_found");
    assert_eq!(client.call("git_reset", json!({ "files": [] })).ok()["files"], json!([]));
    client.call("git_reset", json!({ "files": ["a.txt", "src/*.py"] })).ok();
    assert_eq!(short_status(&world), " M a.txt\nA  d.py\nA  src/c.md\n?? src/b.py\n");
}
