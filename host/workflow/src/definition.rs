//! A workflow as it is written. As JSON this is a stored format, since each run keeps its own copy.

use haft_types::json::Object;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::inputs::Input;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub(crate) inputs: IndexMap<String, Input>,
    pub(crate) steps: IndexMap<String, Step>,
    /// Without it, the result is the last step's.
    pub(crate) result: Option<Object>,
    /// The config's name for each plugin that the steps call by another.
    #[serde(default)]
    pub(crate) plugins: IndexMap<String, String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    pub tool: Option<String>,
    pub args: Object,
    pub expr: Option<String>,
    /// A tier.
    pub model: Option<String>,
    pub prompt: Option<String>,
    pub evidence: Vec<String>,
    pub data: Option<Value>,
    pub schema: Option<Value>,
    pub when: Option<String>,
    pub for_each: Option<Value>,
    pub max_items: Option<usize>,
    pub fallback: Option<Value>,
    /// Whether the workflow can do without its tool.
    pub optional: bool,
    pub after: Vec<String>,
    /// Whether a trigger starts the workflow again for the same event, if this step met an outage.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub try_again: bool,
}

impl Definition {
    /// `PLUGIN.tool` in the config's names.
    pub(crate) fn tool_id(&self, written: &str) -> String {
        let renamed = written
            .split_once('.')
            .and_then(|(plugin, tool)| Some(format!("{}.{tool}", self.plugins.get(plugin)?)));
        renamed.unwrap_or_else(|| written.into())
    }

    pub(crate) fn evaluator(&self) -> String {
        self.tool_id("expr.eval")
    }

    /// The tool that does a step's work.
    pub(crate) fn tool_of(&self, step: &Step) -> String {
        match (&step.tool, &step.expr) {
            (Some(tool), _) => self.tool_id(tool),
            (None, Some(_)) => self.evaluator(),
            (None, None) => self.tool_id("model.ask"),
        }
    }

    pub(crate) fn tries_again(&self) -> bool {
        self.steps.values().any(|step| step.try_again)
    }

    /// Whether its `[result]` table has this key.
    pub fn has_result(&self, key: &str) -> bool {
        self.result.as_ref().is_some_and(|result| result.contains_key(key))
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }
}

/// A date that TOML had with no quotes becomes its text.
pub(crate) fn unwrap_dates(value: &mut Value) {
    match value {
        Value::Object(fields) => match fields.get("$__toml_private_datetime") {
            Some(date) => *value = date.clone(),
            None => fields.values_mut().for_each(unwrap_dates),
        },
        Value::Array(items) => items.iter_mut().for_each(unwrap_dates),
        _ => {}
    }
}
