//! A coding agent's whole job, on a project with `haft.toml` in its root.

use serde_json::{Value, json};

use super::{IMAGE, require_engine};
use crate::{
    git::repository,
    support::{Client, World, assert_contains, in_repository},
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

/// Runs `haft init` and `haft check` on a committed project, with the rig's image in place of `image`.
fn init(world: &World, image: &str, stand_in: &str) -> Client {
    world.run("git", &["add", "."]);
    world.run("git", &["commit", "-m", "Add the project"]);
    world.write("project/.env", "SECRET");
    let haft = |args: &[&str]| world.haft(&[args, &CONFIG[..]].concat());
    assert_contains(haft(&["init", "--client", "claude"]).exits(0).stdout, "tests/server.pem");
    world.write("project/haft.toml", world.read("project/haft.toml").replace(image, stand_in));
    haft(&["check"]).exits(0);
    world.serve(&CONFIG)
}

/// Runs a command, and returns what it printed. `passes` is whether it must exit with 0.
#[track_caller]
fn run(agent: &mut Client, tool: &str, arguments: Value, passes: bool) -> String {
    let result = agent.call(tool, arguments).ok();
    assert_eq!(result["exit_code"] == 0, passes, "{result}");
    result.to_string()
}

fn edit(agent: &mut Client, path: &str, old: &str, new: &str) {
    let edits = json!([{ "oldText": old, "newText": new, "replaceAll": true }]);
    agent.call("files_edit_file", json!({ "path": path, "edits": edits })).ok();
}

/// Commits everything, and returns the commit's changes and then what is left over.
fn commit(world: &World, agent: &mut Client) -> String {
    agent.call("git_add", json!({ "files": ["."] })).ok();
    agent.call("git_commit", json!({ "message": "Fix the total" })).ok();
    let changes = world.run("git", &["show", "--format=", "--name-status", "--no-renames"]);
    changes + &world.run("git", &["status", "--short", "--ignored", "--", ".", ":!haft.lock"])
}

#[test]
fn a_python_project_is_changed_from_init_to_a_commit() {
    let world = project();
    world.write("project/legacy.py", "").write("project/tests/server.pem", "FIXTURE").write(
        "project/tests/test_fixture.py",
        "from pathlib import Path\n\n\ndef test_fixture():\n    Path('report.txt').write_text('')\n    \
         assert Path('tests/server.pem').read_text() == 'FIXTURE'\n    \
         assert Path('.env').read_text() == ''\n",
    );
    let agent = &mut init(&world, "python:3.12-slim", IMAGE);
    let tests = "exec_run_python_tests";
    assert_contains(run(agent, tests, json!({}), false), "1 failed, 1 passed");

    agent
        .call("files_move_file", json!({ "source": "prices.py", "destination": "totals.py" }))
        .ok();
    edit(agent, "tests/test_prices.py", "from prices", "from totals");
    edit(agent, "totals.py", "sum(prices)", "max(prices) * 2");
    assert_contains(run(agent, tests, json!({ "keyword": "total" }), false), "assert 5 == 3");
    agent.call("files_undo", json!({})).ok();
    edit(agent, "totals.py", " + 1", "");
    agent.call("files_delete_file", json!({ "path": "legacy.py" })).ok();
    assert_contains(run(agent, tests, json!({}), true), "2 passed");

    assert_eq!(
        commit(&world, agent),
        "D\tlegacy.py\nD\tprices.py\nM\ttests/test_prices.py\nA\ttotals.py\n?? .env\n?? .mcp.json\n?? haft.toml\n"
    );
}

#[test]
fn a_node_project_is_changed_from_init_to_a_commit() {
    require_engine();
    let world = repository("");
    let package = json!({
        "name": "shop",
        "type": "module",
        "scripts": { "test": "node build.js && node --test tests/*.test.js && node after.js", "format": "node format.js" },
        // The rig has no network, so the one dependency is in the project.
        "dependencies": { "sum": "file:packages/sum" },
    });
    let test = |name: &str, imports: &str, check: &str| {
        format!(
            "import test from 'node:test';\nimport assert from 'node:assert';\n{imports}\ntest('{name}', () => {check});\n"
        )
    };
    let fs = "import fs from 'node:fs';";
    for (path, text) in [
        ("package.json", package.to_string()),
        (".gitignore", "node_modules\n".into()),
        ("packages/sum/package.json", json!({ "name": "sum", "version": "1.0.0" }).to_string()),
        (
            "packages/sum/index.js",
            "module.exports = (all) => all.reduce((a, b) => a + b, 1);\n".into(),
        ),
        ("prices.js", "import sum from 'sum';\nexport const total = sum;;\n".into()),
        ("legacy.js", String::new()),
        // As Vite does.
        ("build.js", format!("{fs}\nfs.mkdirSync('node_modules/.vite-temp');\n")),
        ("after.js", "console.log('after', process.argv.length);\n".into()),
        (
            "format.js",
            format!(
                "{fs}\nfs.writeFileSync('totals.js', fs.readFileSync('totals.js', 'utf8').replace(';;', ';'));\n"
            ),
        ),
        ("tests/server.pem", "FIXTURE".into()),
        (
            "tests/prices.test.js",
            test("adds", "import { total } from '../prices.js';", "assert.equal(total([1, 2]), 3)"),
        ),
        (
            "tests/fixture.test.js",
            test("reads", fs, "assert.equal(fs.readFileSync('tests/server.pem'), 'FIXTURE')"),
        ),
    ] {
        world.write(&format!("project/{path}"), text);
    }
    let agent = &mut init(&world, "node:22-slim", "haft-test:node");
    let tests = "exec_run_node_tests";
    assert_contains(run(agent, tests, json!({ "path": "tests" }), false), "4 == 3");
    let one_file = run(agent, tests, json!({ "path": "tests/fixture.test.js" }), true);
    assert!(one_file.contains("reads") && !one_file.contains("adds"), "{one_file}");
    assert!(!world.exists("project/node_modules"));

    // From here on, the host has a node_modules of its own.
    world.write("project/node_modules/other/index.js", "");
    agent
        .call("files_move_file", json!({ "source": "prices.js", "destination": "totals.js" }))
        .ok();
    edit(agent, "tests/prices.test.js", "../prices.js", "../totals.js");
    edit(agent, "packages/sum/index.js", ", 1)", ", 0)");
    agent.call("files_delete_file", json!({ "path": "legacy.js" })).ok();
    agent.call("files_delete_file", json!({ "path": "packages", "recursive": true })).ok();
    run(agent, tests, json!({}), false);
    agent.call("files_undo", json!({})).ok();
    run(agent, "exec_format_node", json!({}), true);
    assert!(!world.read("project/totals.js").contains(";;"));
    assert_contains(run(agent, tests, json!({}), true), "after 2");
    assert!(!world.exists("project/node_modules/.vite-temp"));

    assert_eq!(
        commit(&world, agent),
        "D\tlegacy.js\nM\tpackages/sum/index.js\nD\tprices.js\nM\ttests/prices.test.js\nA\ttotals.js\n?? .env\n?? .mcp.json\n?? haft.toml\n!! node_modules/\n"
    );
}
