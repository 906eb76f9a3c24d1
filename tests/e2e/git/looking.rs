//! Status, diffs, the log and branches.

use serde_json::{Value, json};

use super::{commit, id, repository};
use crate::{files_read::all, support::World};

#[test]
fn by_default_only_the_reading_tools_are_offered() {
    let world = repository("");
    let expected = [
        "git_status",
        "git_diff_unstaged",
        "git_diff_staged",
        "git_diff",
        "git_log",
        "git_show",
        "git_branch",
        "haft_read_result",
    ];
    assert_eq!(world.serve(&[]).tool_names(), expected);
}

fn with_changes() -> World {
    let world = repository("");
    let long: String = (0..40).map(|number| format!("line {number}\n")).collect();
    for (path, contents) in [
        ("old.txt", &*long),
        ("gone.txt", "bye\n"),
        ("run.sh", "true\n"),
        (".gitignore", "*.log\n"),
    ] {
        commit(&world, path, contents);
    }
    world.run("git", &["branch", "earlier", "HEAD~3"]);
    world.run("git", &["mv", "old.txt", "new name.txt"]);
    world
        .write("project/blob", [0, 1, 2])
        .write("project/a.txt", "one\n2\nthree\n")
        .run("git", &["add", "a.txt", "blob"]);
    world
        .write("project/a.txt", "one\n2\n三")
        .write("project/fresh/b.txt", "")
        .write("project/debug.log", "");
    std::fs::remove_file(world.path("project/gone.txt")).unwrap();
    world.run("chmod", &["+x", "run.sh"]);
    world
}

#[test]
fn status_lists_what_git_lists() {
    let world = with_changes();
    let status =
        world.serve(&[]).call("git_status", json!({ "repo_path": world.path("project") })).ok();
    assert_eq!(
        super::short_status(&world),
        "MM a.txt\nA  blob\n D gone.txt\nR  old.txt -> \"new name.txt\"\n M run.sh\n?? \
         fresh/b.txt\n"
    );
    assert_eq!(
        status["staged"],
        json!(["modified: a.txt", "added: blob", "renamed: old.txt -> new name.txt"])
    );
    assert_eq!(
        status["unstaged"],
        json!(["modified: a.txt", "deleted: gone.txt", "modified: run.sh"])
    );
    assert_eq!((&status["untracked"], &status["branch"]), (&json!(["fresh/"]), &json!("main")));
}

#[test]
fn each_diff_is_the_one_that_git_prints() {
    let world = with_changes();
    let mut client = world.serve(&[]);
    let cases: [(&str, Value, &[&str]); 8] = [
        ("git_diff_unstaged", json!({}), &["diff"]),
        ("git_diff_staged", json!({ "context_lines": 0 }), &["diff", "--staged", "-U0"]),
        (
            "git_diff",
            json!({ "target": "HEAD", "paths": ["a.txt"] }),
            &["diff", "HEAD", "--", "a.txt"],
        ),
        (
            "git_diff",
            json!({ "target": "HEAD~1", "paths": [".gitignore", "gone.txt"] }),
            &["diff", "HEAD~1", "--", ".gitignore", "gone.txt"],
        ),
        ("git_diff", json!({ "target": "main..earlier" }), &["diff", "main..earlier"]),
        ("git_diff", json!({ "target": "earlier...main" }), &["diff", "earlier...main"]),
        ("git_show", json!({ "revision": "HEAD~1" }), &["show", "--format=", "HEAD~1"]),
        ("git_show", json!({ "revision": "HEAD~4" }), &["show", "--format=", "HEAD~4"]),
    ];
    for (tool, arguments, args) in cases {
        assert_eq!(
            client.call(tool, arguments).ok()["diff"],
            world.run("git", args),
            "git {args:?}"
        );
    }
    client.call("git_show", json!({ "revision": "nowhere" })).fails("not_found");
}

