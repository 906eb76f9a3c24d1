//! A workflow's typed inputs.

use haft_types::{json::Object, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Definition, Flag};

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// It is then null.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    String,
    Number,
    Integer,
    Boolean,
    Array,
    Object,
}

impl Input {
    pub(crate) fn check(&self, name: &str, value: &Value) -> Result<(), String> {
        let (fits, noun) = match self.kind {
            Kind::String => (value.is_string(), "a string"),
            Kind::Number => (value.is_number(), "a number"),
            Kind::Integer => (value.is_i64(), "a whole number"),
            Kind::Boolean => (value.is_boolean(), "true or false"),
            Kind::Array => (value.is_array(), "a list"),
            Kind::Object => (value.is_object(), "an object"),
        };
        if fits { Ok(()) } else { Err(format!("the input `{name}` must be {noun}")) }
    }
}

impl Definition {
    /// That each is known, and of its type.
    pub(crate) fn check_given(&self, given: &Object) -> Result<(), String> {
        given.iter().try_for_each(|(name, value)| match self.inputs.get(name) {
            Some(input) => {
                if value.is_null() {
                    Ok(())
                } else {
                    input.check(name, value)
                }
            }
            None => Err(format!(
                "there is no input `{}`. {}",
                text::clip(name, 80),
                text::suggest(name, self.inputs.keys().map(String::as_str)).trim_end_matches('.')
            )),
        })
    }

    /// Every input's value, and a flag for each default that was taken.
    pub(crate) fn bind(&self, mut given: Object) -> Result<(Object, Vec<Flag>), String> {
        self.check_given(&given)?;
        let mut all = Object::new();
        let mut flags = Vec::new();
        for (name, input) in &self.inputs {
            let value = match (given.remove(name).filter(|value| !value.is_null()), &input.default)
            {
                (Some(value), _) => value,
                (None, Some(default)) => {
                    let shown = text::clip(&default.to_string(), 200).into_owned();
                    flags.push(Flag::new(
                        "default",
                        format!("The input `{name}` wasn't given, so it is {shown}."),
                    ));
                    default.clone()
                }
                (None, None) if input.optional => Value::Null,
                (None, None) => {
                    return Err(format!("the input `{name}` is required. {}", input.description)
                        .trim_end_matches([' ', '.'])
                        .into());
                }
            };
            // CEL would divide a 5 as a whole number, and a 5.0 as a decimal.
            let decimal = value.as_f64().filter(|_| matches!(input.kind, Kind::Number));
            all.insert(name.clone(), decimal.map_or(value, Value::from));
        }
        Ok((all, flags))
    }
}
