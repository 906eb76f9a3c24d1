//! What starts a workflow with nobody asking: a schedule, new mail, or something that waits for a person.
//!
//! Each tick is claimed by moving the trigger's due time on, so only one process acts on it.

mod again;
mod health;
mod mail;
mod schedule;
mod waiting;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub(crate) use again::note_if_due;
use haft_store::{Store, StoreError};
use haft_types::{Caller, Marks, Span, ToolError, id, time::instant};
pub use health::warnings;
use schedule::Schedule;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{
    Catalog, Engine, Entry, Flag, Table, monitor,
    store::{RunStore, TriggerRow, TriggerStore},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

/// How long an event is known to have been handled. Nothing older than half of it is looked at.
const MEMORY_MS: i64 = 60 * 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Source {
    Mail,
    Waiting,
}

impl Source {
    /// The workflow's input that gets each event.
    pub(crate) fn input(self) -> &'static str {
        if self == Self::Mail { "message" } else { "event" }
    }
}

pub struct Trigger {
    /// With a source, the schedule says when to look at it.
    schedule: Schedule,
    pub(crate) source: Option<Source>,
    account: Option<String>,
    folder: Option<String>,
}

impl Trigger {
    pub(crate) fn of(table: &Table) -> Result<Option<Self>, (&'static str, String)> {
        let Table { role, on, cron, every, timezone, account, folder, .. } = table.clone();
        let refuse = |key, why: &str| Err((key, why.to_owned()));
        if on != Some(Source::Mail) && (account.is_some() || folder.is_some()) {
            return refuse("on", "`account` and `folder` are for on = \"mail\"");
        }
        let schedule = match (cron, every.or(on.map(|_| Span::seconds(60))), &role) {
            (None, None, None) if timezone.is_none() => return Ok(None),
            (None, None, _) => {
                return refuse(
                    "role",
                    "`role` and `timezone` are for a trigger. Add `cron`, `every` or `on`",
                );
            }
            (_, _, None) => {
                return refuse("source", "a trigger needs a `role`, whose rights its runs have");
            }
            (Some(_), ..) if every.is_some() => {
                return refuse("every", "give `cron` or `every`, and not both");
            }
            (Some(cron), ..) => Schedule::cron(&cron, timezone.as_deref())?,
            (None, Some(every), _) => Schedule::every(every, timezone.as_deref())?,
        };
        Ok(Some(Self { schedule, source: on, account, folder }))
    }
}

impl std::fmt::Display for Trigger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.source {
            None => write!(f, "{}", self.schedule),
            Some(Source::Mail) => write!(f, "for new mail, looking {}", self.schedule),
            Some(Source::Waiting) => {
                write!(f, "for what waits for a person, looking {}", self.schedule)
            }
        }
    }
}

/// Fires this config's triggers, until the engine is halted. A slow one holds up no other.
pub async fn watch(engine: &Arc<Engine>) {
    let mut firing = HashMap::<String, JoinHandle<()>>::new();
    let mut announced = None;
    while engine.halt.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
        firing.retain(|_, task| !task.is_finished());
        let catalog = engine.catalog();
        for (row, now) in due(engine, &catalog, &mut announced).await.unwrap_or_default() {
            let engine = engine.clone();
            let catalog = catalog.clone();
            firing.entry(row.workflow.clone()).or_insert_with(|| {
                tokio::spawn(async move { fire(&engine, &catalog, &row, now).await })
            });
        }
    }
}

async fn due(
    engine: &Engine,
    catalog: &Catalog,
    announced: &mut Option<Instant>,
) -> Result<Vec<(TriggerRow, i64)>, StoreError> {
    let triggers: Vec<_> = catalog
        .entries
        .iter()
        .filter_map(|(name, entry)| Some((name, entry.trigger.as_ref()?)))
        .collect();
    if triggers.is_empty() {
        return Ok(Vec::new());
    }
    let store = engine.dispatcher.store();
    let realm = engine.realm();
    let now = store.now().await?;
    let rows = store.triggers(realm).await?;
    let is_time = announced.is_none_or(|at| at.elapsed() > SIGN_OF_LIFE);
    let mut due = Vec::new();
    for (name, trigger) in triggers {
        let schedule = trigger.schedule.to_string();
        let row = rows.iter().find(|row| row.workflow == *name && row.schedule == schedule);
        if is_time || row.is_none() {
            store.watch_trigger(realm, name, &schedule, trigger.schedule.after(now)).await?;
        }
        if let Some(row) = row.filter(|row| trigger.schedule.is_too_far_off(row.due_at, now)) {
            tracing::warn!(
                workflow = name,
                "the clock was set back, so its trigger goes on from now"
            );
            store.rewind_trigger(realm, row, trigger.schedule.after(now)).await?;
        }
        due.extend(row.filter(|row| row.due_at <= now).map(|row| (row.clone(), now)));
    }
    if is_time {
        *announced = Some(Instant::now());
    }
    Ok(due)
}

