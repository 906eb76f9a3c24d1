//! One question, and what counts as its answer.

use haft_types::{ToolError, json, text::clip};
use jsonschema::{PatternOptions, Validator};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_QUESTIONS: usize = 16;
const MAX_BYTES: usize = 1 << 20;
const MAX_FORM_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Right {
    Elicit,
    Sample,
    Roots,
}

impl Right {
    pub(crate) fn as_str(self) -> &'static str {
        ["elicit", "sample", "roots"][self as usize]
    }
}

pub(crate) struct Question {
    pub key: String,
    pub right: Right,
    /// As it goes to the client.
    pub request: Value,
    form: Option<Validator>,
}

pub(crate) fn parse(text: &str) -> Result<Vec<Question>, ToolError> {
    let questions = Some(text)
        .filter(|text| text.len() <= MAX_BYTES && json::check_shape(text.as_bytes()).is_ok())
        .and_then(|text| serde_json::from_str::<json::Object>(text).ok())
        .filter(|questions| questions.len() <= MAX_QUESTIONS)
        .ok_or_else(|| {
            ToolError::invalid(format!(
                "questions are a JSON object with at most {MAX_QUESTIONS} keys, in 1MiB."
            ))
        })?;
    let each = questions.into_iter().map(|(key, request)| {
        Question::new(&key, request)
            .map_err(|why| ToolError::invalid(format!("the question `{}` {why}.", clip(&key, 80))))
    });
    each.collect()
}

impl Question {
    fn new(key: &str, request: Value) -> Result<Self, &'static str> {
        let given = |names: &[&str]| -> json::Object {
            let each = names.iter().map(|name| (name.to_string(), request["params"][name].clone()));
            each.filter(|(_, value)| !value.is_null()).collect()
        };
        // Only these are passed on: a link to open, or the client's other conversations, are more than the rights give.
        let (right, params) = match request["method"].as_str() {
            Some("elicitation/create") => (Right::Elicit, given(&["message", "requestedSchema"])),
            Some("sampling/createMessage") => (
                Right::Sample,
                given(&[
                    "messages",
                    "maxTokens",
                    "systemPrompt",
                    "temperature",
                    "stopSequences",
                    "modelPreferences",
                ]),
            ),
            Some("roots/list") => (Right::Roots, given(&[])),
            _ => {
                return Err(
                    "needs a `method`: elicitation/create, sampling/createMessage or roots/list",
                );
            }
        };
        let form = matches!(right, Right::Elicit).then(|| {
            let schema = &request["params"]["requestedSchema"];
            let text = schema.to_string();
            let is_flat = schema.is_object()
                && text.len() <= MAX_FORM_BYTES
                && !text.contains("\"$ref\"")
                && !text.contains("\"$dynamicRef\"");
            let options = jsonschema::options()
                .offline()
                .with_pattern_options(PatternOptions::regex().size_limit(1 << 20));
            is_flat
                .then(|| options.build(schema).ok())
                .flatten()
                .ok_or("needs a `requestedSchema` of at most 64KiB, with no references")
        });
        Ok(Self {
            key: key.into(),
            right,
            request: json!({ "method": request["method"], "params": params }),
            form: form.transpose()?,
        })
    }

    pub(crate) fn is_answered_by(&self, answer: &Value) -> bool {
        match (self.right, answer["action"].as_str()) {
            (Right::Elicit, Some("accept")) => self
                .form
                .iter()
                .all(|form| form.is_valid(answer.get("content").unwrap_or(&json!({})))),
            (Right::Elicit, action) => matches!(action, Some("decline" | "cancel")),
            (Right::Sample, _) => answer["content"].is_object() || answer["content"].is_array(),
            (Right::Roots, _) => answer["roots"].is_array(),
        }
    }
}
