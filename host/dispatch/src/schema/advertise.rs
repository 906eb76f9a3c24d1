//! Schemas as clients see them. Models' APIs each take a different subset of JSON Schema.

use haft_types::json::Object;
use serde_json::{Value, json};

use super::subschemas;

const CHOICES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub(super) fn input(schema: &Value) -> Object {
    let mut schema = schema.clone();
    rewrite(&mut schema, &|fields| {
        leave_null_unsaid(fields);
        make_portable(fields);
    });
    let mut root = into_object(schema);
    let mut properties = root.shift_remove("properties").map(into_object).unwrap_or_default();
    // Some APIs refuse a choice at the root, so offer every alternative's properties together.
    for alternative in CHOICES.iter().filter_map(|key| root.shift_remove(*key)).flat_map(into_array)
    {
        for (name, property) in
            into_object(alternative).shift_remove("properties").map(into_object).unwrap_or_default()
        {
            match properties.get_mut(&name) {
                Some(known) if *known != property => *known = json!({ "anyOf": [known, property] }),
                _ => drop(properties.insert(name, property)),
            }
        }
    }
    root.retain(|key, _| !matches!(key.as_str(), "not" | "enum" | "if" | "then" | "else" | "type"));
    [("type".into(), "object".into()), ("properties".into(), properties.into())]
        .into_iter()
        .chain(root)
        .collect()
}

/// Keeps only names and types. Cutting drops fields and items, shortens strings and adds `haft_cut`,
/// so no other rule stays true. Descriptions are left out to keep the list of tools short.
pub(super) fn output(schema: &Value) -> Object {
    let mut schema = schema.clone();
    rewrite(&mut schema, &|fields| {
        if let Some(alternatives) = fields.shift_remove("oneOf") {
            fields.insert("anyOf".into(), alternatives);
        }
        if fields.contains_key("prefixItems") {
            fields.shift_remove("items");
        }
        fields.retain(|key, _| matches!(key.as_str(), "type" | "properties" | "items" | "anyOf"));
        make_portable(fields);
    });
    schema["properties"] = into_object(schema["properties"].take()).into();
    let mut root = into_object(schema);
    root.shift_remove("anyOf");
    root
}

/// Applies `change` to every schema, innermost first.
fn rewrite(schema: &mut Value, change: &impl Fn(&mut Object)) {
    let Value::Object(fields) = schema else { return };
    for (keyword, value) in fields.iter_mut() {
        for inner in subschemas(keyword, value) {
            if *inner == true && matches!(keyword.as_str(), "properties" | "items") {
                *inner = json!({});
            }
            rewrite(inner, change);
        }
    }
    change(fields);
}

/// A model should leave an optional argument out. A null is still accepted where the plugin takes one.
fn leave_null_unsaid(fields: &mut Object) {
    fields.retain(|key, value| key != "default" || !value.is_null());
    for (key, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))]
    {
        if let Some(Value::Array(items)) =
            fields.get_mut(key).filter(|items| items.get(1).is_some())
        {
            items.retain(|item| *item != null);
        }
    }
    if let Some([Value::Object(only)]) =
        fields.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
    {
        let only = only.clone();
        fields.shift_remove("anyOf");
        for (key, value) in only {
            fields.entry(key).or_insert(value);
        }
    }
}

fn make_portable(fields: &mut Object) {
    // Formats such as `uint32` aren't JSON Schema's, and strict validators refuse them.
    if fields.get("format").and_then(Value::as_str).is_some_and(|format| {
        ["int", "uint", "float", "double"].iter().any(|name| format.starts_with(name))
    }) {
        fields.shift_remove("format");
    }
    match fields.get("type").and_then(Value::as_array).cloned().as_deref() {
        Some([only]) => fields["type"] = only.clone(),
        Some(kinds) => {
            let items = fields.shift_remove("items").unwrap_or_else(|| json!({}));
            let alternative = |kind: &Value| {
                if kind == "array" {
                    json!({ "type": kind, "items": items })
                } else {
                    json!({ "type": kind })
                }
            };
            fields.shift_remove("type");
            fields.entry("anyOf").or_insert_with(|| kinds.iter().map(alternative).collect());
        }
        None => {}
    }
    if fields.get("type").is_some_and(|kind| kind == "array") {
        fields.entry("items").or_insert_with(|| json!({}));
    }
}

fn into_object(value: Value) -> Object {
    if let Value::Object(fields) = value { fields } else { Object::new() }
}

fn into_array(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}
