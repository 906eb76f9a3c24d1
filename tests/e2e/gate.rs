//! What the gate records of each kind of handle.

use serde_json::{Value, json};

use crate::{
    support::{Client, World},
    team::with_backend,
};

/// The `handles` of the one call that `client` has made.
fn handles(world: &World, client: Client) -> Value {
    client.close();
    let mut calls = world.audit().into_iter().filter(|record| record["kind"] == "call");
    calls.next().unwrap()["handles"].take()
}

#[test]
fn every_attempt_s_uses_are_recorded() {
    let web = with_backend("tools.browser.limits.retries = 2");
    let mut client = web.world.serve(&[]);
    let get = json!({ "do": "http", "method": "GET", "url": "/?drop=1" });
    client.call("browser", get).fails("unavailable");
    assert_eq!(web.requests().len(), 3);
    assert_eq!(handles(&web.world, client)["used"][0]["count"], 3);
}

#[test]
fn a_write_past_the_quota_is_a_denial_and_no_use() {
    let world = World::with_rogue(
        "grants.store = { keyvalue = 'a', access = ['read', 'write'], quota = '1KiB' }",
    );
    let mut client = world.serve(&[]);
    let set = json!({ "do": "value", "name": "set", "key": "k", "value": "x".repeat(2000) });
    client.call("keeper", set).fails("denied");
    let handles = handles(&world, client);
    assert_eq!(handles["used"], json!([]));
    assert_eq!(handles["denied"][0]["target"], "k");
}

#[test]
fn each_path_in_a_mount_is_recorded_with_what_was_done_to_it() {
    let world = World::with_config(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.workspace = { dir = 'project', \
         access = ['read', 'write'], mount = '/data' }",
    );
    world.write("project/sub/a.txt", "a").write("project/b.txt", "b");
    let mut client = world.serve(&[]);
    let acts = [("read", "/data/sub/a.txt"), ("write", "/data/c.txt"), ("touch", "/data/b.txt")]
        .map(|(name, path)| json!({ "do": "wasi", "name": name, "path": path }));
    client.call("writer", json!({ "do": "all", "acts": acts })).ok();
    let used = handles(&world, client)["used"].take();
    assert_eq!([&used[0]["right"], &used[1]["right"]], ["read", "write"]);
    assert_eq!(used[0]["targets"], json!(["/data/sub/a.txt", "/data/b.txt"]));
    assert_eq!(used[1]["targets"], json!(["/data/c.txt", "/data/b.txt"]));
}
