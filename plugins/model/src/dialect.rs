//! The ways in which OpenAI-compatible endpoints differ, which are learned from their refusals.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// How much the endpoint is told about the reply's form. The schema is always in the prompt too.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    JsonSchema,
    JsonObject,
    Text,
}

pub struct Dialect {
    format: Format,
    /// Whether the operator chose the format.
    is_fixed: bool,
    /// For the reply, if it is to be JSON.
    schema: Option<Value>,
    /// OpenAI's reasoning models want `max_completion_tokens` for `max_tokens`.
    renames_limit: bool,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::JsonSchema => "json_schema",
            Self::JsonObject => "json_object",
            Self::Text => "text",
        }
    }
}

impl Dialect {
    pub fn new(chosen: Option<Format>, schema: Option<Value>) -> Self {
        let format = chosen.unwrap_or(Format::JsonSchema);
        Self { format, is_fixed: chosen.is_some(), schema, renames_limit: false }
    }

    /// The request as this endpoint is thought to want it.
    pub fn apply(&self, request: &Value) -> Value {
        let mut request = request.clone();
        match (self.format, &self.schema) {
            (Format::Text, _) | (_, None) => {}
            (Format::JsonObject, _) => {
                request["response_format"] = json!({ "type": "json_object" })
            }
            (Format::JsonSchema, Some(schema)) => {
                request["response_format"] = json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } })
            }
        }
        if self.renames_limit
            && let Some(limit) = request.as_object_mut().and_then(|all| all.remove("max_tokens"))
        {
            request["max_completion_tokens"] = limit;
        }
        request
    }

    /// Learns from what the endpoint `said` when it refused `request`. Returns whether to try again.
    pub fn adapt(&mut self, request: &Value, said: &str) -> bool {
        let said = said.to_lowercase();
        if request.get("max_tokens").is_some() && said.contains("max_completion_tokens") {
            self.renames_limit = true;
            return true;
        }
        let words = ["format", "json", "schema", "strict", "grammar", "structured"];
        if self.is_fixed || !self.sends_format() || !words.iter().any(|word| said.contains(word)) {
            return false;
        }
        self.format =
            if self.format == Format::JsonSchema { Format::JsonObject } else { Format::Text };
        true
    }

    fn sends_format(&self) -> bool {
        self.schema.is_some() && self.format != Format::Text
    }

    /// A sentence for a refusal that the format may have caused, or nothing.
    pub fn suspicion(&self) -> String {
        if !self.sends_format() {
            return String::new();
        }
        format!(
            " If the endpoint doesn't take `{}` as its response_format, the operator can change \
             the plugin's `settings.format`. Every endpoint takes \"text\".",
            self.format.name()
        )
    }

    /// A sentence on how to save the requests that were refused, or nothing.
    pub fn advice(&self) -> String {
        if self.is_fixed || self.format == Format::JsonSchema {
            return String::new();
        }
        format!(
            " `settings.format = \"{}\"` would save the requests that were refused.",
            self.format.name()
        )
    }
}
