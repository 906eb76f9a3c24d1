//! A coding agent's whole job, on a project with `haft.toml` in its root.

use serde_json::json;

use super::{IMAGE, require_engine};
use crate::{
    git::repository,
    support::{World, assert_contains, in_repository},
};

const CONFIG: [&str; 2] = ["--config", "project/haft.toml"];

fn project() -> World {
    require_engine();
    let world = repository("");
    world
        .write("project/pyproject.toml", "")
        .write("project/prices.py", "def total(prices):\n    return sum(prices) + 1\n");
    world.write(
        "project/tests/test_prices.py",
        "from prices import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    );
    world
}

#[test]
fn the_documented_example_searches_tests_edits_tests_and_commits() {
    let world = project();
    world.write(
        "project/haft.toml",
        std::fs::read(in_repository("docs/examples/python/haft.toml")).unwrap(),
    );
    // The example's own base image would have to be pulled.
    world.write("project/Dockerfile", format!("FROM {IMAGE}\n"));
    world.run("git", &["add", "."]);
    world.run("git", &["commit", "-m", "Add prices"]);
    world.write("project/.env", "SECRET").haft(&[&["check"], &CONFIG[..]].concat()).exits(0);

    let mut agent = world.serve(&[&CONFIG[..], &["--role", "change"]].concat());
    assert_eq!(
        agent.call("files_search_code", json!({ "pattern": "def total" })).ok()["matches"][0]["path"],
        "prices.py"
    );
    let failing = agent.call("exec_run_python_tests", json!({ "path": "tests" })).ok();
    assert_eq!(failing["exit_code"], 1);
    assert_contains(failing["stdout_head"].as_str().unwrap(), "assert 4 == 3");
    agent
        .call(
            "files_edit_file",
            json!({ "path": "prices.py", "edits": [{ "oldText": " + 1", "newText": "" }] }),
        )
        .ok();
    assert_eq!(
        agent
            .call(
                "exec_run_python_tests",
                json!({ "path": "tests/test_prices.py::test_total", "keyword": "total" })
            )
            .ok()["exit_code"],
        0
    );
    agent.call("git_add", json!({ "files": ["."] })).ok();
    agent.call("git_commit", json!({ "message": "Fix the total" })).fails("denied");
    for tool in ["git_create_branch", "git_checkout"] {
        agent.call(tool, json!({ "branch_name": "agent/total" })).ok();
    }
    agent.call("git_commit", json!({ "message": "Fix the total" })).ok();
    assert_eq!(
        world.run("git", &["show", "--format=%s%d", "--name-only"]),
        "Fix the total (HEAD -> agent/total)\n\nprices.py\n"
    );
    assert_eq!(world.run("git", &["status", "--short"]), "?? .env\n");

    let mut looker = world.serve(&[&CONFIG[..], &["--role", "look"]].concat());
    looker.call("exec_run_python_tests", json!({ "path": "tests" })).fails("denied");
}

#[test]
fn init_writes_file_git_and_test_grants_that_work_for_a_python_project() {
    let world = project();
    let haft = |args: &[&str]| world.haft(&[args, &CONFIG[..]].concat());
    assert_contains(haft(&["init"]).exits(0).stdout, "with file, git, Python test tools");
    world.write(
        "project/haft.toml",
        world.read("project/haft.toml").replace("python:3.12-slim", IMAGE),
    );
    haft(&["check"]).exits(0);
    assert_contains(haft(&["call", "exec_run_python_tests"]).exits(0).stdout, "1 failed");
    haft(&["call", "git_status"]).exits(0);
}

#[test]
fn init_recognises_node_and_rust_projects_and_all_three_together() {
    let cases: [(&[&str], &[&str]); 3] = [
        (&["package.json"], &["exec_run_node_tests"]),
        (&["Cargo.toml"], &["exec_run_rust_tests"]),
        (
            &["Cargo.toml", "package.json", "setup.py"],
            &["python_run_python_tests", "node_run_node_tests", "rust_run_rust_tests"],
        ),
    ];
    for (files, tools) in cases {
        let world = World::new();
        files.iter().for_each(|file| _ = world.write(&format!("project/{file}"), ""));
        world.haft(&[&["init"], &CONFIG[..]].concat()).exits(0);
        let listed = world.haft(&[&["tools"], &CONFIG[..]].concat()).exits(0).stdout;
        tools.iter().for_each(|tool| assert_contains(&listed, tool));
        assert!(!listed.contains("git_status"));
    }
}
