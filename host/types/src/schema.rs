//! Parts for the config's JSON Schema, which is derived from the types that parse the config.
//!
//! Editors show the first paragraph of each key's doc comment, so write that for an operator. A key
//! that is parsed later, from a [`Node`](crate::config::Node), names its real type with
//! `#[schemars(with = "…")]`.

use std::{borrow::Cow, collections::BTreeMap, marker::PhantomData};

use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    generate::SchemaSettings,
    json_schema,
    transform::{RecursiveTransform, ReplacePrefixItems, Transform},
};
use serde_json::{Value, json};

/// The pattern for the name of a plugin, a command or a workflow.
pub const NAME: &str = "^[A-Za-z][A-Za-z0-9_-]*$";

/// In a schema: a path that starts with `/`.
#[derive(JsonSchema)]
#[schemars(inline, description = "", extend("pattern" = "^/"))]
pub struct AbsolutePath(pub String);

/// In a schema: plain text, or a `T`.
#[derive(JsonSchema)]
#[schemars(inline, description = "", untagged)]
pub enum TextOr<T> {
    Text(String),
    Other(T),
}

/// In a schema: a table of `T`s, whose keys fit [`NAME`].
pub struct Named<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for Named<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("named_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = BTreeMap::<String, T>::json_schema(generator);
        schema.insert("propertyNames".into(), json!({ "pattern": NAME }));
        schema
    }
}

/// One schema for each key, which requires it. Under `oneOf`, a table has exactly one of the keys.
pub fn each_required(keys: &[&str]) -> Value {
    keys.iter().map(|key| json!({ "required": [key] })).collect()
}

/// One of `words`, in upper or lower case. Editors offer them as they are written here.
pub fn in_any_case(words: &[&str]) -> Schema {
    let either = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]", c.to_ascii_uppercase(), c.to_ascii_lowercase()),
        false => c.to_string(),
    };
    let patterns: Vec<String> =
        words.iter().map(|word| word.chars().map(either).collect()).collect();
    let pattern = format!("^({})$", patterns.join("|"));
    json_schema!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": pattern }] })
}

/// Makes schemas of TOML files, in draft 7, which is what editors read. [`finish`] completes them.
pub fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().into_generator()
}

/// Fits a whole schema, with its definitions, to TOML and to editors.
pub fn finish(mut whole: Value) -> Value {
    if let Ok(schema) = <&mut Schema>::try_from(&mut whole) {
        RecursiveTransform(remove_null).transform(schema);
        RecursiveTransform(tidy_notes).transform(schema);
        RecursiveTransform(set_reference_apart).transform(schema);
        ReplacePrefixItems::default().transform(schema);
    }
    whole
}

/// Takes out the `null` that an `Option` allows, as TOML has none.
fn remove_null(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            keywords["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = &choices[..] {
            let only = only.clone();
            keywords.shift_remove("anyOf");
            for (keyword, value) in only {
                keywords.entry(keyword).or_insert(value);
            }
        }
    }
}

/// Leaves what helps an operator: a description's first paragraph, and a default that isn't empty.
fn tidy_notes(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = text.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    }
    let empty = [Value::Null, json!(""), json!([]), json!({})];
    keywords.retain(|keyword, value| match keyword.as_str() {
        "default" | "description" => !empty.contains(value),
        // It names a Rust type, such as `uint32`.
        "format" => false,
        _ => true,
    });
}

/// Moves a `$ref` into `allOf` if there are rules beside it, which draft 7 would ignore.
fn set_reference_apart(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is_rule = |keyword: &String| {
        !["$ref", "title", "description", "default", "examples"].contains(&keyword.as_str())
    };
    if keywords.keys().any(is_rule)
        && let Some(reference) = keywords.shift_remove("$ref")
        && let Value::Array(all) = keywords.entry("allOf").or_insert(json!([]))
    {
        all.push(json!({ "$ref": reference }));
    }
}
