//! Running a statement within a caller's scope and masks.

use std::collections::BTreeMap;

use haft_types::{ToolError, json, text::clip};
use serde_json::Value;

use crate::{
    define::{Kind, Statement},
    guard::{Followed, Guard},
    source::{Bound, Mode, Table},
    sql::{self, plain_name},
};

/// With these, a text parameter can find a value piece by piece.
const PARTIAL_MATCHES: [&str; 12] = [
    "like",
    "ilike",
    "glob",
    "regexp",
    "similar",
    "match",
    "instr",
    "strpos",
    "position",
    "substr",
    "substring",
    "~",
];

fn can_probe(statement: &Statement) -> bool {
    let is_text = |word: &sql::Token<'_>| {
        let mut texts =
            statement.parameters.iter().filter(|(_, parameter)| parameter.kind == Kind::String);
        texts.any(|(name, _)| word.text.strip_prefix(':') == Some(name))
    };
    let words = sql::words(&statement.sql);
    let compares = |near: &[sql::Token<'_>]| {
        near.iter().any(is_text) && near.iter().any(|word| word.is_any(&["<", ">", "between"]))
    };
    words.iter().any(is_text)
        && (words.iter().any(|word| word.is_any(&PARTIAL_MATCHES))
            || words.windows(4).any(compares))
}

/// `values` has each parameter's. `:scope` stands for the caller's.
fn bind(
    statement: &Statement,
    values: &BTreeMap<&str, Option<String>>,
    scope: &BTreeMap<String, Vec<String>>,
) -> Bound {
    let (database, mut bound) = (&statement.database, Bound::default());
    for token in sql::tokens(&statement.sql) {
        let name = token.text.get(1..).filter(|_| token.kind == sql::Kind::Parameter);
        let piece =
            match statement.parameters.iter().find(|(known, _)| Some(known.as_str()) == name) {
                Some((name, parameter)) => bound.bind(
                    database,
                    parameter.kind,
                    values.get(name.as_str()).cloned().flatten(),
                ),
                None if name == Some("scope") => {
                    let scoped = statement.scope.iter().filter_map(|(dimension, expression)| {
                        Some((expression, scope.get(&plain_name(dimension))?))
                    });
                    let conditions = scoped.map(|(expression, allowed)| {
                        bound.one_of(
                            database,
                            &format!("({expression})"),
                            &allowed.iter().cloned().map(Some).collect::<Vec<_>>(),
                        )
                    });
                    format!(
                        "({})",
                        conditions.reduce(|a, b| format!("{a} AND {b}")).unwrap_or("1 = 1".into())
                    )
                }
                None => token.text.into(),
            };
        bound.sql += &piece;
    }
    bound
}

pub(super) async fn check(statement: &Statement) -> Result<(), ToolError> {
    let scope = statement
        .scope
        .iter()
        .map(|(dimension, _)| (plain_name(dimension), vec![String::new()]))
        .collect();
    statement
        .database
        .run(bind(statement, &BTreeMap::new(), &scope), Mode::Check, 0)
        .await
        .map(drop)
}

pub(super) async fn run(
    statement: &Statement,
    mut guard: Guard,
    given: &json::Object,
) -> Result<Table, ToolError> {
    let (name, everywhere) = (&statement.name, guard.cover(&[]));
    guard.require_bound(
        name,
        &statement.scope.iter().map(|(dimension, _)| dimension.as_str()).collect::<Vec<_>>(),
    )?;
    let Followed { computed, tested, .. } = guard.follow(&statement.sql);
    if let Some(masked) = computed.or(tested.filter(|_| !statement.parameters.is_empty())) {
        return Err(ToolError::denied(format!(
            "`{name}` searches or computes with `{masked}`, which is masked for you. Use another \
             tool."
        )));
    }
    if !everywhere.is_empty() && can_probe(statement) {
        return Err(ToolError::denied(format!(
            "`{name}` matches or orders by parts of text, which could reveal what is masked for \
             you. Use another tool."
        )));
    }

    if let Some(unknown) =
        given.keys().find(|key| statement.parameters.iter().all(|(known, _)| known != *key))
    {
        return Err(ToolError::invalid(format!(
            "`{name}` has no parameter `{}`.",
            clip(unknown, 80)
        )));
    }
    let mut values = BTreeMap::new();
    for (key, parameter) in &statement.parameters {
        let value = parameter.text(key, given.get(key))?;
        if let Some(value) = &value {
            guard.require_in_scope(key, Some(value))?;
            if !statement.writes && everywhere.apply(value).is_some() {
                return Err(ToolError::denied(format!(
                    "`{key}` has a value of a kind that is masked for you, so it can't be \
                     searched for."
                )));
            }
        }
        values.insert(key.as_str(), value);
    }

    let mode = if statement.writes { Mode::Write } else { Mode::Read };
    let mut table = statement
        .database
        .run(bind(statement, &values, &guard.scope), mode, statement.max_rows)
        .await?;
    let covers: Vec<_> =
        table.columns.iter().map(|column| guard.cover(&[plain_name(column)])).collect();
    for (value, cover) in table.rows.iter_mut().flat_map(|row| row.iter_mut().zip(&covers)) {
        let masked = match &*value {
            Value::Null => None,
            Value::String(text) => cover.apply(text),
            other => cover.apply(&other.to_string()),
        };
        masked.into_iter().for_each(|masked| *value = masked.into());
    }
    Ok(table)
}
