//! Starts runs, and takes up those that nobody holds.

use std::{
    sync::{Arc, OnceLock, RwLock, Weak},
    time::{Duration, Instant},
};

use haft_dispatch::{Dispatcher, Request, TraceContext, Tracing};
use haft_types::{Caller, Marks, ToolError, id, json::Object};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Catalog, Flag, Mistake, Plan, check, live,
    store::{LeaseStore, RunRow, RunStore},
};

/// For each process. More wait their turn.
const MAX_RUNNING: usize = 32;

/// For each caller.
const MAX_UNDER_WAY: i64 = 20;
const MAX_PAUSED: i64 = 200;

const MAX_INPUT_BYTES: usize = 1 << 20;
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// How a grant reaches the engine, which is made after it.
#[derive(Clone, Default)]
pub struct Link(Arc<OnceLock<Weak<Engine>>>);

impl Link {
    pub(crate) fn engine(&self) -> Result<Arc<Engine>, ToolError> {
        self.0
            .get()
            .and_then(Weak::upgrade)
            .ok_or_else(|| ToolError::unavailable("this Haft runs no workflows. Use `haft serve`."))
    }
}

/// What a run takes over from the call that starts it. The default is for a run that no call starts.
#[derive(Default)]
pub struct StartingCall {
    /// The run has these beside its caller's.
    pub marks: Marks,
    pub span: Option<TraceContext>,
}

pub struct Engine {
    pub dispatcher: Arc<Dispatcher>,
    pub link: Link,
    catalog: RwLock<Arc<Catalog>>,
    runs: TaskTracker,
    pub(crate) wake: Notify,
    pub(crate) halt: CancellationToken,
    stop: CancellationToken,
    this: Weak<Self>,
}

