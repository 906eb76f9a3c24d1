//! A server's JSON Schemas, without the parts that the host would refuse.
//!
//! Leaving a part out only lets more arguments through, and the server still checks those itself.

use serde_json::{Map, Value, json};

/// Look-around and back-references, which could take any time to match.
const BACKTRACKING: [&str; 7] = ["(?=", "(?!", "(?<=", "(?<!", "\\1", "\\2", "\\k<"];

/// Keywords whose values are data, and not schemas.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];

/// Keywords whose values have a schema under each name.
const BY_NAME: [&str; 5] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"];

/// `None` unless it describes an object.
pub fn portable(theirs: &Value) -> Option<Value> {
    let is_object = theirs.as_object()?.get("type").is_none_or(|kind| kind == "object");
    let mut schema = theirs.clone();
    loosen(&mut schema, theirs);
    is_object.then_some(schema)
}

fn loosen(schema: &mut Value, root: &Value) {
    match schema {
        Value::Array(each) => each.iter_mut().for_each(|inner| loosen(inner, root)),
        Value::Object(fields) => {
            fields.retain(|keyword, value| is_taken(keyword, value, root));
            for (keyword, value) in
                fields.iter_mut().filter(|(key, _)| !DATA.contains(&key.as_str()))
            {
                match value.as_object_mut().filter(|_| BY_NAME.contains(&keyword.as_str())) {
                    Some(named) => named.values_mut().for_each(|inner| loosen(inner, root)),
                    None => loosen(value, root),
                }
            }
        }
        _ => {}
    }
}

fn is_taken(keyword: &str, value: &Value, root: &Value) -> bool {
    let text = value.as_str().unwrap_or_default();
    match keyword {
        "pattern" => !BACKTRACKING.iter().any(|part| text.contains(part)),
        "$ref" => text.strip_prefix('#').is_some_and(|pointer| root.pointer(pointer).is_some()),
        "$dynamicRef" | "$recursiveRef" => false,
        // Earlier drafts and OpenAPI have booleans here.
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "required" => value.is_array(),
        "const" | "default" => true,
        // Some SDKs write a null for what they leave out.
        _ => !value.is_null(),
    }
}

/// The schema of a prompt's list of arguments.
pub fn of_arguments(arguments: &Value) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for argument in arguments.as_array().into_iter().flatten() {
        let Some(name) = argument["name"].as_str() else { continue };
        let mut property = json!({ "type": "string" });
        if argument["description"].is_string() {
            property["description"] = argument["description"].clone();
        }
        if properties.insert(name.into(), property).is_none() && argument["required"] == true {
            required.push(name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keywords_are_left_out_and_never_a_property_or_a_value_of_the_same_name() {
        let theirs = json!({
            "required": null,
            "properties": {
                "email": { "type": "string", "pattern": "^(?!\\.)a$", "required": true },
                "pattern": { "pattern": "^a+$", "default": { "$ref": "x" } },
                "required": { "anyOf": [{ "$ref": "https://other.test/a" }, { "$ref": "#" }] },
                "default": { "minimum": 0, "exclusiveMinimum": true },
            },
        });
        let ours = json!({
            "properties": {
                "email": { "type": "string" },
                "pattern": { "pattern": "^a+$", "default": { "$ref": "x" } },
                "required": { "anyOf": [{}, { "$ref": "#" }] },
                "default": { "minimum": 0 },
            },
        });
        assert_eq!(portable(&theirs), Some(ours));
        assert_eq!(portable(&json!({ "type": "array" })), None);
    }
}
