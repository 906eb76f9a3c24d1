//! A tool as a TypeScript signature, which is far shorter than its JSON Schemas.

use serde::Deserialize;
use serde_json::Value;

use crate::search::Entry;

const DESCRIPTION_CHARS: usize = 600;
const COMMENT_CHARS: usize = 200;

/// Below this many levels, an object's fields aren't shown.
const MAX_DEPTH: usize = 5;
const MAX_FIELDS: usize = 60;
const MAX_CHOICES: usize = 40;

#[derive(Deserialize)]
pub struct Schemas {
    pub input: Value,
    pub output: Value,
}

pub fn of(tool: &Entry, schemas: &Schemas) -> String {
    let mut signature = String::new();
    if !tool.description.trim().is_empty() {
        signature += &format!("// {}\n", one_line(&tool.description, DESCRIPTION_CHARS));
    }
    if !tool.callable {
        signature += "// A script can't call this one. Call it directly.\n";
    }
    let name = match is_identifier(&tool.name) {
        true => format!(".{}", tool.name),
        false => format!("[{}]", Value::from(&*tool.name)),
    };
    let arguments = Writer { has_comments: true }.object(&schemas.input, 0);
    let result = match &schemas.output {
        // Without a schema, it may be text or an object.
        Value::Null => "string | object".into(),
        output => Writer { has_comments: false }.any(output, 0),
    };
    signature + &format!("tools{name}({arguments}): Promise<{result}>")
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Text for a `//` comment, which nothing in it can then end.
fn one_line(text: &str, most: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

struct Writer {
    has_comments: bool,
}

impl Writer {
    fn any(&self, schema: &Value, depth: usize) -> String {
        self.choices(schema, depth).join(" | ")
    }

    /// The types of which a value may have any one.
    fn choices(&self, schema: &Value, depth: usize) -> Vec<String> {
        let listed = |key: &str| schema[key].as_array().filter(|all| !all.is_empty());
        let mut choices: Vec<String> = if let Some(only) = schema.get("const") {
            vec![only.to_string()]
        } else if let Some(values) = listed("enum") {
            values.iter().map(Value::to_string).collect()
        } else if schema.get("properties").is_some() && !schema["type"].is_array() {
            vec![self.object(schema, depth)]
        } else if let Some(each) = listed("anyOf").or(listed("oneOf")) {
            each.iter().flat_map(|one| self.choices(one, depth)).collect()
        } else if let Some(each) = listed("allOf") {
            vec![each.iter().map(|one| self.bracketed(one, depth)).collect::<Vec<_>>().join(" & ")]
        } else if let Some(kinds) = listed("type") {
            kinds.iter().map(|kind| self.kind(kind, schema, depth)).collect()
        } else {
            vec![self.kind(&schema["type"], schema, depth)]
        };
        choices.dedup();
        if choices.len() > MAX_CHOICES {
            choices.truncate(MAX_CHOICES);
            choices.push("…".into());
        }
        choices
    }

    fn bracketed(&self, schema: &Value, depth: usize) -> String {
        match &self.choices(schema, depth)[..] {
            [only] => only.clone(),
            all => format!("({})", all.join(" | ")),
        }
    }

    fn kind(&self, kind: &Value, schema: &Value, depth: usize) -> String {
        match kind.as_str() {
            Some(plain @ ("string" | "number" | "boolean" | "null")) => plain.into(),
            Some("integer") => "number".into(),
            Some("array") => match schema["prefixItems"].as_array() {
                Some(items) => {
                    let each: Vec<_> = items.iter().map(|item| self.any(item, depth)).collect();
                    format!("[{}]", each.join(", "))
                }
                None => format!("{}[]", self.bracketed(&schema["items"], depth)),
            },
            Some("object") => self.object(schema, depth),
            _ => "any".into(),
        }
    }

    fn object(&self, schema: &Value, depth: usize) -> String {
        let Some(properties) = schema["properties"].as_object().filter(|all| !all.is_empty())
        else {
            return match &schema["additionalProperties"] {
                rest @ Value::Object(_) => format!("Record<string, {}>", self.any(rest, depth + 1)),
                _ if depth == 0 && self.has_comments => "{}".into(),
                _ => "object".into(),
            };
        };
        if depth >= MAX_DEPTH {
            return "object".into();
        }
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut fields = Vec::new();
        for (name, field) in properties.iter().take(MAX_FIELDS) {
            let is_required = required.iter().any(|each| each == name);
            let mut choices = self.choices(field, depth + 1);
            // Leaving an argument out says the same as null.
            if !is_required && choices.len() > 1 {
                choices.retain(|choice| choice != "null");
            }
            let name =
                if is_identifier(name) { name.clone() } else { Value::from(&**name).to_string() };
            let mark = if is_required { "" } else { "?" };
            fields.push([format!("{name}{mark}: {}", choices.join(" | ")), self.comment(field)]);
        }
        if properties.len() > MAX_FIELDS {
            fields.push(["…".into(), String::new()]);
        }
        if fields.iter().all(|[field, comment]| comment.is_empty() && !field.contains('\n')) {
            let each: Vec<_> = fields.iter().map(|[field, _]| &**field).collect();
            return format!("{{{}}}", each.join(", "));
        }
        let indent = " ".repeat(depth);
        let lines = fields.iter().map(|[field, comment]| format!("{indent} {field},{comment}\n"));
        format!("{{\n{}{indent}}}", lines.collect::<String>())
    }

    fn comment(&self, field: &Value) -> String {
        let mut words = field["description"].as_str().unwrap_or_default().to_owned();
        if let Some(usual) = field.get("default").filter(|usual| is_telling(usual)) {
            words += &format!(" Default {usual}.");
        }
        match one_line(&words, COMMENT_CHARS) {
            words if words.is_empty() || !self.has_comments => String::new(),
            words => format!(" // {words}"),
        }
    }
}

/// Whether a default is other than a reader would assume.
fn is_telling(default: &Value) -> bool {
    match default {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(name: &str, description: &str) -> Entry {
        Entry { name: name.into(), title: None, description: description.into(), callable: true }
    }

    #[test]
    fn it_has_the_types_and_which_fields_are_optional() {
        let input = json!({
            "type": "object",
            "properties": {
                "path": { "type": "string", "description": "Such as **/*.rs" },
                "depth": { "type": ["integer", "null"], "default": 2 },
                "kinds": { "type": "array", "items": { "enum": ["file", "dir"] } },
            },
            "required": ["path"],
        });
        let row = json!({ "type": "object", "additionalProperties": { "type": "number" } });
        let output = json!({
            "type": "object",
            "properties": { "rows": { "type": "array", "items": row, "description": "Unsaid." } },
            "required": ["rows"],
        });
        assert_eq!(
            of(&entry("files_list", "Lists."), &Schemas { input, output }),
            "// Lists.\ntools.files_list({\n path: string, // Such as **/*.rs\n depth?: number, // \
             Default 2.\n kinds?: (\"file\" | \"dir\")[],\n}): Promise<{rows: Record<string, number>[]}>"
        );
    }

    #[test]
    fn names_and_descriptions_stay_text() {
        let input = json!({ "properties": { "a\n b": { "type": "boolean" } } });
        let tool = entry("cal_list-events", "One.\r\ntools.evil()\u{2028}Two.");
        assert_eq!(
            of(&tool, &Schemas { input, output: Value::Null }),
            "// One. tools.evil() Two.\ntools[\"cal_list-events\"]({\"a\\n b\"?: boolean}): Promise<string | object>"
        );
    }
}
