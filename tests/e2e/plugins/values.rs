//! The `keyvalue` capability, against a plugin that ignores the SDK.

use serde_json::{Value, json};

use crate::support::{Client, Outcome, World, assert_contains, eventually};

const BOTH: &str = "keyvalue = 'n', access = ['read', 'write']";

fn act(client: &mut Client, tool: &str, name: &str, key: &str, mut more: Value) -> Outcome {
    more["do"] = "value".into();
    more["name"] = name.into();
    more["key"] = key.into();
    client.call(tool, more)
}

#[track_caller]
fn keep(client: &mut Client, name: &str, key: &str, more: Value) -> Value {
    act(client, "keeper", name, key, more).ok()["value"].take()
}

#[test]
fn values_are_a_plugin_s_and_a_caller_s_own_unless_they_are_shared() {
    for (shared, expected) in [(false, Value::Null), (true, json!("mine"))] {
        let grant = format!("grants.store = {{ {BOTH}, shared = {shared} }}\n");
        let world = World::with_rogue(&format!(
            "{grant}[plugins.other]\nsource = '$ROGUE'\n{grant}[roles.r]\ntools = ['*']"
        ));
        keep(&mut world.serve(&[]), "set", "k", json!({ "value": "mine" }));
        let client = &mut world.serve(&[]);
        assert_eq!(keep(client, "get", "k", json!({}))[0], "mine");
        assert_eq!(act(client, "other_keeper", "get", "k", json!({})).ok()["value"], Value::Null);
        assert_eq!(keep(&mut world.serve(&["--role", "r"]), "get", "k", json!({}))[0], expected);
        for name in ["set", "swap", "delete"] {
            act(client, "peeker", name, "k", json!({ "value": "theirs" })).fails("denied");
        }
    }
}

#[test]
fn a_scan_is_in_order_and_a_quota_counts_only_what_is_there() {
    let world = World::with_rogue(&format!("grants.store = {{ {BOTH}, quota = '2KiB' }}"));
    let client = &mut world.serve(&[]);
    for key in ["a/é", "a", "a/2", "a/1", "a0"] {
        keep(client, "set", key, json!({ "value": "" }));
    }
    assert_eq!(keep(client, "scan", "a/", json!({})), json!(["a/1", "a/2"]));
    assert_eq!(keep(client, "scan", "a/", json!({ "after": "a/2" })), json!(["a/é"]));
    assert_eq!(keep(client, "get", "a/", json!({})), Value::Null);
    act(client, "keeper", "set", &"k".repeat(513), json!({ "value": "" }))
        .fails("invalid_arguments");

    let large = || json!({ "value": "x".repeat(1000) });
    (0..3).for_each(|_| _ = keep(client, "set", "one", large()));
    assert_contains(act(client, "keeper", "set", "a", large()).fails("denied"), "quota");
    assert_eq!(keep(client, "get", "a", json!({}))[0], "");
    keep(client, "set", "one", json!({ "value": "x".repeat(1000), "lifetime": 100 }));
    eventually("it expires", || keep(client, "get", "one", json!({})).is_null());
    keep(client, "set", "two", large());
    assert_eq!(["two", "two"].map(|key| keep(client, "delete", key, json!({}))), [true, false]);
    keep(client, "set", "three", large());
}

#[test]
fn of_swaps_from_one_version_exactly_one_wins_across_processes() {
    let world = World::with_rogue(&format!("grants.store = {{ {BOTH} }}"));
    let mut clients = [(); 2].map(|()| world.serve(&[]));
    for _ in 0..3 {
        let expected = keep(&mut clients[0], "get", "k", json!({}))[1].clone();
        let swap = json!({ "do": "value", "name": "swap", "key": "k", "value": "same", "expected": expected });
        let calls: Vec<_> =
            (0..10).map(|n| (n % 2, clients[n % 2].begin("keeper", swap.clone()))).collect();
        assert_eq!(
            calls
                .into_iter()
                .filter(|(n, call)| clients[*n].finish(*call).ok()["value"] == true)
                .count(),
            1
        );
    }
}
