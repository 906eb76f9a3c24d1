//! A run as the store has it.

use haft_store::{Store, StoreError};
use haft_types::{ToolError, text, time::instant};
use serde_json::{Value, json};

use crate::{
    Definition, Flag, Plan, Record, State,
    store::{RunRow, RunStore, StepStore},
};

/// Of each step, in a run's progress.
const SUMMARY_CHARS: usize = 300;

pub struct Run {
    pub row: RunRow,
    /// In the order in which they began.
    pub records: Vec<Record>,
}

/// A person's word on steps whose outcome is unknown.
pub enum Verdict {
    Retry,
    /// With what later steps are to see as their output.
    Done(Value),
}

impl Run {
    /// Without evidence, each record has only its state, summary and flags.
    pub async fn load(
        store: &Store,
        realm: &str,
        id: &str,
        with_evidence: bool,
    ) -> Result<Option<Self>, StoreError> {
        let Some(row) = store.run(realm, id).await? else { return Ok(None) };
        Ok(Some(Self {
            row,
            records: store.steps(id, with_evidence).await?.into_iter().map(Record::from).collect(),
        }))
    }

    pub fn plan(&self) -> Result<Plan, String> {
        let definition = serde_json::from_str(&self.row.definition)
            .map_err(|error| format!("Its definition can't be read: {error}."))?;
        Plan::new(definition).map_err(|mistake| format!("Its definition is wrong: {mistake}."))
    }

    pub(crate) fn definition(&self) -> Definition {
        serde_json::from_str(&self.row.definition).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        if self.row.workflow.is_empty() { "plan" } else { &self.row.workflow }
    }

    /// The path of the config that it ran under, if it had one of its own.
    pub fn project(&self) -> &str {
        match &*self.row.realm {
            flags if flags.starts_with("sha256:") => "(flags in place of a config)",
            path => path,
        }
    }

    pub fn inputs(&self) -> Value {
        serde_json::from_str(&self.row.inputs).unwrap_or_default()
    }

    pub fn result(&self) -> Value {
        self.row
            .result
            .as_deref()
            .and_then(|result| serde_json::from_str(result).ok())
            .unwrap_or_default()
    }

    /// What references see beside the steps.
    pub(crate) fn given(&self) -> Value {
        json!({ "inputs": self.inputs(), "run": { "id": self.row.id, "workflow": self.name() } })
    }

    /// Each with its step, or with none if it is the run's own.
    pub fn flags(&self) -> Vec<(Option<&str>, Flag)> {
        let own: Vec<Flag> = serde_json::from_str(&self.row.flags).unwrap_or_default();
        let steps = self.records.iter().filter(|record| record.item.is_none());
        let steps = steps
            .flat_map(|record| record.flags.iter().map(|flag| (Some(&*record.step), flag.clone())));
        own.into_iter().map(|flag| (None, flag)).chain(steps).collect()
    }

    /// What a record's state means now: nothing is still running in a run that has ended.
    pub fn state_of(&self, record: &Record) -> &'static str {
        match (record.state, self.row.ended_at) {
            (State::Writing, Some(_)) => "unknown",
            (State::Running | State::Waiting, Some(_)) => "stopped",
            (state, _) => state.as_str(),
        }
    }

    pub fn summary(&self) -> String {
        let through = self
            .records
            .iter()
            .filter(|record| record.item.is_none() && record.state.is_through())
            .count();
        let progress = format!("{through} of {} steps", self.definition().step_count());
        let flagged = match self.flags().len() {
            0 => String::new(),
            1 => " It has 1 flag.".into(),
            many => format!(" It has {many} flags."),
        };
        match &*self.row.state {
            "done" => format!(
                "{}{flagged}",
                text::clip(self.result()["summary"].as_str().unwrap_or("Done."), 2000)
            ),
            "running" => format!("Running: {progress} are through."),
            state => {
                format!("It is {state} after {progress}. {}", text::clip(&self.row.note, 2000))
                    .replace("is failed", "failed")
            }
        }
    }

    /// The document that `workflows.progress` returns.
    pub fn progress(&self) -> Value {
        let shown = self
            .records
            .iter()
            .filter(|record| record.item.is_none() || !record.state.is_through());
        let steps = shown.map(|record| json!({ "step": record.label(), "state": self.state_of(record), "summary": text::clip(&record.summary, SUMMARY_CHARS) }));
        let flags = self
            .flags()
            .into_iter()
            .map(|(step, flag)| json!({ "kind": flag.kind, "step": step, "note": flag.note }));
        json!({
            "summary": self.summary(),
            "run": self.row.id,
            "workflow": self.name(),
            "state": self.row.state,
            "result": self.result(),
            "flags": flags.collect::<Value>(),
            "steps": steps.collect::<Value>(),
        })
    }

    /// The document that `workflows.evidence` returns.
    pub fn evidence(&self, record: &Record) -> Value {
        let mut all = json!({
            "summary": record.summary,
            "step": record.label(),
            "state": self.state_of(record),
            "started_at": instant(record.started_at),
            "changed_at": instant(record.changed_at),
            "flags": record.flags,
        });
        if let (Value::Object(all), Value::Object(evidence)) = (&mut all, json!(record.evidence)) {
            all.extend(evidence);
        }
        all
    }

    /// Ends it for good, on a person's word.
    pub async fn cancel(&self, store: &Store, person: &str) -> Result<String, ToolError> {
        match store.cancel_run(&self.row.id, &format!("{person} cancelled it.")).await? {
            true => Ok("Cancelled.".into()),
            false => Err(ToolError::conflict("the run has already ended.")),
        }
    }

    /// For those with this label, or for the only one. The run must have been loaded with its evidence.
    pub async fn settle(
        &self,
        store: &Store,
        label: Option<&str>,
        verdict: &Verdict,
        person: &str,
    ) -> Result<String, ToolError> {
        let unknown: Vec<_> =
            self.records.iter().filter(|record| record.state == State::Unknown).collect();
        let labels = unknown.iter().map(|record| record.label()).collect::<Vec<_>>().join(", ");
        let mut record = match unknown
            .iter()
            .filter(|record| label.is_none_or(|label| record.label() == label))
            .collect::<Vec<_>>()[..]
        {
            [only] => (*only).clone(),
            _ if unknown.is_empty() => {
                return Err(ToolError::conflict("no step of this run has an unknown outcome."));
            }
            _ => {
                return Err(ToolError::invalid(format!(
                    "say which step with --step. These are unknown: {labels}."
                )));
            }
        };
        let found = if matches!(verdict, Verdict::Retry) {
            "had not taken effect"
        } else {
            "had taken effect"
        };
        let said =
            format!("`{}` was interrupted, and {person} found that it {found}.", record.label());
        record.flags.push(Flag::new("settled", &said));
        let record = match verdict {
            Verdict::Retry => record.with(State::Pending, ""),
            Verdict::Done(output) => record.giving(output.clone()).with(State::Done, &said),
        };
        match store.settle_steps(&self.row.id, &[record.to_row()]).await? {
            true => Ok(said),
            false => Err(ToolError::conflict(
                "the run isn't paused. Wait until its other steps have ended.",
            )),
        }
    }
}
