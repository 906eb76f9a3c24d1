//! Answers a replay's calls with what its run recorded.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use haft_dispatch::Dispatcher;
use haft_types::{Caller, Code, ToolError, lock};
use serde_json::{Value, json};

use super::compare::is_finished;
use crate::{
    Flag, Record, Run, State, live, model,
    monitor::ONLY_JUDGES,
    walk::{Called, Executor, Halt, Work},
};

/// Something that kept the replay from working a step out. It says nothing of the run.
pub(super) struct Obstacle {
    pub step: String,
    pub label: String,
    pub why: String,
    /// Whether the run itself never finished the step.
    pub is_past_the_end: bool,
}

pub(super) struct Snapshots<'a> {
    dispatcher: &'a Dispatcher,
    caller: Arc<Caller>,
    /// By their labels.
    recorded: HashMap<String, &'a Record>,
    ask_again: bool,
    findings: Mutex<Findings>,
}

#[derive(Default)]
pub(super) struct Findings {
    /// The replay's own records.
    pub made: Vec<Record>,
    pub obstacles: Vec<Obstacle>,
    /// The steps that got their snapshots, though they now have other arguments.
    pub asked_otherwise: Vec<String>,
}

impl<'a> Snapshots<'a> {
    pub(super) fn of(
        run: &'a Run,
        dispatcher: &'a Dispatcher,
        person: &Caller,
        ask_again: bool,
    ) -> Self {
        let Caller { issuer, subject, .. } = person.clone();
        let finished = run.records.iter().filter(|record| is_finished(record));
        Self {
            dispatcher,
            caller: Caller { issuer, subject, ..run.row.caller.clone() }.into(),
            recorded: finished.map(|record| (record.label(), record)).collect(),
            ask_again,
            findings: Mutex::default(),
        }
    }

    pub(super) fn into_findings(self) -> Findings {
        std::mem::take(&mut *lock(&self.findings))
    }

    /// The run's record of the same step, if that had the same tool.
    fn counterpart(&self, asked: &Record) -> Option<&'a Record> {
        let record = self.recorded.get(&asked.label()).copied();
        record.filter(|record| record.evidence.tool == asked.evidence.tool)
    }

    fn obstruct(&self, asked: &Record, error: ToolError) -> Called {
        lock(&self.findings).obstacles.push(Obstacle {
            step: asked.step.clone(),
            label: asked.label(),
            why: error.message.clone(),
            is_past_the_end: !self.recorded.contains_key(&asked.label()),
        });
        answer(Err(error))
    }

    /// Only an expression's own error says anything of the run.
    async fn call_again(&self, asked: &Record, work: Work) -> Called {
        let called = live::invoke(self.dispatcher, live::request(&self.caller, asked)).await;
        let failed_then = self.counterpart(asked).and_then(|record| record.evidence.error.as_ref());
        match &called.result {
            Err(error) if failed_then.is_some_and(|then| then.code == error.code) => called,
            Err(error) if !called.ran || work == Work::Model || error.code == Code::Timeout => {
                self.obstruct(asked, error.clone())
            }
            _ => called,
        }
    }
}

fn answer(result: Result<Value, ToolError>) -> Called {
    Called {
        result,
        trace: String::new(),
        ran: false,
        writes: Default::default(),
        caveats: Vec::new(),
        as_recorded: None,
    }
}

#[async_trait::async_trait]
impl Executor for Snapshots<'_> {
    /// Nothing writes in a replay. A tool that the run lacked is lacking again.
    async fn writes(&self, asked: &Record) -> Option<bool> {
        let lacked = self.counterpart(asked).is_some_and(|Record { evidence, .. }| {
            evidence.arguments.is_null()
                && evidence.error.as_ref().is_none_or(|error| error.code == Code::NotFound)
        });
        let tool = &asked.evidence.tool;
        let is_there = self.ask_again
            && tool.ends_with(".ask")
            && self.dispatcher.registry().get(tool).is_some();
        (!lacked || is_there).then_some(false)
    }

    fn holds_back(&self, asked: &Record, _: bool) -> Option<Flag> {
        self.counterpart(asked)?.flags.iter().find(|flag| flag.kind == ONLY_JUDGES).cloned()
    }

    fn goes_past_failures(&self) -> bool {
        true
    }

    async fn call(&self, asked: &Record, work: Work) -> Result<Called, Halt> {
        let tool = &asked.evidence.tool;
        let effects = self.dispatcher.registry().get(tool).map(|tool| tool.effects);
        let effects = effects.unwrap_or_default();
        let refuse = |why: String| self.obstruct(asked, ToolError::denied(why));
        let then = self.counterpart(asked).map(|record| match work {
            Work::Model => model::comparable(&record.evidence.arguments),
            _ => record.evidence.arguments.clone(),
        });
        let is_snapshot = work == Work::Tool || (work == Work::Model && !self.ask_again);
        if is_snapshot && then.is_some_and(|arguments| arguments != asked.evidence.arguments) {
            lock(&self.findings).asked_otherwise.push(asked.step.clone());
        }
        Ok(match (work, self.counterpart(asked)) {
            (Work::Expression, _) if effects != Default::default() => {
                refuse(format!("`{tool}` has grants, so a replay won't call it."))
            }
            (Work::Model, _) if self.ask_again && effects.writes => refuse(format!(
                "`{tool}` can write, so a replay won't call it. Use `read_posts` in its grant."
            )),
            (Work::Expression, _) => self.call_again(asked, work).await,
            (Work::Model, _) if self.ask_again => self.call_again(asked, work).await,
            // The reply that later steps saw is the step's output, unless it took its fallback.
            (Work::Model, Some(Record { evidence, .. })) if !evidence.exchange.is_null() => {
                answer(Ok(match evidence.error {
                    None => json!({ "reply": evidence.output }),
                    Some(_) => evidence.exchange.clone(),
                }))
            }
            // Whatever it waited for has been decided.
            (_, Some(record)) if let Some(error) = &record.evidence.error => {
                answer(Err(ToolError::new(error.code, error.message.clone())))
            }
            (_, Some(record)) if record.state == State::Done => Called {
                as_recorded: Some((record.summary.clone(), record.flags.clone())),
                ..answer(Ok(record.evidence.output.clone()))
            },
            _ => self.obstruct(
                asked,
                ToolError::not_found(
                    "the run has no snapshot for this step, and a replay calls no tool.",
                ),
            ),
        })
    }

    async fn save(&self, record: &Record, _: Instant) -> Result<(), Halt> {
        if record.state != State::Running {
            lock(&self.findings).made.push(record.clone());
        }
        Ok(())
    }

    async fn approval(&self, _: &str) -> Result<String, Halt> {
        Ok("expired".into())
    }
}
