//! The part of the data that a role or a grant may see.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Restrictions {
    pub scope: Scope,
    /// By column, or `*` for all.
    pub masks: BTreeMap<String, Mask>,
}

impl Restrictions {
    pub fn is_empty(&self) -> bool {
        self.scope.0.is_empty() && self.masks.is_empty()
    }
}

/// To end a grant's summary with.
impl std::fmt::Display for Restrictions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.scope
            .iter()
            .try_for_each(|(name, values)| write!(f, "; only {name} {}", values.join(", ")))?;
        self.masks.keys().try_for_each(|column| write!(f, "; {column} masked"))
    }
}

/// For each dimension, the values that may be seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Scope(pub BTreeMap<String, Vec<String>>);

impl Scope {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What both allow.
    pub fn within(&self, other: &Self) -> Self {
        let mut both = self.0.clone();
        for (dimension, values) in other.iter() {
            let own = both.entry(dimension.clone()).or_insert_with(|| values.clone());
            own.retain(|value| values.contains(value));
        }
        Self(both)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.0.iter()
    }
}

impl JsonSchema for Scope {
    fn schema_name() -> Cow<'static, str> {
        "scope".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let values = json_schema!({ "type": "array", "items": { "type": ["string", "number"] } });
        json_schema!({ "type": "object", "additionalProperties": values })
    }
}

impl<'de> Deserialize<'de> for Scope {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = |value: Value| match value {
            Value::String(text) => Ok(text),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err(D::Error::custom("a scope's values are strings or numbers")),
        };
        let lists = BTreeMap::<String, Vec<Value>>::deserialize(from)?.into_iter();
        lists
            .map(|(name, values)| {
                Ok((name, values.into_iter().map(text).collect::<Result<_, _>>()?))
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Personal {
    Phone,
    Id,
    Email,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mask {
    /// `"all"`: nothing of it shows.
    All,
    /// `"phone"`: each value is one.
    Each(Personal),
    /// `["phone", "email"]`: wherever they are found in it.
    Within(Vec<Personal>),
}

impl Serialize for Mask {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => "all".serialize(to),
            Self::Each(kind) => kind.serialize(to),
            Self::Within(kinds) => kinds.serialize(to),
        }
    }
}

impl JsonSchema for Mask {
    fn schema_name() -> Cow<'static, str> {
        "mask".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let each = generator.subschema_for::<Personal>();
        let within = generator.subschema_for::<Vec<Personal>>();
        json_schema!({ "anyOf": [each, { "enum": ["all"] }, within] })
    }
}

impl<'de> Deserialize<'de> for Mask {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mask = match Value::deserialize(from)? {
            all if all == "all" => Ok(Self::All),
            list @ Value::Array(_) => serde_json::from_value(list).map(Self::Within),
            one => serde_json::from_value(one).map(Self::Each),
        };
        mask.map_err(|_| {
            D::Error::custom(
                "a mask is \"phone\", \"id\", \"email\", a list of those to find within text, or \
                 \"all\"",
            )
        })
    }
}
