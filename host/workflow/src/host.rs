//! `haft:plugin/workflows` for guests.

use std::sync::Arc;

use haft_sandbox::{Action, Answer, CallState, Held};
use haft_store::Holder;
use haft_types::{Caller, ToolError, json, text};
use serde::Deserialize;
use serde_json::{Value, json};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::workflows as wit;
use crate::{
    Definition, Engine, Plan, Record, Run, StartingCall,
    capability::WorkflowGrant,
    store::{RunStore, StepStore},
};

const MAX_REQUEST_BYTES: usize = 1 << 20;
const MAX_PLAN_STEPS: usize = 100;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "import haft:plugin/workflows@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/workflows.workflows": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Runs>;

/// A grant's workflows, and one caller's runs of them.
pub struct Runs {
    grant: Arc<WorkflowGrant>,
    engine: Arc<Engine>,
    caller: Arc<Caller>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    workflow: Option<String>,
    plan: Option<Definition>,
    #[serde(default)]
    inputs: json::Object,
}

impl Runs {
    fn available(&self) -> Value {
        let describe = |name: &String| {
            let entry = &self.grant.catalog.entries[name];
            let mut inputs = json!(entry.plan.definition.inputs);
            entry.inputs.iter().for_each(|(input, value)| inputs[input]["default"] = value.clone());
            json!({ "name": name, "description": entry.plan.definition.description, "inputs": inputs })
        };
        self.grant.names.iter().map(describe).collect()
    }

    async fn start(&self, request: &str, call: StartingCall) -> Result<String, ToolError> {
        let wrong = |why: &dyn std::fmt::Display| {
            let why = text::clip(&why.to_string(), 1000).into_owned();
            ToolError::invalid(format!(
                "nothing has run: {why}{}",
                if why.ends_with('?') { "" } else { "." }
            ))
        };
        if request.len() > MAX_REQUEST_BYTES {
            return Err(wrong(&"a plan and its inputs have at most 1MiB"));
        }
        json::check_shape(request.as_bytes())
            .map_err(|error| wrong(&format!("the request {error}")))?;
        let WorkflowGrant { catalog, names, tools, .. } = &*self.grant;
        let start = serde_json::from_str(request);
        match start.map_err(|error| wrong(&error))? {
            Start { workflow: Some(name), plan: None, inputs } => {
                let entry =
                    catalog.entries.get(&name).filter(|_| names.contains(&name)).ok_or_else(
                        || {
                            let near = text::suggest(&name, names.iter().map(String::as_str));
                            ToolError::not_found(format!(
                                "there is no workflow `{}`. {near}",
                                text::clip(&name, 80)
                            ))
                        },
                    )?;
                self.engine
                    .start(&self.caller, &name, &entry.plan, entry.with_inputs(inputs), call)
                    .await
            }
            Start { workflow: None, plan: Some(_), .. } if tools.is_empty() => {
                Err(ToolError::denied(
                    "this grant takes no plans. Start one of the listed workflows, or ask the \
                     operator.",
                ))
            }
            Start { workflow: None, plan: Some(definition), inputs } => {
                if definition.step_count() > MAX_PLAN_STEPS || !definition.plugins.is_empty() {
                    return Err(wrong(&format!(
                        "a plan has at most {MAX_PLAN_STEPS} steps, and no `plugins`"
                    )));
                }
                let plan = Plan::new(definition).map_err(|mistake| wrong(&mistake))?;
                // A tool that isn't there yet could be one that the grant leaves out.
                let mut each =
                    plan.definition.steps.values().map(|step| plan.definition.tool_of(step));
                if let Some(tool) = each.find(|tool| tool != "expr.eval" && !tools.is_match(tool)) {
                    return Err(ToolError::denied(format!(
                        "a plan may not use `{}`. Call it yourself, or ask the operator.",
                        text::clip(&tool, 140)
                    )));
                }
                self.engine.start(&self.caller, "", &plan, inputs, call).await
            }
            _ => Err(wrong(&"give either `workflow` or `plan`")),
        }
    }

