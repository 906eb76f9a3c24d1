//! The config's JSON Schema: that of [`Options`], with each provider's grants and tables added.

use std::borrow::Cow;

use haft_capability::{ConfigSchema, Provider};
use haft_types::schema::{self, Named, each_required};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Options, plugin::Keys};
use crate::Providers;

/// The schema of a config for a program that has these providers.
pub(crate) fn whole_schema(providers: &Providers) -> Value {
    let mut generator = schema::generator();
    let mut whole = json!({ "$schema": generator.settings().meta_schema });
    for (keyword, value) in Options::json_schema(&mut generator).as_object().into_iter().flatten() {
        whole[keyword] = value.clone();
    }

    let mut parts = ConfigSchema::new(&mut generator);
    for provider in providers.iter() {
        provider.describe_config(&mut parts);
    }
    parts.retention::<haft_undo::store::UndoTables>();
    for table in providers.config_tables() {
        whole["properties"][table.name] = parts.of_table(table.name).into();
    }
    let grant = any_grant(providers, &parts);
    let console_lists = parts.of_console_lists().clone();

    let retention = parts.of_retention().to_vec();

    let mut definitions = generator.take_definitions(false);
    for kind in grant["allOf"].as_array().into_iter().flatten() {
        let name = kind["then"]["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        if let Some(definition) = name.and_then(|name| definitions.get_mut(name)) {
            add_trust_keys(&mut definition["properties"]);
        }
    }
    definitions.insert("grant".into(), grant);
    for (key, list) in console_lists {
        definitions["console_rights"]["properties"][key] = list.into();
    }
    for part in retention.iter().filter_map(|part| part.get("properties")?.as_object()) {
        for (key, schema) in part {
            definitions["retention"]["properties"][key] = schema.clone();
        }
    }
    definitions.sort_keys();
    whole["definitions"] = definitions.into();
    schema::finish(whole)
}

/// A grant of any kind. With `if`, an editor reports only the mistakes of the kind that is meant.
fn any_grant(providers: &Providers, parts: &ConfigSchema<'_>) -> Value {
    let kinds: Vec<_> = providers.iter().flat_map(Provider::kinds).copied().collect();
    let by_kind = kinds.iter().map(|kind| {
        let mut is_meant = json!({ "type": "object", "required": [kind] });
        if providers.of_kind(kind).is_some_and(Provider::shares_its_key) {
            let others: Vec<_> = kinds.iter().copied().filter(|other| other != kind).collect();
            is_meant["not"] = json!({ "anyOf": each_required(&others) });
        }
        json!({ "if": is_meant, "then": parts.of_grant(kind) })
    });
    json!({
        "description": "A grant has exactly one key that names its kind.",
        "type": "object",
        "anyOf": each_required(&kinds),
        "allOf": by_kind.collect::<Value>(),
    })
}

fn add_trust_keys(properties: &mut Value) {
    for (key, description) in [
        ("public", "What is read here is no secret, so it doesn't mark the caller `private`."),
        (
            "untrusted",
            "Whether strangers write what is read here, so that it marks the caller `untrusted`.",
        ),
    ] {
        properties[key] = json!({ "description": description, "type": "boolean" });
    }
}

/// The `plugins` table.
pub(super) fn plugins(generator: &mut SchemaGenerator) -> Schema {
    let mut table = Named::<Keys>::json_schema(generator);
    table.insert(
        "propertyNames".into(),
        json!({ "pattern": schema::NAME, "not": { "const": "haft" } }),
    );
    table
}

/// In the schema: what a slot is given, which is a grant or an array of them.
pub(super) struct Grants;

impl JsonSchema for Grants {
    fn schema_name() -> Cow<'static, str> {
        "grants".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let grant = json!({ "$ref": "#/definitions/grant" });
        json_schema!({ "if": { "type": "array" }, "then": { "items": grant }, "else": grant })
    }
}
