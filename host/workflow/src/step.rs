//! One step: its condition, its items, its call, and its fallback.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures::{StreamExt, future::ready};
use haft_dispatch::Writes;
use haft_types::{ToolError, text};
use serde_json::{Value, json};

use crate::{
    Flag, Record, State,
    definition::Step,
    model,
    record::Evidence,
    reference,
    walk::{AT_ONCE, Called, Executor, Halt, Walk, Work},
};

const MAX_OUTPUT_BYTES: usize = 8 << 20;

/// A read that takes longer than this is saved as running, for those who watch.
const NOTICEABLE: Duration = Duration::from_millis(200);

impl Walk<'_> {
    pub(crate) async fn step(&self, index: usize) -> Result<Record, Halt> {
        let (name, step) = self.plan.step(index);
        let began = Instant::now();
        let blank = Record { step: name.clone(), ..Record::default() };
        let earlier = self.earlier.get(&(name.clone(), None));
        if let Some(over) =
            earlier.filter(|record| record.state.is_through() || record.state == State::Failed)
        {
            return Ok(over.clone());
        }
        let skipped = self.plan.nodes[index]
            .reads
            .iter()
            .flat_map(|read| self.through[*read].get())
            .find(|read| read.state == State::Skipped);
        let record = match (skipped, earlier) {
            (Some(read), _) => {
                blank.with(State::Skipped, format!("Skipped, as `{}` was.", read.step))
            }
            // One that has begun was wanted.
            (None, Some(_)) => return self.work(step, blank, began).await,
            (None, None) => match self.is_wanted(step, &blank).await? {
                Ok(true) => return self.work(step, blank, began).await,
                Ok(false) => blank.with(State::Skipped, "Skipped, as its `when` is false."),
                Err(error) => self.fall_back(step, blank, &Value::Null, error),
            },
        };
        self.executor.save(&record, began).await.map(|()| record)
    }

    async fn is_wanted(
        &self,
        step: &Step,
        blank: &Record,
    ) -> Result<Result<bool, ToolError>, Halt> {
        let verdict = match (&step.when, step.condition()) {
            (None, _) => return Ok(Ok(true)),
            (Some(when), None) => self.fill(&json!(when), &Value::Null).map_err(wrong),
            (_, Some(condition)) => {
                let tool = self.plan.definition.evaluator();
                let arguments = self.to_evaluate(condition, &Value::Null);
                let asked = Record {
                    evidence: Evidence { tool, arguments, ..Evidence::default() },
                    ..blank.clone()
                };
                self.executor
                    .call(&asked, Work::Expression)
                    .await?
                    .result
                    .map(|mut answer| answer["value"].take())
            }
        };
        Ok(verdict.and_then(|verdict| {
            verdict
                .as_bool()
                .or(verdict.is_null().then_some(false))
                .ok_or_else(|| wrong("its `when` gives neither true nor false"))
        }))
    }

    /// An expression gets only what it names.
    fn to_evaluate(&self, expression: &str, item: &Value) -> Value {
        let mut references = Vec::new();
        let mut variables = json!({});
        // The plan has been through this once.
        let _ = reference::in_expression(expression, &mut references);
        for reference in references {
            let place = reference.path.iter().fold(&mut variables, |place, name| &mut place[name]);
            if place.is_null() {
                *place = self.look_up(&reference, item).cloned().unwrap_or_default();
            }
        }
        json!({ "expression": expression, "variables": variables })
    }

    async fn work(&self, step: &Step, blank: Record, began: Instant) -> Result<Record, Halt> {
        let Some(list) = &step.for_each else { return self.unit(step, blank, &Value::Null).await };
        let record = match self.fill(list, &Value::Null) {
            Ok(Value::Array(items)) if items.len() <= step.most_items() => {
                let whole = self.each(step, blank, &items).await?;
                if !whole.state.is_through() && whole.state != State::Failed {
                    return Ok(whole);
                }
                whole
            }
            Ok(Value::Array(items)) => {
                let most = step.most_items();
                failed(
                    blank,
                    wrong(format!(
                        "its `for_each` has {} items, and it takes {most}. Give it fewer, or \
                         raise `max_items`",
                        items.len()
                    )),
                )
            }
            Ok(_) => failed(blank, wrong("its `for_each` is not a list")),
            Err(why) => failed(blank, wrong(why)),
        };
        self.executor.save(&record, began).await.map(|()| record)
    }

    async fn each(&self, step: &Step, blank: Record, items: &[Value]) -> Result<Record, Halt> {
        let stopped = &AtomicBool::new(false);
        let one = |at: usize| {
            let blank = Record { item: Some(at), ..blank.clone() };
            async move {
                let record = self.unit(step, blank, &items[at]).await;
                stopped.fetch_or(
                    record.as_ref().map_or(true, |record| record.state == State::Failed),
                    Relaxed,
                );
                record
            }
        };
        let places =
            futures::stream::iter(0..items.len()).take_while(|_| ready(!stopped.load(Relaxed)));
        let records: Vec<_> = places.map(one).buffer_unordered(AT_ONCE).collect().await;
        let mut records = records.into_iter().collect::<Result<Vec<_>, _>>()?;
        records.sort_by_key(|record| record.item);
        let stuck = records
            .iter()
            .filter(|record| !record.state.is_through())
            .min_by_key(|record| record.state != State::Failed);
        if let Some(stuck) = stuck {
            return Ok(blank.with(
                stuck.state,
                format!("item {}: {}", stuck.item.unwrap_or(0), stuck.summary),
            ));
        }
        let summary = records
            .iter()
            .map(|record| text::clip(&record.summary, 2000))
            .collect::<Vec<_>>()
            .join("\n");
        let flags = records.iter().flat_map(|record| &record.flags).take(20).cloned().collect();
        let outputs: Value = records.into_iter().map(|record| record.evidence.output).collect();
        Ok(match fits(outputs) {
            Ok(outputs) => Record { flags, ..blank }
                .giving(outputs)
                .with(State::Done, if summary.is_empty() { "No items." } else { &summary }),
            Err(error) => failed(blank, error),
        })
    }

    /// A step with no items, or one item.
    async fn unit(&self, step: &Step, blank: Record, item: &Value) -> Result<Record, Halt> {
        let began = Instant::now();
        let earlier = self.earlier.get(&(blank.step.clone(), blank.item)).cloned().unwrap_or(blank);
        let record = match earlier.state {
            State::Done | State::Skipped | State::Failed | State::Unknown => return Ok(earlier),
            State::Writing => unknown(earlier, "Haft stopped while it ran"),
            State::Waiting => match &*self.executor.approval(&earlier.approval).await? {
                "pending" => return Ok(earlier),
                "expired" => self.fall_back(
                    step,
                    earlier,
                    item,
                    ToolError::denied("nobody approved it in time."),
                ),
                _ => self.attempt(step, earlier, item, began).await?,
            },
            State::Pending | State::Running => self.attempt(step, earlier, item, began).await?,
        };
        self.executor.save(&record, began).await.map(|()| record)
    }

    async fn attempt(
        &self,
        step: &Step,
        mut record: Record,
        item: &Value,
        began: Instant,
    ) -> Result<Record, Halt> {
        let evidence = step.evidence.iter().filter_map(|name| self.record_of(name));
        let evidence: Vec<_> = evidence.filter(|record| record.state == State::Done).collect();
        record.evidence =
            Evidence { tool: self.plan.definition.tool_of(step), ..Evidence::default() };
        let writes = self.executor.writes(&record).await;
        if let Some(flag) = self.executor.holds_back(&record, writes == Some(true)) {
            let summary = format!("Skipped. {}", flag.note);
            record.flags.push(flag);
            return Ok(record.with(State::Skipped, summary));
        }
        let Some(writes) = writes else {
            let lack = format!("there is no tool `{}` for this run.", record.evidence.tool);
            if step.optional && step.fallback.is_none() {
                record.flags.push(Flag::new("skipped", format!("Skipped: {lack}")));
                return Ok(record.with(State::Skipped, format!("Skipped: {lack}")));
            }
            return Ok(self.fall_back(step, record, item, ToolError::not_found(lack)));
        };
        let (work, arguments) = match (&step.tool, &step.expr) {
            (Some(_), _) => (Work::Tool, self.fill(&json!(step.args), item).map(without_nulls)),
            (None, Some(expression)) => (Work::Expression, Ok(self.to_evaluate(expression, item))),
            (None, None) => {
                let parts = json!({ "model": step.model, "prompt": step.prompt, "data": step.data, "schema": step.schema });
                (
                    Work::Model,
                    self.fill(&parts, item).and_then(|parts| model::arguments(&parts, &evidence)),
                )
            }
        };
        match arguments {
            Ok(arguments) => record.evidence.arguments = arguments,
            Err(why) => return Ok(self.fall_back(step, record, item, wrong(why))),
        }

        let Called { result, trace, writes: wrote, caveats, as_recorded, .. } =
            call(self.executor, &record, work, writes, began).await?;
        record.evidence.trace = trace;
        let has_answered = result.is_ok();
        let result = result.and_then(fits).and_then(|mut answer| match work {
            Work::Tool => Ok(answer),
            Work::Expression => Ok(answer["value"].take()),
            Work::Model => {
                record.evidence.exchange = answer;
                model::reply(&record.evidence.exchange, &evidence)
            }
        });
        Ok(match result {
            Ok(reply) if work == Work::Model => {
                let summary = model::summary(&reply);
                let cut = evidence.iter().filter(|shown| shown.is_summary_cut());
                record.flags.extend(cut.map(|shown| {
                    Flag::new(
                        "quality",
                        format!("The model saw only the start of `{}`.", shown.step),
                    )
                }));
                record.giving(reply).with(State::Done, summary)
            }
            Ok(output) if let Some((summary, flags)) = as_recorded => {
                Record { summary, flags, ..record.giving(output) }
            }
            Ok(output) => {
                record
                    .flags
                    .extend(doubts(&output, &caveats, wrote).filter(|_| work == Work::Tool));
                record.giving(output)
            }
            Err(error) => match error.approval.clone().filter(|id| *id != record.approval) {
                _ if wrote == Writes::Unanswered => {
                    unknown(record, "the answer to a write was lost")
                }
                _ if wrote == Writes::Partial => unknown(record, "it was stopped as it ran"),
                Some(approval) => {
                    let summary = format!("it waits for a person: `haft approve {approval}`.");
                    Record { approval, ..record }.with(State::Waiting, summary)
                }
                // The tool did its work, and only its result was too large to keep.
                None if has_answered && wrote == Writes::Done => failed(record, error),
                None => self.fall_back(step, record, item, error),
            },
        })
    }

    fn fall_back(&self, step: &Step, mut record: Record, item: &Value, error: ToolError) -> Record {
        match step.fallback.as_ref().map(|fallback| self.fill(fallback, item)) {
            None => failed(record, error),
            Some(Err(why)) => failed(
                record,
                wrong(format!("{} Then its `fallback` failed too: {why}", error.message)),
            ),
            Some(Ok(fallback)) => {
                record
                    .flags
                    .push(Flag::new("fallback", format!("Its fallback was taken, after {error}")));
                record.evidence.error = Some(error);
                record.giving(fallback)
            }
        }
    }
}

