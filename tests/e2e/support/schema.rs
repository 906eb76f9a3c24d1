//! The config's JSON Schema. Each config that a test serves or checks must fit it.

use std::sync::LazyLock;

use serde_json::Value;

pub static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../docs/haft.schema.json")).unwrap());

pub fn mistakes(config: &Value) -> Vec<String> {
    static VALIDATOR: LazyLock<jsonschema::Validator> =
        LazyLock::new(|| jsonschema::validator_for(&SCHEMA).unwrap());
    VALIDATOR
        .iter_errors(config)
        .map(|error| format!("{}: {error}", error.instance_path()))
        .collect()
}

#[track_caller]
pub(super) fn assert_fits(config: &std::path::Path) {
    let text = std::fs::read_to_string(config).unwrap_or_default();
    let mistakes = toml::from_str(&text).map(|config| mistakes(&config)).unwrap_or_default();
    assert!(mistakes.is_empty(), "Haft takes this config, and its schema doesn't: {mistakes:#?}");
}
