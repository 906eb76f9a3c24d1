//! A command's typed parameter. Its schema and its check come from the same fields.

use haft_types::{
    ToolError,
    config::{ConfigError, Node},
};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::FileView;

const MAX_CHARS: usize = 4096;

#[derive(Clone, Copy, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Kind {
    String,
    Integer,
    Boolean,
    Enum,
    Path,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "command_parameter")]
pub(crate) struct Parameter {
    /// What it takes. A path must stay inside a mount.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// What the agent is told.
    description: Option<String>,
    /// It may be left out, and its words with it.
    #[serde(default)]
    optional: bool,
    /// Its value when it is left out.
    #[schemars(extend("type" = ["string", "number", "boolean"]))]
    pub default: Option<Value>,
    /// For a string: a regex for the whole value.
    pattern: Option<String>,
    /// For an enum: its values.
    values: Option<Vec<String>>,
    /// For an integer: the least.
    min: Option<i64>,
    /// For an integer: the greatest.
    max: Option<i64>,
    #[serde(skip)]
    regex: Option<Regex>,
}

impl Parameter {
    pub(crate) fn parse(table: &Node<'_>) -> Result<Self, ConfigError> {
        let mut parameter: Self = table.parse()?;
        for (key, kind, name) in [
            ("pattern", Kind::String, "a string"),
            ("values", Kind::Enum, "an enum"),
            ("min", Kind::Integer, "an integer"),
            ("max", Kind::Integer, "an integer"),
        ] {
            if table.get(key).is_some() && parameter.kind != kind {
                return Err(table.error_at(key, format!("`{key}` is only for {name}")));
            }
        }
        if parameter.kind == Kind::Enum && parameter.values.as_ref().is_none_or(Vec::is_empty) {
            return Err(table.error("an enum needs `values`, such as [\"debug\", \"release\"]"));
        }
        if let Some(pattern) = &parameter.pattern {
            // Alone first, so that `a)|(b` can't slip out of the anchors.
            let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
            let why = |error: regex::Error| {
                format!(
                    "this is not a valid regex: {}",
                    error.to_string().lines().last().unwrap_or_default()
                )
            };
            parameter.regex = Some(whole.map_err(|error| table.error_at("pattern", why(error)))?);
        }
        Ok(parameter)
    }

    pub(crate) fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    /// Whether a caller chooses its characters.
    pub(crate) fn is_free_text(&self) -> bool {
        matches!(self.kind, Kind::String | Kind::Path)
    }

    pub(crate) fn schema(&self, workdir: &str) -> Value {
        let (mut schema, hint) = match self.kind {
            Kind::String => (
                json!({ "type": "string", "maxLength": MAX_CHARS }),
                self.pattern.as_ref().map(|pattern| format!("It must match `{pattern}`.")),
            ),
            Kind::Path => (
                json!({ "type": "string", "maxLength": MAX_CHARS }),
                Some(format!("A path, relative to {workdir}.")),
            ),
            Kind::Integer => {
                (json!({ "type": "integer", "minimum": self.min, "maximum": self.max }), None)
            }
            Kind::Boolean => (json!({ "type": "boolean" }), None),
            Kind::Enum => (json!({ "type": "string", "enum": self.values }), None),
        };
        let description =
            self.description.iter().cloned().chain(hint).collect::<Vec<_>>().join(" ");
        schema["description"] = Some(description).filter(|text| !text.is_empty()).into();
        schema["default"] = self.default.clone().into();
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        if !self.is_required() {
            schema["type"] = json!([schema["type"], "null"]);
            if let Some(values) = schema.get_mut("enum").and_then(Value::as_array_mut) {
                values.push(Value::Null);
            }
        }
        schema
    }

    /// The value as it goes into argv. `starts_word` is whether nothing of the operator's comes before it.
    pub(crate) fn render(
        &self,
        name: &str,
        value: &Value,
        starts_word: bool,
        view: &dyn FileView,
    ) -> Result<String, ToolError> {
        let wrong = |rule: &str| {
            Err(ToolError::invalid(format!("`{name}` {rule}. Correct it and call again.")))
        };
        let whole = value.as_i64().or_else(|| {
            value
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < 9e15)
                .map(|float| float as i64)
        });
        match (self.kind, value) {
            (Kind::Boolean, Value::Bool(flag)) => Ok(flag.to_string()),
            (Kind::Boolean, _) => wrong("must be true or false"),
            (Kind::Integer, _) => match whole.filter(|number| {
                (self.min.unwrap_or(i64::MIN)..=self.max.unwrap_or(i64::MAX)).contains(number)
            }) {
                // A negative `min` is the operator's word that the program expects a negative number there.
                Some(number) if number < 0 && starts_word && self.min.is_none() => {
                    wrong("can't be negative, as the program would take it for an option")
                }
                Some(number) => Ok(number.to_string()),
                None => wrong("must be an integer within its range"),
            },
            (_, Value::String(text)) if text.contains('\0') || text.chars().count() > MAX_CHARS => {
                wrong("must have at most 4096 characters, and no NUL")
            }
            (Kind::Enum, Value::String(text))
                if self.values.iter().flatten().any(|known| known == text) =>
            {
                Ok(text.clone())
            }
            (Kind::Enum, _) => wrong(&format!(
                "must be one of: {}",
                self.values.as_deref().unwrap_or_default().join(", ")
            )),
            (Kind::Path, Value::String(path)) => view.path_argument(path),
            (_, Value::String(text)) if starts_word && text.starts_with(['-', '+', '@']) => {
                wrong("can't start with -, + or @, as the program could take it for an option")
            }
            (_, Value::String(text))
                if self.regex.as_ref().is_none_or(|regex| regex.is_match(text)) =>
            {
                Ok(text.clone())
            }
            (_, Value::String(_)) => {
                wrong(&format!("must match `{}`", self.pattern.as_deref().unwrap_or_default()))
            }
            _ => wrong("must be a string"),
        }
    }
}
