//! JSON Schemas from types.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::Deserialize;
use serde_json::Value;

/// The arguments of a tool that has no `args`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoArguments {}

/// Unknown fields are refused: ignoring a misspelt `dryRun` would make a real edit.
pub fn input_schema<T: JsonSchema>() -> Value {
    fn close(schema: &mut Schema) {
        let open = ["additionalProperties", "allOf", "anyOf", "oneOf", "$ref"]
            .iter()
            .any(|key| schema.get(*key).is_some());
        if schema.get("properties").is_some() && !open {
            schema.insert("additionalProperties".into(), false.into());
        } else if schema.get("properties").is_some() {
            // A flattened enum: its variants share the object with these properties.
            for key in ["allOf", "anyOf", "oneOf"] {
                for variant in schema
                    .get_mut(key)
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_object_mut)
                {
                    variant.insert("additionalProperties".into(), true.into());
                }
            }
        }
    }
    generate::<T>(SchemaSettings::draft2020_12().with_transform(RecursiveTransform(close)))
}

/// As MCP has forms: flat, with no references and no nulls.
pub(crate) fn form_schema<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true),
    );
    for field in schema["properties"]
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
        .filter_map(Value::as_object_mut)
    {
        if let Some(Value::Array(kinds)) = field.get("type") {
            field["type"] = kinds[0].clone();
        }
        if let Some(values) = field.get_mut("enum").and_then(Value::as_array_mut) {
            values.retain(|value| !value.is_null());
        }
        let is_text = field.get("type").is_some_and(|kind| kind == "string");
        field.retain(|key, value| !value.is_null() && (key != "format" || is_text));
    }
    schema
}

pub fn output_schema<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    fn unwrap_lines(schema: &mut Schema) {
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = unwrapped(description);
        }
    }
    let settings = settings
        .with(|settings| settings.meta_schema = None)
        .with_transform(RecursiveTransform(unwrap_lines));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // These are the type's name and comment, which are for its author.
    schema.remove("title");
    schema.remove("description");
    schema.to_value()
}

/// Joins the lines of a comment's paragraphs, leaving lists and code as they are.
pub(crate) fn unwrapped(comment: &str) -> String {
    let mut text = String::new();
    let mut fenced = false;
    let mut joins = false;
    for line in comment.lines() {
        let fence = line.starts_with("```");
        let prose = !(fenced || fence || line.is_empty());
        if !text.is_empty() {
            text.push(if joins && prose && !line.starts_with(['-', '*', ' ', '|']) {
                ' '
            } else {
                '\n'
            });
        }
        text.push_str(line);
        fenced ^= fence;
        joins = prose;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paragraphs_are_joined_and_lists_are_not() {
        assert_eq!(unwrapped("One\ntwo.\n\nThree:\n- a\n- b"), "One two.\n\nThree:\n- a\n- b");
    }

    #[test]
    fn unknown_fields_are_refused_at_every_level() {
        #[derive(JsonSchema)]
        #[expect(dead_code)]
        struct Outer {
            inner: Inner,
        }
        #[derive(JsonSchema)]
        #[expect(dead_code)]
        struct Inner {
            name: String,
        }
        let schema = input_schema::<Outer>();
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["$defs"]["Inner"]["additionalProperties"], false);
    }
}
