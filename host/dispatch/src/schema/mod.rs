//! A plugin's JSON Schemas: bounded at load, enforced as written, and advertised in a portable form.

mod advertise;
mod expand;
mod explain;

use std::sync::OnceLock;

use haft_types::{json, text::clip};
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

/// Past this size, finding every mistake could cost far more than finding the first.
const ALL_MISTAKES_BYTES: usize = 16 << 10;

pub(crate) struct Schema {
    /// An object with no references.
    expanded: Value,
    /// Whether it has MCP's `x-mcp-header` anywhere.
    pub names_headers: bool,
    /// Whether it accepts anything if it can't be compiled.
    is_foreign: bool,
    /// Compiled at first use: most tools are never called in a given process.
    validator: OnceLock<Result<Validator, String>>,
}

impl Schema {
    /// The error completes a sentence that starts with the schema.
    pub(crate) fn new(schema: &Value) -> Result<Self, String> {
        let mut expanded = expand::expand(schema)?;
        match expanded
            .as_object_mut()
            .map(|root| root.entry("type").or_insert_with(|| "object".into()))
        {
            Some(kind) if kind == "object" => Ok(Self {
                names_headers: has_key(&expanded, "x-mcp-header"),
                expanded,
                is_foreign: false,
                validator: OnceLock::new(),
            }),
            _ => Err("must describe an object".into()),
        }
    }

    /// For a schema that the plugin didn't write, and that whoever is behind the plugin checks too.
    /// One that can't be expanded is cut down to its top properties.
    pub(crate) fn foreign(schema: &Value) -> Result<Self, String> {
        let taken = Self::new(schema).or_else(|_| Self::new(&outline(schema)));
        Ok(Self { is_foreign: true, ..taken.or_else(|_| Self::new(&json!({})))? })
    }

    pub(crate) fn is_compiled(&self) -> bool {
        self.validator.get().is_some()
    }

    pub(crate) fn compile(&self) -> Result<&Validator, String> {
        let compile = |schema: &Value| {
            jsonschema::options()
                .with_draft(Draft::Draft202012)
                .offline()
                .with_pattern_options(PatternOptions::regex().size_limit(1 << 20))
                .build(schema)
                .map_err(|error| {
                    format!(
                        "is not valid at `{}`: {}",
                        error.instance_path(),
                        clip(&error.to_string(), 300)
                    )
                })
        };
        let compiled = self.validator.get_or_init(|| match compile(&self.expanded) {
            Err(_) if self.is_foreign => compile(&json!({})),
            compiled => compiled,
        });
        compiled.as_ref().map_err(String::clone)
    }

    /// `bytes` is the size of `value` as JSON. The error is one or more sentences that quote no value, as one may be secret.
    pub(crate) fn check(&self, value: &Value, bytes: usize) -> Result<(), String> {
        let validator = self.compile().map_err(|why| format!("the schema {why}."))?;
        if validator.is_valid(value) {
            return Ok(());
        }
        Err(mistakes(validator, value, bytes)
            .iter()
            .map(|mistake| explain::explain(mistake, &self.expanded))
            .collect::<Vec<_>>()
            .join(" "))
    }

    /// The value of a keyword at its top that JSON Schema gives no meaning to.
    pub(crate) fn annotation(&self, keyword: &str) -> Option<&Value> {
        self.expanded.get(keyword)
    }

    /// All of it, with its references expanded.
    pub(crate) fn whole(&self) -> &Value {
        &self.expanded
    }

    pub(crate) fn has_property(&self, name: &str) -> bool {
        self.expanded["properties"].get(name).is_some()
    }

    /// The arguments that are missing, unknown or wrong.
    pub(crate) fn wrong_fields(&self, value: &Value, bytes: usize) -> Vec<String> {
        let Ok(validator) = self.compile() else { return Vec::new() };
        let mut fields: Vec<_> =
            mistakes(validator, value, bytes).iter().filter_map(explain::argument).collect();
        fields.dedup();
        fields
    }

    pub(crate) fn advertise_as_input(&self) -> json::Object {
        advertise::input(&self.expanded)
    }

    pub(crate) fn advertise_as_output(&self) -> json::Object {
        advertise::output(&self.expanded)
    }
}

