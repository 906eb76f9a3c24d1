//! One `[queries.NAME]` table. A parameter's schema and its check come from the same fields.

use std::{collections::BTreeMap, sync::Arc};

use haft_types::{
    ToolError,
    config::{ConfigError, Node},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use sqlparser::ast::Statement as Parsed;

use super::{
    Catalog, Database, Engine,
    metric::{Expressions, named_expressions},
    table_names,
};
use crate::sql;

const MAX_CHARS: usize = 4096;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Date,
    Enum,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "query_parameter")]
pub(crate) struct Parameter {
    /// What it takes.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// What the agent is told.
    description: Option<String>,
    /// It may be left out, and is then NULL.
    #[serde(default)]
    optional: bool,
    /// Its value when it is left out.
    default: Option<Value>,
    /// For an enum: its values.
    #[serde(default)]
    values: Vec<String>,
    /// For an integer or a number: the least.
    min: Option<f64>,
    /// For an integer or a number: the greatest.
    max: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "query")]
pub(super) struct Table {
    /// The name of a `[databases.NAME]` table.
    database: String,
    /// What the agent is told.
    description: String,
    /// One statement. :NAME is a parameter, and :scope the condition for the caller's scope.
    sql: String,
    /// The parameters in `sql`, by name.
    #[serde(rename = "params")]
    #[schemars(with = "Option<BTreeMap<String, Parameter>>")]
    _params: Option<BTreeMap<String, IgnoredAny>>,
    /// The dimensions that it can be narrowed by: a list of columns, or names with their
    /// expressions.
    #[serde(rename = "scope")]
    #[schemars(with = "Option<Expressions>")]
    _scope: Option<IgnoredAny>,
    /// Allow INSERT, UPDATE and DELETE.
    #[serde(default)]
    writes: bool,
    /// The most rows in a result, up to the database's.
    #[schemars(extend("default" = 1000))]
    max_rows: Option<u32>,
}

pub(crate) struct Statement {
    pub name: String,
    pub description: String,
    pub database: Arc<Database>,
    pub sql: String,
    /// `name AS (…)` for each that it needs.
    pub views: Vec<String>,
    pub parameters: Vec<(String, Parameter)>,
    /// Each dimension that it binds, with its expression.
    pub scope: Vec<(String, String)>,
    pub writes: bool,
    pub max_rows: usize,
}

impl Statement {
    pub(super) fn parse(
        name: &str,
        node: &Node<'_>,
        catalog: &Catalog,
    ) -> Result<Self, ConfigError> {
        let table: Table = node.parse()?;
        if !name.starts_with(|c: char| c.is_ascii_alphabetic())
            || !name.is_ascii()
            || name.contains('.')
        {
            return Err(node.error(
                "a statement's name becomes a tool's, so it has ASCII letters, digits, `_` and \
                 `-`, and starts with a letter",
            ));
        }
        let database = catalog.sql_database(node, &table.database)?;
        if table.writes && matches!(database.engine, Engine::Files(_)) {
            return Err(node.error_at(
                "writes",
                "imported files can't be written. Use SQLite, PostgreSQL or MySQL",
            ));
        }
        let text = database.enclosable(&table.sql).map_err(|why| node.error_at("sql", why))?;
        let parsed = database.parse_statement(&text).map_err(|why| node.error_at("sql", why))?;
        let is_write = matches!(
            parsed,
            Parsed::Insert(_) | Parsed::Update(_) | Parsed::Delete(_) | Parsed::Merge(_)
        );
        if !(matches!(parsed, Parsed::Query(_)) || (table.writes && is_write)) {
            return Err(node.error_at(
                "sql",
                "a statement is a SELECT or, with `writes = true`, an INSERT, UPDATE or DELETE",
            ));
        }
        let used = sql::parameters(&parsed);
        let used: Vec<_> = used.iter().map(String::as_str).collect();
        let mut parameters = Vec::new();
        for (name, node) in node.get("params").map(|params| params.entries()).unwrap_or_default() {
            if !used.contains(&name.as_str()) || name == "scope" || name == "cursor" {
                return Err(node.error(format!(
                    "`sql` must use each parameter, as :{name}, and none can be named `scope` or \
                     `cursor`"
                )));
            }
            let parameter = Parameter::parse(&name, &node)?;
            parameters.push((name, parameter));
        }
        if let Some(unknown) = used
            .iter()
            .find(|used| **used != "scope" && parameters.iter().all(|(name, _)| name != *used))
        {
            return Err(node.error_at(
                "sql",
                format!(
                    ":{unknown} is not declared. Add params.{unknown} = {{ type = \"string\" }}"
                ),
            ));
        }
        let scope = named_expressions(node.get("scope"), &database)?;
        let is_checked = |dimension: &String| {
            parameters.iter().any(|(name, parameter)| name == dimension && !parameter.optional)
        };
        if used.contains(&"scope") == scope.is_empty()
            && (scope.is_empty() || !scope.iter().all(|(dimension, _)| is_checked(dimension)))
        {
            return Err(node.error_at(
                "scope",
                "`scope` names dimensions, and `sql` binds them: with the condition :scope, or \
                 with a required parameter of each one's name",
            ));
        }
        let views = catalog.views_for(&database.name, &table_names(&parsed));
        let max_rows =
            table.max_rows.map_or(1000, |rows| rows as usize).clamp(1, database.max_rows);
        Ok(Self {
            name: name.into(),
            description: table.description,
            database,
            sql: text,
            views,
            parameters,
            scope,
            writes: table.writes,
            max_rows,
        })
    }

