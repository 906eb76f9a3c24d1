//! Running a statement within a caller's scope and masks.

use haft_sandbox::Effect;
use haft_types::{ToolError, json, text::clip};
use serde_json::Value;

use crate::{
    confine::{Job, Scoped},
    define::{Engine, Statement},
    guard::Guard,
    source::{Bound, Mode, Sql, Table},
    sql::{self, plain_name},
};

/// `values` has each parameter's, in order.
async fn compile(
    statement: &Statement,
    guard: &Guard,
    values: Vec<Option<String>>,
) -> Result<Sql, ToolError> {
    let name = &statement.name;
    let database = &statement.database;
    if matches!(database.engine, Engine::Files(_)) {
        let names: Vec<_> = statement
            .views
            .iter()
            .chain([&statement.sql])
            .flat_map(|text| sql::names(text))
            .collect();
        database.require_clear(|doubt| doubt.is_ambiguous && doubt.is_among(&names)).await?;
    }
    let wrong = |why| {
        ToolError::failed(format!(
            "`{name}` is defined wrongly: {why}. The operator must correct it."
        ))
    };
    let dialect = database.dialect().await?;
    let mut parsed =
        dialect.statement(&dialect.with_views(&statement.views, &statement.sql)).map_err(wrong)?;
    let kinds: Vec<_> = statement
        .parameters
        .iter()
        .map(|(name, parameter)| (name.clone(), parameter.kind))
        .collect();
    let mut arithmetic = database.arithmetic(&parsed, &kinds).await?;
    arithmetic.divides_exactly = !statement.writes;
    arithmetic.apply(&mut parsed);

    let mut bound = Bound::new(dialect);
    Bound::mark_parameters(&mut parsed);
    for ((name, kind), value) in kinds.iter().zip(values) {
        let mark = bound.bind(*kind, value);
        bound.define(name, mark);
    }
    let mut job =
        Job { name, database, guard: guard.clone(), scope: Vec::new(), items: Vec::new() };
    for (dimension, text) in &statement.scope {
        if let Some(allowed) = guard.scope.get(&plain_name(dimension)) {
            let mut expression = dialect.expression(text).map_err(wrong)?;
            arithmetic.apply(&mut expression);
            let parameter = statement.is_required(dimension).then(|| dimension.clone());
            job.scope.push(Scoped { parameter, ..Scoped::new(dimension, expression, allowed) });
        }
    }
    if let Some(confined) = job.confine(&mut parsed, &mut bound).await? {
        confined.probe(&job, &bound).await?;
    }
    Ok(bound.finish(&parsed.to_string()))
}

pub(super) async fn check(statement: &Statement) -> Result<(), ToolError> {
    let values = || vec![None; statement.parameters.len()];
    let sql = compile(statement, &Guard::default(), values()).await?;
    statement.database.run(sql, Mode::Check, 0).await?;
    // Only for a caller with a scope are the expressions in `scope` used.
    let mut scoped = Guard::default();
    scoped.scope.extend(
        statement.scope.iter().map(|(dimension, _)| (plain_name(dimension), vec![String::new()])),
    );
    match compile(statement, &scoped, values()).await {
        Err(error) if error.code == haft_types::Code::Denied => Ok(()),
        sql => statement.database.run(sql?, Mode::Check, 0).await.map(drop),
    }
}

/// Whether this caller may run it, whatever its arguments.
pub(super) async fn try_as(statement: &Statement, guard: &Guard) -> Result<(), ToolError> {
    compile(statement, guard, vec![None; statement.parameters.len()]).await.map(drop)
}

/// The statement as the operator wrote it, and the value of each parameter, defaults included.
pub(super) fn effect(statement: &Statement, given: &json::Object) -> Effect {
    let mut text = format!("{}\n", statement.sql.trim());
    for (key, parameter) in &statement.parameters {
        let value = match parameter.text(key, given.get(key)) {
            Ok(value) => Value::from(value),
            Err(_) => given.get(key).cloned().unwrap_or_default(),
        };
        text += &format!("\n{key} = {value}");
    }
    Effect::new(&format!("Run the statement `{}`", statement.name), &text).writing(statement.writes)
}

pub(super) async fn run(
    statement: &Statement,
    guard: &Guard,
    given: &json::Object,
) -> Result<Table, ToolError> {
    let name = &statement.name;
    let everywhere = guard.cover(&[]);
    guard.require_bound(name, &statement.dimensions())?;
    if let Some(unknown) =
        given.keys().find(|key| statement.parameters.iter().all(|(known, _)| known != *key))
    {
        return Err(ToolError::invalid(format!(
            "`{name}` has no parameter `{}`.",
            clip(unknown, 80)
        )));
    }
    let mut values = Vec::new();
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
        values.push(value);
    }

    let mode = if statement.writes { Mode::Write } else { Mode::Read };
    let sql = compile(statement, guard, values).await?;
    let mut table = statement.database.run(sql, mode, statement.max_rows).await?;
    // `"*"` leaves numbers as they are until they are shown.
    for value in table.rows.iter_mut().flatten().filter(|_| !everywhere.is_empty()) {
        let masked = match &*value {
            Value::Null => None,
            Value::String(text) => everywhere.apply(text),
            other => everywhere.apply(&other.to_string()),
        };
        if let Some(masked) = masked {
            *value = masked.into();
        }
    }
    Ok(table)
}
