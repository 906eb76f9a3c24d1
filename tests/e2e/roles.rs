//! Who is offered what.

use serde_json::json;

use crate::support::{World, assert_contains};

const CONFIG: &str = r#"
[plugins.files]
source = "builtin:files"
prefix = "fs"
grants.workspace = { dir = "project", access = ["read", "write"] }
tools.read_media_file.hidden = true

[roles.reader]
tools = ["files.read_*", "files.list_directory"]
"#;

#[test]
fn a_role_sees_and_calls_only_its_tools_whatever_their_prefix() {
    let world = World::with_config(CONFIG);
    let mut client = world.serve(&["--role", "reader"]);
    assert_eq!(
        client.tool_names(),
        ["fs_read_text_file", "fs_read_multiple_files", "fs_list_directory", "haft_read_result"]
    );
    client.call("fs_list_directory", json!({ "path": "." })).ok();
    // Neither its id nor a name that doesn't exist gets a different answer.
    for tool in ["fs_write_file", "files.write_file", "fs_no_such_tool"] {
        assert_contains(
            client.call(tool, json!({ "path": "a", "content": "" })).fails("denied"),
            "the role `reader` has no tool",
        );
    }
    assert!(!world.exists("project/a"));
}

#[test]
fn hidden_tools_and_aliases_are_neither_listed_nor_callable() {
    let world = World::with_config(CONFIG);
    let mut client = world.serve(&[]);
    let names = client.tool_names();
    for tool in ["fs_read_media_file", "fs_read_file"] {
        assert!(!names.iter().any(|name| name == tool));
        client.call(tool, json!({ "path": "a" })).fails("not_found");
    }
    assert!(names.iter().any(|name| name == "fs_write_file"));
}

#[test]
fn an_unknown_role_stops_the_start() {
    let world = World::with_config(CONFIG);
    assert_contains(
        world.haft(&["serve", "--role", "raeder"]).exits(2).stderr,
        "Did you mean `reader`?",
    );
    world.haft(&["serve", "--dir", "project", "--role", "reader"]).exits(2);
}