    /// Those by which it can be narrowed.
    pub(crate) fn dimensions(&self) -> Vec<&str> {
        self.scope.iter().map(|(dimension, _)| dimension.as_str()).collect()
    }

    pub(crate) fn is_required(&self, name: &str) -> bool {
        self.parameters.iter().any(|(known, parameter)| known == name && !parameter.optional)
    }

    pub(crate) fn describe(&self) -> Value {
        let properties: serde_json::Map<_, _> = self
            .parameters
            .iter()
            .map(|(name, parameter)| (name.clone(), parameter.schema()))
            .collect();
        let required: Vec<_> = self
            .parameters
            .iter()
            .filter(|(_, parameter)| !parameter.optional && parameter.default.is_none())
            .map(|(name, _)| name)
            .collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        json!({ "name": self.name, "description": self.description, "writes": self.writes, "max_rows": self.max_rows, "parameters": schema })
    }
}

impl Parameter {
    fn parse(name: &str, node: &Node<'_>) -> Result<Self, ConfigError> {
        let parameter: Self = node.parse()?;
        if (parameter.kind == Kind::Enum) == parameter.values.is_empty() {
            return Err(node.error("an enum needs `values`, and nothing else takes them"));
        }
        if parameter.min.or(parameter.max).is_some()
            && !matches!(parameter.kind, Kind::Integer | Kind::Number)
        {
            return Err(node.error("`min` and `max` are only for numbers"));
        }
        if parameter.default.is_some() {
            parameter.text(name, None).map_err(|error| node.error_at("default", error.message))?;
        }
        Ok(parameter)
    }

    fn schema(&self) -> Value {
        let (kind, mut schema) = match self.kind {
            Kind::String => ("string", json!({ "maxLength": MAX_CHARS })),
            Kind::Date => ("string", json!({ "format": "date" })),
            Kind::Enum => ("string", json!({ "enum": self.values })),
            Kind::Integer => ("integer", json!({})),
            Kind::Number => ("number", json!({})),
            Kind::Boolean => ("boolean", json!({})),
        };
        let may_be_null = (self.optional || self.default.is_some()) && self.kind != Kind::Enum;
        schema["type"] = if may_be_null { json!([kind, "null"]) } else { kind.into() };
        let more = [
            ("description", self.description.clone().into()),
            ("default", self.default.clone().into()),
            ("minimum", self.min.into()),
            ("maximum", self.max.into()),
        ];
        more.into_iter()
            .filter(|(_, value): &(_, Value)| !value.is_null())
            .for_each(|(key, value)| schema[key] = value);
        schema
    }

    /// The value to bind, as text. `None` is NULL.
    pub(crate) fn text(
        &self,
        name: &str,
        given: Option<&Value>,
    ) -> Result<Option<String>, ToolError> {
        let Some(value) = given.filter(|value| !value.is_null()).or(self.default.as_ref()) else {
            return if self.optional {
                Ok(None)
            } else {
                Err(ToolError::invalid(format!("`{name}` is required.")))
            };
        };
        let in_range = value.as_f64().filter(|number| {
            self.min.is_none_or(|min| *number >= min) && self.max.is_none_or(|max| *number <= max)
        });
        let (text, wanted) = match self.kind {
            Kind::String => (
                value
                    .as_str()
                    .filter(|text| text.chars().count() <= MAX_CHARS && !text.contains('\0'))
                    .map(String::from),
                "text of at most 4,096 characters",
            ),
            Kind::Enum => {
                (self.values.iter().find(|known| value == *known).cloned(), "one of its values")
            }
            Kind::Date => (
                value
                    .as_str()
                    .filter(|text| text.len() == 10)
                    .and_then(|text| text.parse::<jiff::civil::Date>().ok())
                    .map(|date| date.to_string()),
                "a date, such as 2026-01-15",
            ),
            Kind::Boolean => {
                (value.as_bool().map(|truth| u8::from(truth).to_string()), "true or false")
            }
            Kind::Number => {
                (in_range.map(|number| number.to_string()), "a number within its range")
            }
            Kind::Integer => {
                let whole = in_range.and_then(|number| {
                    value
                        .as_i64()
                        .or((number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64))
                });
                (whole.map(|whole| whole.to_string()), "a whole number within its range")
            }
        };
        text.map(Some).ok_or_else(|| ToolError::invalid(format!("`{name}` must be {wanted}.")))
    }
}
