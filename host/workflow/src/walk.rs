//! Takes a plan through its steps, each as soon as those that it needs are through.
//!
//! It does nothing to the world itself. A [`Executor`] makes the calls and keeps the records, for real or for a replay.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Instant,
};

use futures::{StreamExt, stream::FuturesUnordered};
use haft_types::{ToolError, json::Object};
use serde_json::Value;

use crate::{
    Flag, Plan, Record, State,
    reference::{self, Reference},
    values::Values,
};

/// Steps under way at once, and each one's items.
pub(crate) const AT_ONCE: usize = 8;

/// The run must be left as it is, for whoever holds it next.
pub(crate) struct Halt;

pub(crate) struct Called {
    pub result: Result<Value, ToolError>,
    pub trace: String,
    /// Whether the tool was entered at all.
    pub ran: bool,
    pub writes: haft_dispatch::Writes,
    /// What the tool itself says is doubtful about its data.
    pub caveats: Vec<String>,
    /// For a snapshot: the summary and the flags that its step had, which a model may be shown.
    pub as_recorded: Option<(String, Vec<Flag>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Tool,
    Expression,
    Model,
}

#[async_trait::async_trait]
pub(crate) trait Executor: Sync {
    /// Whether the record's tool can write. `None` if the caller has no such tool.
    async fn writes(&self, record: &Record) -> Option<bool>;

    /// Why the step is skipped, if it is a monitor's notification and the run only judges.
    fn holds_back(&self, record: &Record, writes: bool) -> Option<Flag>;

    /// Hears that one more step is through.
    async fn moved_on(&self, _walk: &Walk<'_>) -> Result<(), Halt> {
        Ok(())
    }

    /// Whether steps still begin after another has failed.
    fn goes_past_failures(&self) -> bool {
        false
    }

    /// `record` has the tool and its arguments.
    async fn call(&self, record: &Record, work: Work) -> Result<Called, Halt>;

    async fn save(&self, record: &Record, began: Instant) -> Result<(), Halt>;

    /// An approval's state, such as `pending` or `expired`.
    async fn approval(&self, id: &str) -> Result<String, Halt>;
}

pub(crate) struct Walk<'a> {
    pub plan: &'a Plan,
    pub executor: &'a dyn Executor,
    /// `inputs` and `run`.
    pub given: Value,
    /// What earlier holders left.
    pub earlier: HashMap<(String, Option<usize>), Record>,
    /// Each step's record, once it is through.
    pub through: Vec<OnceLock<Arc<Record>>>,
}

pub(crate) enum Ending {
    Done(Value),
    Failed(String),
    Paused(String),
    Halted,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        plan: &'a Plan,
        executor: &'a dyn Executor,
        given: Value,
        earlier: Vec<Record>,
    ) -> Self {
        let earlier = earlier
            .into_iter()
            .map(|record| ((record.step.clone(), record.item), record))
            .collect();
        Self {
            plan,
            executor,
            given,
            earlier,
            through: plan.nodes.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// After a failure no step begins, and those under way are waited for.
    pub(crate) async fn go(&self) -> Ending {
        let nodes = &self.plan.nodes;
        let mut waits: Vec<_> = nodes.iter().map(|node| node.needs.len()).collect();
        let mut ready: std::collections::VecDeque<_> =
            (0..nodes.len()).filter(|index| waits[*index] == 0).collect();
        let mut under_way = FuturesUnordered::new();
        let mut failure = None;
        let mut pause = None;
        let mut halted = false;
        loop {
            while under_way.len() < AT_ONCE
                && (failure.is_none() || self.executor.goes_past_failures())
                && !halted
                && let Some(index) = ready.pop_front()
            {
                under_way.push(async move { (index, self.advance(index).await) });
            }
            match under_way.next().await {
                None => break,
                Some((_, Err(Halt))) => halted = true,
                Some((index, Ok(record))) if record.state.is_through() => {
                    for &next in &nodes[index].feeds {
                        waits[next] -= 1;
                        ready.extend((waits[next] == 0).then_some(next));
                    }
                }
                Some((_, Ok(record))) => {
                    let why = if record.state == State::Failed { &mut failure } else { &mut pause };
                    why.get_or_insert(format!("Step `{}`: {}", record.label(), record.summary));
                }
            }
        }
        match (failure, pause) {
            _ if halted => Ending::Halted,
            (Some(why), _) => Ending::Failed(why),
            (None, Some(why)) => Ending::Paused(why),
            (None, None) => self
                .fill(&self.plan.result, &Value::Null)
                .map_or_else(|why| Ending::Failed(format!("In `result`, {why}.")), Ending::Done),
        }
    }

    /// Takes one step, and keeps its record if it is through.
    async fn advance(&self, index: usize) -> Result<Arc<Record>, Halt> {
        let record = Arc::new(self.step(index).await?);
        if record.state.is_through() {
            let _ = self.through[index].set(record.clone());
            self.executor.moved_on(self).await?;
        }
        Ok(record)
    }

    pub(crate) fn record_of(&self, step: &str) -> Option<&Record> {
        self.through[self.plan.definition.steps.get_index_of(step)?].get().map(|record| &**record)
    }

    pub(crate) fn fill(&self, template: &Value, item: &Value) -> Result<Value, String> {
        reference::fill(template, &|reference| self.look_up(reference, item))
    }

    pub(crate) fn look_up<'v>(
        &'v self,
        reference: &Reference,
        item: &'v Value,
    ) -> Result<&'v Value, String> {
        Values { given: &self.given, record_of: &|step| self.record_of(step) }
            .look_up(reference, item)
    }

    /// Those keys of the result whose steps are all through.
    pub(crate) fn result_so_far(&self) -> Object {
        Values { given: &self.given, record_of: &|step| self.record_of(step) }
            .result_so_far(self.plan)
    }
}
