//! Changing the config and plugins under a running server.

use serde_json::json;

use super::installing::{original, revised};
use crate::support::{Client, World, assert_contains, eventually};

const SAMPLE: &str = "[plugins.sample]\nsource = 'a.wasm'\nsettings.greeting = 'first'\n";

fn await_change(client: &mut Client) {
    client.receive(|message| message["method"] == "notifications/tools/list_changed");
}

#[test]
fn a_running_call_keeps_what_it_had_and_the_next_one_has_the_change() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let acts = json!([{ "do": "await_file", "path": "go" }, { "do": "write", "path": "late.txt", "text": "finished" }]);
    let running = client.begin_and_await_progress("writer", json!({ "do": "all", "acts": acts }));
    world.write("haft.toml", world.read("haft.toml").replace(r#", "write""#, ""));
    await_change(&mut client);
    client.call("writer", json!({})).fails("denied");
    world.write("project/go", "");
    client.finish(running).ok();
    assert_eq!(world.read("project/late.txt"), "finished");
}

#[test]
fn a_new_build_is_loaded_and_a_bad_one_leaves_the_old_one_serving() {
    let world = World::with_config(SAMPLE);
    world.write("a.wasm", original());
    let mut command = world.program("/bin/sh");
    let mut client =
        Client::start(command.args(["-c", "exec \"$0\" serve 2>log", env!("CARGO_BIN_EXE_haft")]))
            .initialized();
    let colliding = format!("[plugins.other]\nsource = 'a.wasm'\nprefix = 'sample'\n{SAMPLE}");
    for (file, bad, good, cause) in [
        ("a.wasm", original()[..5000].to_vec(), revised(), "cut short"),
        (
            "haft.toml",
            b"[plugins.sample]\nsorce = 1".to_vec(),
            SAMPLE.into(),
            "unknown key `sorce`",
        ),
        ("haft.toml", colliding.into(), SAMPLE.into(), "Give this plugin another `prefix`"),
    ] {
        world.write(file, bad);
        eventually("the change is refused", || world.read("log").contains(cause));
        assert_eq!(client.call("sample_greet", json!({})).text(), "first");
        world.write(file, good);
        await_change(&mut client);
    }
    assert_contains(json!(client.tools()).to_string(), "First send me");
}

#[test]
fn a_listening_client_hears_of_a_plugin_that_is_added() {
    let world = World::with_config("");
    let mut client = Client::start(&mut world.command(&["serve"]));
    let meta = Client::stateless_meta();
    client.send(
        "subscriptions/listen",
        json!({ "_meta": meta, "notifications": { "toolsListChanged": true } }),
    );
    client.receive(|message| message["method"] == "notifications/subscriptions/acknowledged");
    world.write("a.wasm", original()).haft(&["add", "a.wasm", "--yes"]).exits(0);
    eventually("it is listed", || {
        await_change(&mut client);
        client.request("tools/list", json!({ "_meta": meta })).to_string().contains("sample_greet")
    });
    assert!(
        client
            .inbox
            .iter()
            .all(|message| message["method"] != "notifications/prompts/list_changed")
    );
}

#[test]
fn a_mount_that_has_become_unsafe_does_not_hold_a_revocation_back() {
    let plain =
        "[plugins.plain]\nsource = '$PLAIN'\ngrants.files = { dir = 'project', mount = '/data' }\n";
    let world = World::with_config(&format!("{plain}[plugins.demo]\nsource = 'builtin:demo'"));
    let mut client = world.serve(&[]);
    world.write("project/.git/config", "").write_config("haft.toml", plain);
    await_change(&mut client);
    assert_eq!(client.tool_names(), ["haft_read_result"]);
}
