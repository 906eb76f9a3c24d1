//! What a role may pass as one argument.

use std::fmt;

use haft_types::schema::each_required;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Table")]
#[schemars(with = "Table")]
pub(crate) struct Constraint {
    table: Table,
    pattern: Option<Regex>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { values = [\"a\", \"b\"] }")]
#[schemars(rename = "constraint", extend("anyOf" = each_required(&["values", "min", "max", "pattern", "under"])))]
struct Table {
    /// The values that pass.
    values: Option<Vec<Value>>,
    /// The least number that passes.
    min: Option<f64>,
    /// The greatest number that passes.
    max: Option<f64>,
    /// A regex for the whole text.
    pattern: Option<String>,
    /// Folders that a path must be in. Only its text is looked at.
    under: Option<Vec<String>>,
    /// The argument may be left out.
    ///
    /// A tool's own default could be anything, so otherwise the argument must be given.
    #[serde(default)]
    optional: bool,
}

impl TryFrom<Table> for Constraint {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        // It is compiled alone first, or `a)|(b` would escape the anchors.
        let whole =
            |pattern: &String| Regex::new(pattern).and(Regex::new(&format!(r"\A(?:{pattern})\z")));
        let pattern = table.pattern.as_ref().map(whole).transpose();
        let constraint = Self {
            pattern: pattern.map_err(|error| format!("`pattern` is wrong: {error}"))?,
            table,
        };
        if constraint.to_string().is_empty() {
            return Err("a constraint needs `values`, `min`, `max`, `pattern` or `under`".into());
        }
        if constraint.table.min.zip(constraint.table.max).is_some_and(|(min, max)| min > max) {
            return Err("`min` is above `max`, so nothing would pass".into());
        }
        if constraint.table.under.iter().flatten().any(|folder| names(folder).is_none()) {
            return Err("a folder in `under` can't have `..` in it, or start with `~`".into());
        }
        Ok(constraint)
    }
}

/// A path's names, the first being empty if it is absolute. `None` if it could lead elsewhere than they say.
fn names(path: &str) -> Option<Vec<&str>> {
    let climbs = path.split(['/', '\\']).any(|name| name == "..") || path.starts_with('~');
    let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
    (!climbs).then(|| path.starts_with('/').then_some("").into_iter().chain(names).collect())
}

fn is_under(path: &str, folder: &str) -> bool {
    path.starts_with('/') == folder.starts_with('/')
        && names(path).zip(names(folder)).is_some_and(|(path, folder)| path.starts_with(&folder))
}

impl Constraint {
    /// Each item of a list must pass. An empty one may mean "all", so it counts as left out.
    pub(crate) fn allows(&self, value: &Value) -> bool {
        let Table { values, min, max, under, optional, .. } = &self.table;
        match value {
            Value::Null => *optional,
            Value::Array(items) if items.is_empty() => *optional,
            Value::Array(items) => items.iter().all(|item| self.allows(item)),
            _ => {
                let text = value.as_str();
                let number = value.as_f64();
                let is_same = |other: &Value| {
                    other == value || (number.is_some() && other.as_f64() == number)
                };
                values.as_ref().is_none_or(|values| values.iter().any(is_same))
                    && min.is_none_or(|min| number.is_some_and(|number| number >= min))
                    && max.is_none_or(|max| number.is_some_and(|number| number <= max))
                    && self
                        .pattern
                        .as_ref()
                        .is_none_or(|pattern| text.is_some_and(|text| pattern.is_match(text)))
                    && under.as_ref().is_none_or(|folders| {
                        text.is_some_and(|path| folders.iter().any(|folder| is_under(path, folder)))
                    })
            }
        }
    }
}

/// Completes "it must be".
impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Table { values, min, max, pattern, under, .. } = &self.table;
        let parts = [
            values.as_ref().map(|values| format!("one of {}", Value::from(values.clone()))),
            min.map(|min| format!("at least {min}")),
            max.map(|max| format!("at most {max}")),
            pattern.as_ref().map(|pattern| format!("a match for `{pattern}`")),
            under.as_ref().map(|folders| format!("a path under {}", folders.join(" or "))),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn allowed(constraint: Value, values: Value) -> Value {
        let constraint: Constraint = serde_json::from_value(constraint).unwrap();
        values
            .as_array()
            .unwrap()
            .iter()
            .filter(|value| constraint.allows(value))
            .cloned()
            .collect()
    }

    #[test]
    fn a_path_cannot_climb_out_or_share_only_a_prefix() {
        let paths = json!([
            "./docs//a",
            "docs/../a",
            "docs2/a",
            "/docs/a",
            r"docs/..\a",
            ["docs", "a"],
            [],
            null,
            1
        ]);
        assert_eq!(allowed(json!({ "under": ["docs/"] }), paths), json!(["./docs//a"]));
        assert_eq!(allowed(json!({ "under": ["."] }), json!(["a", "/a", "~/a"])), json!(["a"]));
    }

    #[test]
    fn a_pattern_covers_the_whole_text_and_a_bound_takes_only_numbers() {
        assert_eq!(allowed(json!({ "pattern": "a|b" }), json!(["b", "ab", "b\n"])), json!(["b"]));
        assert_eq!(
            allowed(json!({ "max": 5, "optional": true }), json!([5, 5.5, "4", null])),
            json!([5, null])
        );
    }
}
