//! Works a run out again from its snapshots, and says what differs. Nothing is stored.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use haft_dispatch::Dispatcher;
use haft_types::{Caller, ToolError, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Plan, Record, Run, State, live, model,
    walk::{Called, Ending, Executor, Halt, Walk, Work},
};

const MAX_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Replayed {
    pub state: &'static str,
    pub note: String,
    pub result: Value,
    pub differences: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    /// Such as `steps.drop.output.rate`, or `result.summary`.
    pub at: String,
    pub before: Value,
    pub after: Value,
}

struct Snapshots<'a> {
    dispatcher: &'a Dispatcher,
    caller: Arc<Caller>,
    recorded: HashMap<String, &'a Record>,
    ask_again: bool,
    made: Mutex<Vec<Record>>,
}

/// Expressions run again, and a model does if `ask_again`. Every other tool gives what it gave then.
/// Those calls have the run's role, and the name of the `person` who asks.
pub async fn replay(
    dispatcher: &Dispatcher,
    person: &Caller,
    run: &Run,
    plan: &Plan,
    ask_again: bool,
) -> Result<Replayed, String> {
    let mut given = run.given();
    let mut inputs = run.inputs().as_object().cloned().unwrap_or_default();
    inputs.retain(|name, _| plan.definition.inputs.contains_key(name));
    given["inputs"] = plan.definition.bind(inputs)?.0.into();
    let recorded = run.records.iter().map(|record| (record.label(), record)).collect();
    let snapshots = Snapshots {
        dispatcher,
        caller: Caller {
            issuer: person.issuer.clone(),
            subject: person.subject.clone(),
            ..run.row.caller.clone()
        }
        .into(),
        recorded,
        ask_again,
        made: Mutex::default(),
    };
    let (state, note, result) = match Walk::new(plan, &snapshots, given, Vec::new()).go().await {
        Ending::Done(result) => ("done", String::new(), result),
        Ending::Failed(why) | Ending::Paused(why) => ("failed", why, Value::Null),
        Ending::Halted => return Err("it was stopped".into()),
    };

    let Snapshots { mut recorded, made, .. } = snapshots;
    let mut differences = Vec::new();
    let mut made = std::mem::take(&mut *haft_types::lock(&made));
    made.sort_by_key(|record| (plan.definition.steps.get_index_of(&record.step), record.item));
    for record in made {
        let step = &plan.definition.steps[&record.step];
        let is_list = step.for_each.is_some() && record.item.is_none();
        // An expression's arguments are earlier outputs, and a list is its items, which are compared by themselves.
        let facts = |record: &Record| {
            let arguments = match (&step.expr, &step.model) {
                (Some(_), _) => Value::Null,
                (None, Some(_)) => model::comparable(&record.evidence.arguments),
                (None, None) => record.evidence.arguments.clone(),
            };
            json!({
                "state": record.state.as_str(),
                "arguments": arguments,
                "output": (!is_list).then_some(&record.evidence.output),
            })
        };
        let before = recorded.remove(&record.label()).map(facts).unwrap_or_default();
        let mut own = Vec::new();
        compare(format!("steps.{}", record.label()), &before, &facts(&record), &mut own);
        differences.append(&mut own);
    }
    let gone = run.records.iter().filter(|record| recorded.contains_key(&record.label()));
    differences.extend(gone.map(|record| Difference {
        at: format!("steps.{}.state", record.label()),
        before: record.state.as_str().into(),
        after: Value::Null,
    }));
    let mut own = Vec::new();
    compare("result".into(), &run.result(), &result, &mut own);
    differences.append(&mut own);
    Ok(Replayed { state, note, result, differences })
}

fn compare(at: String, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    match (before, after) {
        _ if before == after || found.len() >= MAX_SHOWN => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(format!("{at}.{}", text::clip(key, 60)), &before[key], &after[key], found);
            }
        }
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len())).for_each(|index| {
            compare(format!("{at}.{index}"), &before[index], &after[index], found)
        }),
        _ => found.push(Difference { at, before: before.clone(), after: after.clone() }),
    }
}

#[async_trait::async_trait]
impl Executor for Snapshots<'_> {
    async fn writes(&self, tool: &str, step: &str) -> Option<bool> {
        let lacked =
            self.recorded.get(step).filter(|record| record.evidence.tool == tool).is_some_and(
                |record| {
                    record.evidence.arguments.is_null()
                        && record
                            .evidence
                            .error
                            .as_ref()
                            .is_none_or(|error| error.code == haft_types::Code::NotFound)
                },
            );
        let is_there = self.ask_again
            && tool.ends_with(".ask")
            && self.dispatcher.registry().get(tool).is_some();
        (!lacked || is_there).then_some(false)
    }

    async fn call(&self, asked: &Record, work: Work) -> Result<Called, Halt> {
        let registry = self.dispatcher.registry();
        let tool = &asked.evidence.tool;
        let effects = registry.get(tool).map(|tool| tool.effects).unwrap_or_default();
        let result = match (
            work,
            self.recorded.get(&asked.label()).filter(|record| record.evidence.tool == *tool),
        ) {
            (Work::Expression, _) if effects != Default::default() => {
                Err(ToolError::denied(format!("`{tool}` has grants, so a replay won't call it.")))
            }
            (Work::Model, _) if self.ask_again && effects.writes => {
                Err(ToolError::denied(format!(
                    "`{tool}` can write, so a replay won't call it. Use `read_posts` in its grant."
                )))
            }
            (Work::Expression, _) => {
                return Ok(live::invoke(self.dispatcher, live::request(&self.caller, asked)).await);
            }
            (Work::Model, _) if self.ask_again => {
                return Ok(live::invoke(self.dispatcher, live::request(&self.caller, asked)).await);
            }
            (Work::Model, Some(record)) if !record.evidence.exchange.is_null() => {
                // The reply that later steps saw is the step's output, unless it took its fallback.
                Ok(match record.evidence.error {
                    None => json!({ "reply": record.evidence.output }),
                    Some(_) => record.evidence.exchange.clone(),
                })
            }
            (_, Some(Record { evidence, state, .. }))
                if *state == State::Done || evidence.error.is_some() =>
            {
                evidence.error.clone().map_or_else(|| Ok(evidence.output.clone()), Err)
            }
            _ => Err(ToolError::not_found(
                "the run has no snapshot for this step, and a replay calls no tool.",
            )),
        };
        Ok(Called {
            result,
            trace: String::new(),
            ran: false,
            writes: Default::default(),
            caveats: Vec::new(),
        })
    }

    async fn save(&self, record: &Record, _: Instant) -> Result<(), Halt> {
        if record.state != State::Running {
            haft_types::lock(&self.made).push(record.clone());
        }
        Ok(())
    }

    async fn approval(&self, _: &str) -> Result<String, Halt> {
        Ok("expired".into())
    }
}
