//! Commands that may write in their mounts, where nothing stays.

use std::fs;

use serde_json::json;

use super::{both_sizes, layers, summary, world};
use crate::support::{assert_contains, eventually};

const TEST: &str = "commands.test = { scratch = true, argv = ['sh', '-ec', '''
    mkdir -p node_modules/.vite-temp node_modules/tool/cache; echo more >> src/a.js; rm src/b.js
    python3 -c 'import os; os.rename(\"src\", \"lib\")' 2>/dev/null || mv src lib
    cat lib/a.js lib/.env'''] }";

#[test]
fn a_scratch_command_writes_as_any_user_counts_as_read_only_and_leaves_nothing() {
    for user in ["", "user = '4321:4321'", "user = '65534'"] {
        for world in both_sizes(&format!("{user}\n{TEST}")) {
            for (path, text) in [("src/a.js", "a\n"), ("src/b.js", ""), ("src/.env", "SECRET")] {
                world.write(&format!("project/{path}"), text);
            }
            world.write("project/node_modules/tool/index.js", "");
            let mut client = world.serve(&[]);
            assert_eq!(client.tools()[0]["annotations"]["readOnlyHint"], true);
            let result = client.call("exec_test", json!({})).ok();
            assert_eq!(result["stdout_head"], "a\nmore\n", "{user}: {result}");
            assert_eq!(world.read("project/src/a.js"), "a\n");
            assert!(world.exists("project/src/b.js") && !world.exists("project/lib"));
            assert!(!world.exists("project/node_modules/.vite-temp"));
            eventually("its layer has gone", || layers(&world) == 0);
        }
    }
}

#[test]
fn a_started_container_runs_scratch_commands_on_the_project_as_it_is_now() {
    let world =
        world("commands.test = { scratch = true, argv = ['sh', '-c', 'cat a; touch made'] }");
    world.write("project/a", "one\n");
    let mut client = world.serve(&[]);
    let arguments = json!({ "container": client.call("exec_start", json!({})).ok()["id"] });
    assert_eq!(client.call("exec_test", arguments.clone()).ok()["exit_code"], 0);
    world.write("project/a", "two\n");
    assert_eq!(client.call("exec_test", arguments).ok()["stdout_head"], "two\n");
    client.close();
    assert!(!world.exists("project/made"));
}

#[test]
fn a_huge_folder_is_not_copied_and_a_copy_that_would_be_too_large_is_refused() {
    let world = world(
        "commands.test = { scratch = true, argv = ['sh', '-c', 'touch target/x; wc -c target/big'] }",
    );
    world.write("project/target/big", "");
    let big = fs::File::options().write(true).open(world.path("project/target/big")).unwrap();
    big.set_len(3 << 30).unwrap();
    let mut client = world.serve(&[]);
    assert_eq!(client.call("exec_test", json!({})).ok()["stdout_head"], "3221225472 target/big\n");
    assert_contains(
        client.call("exec_start", json!({})).fails("unavailable"),
        "`target` is the largest part",
    );

    world.write("project/target/CACHEDIR.TAG", "");
    let arguments = json!({ "container": client.call("exec_start", json!({})).ok()["id"] });
    assert_contains(
        summary(&client.call("exec_test", arguments).ok()),
        "didn't see what is in `target`",
    );
    client.close();
}

#[test]
fn scratch_is_refused_with_writable() {
    let world = world("commands.c = { argv = ['true'], scratch = true, writable = true }");
    assert_contains(world.haft(&["tools"]).exits(2).stderr, "Choose one");
}
