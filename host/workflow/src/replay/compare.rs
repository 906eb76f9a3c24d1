//! Where a replay differs from its run.

use std::collections::{HashMap, HashSet};

use haft_types::text;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Plan, Record, Run, State, definition::Step, model, reference};

/// For each step, and for the result.
const MAX_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Difference {
    /// Such as `steps.drop.output.rate`, or `result.summary`.
    pub at: String,
    pub before: Value,
    pub after: Value,
}

pub(super) fn is_finished(record: &Record) -> bool {
    record.state.is_through() || record.state == State::Failed
}

/// An expression's arguments are earlier outputs, and a list is its items, which are compared by themselves.
fn facts(step: &Step, record: &Record) -> Value {
    let arguments = match (&step.expr, &step.model) {
        (Some(_), _) => Value::Null,
        (None, Some(_)) => model::comparable(&record.evidence.arguments),
        (None, None) => record.evidence.arguments.clone(),
    };
    let is_list = step.for_each.is_some() && record.item.is_none();
    json!({
        "state": record.state.as_str(),
        "arguments": arguments,
        "output": (!is_list).then_some(&record.evidence.output),
    })
}

/// These steps, and all that come after them.
pub(super) fn with_later<'a, 'n>(
    plan: &'a Plan,
    names: impl Iterator<Item = &'n str>,
) -> HashSet<&'a str> {
    let mut next: Vec<_> =
        names.filter_map(|name| plan.definition.steps.get_index_of(name)).collect();
    let mut all = HashSet::new();
    while let Some(index) = next.pop() {
        if all.insert(plan.step(index).0.as_str()) {
            next.extend(&plan.nodes[index].feeds);
        }
    }
    all
}

/// `made` are the replay's records. The `blocked` steps are left out.
pub(super) fn steps(
    run: &Run,
    plan: &Plan,
    mut made: Vec<Record>,
    blocked: &HashSet<&str>,
) -> Vec<Difference> {
    let steps = &plan.definition.steps;
    let was_done = run.row.state == "done";
    let finished = run.records.iter().filter(|record| is_finished(record));
    let mut recorded: HashMap<_, _> = finished.map(|record| (record.label(), record)).collect();
    made.retain(|record| !blocked.contains(&*record.step));
    made.sort_by_key(|record| (steps.get_index_of(&record.step), record.item));

    let mut differences = Vec::new();
    for record in &made {
        let step = &steps[&record.step];
        let before = recorded.remove(&record.label()).map(|before| facts(step, before));
        if before.is_some() || was_done {
            let at = format!("steps.{}", record.label());
            differences.extend(between(at, &before.unwrap_or_default(), &facts(step, record)));
        }
    }
    // After a failure, which steps and items had begun is a matter of timing.
    let is_gone = |record: &&Record| {
        recorded.contains_key(&record.label())
            && !blocked.contains(&*record.step)
            && (was_done || !steps.contains_key(&record.step))
    };
    differences.extend(run.records.iter().filter(is_gone).map(|record| Difference {
        at: format!("steps.{}.state", record.label()),
        before: record.state.as_str().into(),
        after: Value::Null,
    }));
    differences
}

/// Whether a part of a result refers to any of the `steps`.
pub(super) fn rests_on(template: &Value, steps: &HashSet<&str>) -> bool {
    let mut references = Vec::new();
    // The plan has been through this once.
    let _ = reference::in_template(template, &mut references);
    references.iter().filter_map(|it| it.step()).any(|step| steps.contains(step))
}

/// What rests on the `blocked` steps is left out.
pub(super) fn results(
    run: &Run,
    plan: &Plan,
    state: &str,
    result: &Value,
    blocked: &HashSet<&str>,
) -> Vec<Difference> {
    let is_blocked = |template: &Value| rests_on(template, blocked);
    let before = run.result();
    let mut after = result.clone();
    match &plan.result {
        _ if state != "done" => {}
        Value::Object(templates) => {
            for (key, _) in templates.iter().filter(|(_, template)| is_blocked(template)) {
                after[key] = before[key].clone();
            }
        }
        whole if is_blocked(whole) => after = before.clone(),
        _ => {}
    }
    let mut found = between("state".into(), &run.row.state.as_str().into(), &state.into());
    found.extend(between("result".into(), &before, &after));
    found
}

fn between(at: String, before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(at, before, after, &mut found);
    found
}

fn compare(at: String, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    match (before, after) {
        _ if before == after || found.len() >= MAX_SHOWN => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(format!("{at}.{}", text::clip(key, 60)), &before[key], &after[key], found);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for index in 0..old.len().max(new.len()) {
                compare(format!("{at}.{index}"), &before[index], &after[index], found)
            }
        }
        _ => found.push(Difference { at, before: before.clone(), after: after.clone() }),
    }
}