#[test]
fn a_large_diff_comes_in_pages_that_add_up() {
    let world = repository("");
    for number in 0..60 {
        world.write(
            &format!("project/f{number:02}"),
            "一行 \"text\"\n".repeat(if number == 30 { 9000 } else { 60 }),
        );
    }
    world.run("git", &["add", "."]);
    let pages = world.serve(&[]).pages("git_diff_staged", json!({}));
    assert!(
        pages.len() > 5
            && pages.iter().map(|page| page["diff"].as_str().unwrap()).collect::<String>()
                == world.run("git", &["diff", "--staged"])
    );
}

#[test]
fn the_log_is_in_gits_order_and_can_be_bounded_by_dates() {
    let world = repository("");
    let on_day = |day: u32, args: &[&str]| {
        world.run(
            "env",
            &[&[&*format!("GIT_COMMITTER_DATE=2040-01-{day:02}T12:00:00Z"), "git"], args].concat(),
        )
    };
    for (day, branch) in [(1, "main"), (2, "side"), (3, "main"), (4, "side")] {
        world.run("git", &["checkout", if day == 2 { "-b" } else { "-q" }, branch]);
        on_day(day, &["commit", "--allow-empty", "-m", &format!("Day {day}")]);
    }
    on_day(5, &["merge", "--no-ff", "-m", "Merge", "main"]);
    let mut client = world.serve(&[]);
    let mut ids = |arguments| {
        all(&client.pages("git_log", arguments), "commits")
            .iter()
            .map(|commit| format!("{}\n", commit["id"].as_str().unwrap()))
            .collect::<String>()
    };
    assert_eq!(ids(json!({ "max_count": 2 })), world.run("git", &["rev-list", "HEAD"]));
    assert_eq!(
        ids(json!({ "revision": "main..side" })),
        world.run("git", &["rev-list", "main..side"])
    );
    let bounded = world.run(
        "git",
        &["rev-list", "HEAD", "--since=2040-01-02T00:00:00Z", "--until=2040-01-03T23:59:59Z"],
    );
    assert_eq!(
        (ids(json!({ "start_timestamp": "2040-01-02", "end_timestamp": "Jan 3 2040" })), 2),
        (bounded.clone(), bounded.lines().count())
    );

    let shown = &client.call("git_show", json!({ "revision": "main" })).ok()["commit"];
    assert_eq!(
        (&shown["id"], &shown["author"], &shown["message"]),
        (&json!(id(&world, "main")), &json!("Test User <user@example.test>"), &json!("Day 3"))
    );
}

#[test]
fn branches_are_listed_by_kind_and_by_what_they_contain() {
    let world = repository("");
    world.run("git", &["branch", "behind"]);
    commit(&world, "b.txt", "b");
    world.run("git", &["update-ref", "refs/remotes/origin/main", "HEAD"]);
    let mut client = world.serve(&[]);
    let mut names = |arguments| client.call("git_branch", arguments).ok()["branches"].clone();
    assert_eq!(names(json!({ "branch_type": "all" })), json!(["behind", "main", "origin/main"]));
    assert_eq!(names(json!({ "branch_type": "remote" })), json!(["origin/main"]));
    assert_eq!(
        [names(json!({ "contains": "HEAD" })), names(json!({ "not_contains": "HEAD" }))],
        [json!(["main"]), json!(["behind"])]
    );
}

#[test]
fn a_link_that_became_a_file_shows_its_contents_and_paths_may_be_globs() {
    let world = repository("");
    world.link("project/b.py", "a.txt").run("git", &["add", "."]);
    world.run("git", &["commit", "-m", "Link"]);
    std::fs::remove_file(world.path("project/b.py")).unwrap();
    world.write("project/b.py", "payload\n").write("project/a.txt", "changed\n");
    let diff = world.serve(&[]).call("git_diff_unstaged", json!({ "paths": ["*.py"] })).ok();
    assert_eq!(diff["diff"], world.run("git", &["diff", "--", "*.py"]));
}
