//! Plugins that were compiled for the first contract. They are never rebuilt.

use serde_json::json;

use crate::support::{World, in_repository};

#[test]
fn plugins_built_for_contract_1_0_0_still_work() {
    let table = |name: &str, keys: &str| {
        format!(
            "[plugins.{name}]\nsource = {:?}\n{keys}\n",
            in_repository(&format!("tests/released/1.0.0/{name}.wasm"))
        )
    };
    let workspace = "grants.workspace = { dir = 'project', access = ['read', 'write'] }";
    let world = World::with_config(
        &[
            table(
                "rogue",
                &format!(
                    "{workspace}\ngrants.store = {{ keyvalue = 'n', access = ['read', 'write'] }}"
                ),
            ),
            table("sample", &format!("{workspace}\nsettings.greeting = 'hello'")),
            table("conformance", ""),
        ]
        .concat(),
    );
    // It imports the capabilities, so its loading shows that their types are unchanged.
    world.haft(&["check"]).exits(0);
    let mut client = world.serve(&[]);
    client.call("rogue_writer", json!({ "do": "write", "path": "a.txt", "text": "1\n2\n" })).ok();
    client
        .call("rogue_keeper", json!({ "do": "value", "name": "set", "key": "k", "value": "v" }))
        .ok();
    assert_eq!(client.call("sample_count_lines", json!({ "path": "a.txt" })).ok()["lines"], 2);
    client.call("sample_count_lines", json!({ "path": "b.txt" })).fails("not_found");
    assert_eq!(client.call("sample_greet", json!({})).text(), "hello");
    assert_eq!(
        client.request("resources/read", json!({ "uri": "test://template/7/data" }))["result"]["contents"]
            [0]["text"],
        r#"{"id":"7"}"#
    );
    assert_eq!(
        client.request("prompts/get", json!({ "name": "conformance_test_simple_prompt" }))["result"]
            ["messages"][0]["role"],
        "user"
    );
    let typed = json!({ "ref": { "type": "ref/resource", "uri": "test://template/{id}/data" }, "argument": { "name": "id", "value": "999" } });
    assert_eq!(
        client.request("completion/complete", typed)["result"]["completion"]["values"],
        json!(["999"])
    );
}
