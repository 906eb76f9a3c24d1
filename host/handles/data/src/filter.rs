//! What a dimension's value must be like, as the host tests it and as SQL.

use serde::Deserialize;

use crate::{define::Kind, source::Bound, sql::Dialect, tally::Keys};

/// A number, as every database here reads it.
const NUMBER: &str = "^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$";

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum Limit {
    Number(f64),
    Text(String),
}

/// All that is given must hold. Values are compared as text, byte for byte, but with a numeric limit.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    #[serde(skip)]
    pub one_of: Option<Keys>,
    pub not: Keys,
    pub prefix: Vec<String>,
    pub min: Option<Limit>,
    pub max: Option<Limit>,
}

/// A value, and for a truth the ways in which files spell it.
pub(crate) fn spellings(value: &Option<String>) -> Keys {
    let all: &[&str] = match value.as_deref() {
        Some("true") => &["true", "TRUE", "True"],
        Some("false") => &["false", "FALSE", "False"],
        _ => return vec![value.clone()],
    };
    all.iter().map(|spelling| Some((*spelling).into())).collect()
}

impl Filter {
    pub(crate) fn exactly(values: &[String]) -> Self {
        Self { one_of: Some(values.iter().cloned().map(Some).collect()), ..Self::default() }
    }

    /// For a caller's filter, in which `true` also finds `TRUE`.
    pub(crate) fn with_spellings(&self) -> Self {
        let spelt = |values: &Keys| values.iter().flat_map(spellings).collect();
        Self { one_of: self.one_of.as_ref().map(spelt), not: spelt(&self.not), ..self.clone() }
    }

    /// Whether it looks into values, and so could find a hidden one piece by piece.
    pub(crate) fn is_partial(&self) -> bool {
        !self.prefix.is_empty() || self.min.is_some() || self.max.is_some()
    }

    /// The whole values that it names.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Option<String>> {
        self.one_of.iter().flatten().chain(&self.not)
    }

    pub(crate) fn matches(&self, value: &Option<String>) -> bool {
        let is_among = |values: &Keys| values.contains(value);
        let starts =
            |prefix: &String| value.as_ref().is_some_and(|value| value.starts_with(prefix));
        let order = |limit: &Limit| match limit {
            Limit::Number(limit) => value.as_ref()?.parse::<f64>().ok()?.partial_cmp(limit),
            Limit::Text(limit) => Some(value.as_ref()?.cmp(limit)),
        };
        self.one_of.as_ref().is_none_or(is_among)
            && !is_among(&self.not)
            && (self.prefix.is_empty() || self.prefix.iter().any(starts))
            && self.min.as_ref().is_none_or(|min| order(min).is_some_and(|order| order.is_ge()))
            && self.max.as_ref().is_none_or(|max| order(max).is_some_and(|order| order.is_le()))
    }

    pub(crate) fn sql(&self, expression: &str, bound: &mut Bound) -> String {
        let dialect = bound.dialect;
        let mut all = vec!["1 = 1".to_owned()];
        let text = dialect.exact_text(expression);
        if let Some(values) = &self.one_of {
            all.push(bound.one_of(expression, values));
        }
        if !self.not.is_empty() {
            all.push(format!("{} IS NOT TRUE", bound.one_of(expression, &self.not)));
        }
        let starts = self.prefix.iter().map(|prefix| {
            let length =
                if dialect == Dialect::Mysql { prefix.len() } else { prefix.chars().count() };
            format!("substr({text}, 1, {length}) = {}", bound.text(prefix))
        });
        all.extend(starts.reduce(|a, b| format!("{a} OR {b}")).map(|any| format!("({any})")));
        for (limit, operator) in [(&self.min, ">="), (&self.max, "<=")] {
            let (value, limit) = match limit {
                None => continue,
                Some(Limit::Text(limit)) if dialect == Dialect::Postgres => {
                    (format!("{text} COLLATE \"C\""), bound.text(limit))
                }
                Some(Limit::Text(limit)) => (text.clone(), bound.text(limit)),
                Some(Limit::Number(limit)) => (
                    as_number(expression, bound),
                    bound.bind(Kind::Number, Some(limit.to_string())),
                ),
            };
            all.push(format!("{value} {operator} {limit}"));
        }
        all.join(" AND ")
    }
}

/// NULL if it is no number.
fn as_number(expression: &str, bound: &Bound) -> String {
    let text = bound.dialect.cast_to_text(expression);
    match bound.dialect {
        Dialect::Sqlite => format!("haft_number_or_null({expression})"),
        Dialect::Postgres => format!("CASE WHEN {text} ~ '{NUMBER}' THEN {text}::numeric END"),
        Dialect::Mysql => format!("CASE WHEN {text} REGEXP '{NUMBER}' THEN {text} + 0 END"),
    }
}

impl Bound {
    /// The condition that a dimension has one of these values.
    pub(crate) fn one_of(&mut self, expression: &str, values: &[Option<String>]) -> String {
        let marks: Vec<_> = values.iter().flatten().map(|value| self.text(value)).collect();
        let text = self.dialect.exact_text(expression);
        let listed = (!marks.is_empty()).then(|| format!("{text} IN ({})", marks.join(", ")));
        let null = values.contains(&None).then(|| format!("{expression} IS NULL"));
        let any = listed.into_iter().chain(null).reduce(|a, b| format!("{a} OR {b}"));
        format!("({})", any.unwrap_or("1 = 0".into()))
    }
}
