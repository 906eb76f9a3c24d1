//! Replaces references with what they refer to, within limits that also bound the cost of validating.

use haft_types::{json::MAX_DEPTH, text::clip};
use serde_json::{Value, json};

use super::subschemas;
use crate::stages::shrink::json_chars;

const MAX_CHARS: usize = 256 << 10;

/// Each alternative, pattern or condition may be tried on each value.
const MAX_BRANCHES: usize = 512;

/// What can stand beside a reference without changing what the schema it refers to accepts.
const BESIDE_A_REFERENCE: [&str; 6] =
    ["description", "title", "default", "examples", "deprecated", "type"];

pub(super) fn expand(root: &Value) -> Result<Value, String> {
    let mut expander = Expander { root, following: Vec::new(), chars: 0, branches: 0 };
    let mut expanded = expander.copy(root)?;
    expander.expand(&mut expanded, 0)?;
    Ok(expanded)
}

struct Expander<'a> {
    root: &'a Value,
    following: Vec<String>,
    chars: usize,
    branches: usize,
}

impl Expander<'_> {
    fn copy(&mut self, schema: &Value) -> Result<Value, String> {
        self.chars += json_chars(schema);
        if self.chars > MAX_CHARS {
            Err("is larger than 256KiB with its references expanded".into())
        } else {
            Ok(schema.clone())
        }
    }

    fn expand(&mut self, schema: &mut Value, depth: usize) -> Result<(), String> {
        let Value::Object(fields) = schema else { return Ok(()) };
        if depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        }
        if fields.contains_key("$dynamicRef") || fields.contains_key("$recursiveRef") {
            return Err("has a dynamic reference. Use `$ref`".into());
        }
        // Before 2020-12, a tuple's schemas were an array under `items`.
        if fields.get("items").is_some_and(Value::is_array) {
            let tuple = fields.shift_remove("items");
            let rest = fields.shift_remove("additionalItems");
            fields.extend(
                [("prefixItems", tuple), ("items", rest)]
                    .into_iter()
                    .filter_map(|(key, value)| Some((key.to_owned(), value?))),
            );
        }
        let reference = fields.shift_remove("$ref");
        fields.retain(|key, _| !key.starts_with('$') && key != "definitions");
        for (keyword, value) in fields.iter_mut() {
            self.branches += match (keyword.as_str(), &*value) {
                ("allOf" | "anyOf" | "oneOf", Value::Array(items)) => items.len(),
                ("patternProperties" | "dependentSchemas" | "dependencies", Value::Object(map)) => {
                    map.len()
                }
                ("if" | "not" | "contains" | "pattern", _) => 1,
                // These evaluate everything beneath them again.
                ("unevaluatedProperties" | "unevaluatedItems", _) => MAX_BRANCHES / 8,
                _ => 0,
            };
            if self.branches > MAX_BRANCHES {
                return Err(format!(
                    "has more than {MAX_BRANCHES} alternatives, patterns and conditions"
                ));
            }
            subschemas(keyword, value)
                .into_iter()
                .try_for_each(|inner| self.expand(inner, depth + 1))?;
        }

        let Some(reference) = reference else { return Ok(()) };
        let siblings = std::mem::take(fields);
        *schema = match self.follow(reference.as_str().unwrap_or_default(), depth)? {
            Value::Object(mut target)
                if siblings.keys().all(|key| BESIDE_A_REFERENCE.contains(&key.as_str())) =>
            {
                target.extend(siblings);
                target.into()
            }
            target => json!({ "allOf": [target, siblings] }),
        };
        Ok(())
    }

    fn follow(&mut self, reference: &str, depth: usize) -> Result<Value, String> {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let target = target.ok_or_else(|| {
            format!(
                "refers to `{}`, but may refer only to itself, by a `#/…` pointer",
                clip(reference, 120)
            )
        })?;
        // Where a schema recurs, it accepts anything, and the plugin checks the rest.
        if self.following.iter().any(|open| open == reference) {
            return Ok(json!({}));
        }
        let mut target = self.copy(target)?;
        self.following.push(reference.into());
        self.expand(&mut target, depth + 1)?;
        self.following.pop();
        Ok(target)
    }
}