async fn call(
    executor: &dyn Executor,
    record: &Record,
    work: Work,
    writes: bool,
    began: Instant,
) -> Result<Called, Halt> {
    let marked = |state| record.clone().with(state, "");
    if writes {
        executor.save(&marked(State::Writing), began).await?;
        let called = executor.call(record, work).await;
        if called.is_err() {
            // It halts only if nothing was written.
            executor.save(&marked(State::Pending), began).await?;
        }
        return called;
    }
    let mut call = pin!(executor.call(record, work));
    match tokio::time::timeout(NOTICEABLE, call.as_mut()).await {
        Ok(called) => called,
        Err(_) => {
            futures::future::join(call, executor.save(&marked(State::Running), began)).await.0
        }
    }
}

fn wrong(why: impl AsRef<str>) -> ToolError {
    let why = why.as_ref();
    ToolError::invalid(format!("{why}{}", if why.ends_with(['.', '?']) { "" } else { "." }))
}

fn failed(mut record: Record, error: ToolError) -> Record {
    let summary = error.to_string();
    record.evidence.error = Some(error);
    record.with(State::Failed, summary)
}

fn unknown(record: Record, why: &str) -> Record {
    let summary = format!(
        "its outcome is unknown, as {why}. Find out whether `{}` took effect, and say so with \
         `haft resume`.",
        record.evidence.tool
    );
    record.with(State::Unknown, summary)
}

fn fits(output: Value) -> Result<Value, ToolError> {
    if output.to_string().len() > MAX_OUTPUT_BYTES {
        return Err(ToolError::failed(
            "its result is larger than 8MiB, which is too much to keep. Ask for less.",
        ));
    }
    Ok(output)
}

/// So that an optional input leaves an optional argument out.
fn without_nulls(mut arguments: Value) -> Value {
    if let Some(all) = arguments.as_object_mut() {
        all.retain(|_, value| !value.is_null());
    }
    arguments
}

/// What is doubtful about a call that succeeded.
fn doubts(output: &Value, caveats: &[String], wrote: Writes) -> impl Iterator<Item = Flag> {
    let caveat = (!caveats.is_empty()).then(|| caveats.join(" "));
    let unanswered = wrote.is_uncertain().then_some("One of its writes got no answer.");
    let poor = (output["quality"]["ok"] == false).then_some("Its tool says that the data is poor.");
    let partial = (output["rows"].is_array() && output["cursor"].is_string())
        .then_some("It has only the first page of its rows.");
    let others = [partial, unanswered].into_iter().flatten().map(String::from);
    caveat
        .or(poor.map(String::from))
        .into_iter()
        .chain(others)
        .map(|note| Flag::new("quality", note))
}
