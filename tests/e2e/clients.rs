//! `haft init --client`, and what editors and shells are given.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_contains};

#[test]
fn each_client_gets_an_entry_that_starts_haft_and_that_no_tool_can_change() {
    for (name, file, key) in [
        ("claude", ".mcp.json", "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", ".vscode/mcp.json", "servers"),
    ] {
        let world = World::new();
        let printed = world.haft(&["init", "--client", name, "--print"]).exits(0).json();
        assert!(!world.exists("haft.toml") && !world.exists(file));
        world.haft(&["init", "--client", name]).exits(0);
        assert_eq!(serde_json::from_str::<Value>(&world.read(file)).unwrap(), printed);
        assert_contains(world.haft(&["init", "--client", name]).exits(0).stdout, "already");

        let entry = &printed[key]["haft"];
        let mut command = world.program(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
        let mut client = Client::start(command.current_dir("/")).initialized();
        client.call("files_write_file", json!({ "path": "a.txt", "content": "" })).ok();
        client.call("files_write_file", json!({ "path": file, "content": "" })).fails("denied");
        let mut command =
            world.command(&["serve", "--dir", &format!("{}:rw", world.root.display())]);
        let mut client = Client::start(command.current_dir("/")).initialized();
        client.call("write_file", json!({ "path": file, "content": "" })).fails("denied");
    }
}

#[test]
fn a_client_s_config_keeps_its_comments_and_its_other_servers() {
    let world = World::with_config("# mine");
    let before = "{\r\n\t// Ours.\r\n\t\"servers\": {\r\n\t\t\"other\": { \"command\": \"é\" }, \
                  /* why */\r\n";
    let after = "\t},\r\n\t\"inputs\": [],\r\n}\r\n";
    world.write(".vscode/mcp.json", format!("\u{feff}{before}{after}"));
    world.haft(&["init", "--client", "vscode"]).exits(0);
    let merged = world.read(".vscode/mcp.json");
    let added = merged.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
    assert_contains(added.unwrap_or_else(|| panic!("{merged}")), "\"haft\": {\r\n");
    assert_eq!(world.read("haft.toml"), "# mine");

    assert_contains(
        world.haft(&["init", "--client", "claude-desktop"]).exits(0).stdout,
        world.path("home").to_str().unwrap(),
    );
}

#[test]
fn a_client_s_config_that_is_wrong_or_has_another_haft_is_left_as_it_is() {
    let world = World::with_config("");
    for (text, why) in [
        (r#"{"mcpServers": {"a": {} "b": {}}}"#, "not JSON"),
        (r#"{"mcpServers": []}"#, "an object in `mcpServers`"),
        ("[]", "should be an object"),
        (r#"{"mcpServers": {"haft": {"args": ["serve", "--role", "reader"]}}}"#, "another server"),
    ] {
        let refused = world.write(".mcp.json", text).haft(&["init", "--client", "claude"]).exits(2);
        assert_contains(refused.stderr.split_whitespace().collect::<Vec<_>>().join(" "), why);
        assert_eq!(refused.json()["mcpServers"]["haft"]["args"][0], "serve");
        assert_eq!(world.read(".mcp.json"), text);
    }
}

#[test]
fn bash_completes_commands_and_values() {
    let world = World::new();
    world.write("project/haft.bash", world.haft(&["completions", "bash"]).exits(0).stdout);
    let complete = |words: &str| {
        let script = format!(
            ". ./haft.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _haft haft ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo \
             $COMPREPLY"
        );
        world.run("bash", &["-c", &script])
    };
    assert_eq!(complete("haft ser"), "serve\n");
    assert_eq!(complete("haft init --client cu"), "cursor\n");
}
