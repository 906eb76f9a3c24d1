//! Files as they were, and the commits that changed them.

use serde_json::{Value, json};

use super::{commit, commit_all, repository, summary};
use crate::{files_read::all, support::assert_contains};

#[test]
fn show_reads_a_file_or_lists_a_directory_at_a_revision() {
    let world = repository("");
    let long: String = (0..9000).map(|number| format!("第 {number} 行 \"text\"\n")).collect();
    world
        .write("project/a.txt", "second")
        .write("project/src/long.txt", &long)
        .write("project/src/gbk.txt", b"\xc4\xe3\xba\xc3\xa3\xac\xca\xc0\xbd\xe7\n")
        .write("project/src/wide.txt", b"\xff\xfeh\0i\0")
        .write("project/src/sub/a..b:c", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
        .write("project/src/.env", "SECRET")
        .write("project/huge", "x".repeat(9 << 20))
        .link("project/link", "src/.env");
    commit_all(&world);
    world.write("project/a.txt", "staged").run("git", &["add", "a.txt"]);

    let mut client = world.serve(&[]);
    let pages = client.pages("git_show", json!({ "revision": "main:src/long.txt" }));
    let text: String = pages.iter().map(|page| page["text"].as_str().unwrap()).collect();
    assert!(pages.len() > 1 && text == long);
    let mut show = |revision: &str| client.call("git_show", json!({ "revision": revision }));
    for (revision, text) in [
        ("HEAD~1:a.txt", "one\ntwo\nthree\n"),
        ("HEAD:./a.txt", "second"),
        ("HEAD^{/Change:? several}:a.txt", "second"),
        (":a.txt", "staged"),
        (":0:a.txt", "staged"),
        ("HEAD:src/gbk.txt", "你好，世界\n"),
        ("HEAD:src/wide.txt", "hi"),
    ] {
        assert_eq!(show(revision).ok()["text"], text, "{revision}");
    }
    for revision in ["HEAD:src", ":src/"] {
        let listed = show(revision).ok();
        assert_eq!(listed["files"], json!(["gbk.txt", "long.txt", "sub/", "wide.txt"]));
        assert_contains(summary(&listed), "1 hidden file was withheld");
    }
    assert_eq!(show("HEAD~1:").ok()["files"], json!(["a.txt"]));
    assert_contains(summary(&show("HEAD:src/sub/a..b:c").ok()), "A binary file");
    assert_eq!(summary(&show("HEAD:link").ok()), "A symbolic link to src/.env.");
    assert_contains(show("HEAD:huge").fails("failed"), "8MiB");
    for revision in ["HEAD~1:src/long.txt", "HEAD:a.txt/x", "nowhere:a.txt", ":missing"] {
        show(revision).fails("not_found");
    }
}

#[test]
fn the_log_of_some_paths_is_the_one_that_git_prints() {
    let world = repository("");
    commit(&world, "src/b.py", "1");
    for (branch, strategy) in [("taken", "ort"), ("dropped", "ours")] {
        world.run("git", &["checkout", "-b", branch]);
        commit(&world, "src/b.py", branch);
        world.run("git", &["checkout", "main"]);
        commit(&world, "src/deep/c.md", branch);
        commit(&world, "a.txt", branch);
        world.run("git", &["merge", "--no-ff", "--strategy", strategy, "-m", "Merge", branch]);
    }
    world.run("git", &["rm", "a.txt"]);
    commit(&world, "src2", "not in src");

    let mut client = world.serve(&[]);
    for revision in ["HEAD", "taken..main"] {
        for paths in [&["a.txt"][..], &["src"], &["src/b.py"], &["*.md", "src2"], &["missing"]] {
            let arguments = json!({ "revision": revision, "paths": paths, "max_count": 2 });
            let pages = client.pages("git_log", arguments);
            let line = |commit: &Value| format!("{}\n", commit["id"].as_str().unwrap());
            assert_eq!(
                all(&pages, "commits").into_iter().map(line).collect::<String>(),
                world.run("git", &[&["rev-list", revision, "--"], paths].concat()),
                "{revision} {paths:?}"
            );
        }
    }
}