/// One firing of one trigger.
struct Tick<'a> {
    engine: &'a Engine,
    store: &'a Store,
    entry: &'a Entry,
    trigger: &'a Trigger,
    row: &'a TriggerRow,
    now: i64,
}

async fn fire(engine: &Engine, catalog: &Catalog, row: &TriggerRow, now: i64) {
    let store = engine.dispatcher.store();
    let entry = &catalog.entries[&row.workflow];
    let Some(trigger) = &entry.trigger else { return };
    let trouble = match (Tick { engine, store, entry, trigger, row, now }).act().await {
        Ok(false) => return,
        Ok(true) => String::new(),
        Err(_) if engine.halt.is_cancelled() => return,
        Err(error) => error.to_string(),
    };
    engine.wake.notify_one();
    if trouble != row.trouble {
        if !trouble.is_empty() {
            tracing::warn!(workflow = row.workflow, "a trigger has failed: {trouble}");
        }
        let _ = store.note_trouble(engine.realm(), &row.workflow, &trouble).await;
    }
}

impl Tick<'_> {
    /// Returns whether the tick was this process's.
    async fn act(&self) -> Result<bool, ToolError> {
        let realm = self.engine.realm();
        let name = &self.row.workflow;
        let schedule = &self.trigger.schedule;
        let next = schedule.after(self.now);
        let caller = Arc::new(self.entry.caller(name));
        if let Some(source) = self.trigger.source {
            // A look that was missed loses nothing, as the next finds the same.
            if !self.store.tick(realm, self.row, next, 0, None).await? {
                return Ok(false);
            }
            return match source {
                Source::Mail => mail::look(self).await,
                Source::Waiting => waiting::look(self).await,
            }
            .map(|()| true);
        }
        let checked = self.engine.check(&caller, &self.entry.plan, None).await;
        let is_behind = self.is_behind(&caller).await?;
        let starts = checked.is_ok() && !is_behind;
        let missed = schedule.count(self.row.due_at, self.now) - i64::from(starts);
        let note = format!("{missed} of its ticks since {} had no run.", instant(self.row.due_at));
        let flags = Vec::from_iter((missed > 0).then(|| Flag::new("missed", &note)));
        let run = self
            .engine
            .new_run(&caller, name, &self.entry.plan, self.entry.inputs.clone(), flags)
            .map_err(ToolError::invalid)?;
        if !self.store.tick(realm, self.row, next, missed, starts.then_some(&run)).await? {
            return Ok(false);
        }
        if missed > 0 {
            tracing::warn!(
                workflow = name,
                "{note}{}",
                if is_behind { " The last run is still going, or paused." } else { "" }
            );
        }
        checked.map(|()| true)
    }

    /// Whether an earlier run is in the way.
    async fn is_behind(&self, caller: &Caller) -> Result<bool, StoreError> {
        let realm = self.engine.realm();
        if self.entry.plan.definition.is_monitor() {
            return monitor::is_judging(self.store, realm, caller).await;
        }
        // One that waits for a person counts, or each tick would ask them again.
        Ok(!self.store.unfinished_runs(realm, caller).await?.is_empty())
    }

    fn name_of(&self, event: &Value) -> String {
        id::digest([json!([self.engine.realm(), self.row.workflow, event]).to_string().as_bytes()])
    }

    async fn is_handled(&self, event: &Value) -> Result<bool, StoreError> {
        self.store.is_handled(&self.name_of(event)).await
    }

    /// The earliest time that is looked at.
    fn horizon(&self) -> i64 {
        self.row.since.max(self.now - MEMORY_MS / 2)
    }

    /// An event stays unhandled while its workflow couldn't run.
    async fn check(&self) -> Result<(), ToolError> {
        self.engine
            .check(&self.entry.caller(&self.row.workflow).into(), &self.entry.plan, None)
            .await
    }

    /// Starts a run for an event, unless it is known by any of its names. `marks` are the snapshot's.
    async fn handle(
        &self,
        names: &[Value],
        snapshot: Value,
        marks: Marks,
    ) -> Result<(), ToolError> {
        let given = self
            .trigger
            .source
            .map(|source| (source.input().into(), snapshot))
            .into_iter()
            .collect();
        let names = names.iter().map(|name| self.name_of(name)).collect::<Vec<_>>();
        let name = &self.row.workflow;
        let mut run = self
            .engine
            .new_run(
                &self.entry.caller(name),
                name,
                &self.entry.plan,
                self.entry.with_inputs(given),
                Vec::new(),
            )
            .map_err(ToolError::invalid)?;
        run.marks = marks;
        Ok(self.store.handle_event(self.engine.realm(), &names, MEMORY_MS, &run).await?)
    }
}
