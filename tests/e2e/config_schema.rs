//! The config's JSON Schema, which is generated from the types that parse the config.

use std::collections::BTreeMap;

use haft_capability::{Built, ConfigSchema, ConfigTable, Context, Provider};
use serde_json::{Value, json};

use crate::support::{World, in_repository, schema};

#[test]
fn the_file_in_docs_is_what_haft_prints() {
    let printed = World::new().haft(&["schema"]).exits(0).stdout;
    let file = std::fs::read_to_string(in_repository("docs/haft.schema.json")).unwrap();
    assert!(
        printed == file,
        "docs/haft.schema.json is out of date. Run: cargo run -- schema > docs/haft.schema.json"
    );
}

/// Notes each null, each key with no description, and each table that takes unknown keys.
fn find_gaps(value: &Value, at: &str, gaps: &mut Vec<String>) {
    if value.is_null() || value == "null" {
        gaps.push(format!("{at} is null, which TOML lacks"));
    }
    if let Some(keys) = value["properties"].as_object() {
        if value["additionalProperties"] != false {
            gaps.push(format!("{at} needs `deny_unknown_fields`"));
        }
        for (key, _) in keys.iter().filter(|(_, key)| !key["description"].is_string()) {
            gaps.push(format!("`{key}` in {at} needs a doc comment"));
        }
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        find_gaps(inner, &format!("{at}/{key}"), gaps);
    }
    for inner in value.as_array().into_iter().flatten() {
        find_gaps(inner, at, gaps);
    }
}

#[test]
fn every_key_and_kind_of_grant_is_described_and_no_other_passes() {
    let mut gaps = Vec::new();
    find_gaps(&schema::SCHEMA, "#", &mut gaps);
    assert_eq!(gaps, [""; 0]);
    for kind in schema::SCHEMA["definitions"]["grant"]["allOf"].as_array().unwrap() {
        assert!(kind["then"]["$ref"].is_string(), "its provider doesn't describe {kind}");
    }
}

#[test]
fn it_refuses_values_of_the_wrong_shape() {
    let plugin = |keys: &str| format!("[plugins.p]\nsource = 'p.wasm'\n{keys}");
    for wrong in [
        "limits.memory = '1 lot'".into(),
        "limits.concurrency = 129".into(),
        "rate = '600'".into(),
        "state = { env = 'A', file = 'b' }".into(),
        "roles.r.tools = ['no_dot']".into(),
        "roles.r = { tools = [], console.mailbox = ['a'] }".into(),
        "roles.r = { tools = [], arguments.'*'.a.optional = true }".into(),
        "plugins.haft.source = 'p.wasm'".into(),
        "containers.c = { image = 'a', workdir = 'relative' }".into(),
        "mailboxes.m.address = 'a@b.example'".into(),
        "metrics.m = { ratio = ['a', 'b'], from = 'c' }".into(),
        "workflows.w = { source = 'w.toml', every = '1h' }".into(),
        plugin("grants.a = { dir = '.', tcp = 'a:1' }"),
        plugin("grants.a = { http = '*', methods = ['FETCH'] }"),
        plugin("settings.a = { env = 'A', exposed = true }"),
        plugin("commands.c = { argv = ['a'], params.p.type = 'float' }"),
    ] {
        assert!(!schema::mistakes(&toml::from_str(&wrong).unwrap()).is_empty(), "{wrong}");
    }
}

/// A provider that describes its `lamp` grant and its `rooms`, but not `bell` or `towers`.
struct House;

impl Provider for House {
    fn kinds(&self) -> &'static [&'static str] {
        &["lamp", "bell"]
    }

    fn build(&self, _: &Context<'_>) -> Built {
        Ok(Vec::new())
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        const { &[ConfigTable::new("rooms"), ConfigTable::new("towers")] }
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<BTreeMap<String, bool>>("lamp");
        schema.table::<u8>("rooms", "Each room's floor.");
    }
}

#[test]
fn it_has_the_grants_and_tables_of_a_program_s_own_capability() {
    let schema = haft_host::Builder::new().provider(House).config_schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let granting =
        |grant| json!({ "plugins": { "p": { "source": "p.wasm", "grants": { "a": grant } } } });
    for (config, fits) in [
        (granting(json!({ "lamp": true })), true),
        (granting(json!({ "lamp": 1 })), false),
        (granting(json!({ "bell": 1, "anything": 2 })), true),
        (granting(json!({ "horn": 1 })), false),
        (json!({ "rooms": { "hall": 0 }, "towers": { "east": [] } }), true),
        (json!({ "rooms": { "hall": "ground" } }), false),
    ] {
        assert_eq!(validator.is_valid(&config), fits, "{config}");
    }
}
