//! What the operator may say about one tool, and about a caller's pace.

use std::{borrow::Cow, time::Duration};

use haft_types::{LimitOverrides, Span};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::KnownGlob;

pub(crate) const APPROVAL_LASTS: Span = Span::seconds(86_400);

/// One `tools.NAME` table.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "tool")]
pub struct ToolSpec {
    /// Limits for each call of this tool.
    pub limits: LimitOverrides,
    /// Neither list nor run the tool, unless it is unlocked.
    pub hidden: bool,
    /// What the agent is told, in place of the plugin's own words.
    pub description: Option<String>,
    /// Each call waits for a person: true for up to a day, or a duration.
    ///
    /// The duration is how long a call may wait for its approval, and for its repeat after that.
    #[serde(deserialize_with = "approval")]
    #[schemars(schema_with = "switch_schema", extend("default" = false))]
    pub approval: Option<Span>,
    /// With false, an approval shows and covers only the call's arguments, and not its effects.
    #[schemars(with = "bool", extend("default" = true))]
    pub preview: Option<bool>,
    /// It can't be undone, so it waits for a person once its caller has read strangers' words.
    ///
    /// The default is false, except for a server's tool that writes.
    #[schemars(with = "bool")]
    pub sensitive: Option<bool>,
    /// The argument that holds its recipients, or a list of such arguments.
    ///
    /// Once its caller has read private data, a call to one that isn't `known` waits for a person.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Value", extend("type" = ["string", "array"]), extend("items" = { "type": "string" }))]
    pub sends_to: Vec<String>,
    /// Globs of the recipients that it may send to unasked, such as *@example.com.
    pub known: Vec<KnownGlob>,
    /// Reuse a read-only tool's successes: true for 60s, or a duration.
    #[serde(deserialize_with = "cache")]
    #[schemars(schema_with = "switch_schema", extend("default" = false))]
    pub cache: Option<Span>,
    /// Calls run one at a time: true for all, or an argument's name for those with the same value.
    #[schemars(with = "Value", extend("type" = ["boolean", "string"]), extend("default" = false))]
    pub serialize: TurnTaking,
}

#[derive(Clone, Default, PartialEq)]
pub enum TurnTaking {
    #[default]
    Never,
    Always,
    By(String),
}

impl<'de> Deserialize<'de> for TurnTaking {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::Bool(on) => Ok(if on { Self::Always } else { Self::Never }),
            Value::String(argument) => Ok(Self::By(argument)),
            _ => Err(D::Error::custom("`serialize` is true, or the name of an argument")),
        }
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::String(name) => Ok(vec![name]),
        list => serde_json::from_value(list)
            .map_err(|_| D::Error::custom("this is the name of an argument, or a list of names")),
    }
}

fn switch<'de, D: Deserializer<'de>>(from: D, usual: Span) -> Result<Option<Span>, D::Error> {
    match Value::deserialize(from)? {
        Value::Bool(on) => Ok(on.then_some(usual)),
        Value::String(text) => text.parse().map(Some).map_err(D::Error::custom),
        _ => Err(D::Error::custom(format!(
            "this is true, for {usual}, or a duration such as \"5m\""
        ))),
    }
}

fn switch_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "type": "boolean" }, generator.subschema_for::<Span>()] })
}

fn approval<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
    switch(from, APPROVAL_LASTS)
}

fn cache<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
    switch(from, Span::seconds(60))
}

/// `"600/m"`: that many calls at once, and then that many in each such period.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    pub calls: u32,
    pub period: Duration,
}

impl JsonSchema for Rate {
    fn schema_name() -> Cow<'static, str> {
        "rate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = format!(r"^\s*\+?[0-9]+\s*/\s*\+?[0-9_.]*\s*{}\s*$", Span::UNITS);
        json_schema!({ "type": "string", "pattern": pattern, "examples": ["600/m", "100/5m"] })
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = |(calls, period): (&str, &str)| {
            let period = period.trim().parse().or_else(|_| format!("1{}", period.trim()).parse());
            let calls = calls.trim().parse().ok().filter(|calls| *calls > 0)?;
            period.ok().map(|Span(period)| Self { calls, period })
        };
        text.split_once('/').and_then(parse).ok_or_else(|| {
            format!("`{text}` is not a rate. Write one such as \"20/s\", \"600/m\" or \"100/5m\"")
        })
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} calls in {}", self.calls, Span(self.period))
    }
}