    async fn own_run(&self, id: &str) -> Result<Run, ToolError> {
        let is_own = |run: &Run| {
            let is_granted = if run.row.workflow.is_empty() {
                !self.grant.tools.is_empty()
            } else {
                self.grant.names.contains(&run.row.workflow)
            };
            run.row.caller == *self.caller && is_granted
        };
        let run = Run::load(self.engine.dispatcher.store(), self.engine.realm(), id.trim(), false)
            .await?;
        run.filter(is_own).ok_or_else(|| {
            ToolError::not_found(format!(
                "you have no run `{}`. Check the id; it may have expired.",
                text::clip(id, 64)
            ))
        })
    }

    async fn evidence(&self, id: &str, step: &str, item: Option<u32>) -> Result<String, ToolError> {
        let run = self.own_run(id).await?;
        let row = self
            .engine
            .dispatcher
            .store()
            .step(&run.row.id, step, item.map_or(-1, i64::from))
            .await?;
        let row = row.ok_or_else(|| {
            let begun = run
                .records
                .iter()
                .filter(|record| record.item.is_none())
                .map(|record| &*record.step);
            ToolError::not_found(format!(
                "it has no evidence for `{}`, or none yet. {}",
                text::clip(step, 80),
                text::clip(&text::suggest(step, begun), 500)
            ))
        })?;
        Ok(run.evidence(&Record::from(row)).to_string())
    }
}

/// Gives the call a run's marks. They are read after its data, so that they cover all of that.
async fn carry_marks(runs: &Held<Runs>, run: &str) -> Result<(), ToolError> {
    let holder = Holder::run(runs.engine.realm(), run.trim());
    runs.permit().gate().carry(&runs.engine.dispatcher.store().marks(&holder).await?);
    Ok(())
}

impl wit::Host for CallState {}

impl wit::HostWorkflows for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot::<WorkflowGrant, _>(&slot, "", |opening| {
            let grant = opening.bind(0);
            Ok(Runs { engine: grant.link.engine()?, grant, caller: opening.state.caller.clone() })
        })
        .await
    }

    async fn available(&mut self, handle: Resource<Handle>) -> Answer<String> {
        self.handle(&handle)?
            .act_async(Action::read("read", ""), async |runs| Ok(runs.available().to_string()))
            .await
    }

    async fn start(&mut self, handle: Resource<Handle>, request: String) -> Answer<String> {
        // As a task, since it makes a call of its own, which mustn't be dropped halfway.
        let start = async |runs: Held<Runs>| {
            let marks = runs.permit().gate().marks().await?;
            let call = StartingCall { marks, span: runs.permit().with_span(|_| {}) };
            let started = tokio::spawn(async move { runs.start(&request, call).await }).await;
            started.unwrap_or_else(|_| Err(ToolError::own_fault()))
        };
        self.handle(&handle)?.act_async(Action::write("start", ""), start).await
    }

    async fn progress(&mut self, handle: Resource<Handle>, run: String) -> Answer<String> {
        self.handle(&handle)?
            .act_async(Action::read("read", &run), async |runs| {
                let progress = runs.own_run(&run).await?.progress().to_string();
                carry_marks(&runs, &run).await.map(|()| progress)
            })
            .await
    }

    async fn evidence(
        &mut self,
        handle: Resource<Handle>,
        run: String,
        step: String,
        item: Option<u32>,
    ) -> Answer<String> {
        self.handle(&handle)?
            .act_async(Action::read("read", &run), async |runs| {
                let evidence = runs.evidence(&run, &step, item).await?;
                carry_marks(&runs, &run).await.map(|()| evidence)
            })
            .await
    }

    async fn cancel(&mut self, handle: Resource<Handle>, run: String) -> Answer<bool> {
        self.handle(&handle)?
            .act_async(Action::write("start", &run), async |runs| {
                let id = runs.own_run(&run).await?.row.id;
                Ok(runs
                    .engine
                    .dispatcher
                    .store()
                    .cancel_run(&id, "Its caller cancelled it.")
                    .await?)
            })
            .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