impl Engine {
    /// After `halt` no step begins. `stop` cancels those that are running.
    pub fn new(
        dispatcher: Arc<Dispatcher>,
        catalog: Arc<Catalog>,
        link: Link,
        halt: CancellationToken,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| {
            let _ = link.0.set(this.clone());
            Self {
                dispatcher,
                link,
                catalog: catalog.into(),
                runs: TaskTracker::new(),
                wake: Notify::new(),
                halt,
                stop,
                this: this.clone(),
            }
        })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        haft_types::read_lock(&self.catalog).clone()
    }

    /// Runs that have begun keep the definition that they began with.
    pub fn replace(&self, catalog: Arc<Catalog>) {
        *haft_types::write_lock(&self.catalog) = catalog;
    }

    pub(crate) fn realm(&self) -> &str {
        &self.dispatcher.deployment().realm
    }

    /// Returns the run's id once it is on disk.
    pub async fn start(
        &self,
        caller: &Arc<Caller>,
        workflow: &str,
        plan: &Plan,
        inputs: Object,
        starter: StartingCall,
    ) -> Result<String, ToolError> {
        self.check(caller, plan, starter.span.as_ref()).await?;
        let mut redacted = serde_json::json!(inputs);
        haft_types::redact::json(&mut redacted);
        if redacted.as_object() != Some(&inputs) {
            return Err(ToolError::invalid(
                "nothing has run, as an input holds one of Haft's secrets, and a run keeps and \
                 shows its inputs. Give the secret to the plugin in its grant or settings instead.",
            ));
        }
        let mut run = self.new_run(caller, workflow, plan, inputs, Vec::new()).map_err(|why| {
            ToolError::invalid(format!("nothing has run, as {}.", why.trim_end_matches('?')))
        })?;
        run.marks = self.dispatcher.marks_of(caller).await?;
        run.marks.add_all(&starter.marks);
        run.parent_span = starter.span.map(|span| span.to_string()).unwrap_or_default();
        if !self.dispatcher.store().add_run(self.realm(), &run, MAX_UNDER_WAY, MAX_PAUSED).await? {
            return Err(ToolError::denied(format!(
                "you already have {MAX_UNDER_WAY} runs under way, or {MAX_PAUSED} paused. Wait \
                 for one, or cancel one."
            )));
        }
        self.take_up(&run.id);
        Ok(run.id)
    }

    /// All that can be known to be wrong before anything runs.
    pub(crate) async fn check(
        &self,
        caller: &Arc<Caller>,
        plan: &Plan,
        span: Option<&TraceContext>,
    ) -> Result<(), ToolError> {
        let registry = self.dispatcher.registry();
        let tools = self.dispatcher.open_tools(&registry, caller).await;
        let mut mistakes = check::problems(plan, tools);
        if mistakes.is_empty() {
            mistakes = self.syntax(caller, plan, span).await?;
        }
        let said: Vec<_> = mistakes.iter().take(5).map(Mistake::to_string).collect();
        match said.join("; ") {
            none if none.is_empty() => Ok(()),
            all => Err(ToolError::invalid(format!(
                "nothing has run: {all}{}",
                if all.ends_with('?') { "" } else { "." }
            ))),
        }
    }

    /// Only the plugin knows CEL.
    async fn syntax(
        &self,
        caller: &Arc<Caller>,
        plan: &Plan,
        span: Option<&TraceContext>,
    ) -> Result<Vec<Mistake>, ToolError> {
        let each = plan.definition.steps.iter().flat_map(|(name, step)| {
            step.expr.iter().chain(step.condition()).map(move |text| (name, text))
        });
        let (steps, expressions): (Vec<_>, Vec<_>) = each.unzip();
        let tool = plan.definition.tool_id("expr.check");
        let registry = self.dispatcher.registry();
        if steps.is_empty()
            || self
                .dispatcher
                .tool_for(&registry, caller, &tool)
                .await
                .is_none_or(|tool| tool.effects != Default::default())
        {
            return Ok(Vec::new());
        }
        let arguments = [("expressions".into(), json!(expressions))].into_iter().collect();
        let tracing = span.map(|span| Tracing::Below(span.clone().into()));
        let request = Request { tracing, ..Request::new(caller, &tool, arguments) };
        let answer = live::invoke(&self.dispatcher, request).await.result?;
        let mistake = |found: &Value| {
            let step = steps.get(found["index"].as_u64()? as usize)?;
            Some(Mistake {
                step: Some((*step).clone()),
                message: found["message"].as_str()?.into(),
            })
        };
        Ok(answer["mistakes"].as_array().into_iter().flatten().filter_map(mistake).collect())
    }

    /// Goes on with a run in the background, if there is room here and nobody else holds it.
    pub fn take_up(&self, run: &str) {
        let Some(engine) = self
            .this
            .upgrade()
            .filter(|_| self.runs.len() < MAX_RUNNING && !self.halt.is_cancelled())
        else {
            return;
        };
        let run = run.to_owned();
        self.runs.spawn(async move {
            let Self { dispatcher, halt, stop, .. } = &*engine;
            let taken_at = Instant::now();
            let Ok(Some(lease)) = dispatcher.store().take_run(&run).await else { return };
            match live::carry_on(dispatcher, &lease, taken_at, halt, stop).await {
                Ok(()) => engine.wake.notify_one(),
                Err(error) => tracing::warn!(
                    run,
                    "a run is left for later, as the state can't be used: {error}"
                ),
            }
        });
    }

    /// Takes up runs that were started elsewhere, interrupted, or approved, until it is halted.
    pub async fn tend(&self) {
        let tend = async {
            loop {
                // With no workflows, only `haft run FILE` can have left one, and a start needn't wait for that.
                if !self.dispatcher.registry().has_grant(crate::capability::KIND)
                    && self.catalog().entries.is_empty()
                {
                    tokio::time::sleep(LOOK_EVERY * 4).await;
                }
                let idle = self.dispatcher.store().idle_runs(self.realm(), MAX_RUNNING).await;
                idle.unwrap_or_default().iter().for_each(|run| self.take_up(run));
                let _ = tokio::time::timeout(LOOK_EVERY, self.wake.notified()).await;
            }
        };
        self.halt.run_until_cancelled(tend).await;
    }

    /// Waits until this process holds no run.
    pub async fn idle(&self) {
        self.runs.close();
        self.runs.wait().await;
    }

    pub(crate) fn new_run(
        &self,
        caller: &Caller,
        workflow: &str,
        plan: &Plan,
        inputs: Object,
        more_flags: Vec<Flag>,
    ) -> Result<RunRow, String> {
        let (inputs, mut flags) = plan.definition.bind(inputs)?;
        let inputs = Value::from(inputs).to_string();
        if inputs.len() > MAX_INPUT_BYTES {
            return Err("its inputs are larger than 1MiB. Have a step read what is large".into());
        }
        flags.extend(more_flags);
        Ok(RunRow {
            id: id::new(),
            workflow: workflow.into(),
            caller: caller.clone(),
            definition: json!(plan.definition).to_string(),
            inputs,
            flags: json!(flags).to_string(),
            sight: json!(self.dispatcher.registry().visibility_of(caller)).to_string(),
            state: String::new(),
            note: String::new(),
            result: None,
            marks: Marks::default(),
            parent_span: String::new(),
            realm: String::new(),
            created_at: 0,
            ended_at: None,
        })
    }
}