/// A schema's top properties, each with only its type and description.
fn outline(schema: &Value) -> Value {
    let only = |fields: &Value, keys: &[&str]| -> Value {
        keys.iter().filter_map(|key| Some((*key, fields.get(key)?.clone()))).collect()
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut outline = only(schema, &["required"]);
    outline["properties"] = properties
        .map(|(name, property)| (name, only(property, &["type", "description"])))
        .collect();
    outline
}

fn has_key(value: &Value, key: &str) -> bool {
    match value {
        Value::Object(fields) => {
            fields.contains_key(key) || fields.values().any(|inner| has_key(inner, key))
        }
        Value::Array(items) => items.iter().any(|inner| has_key(inner, key)),
        _ => false,
    }
}

fn mistakes<'a>(
    validator: &'a Validator,
    value: &'a Value,
    bytes: usize,
) -> Vec<ValidationError<'a>> {
    match bytes {
        ..=ALL_MISTAKES_BYTES => validator.iter_errors(value).take(5).collect(),
        _ => validator.validate(value).err().into_iter().collect(),
    }
}

/// The schemas directly inside the value of `keyword`.
fn subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match (keyword, value) {
        (
            "properties" | "patternProperties" | "dependentSchemas" | "dependencies",
            Value::Object(map),
        ) => map.values_mut().collect(),
        ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(items)) => {
            items.iter_mut().collect()
        }
        (
            "items"
            | "additionalProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else"
            | "unevaluatedItems"
            | "unevaluatedProperties"
            | "additionalItems"
            | "contentSchema",
            value,
        ) => vec![value],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(schema: Value) -> String {
        Schema::new(&schema).and_then(|schema| schema.compile().map(drop)).unwrap_err()
    }

    #[test]
    fn a_reference_to_anything_else_is_refused() {
        assert!(
            refusal(json!({ "properties": { "a": { "$ref": "file:///etc/passwd" } } }))
                .contains("only to itself")
        );
    }

    #[test]
    fn references_that_multiply_are_refused() {
        let mut defs = json!({ "d0": { "type": "string" } });
        for n in 1..30 {
            let inner = json!({ "$ref": format!("#/$defs/d{}", n - 1) });
            defs[format!("d{n}")] = json!({ "properties": { "a": inner, "b": inner } });
        }
        assert!(
            refusal(json!({ "$defs": defs, "$ref": "#/$defs/d29" })).contains("larger than 256KiB")
        );
    }

    #[test]
    fn a_pattern_that_needs_backtracking_is_refused() {
        assert!(
            refusal(json!({ "properties": { "a": { "pattern": "^(a+)\\1$" } } }))
                .contains("is not valid")
        );
    }

    #[test]
    fn a_foreign_schema_is_checked_as_far_as_it_can_be_and_never_refused() {
        let with =
            |property| json!({ "properties": { "a": property, "n": { "type": "integer" } } });
        let many: Vec<_> = (0..600).map(|number| json!({ "const": number })).collect();
        for (schema, is_checked) in [
            (with(json!({ "pattern": "^a" })), true),
            (with(json!({ "$ref": "https://other.test/a" })), true),
            (with(json!({ "anyOf": many })), true),
            (with(json!({ "pattern": "^(?!b)" })), false),
            (with(json!({ "type": "int", "required": true })), false),
            (Value::Null, false),
        ] {
            let taken = Schema::foreign(&schema).unwrap();
            assert!(taken.check(&json!({ "a": "a", "n": 1 }), 0).is_ok(), "{schema}");
            assert_eq!(taken.check(&json!({ "n": "one" }), 0).is_err(), is_checked, "{schema}");
            assert_eq!(taken.has_property("a"), schema.is_object());
        }
    }

    #[test]
    fn a_recursive_schema_is_checked_down_to_where_it_recurs() {
        let schema = Schema::new(
            &json!({ "properties": { "name": { "type": "string" }, "child": { "$ref": "#" } } }),
        )
        .unwrap();
        assert!(
            schema.check(&json!({ "name": "a", "child": { "child": { "name": "c" } } }), 0).is_ok()
        );
        assert!(schema.check(&json!({ "child": { "name": 1 } }), 0).is_err());
    }

    #[test]
    fn an_advertised_input_has_no_reference_type_array_or_root_choice() {
        let schema = json!({
            "$defs": { "tags": { "type": "array" } },
            "properties": { "$ref": { "type": ["integer", "null"], "format": "uint32", "default": null } },
            "oneOf": [{ "properties": { "tags": { "$ref": "#/$defs/tags" } } }, { "properties": { "id": { "type": ["string", "number"] } } }],
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "$ref": { "type": "integer" },
                "tags": { "type": "array", "items": {} },
                "id": { "anyOf": [{ "type": "string" }, { "type": "number" }] },
            },
        });
        assert_eq!(Value::Object(Schema::new(&schema).unwrap().advertise_as_input()), expected);
    }
}
