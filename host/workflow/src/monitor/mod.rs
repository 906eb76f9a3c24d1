//! Monitors: workflows whose result says whether a metric is firing.
//!
//! What a run finds is noted as soon as the steps that judge are through. So it doesn't depend on
//! the later steps that tell people, which may wait, hang or fail. A [`Watch`] has the latest
//! finding for one set of inputs, and an [`Incident`] is a time during which that wasn't normal.

mod following;
mod history;
mod noting;
mod stuck;

use std::collections::HashSet;

pub(crate) use following::Monitoring;
use haft_types::{Caller, Scope, id, json::Object, text};
pub use history::catch_up;
pub(crate) use noting::Progress;
use noting::Telling;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub(crate) use stuck::{ONLY_JUDGES, is_judging};

use crate::{Definition, Entry, Plan, Run, reference, store::RunRow};

/// The keys of a monitor's result that say what it found.
const FINDING_KEYS: [&str; 5] = ["metric", "is_off", "has_data", "summary", "verdict"];

const SUMMARY_CHARS: usize = 2000;
const MAX_VERDICT_BYTES: usize = 20_000;

impl Definition {
    /// Whether its `[result]` is a monitor's. Its name and its steps' names don't matter.
    pub fn is_monitor(&self) -> bool {
        self.has_result("metric") && self.has_result("is_off")
    }
}

impl Entry {
    /// Whether a watch has the inputs that the config gives.
    pub fn is_configured(&self, watch: &Watch) -> bool {
        let bound = self.plan.definition.bind(self.inputs.clone());
        bound.is_ok_and(|(inputs, _)| Value::from(inputs) == watch.inputs)
    }
}

/// These types are stored, as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Normal,
    Firing,
    NoData,
    /// The run failed before it could judge.
    Failed,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Firing => "firing",
            Self::NoData => "no_data",
            Self::Failed => "failed",
        }
    }

    /// `None` until the keys that say so are known.
    pub(crate) fn of(definition: &Definition, result: &Object) -> Option<Self> {
        if definition.has_result("has_data") && *result.get("has_data")? == false {
            return Some(Self::NoData);
        }
        Some(match result.get("is_off")?.as_bool() {
            Some(true) => Self::Firing,
            Some(false) => Self::Normal,
            None => Self::NoData,
        })
    }

    /// Whether finding this ends an incident of that `kind`. A gap in the data ends no firing.
    fn ends(self, kind: Self) -> bool {
        match kind {
            Self::Firing => self == Self::Normal,
            Self::NoData => matches!(self, Self::Normal | Self::Firing),
            Self::Failed | Self::Normal => self != kind,
        }
    }
}

/// What one run found.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Finding {
    pub run: String,
    /// When that run began.
    pub at: i64,
    pub standing: Standing,
    /// With the cause, once the run has found one.
    pub summary: String,
    pub verdict: Value,
    /// What the run's starter could see, as in [`RunRow::sight`].
    pub sight: String,
    role: Option<String>,
    scope: Scope,
}

impl Finding {
    fn new(run: &RunRow, standing: Standing, result: &Object, progress: &Progress<'_>) -> Self {
        let verdict = result.get("verdict").filter(|it| it.to_string().len() <= MAX_VERDICT_BYTES);
        let verdict = verdict.cloned().unwrap_or_default();
        let summary = match progress {
            Progress::Failed(why) if standing == Standing::Failed => Some(*why),
            _ => result.get("summary").and_then(Value::as_str).or(verdict["detail"].as_str()),
        };
        Self {
            run: run.id.clone(),
            at: run.created_at,
            standing,
            summary: text::clip(summary.unwrap_or_default().trim(), SUMMARY_CHARS).into(),
            verdict,
            sight: run.sight.clone(),
            role: run.caller.role.clone(),
            scope: run.caller.scope.clone(),
        }
    }

    /// A caller with the rights of the run's starter.
    pub fn starter(&self) -> Caller {
        Caller { scope: self.scope.clone(), ..Caller::new("", "", self.role.clone()) }
    }
}

/// A monitor with one set of inputs, as seen through one scope and its masks.
#[derive(Deserialize, Serialize)]
pub struct Watch {
    pub id: String,
    pub metric: String,
    pub inputs: Value,
    /// The latest.
    pub finding: Finding,
    /// Whether it was firing when it last had data.
    pub is_firing: bool,
}

impl Watch {
    fn id_for(run: &RunRow, inputs: &Value) -> String {
        let sight: Value = serde_json::from_str(&run.sight).unwrap_or_default();
        let mut key = json!([run.workflow, inputs, sight["restrictions"]]);
        key.sort_all_objects();
        id::digest([key.to_string().as_bytes()])[7..39].into()
    }
}

/// A time during which a watch was firing, had no data, or failed.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Incident {
    pub first: Finding,
    /// The latest run that found it still going on.
    pub last_run: String,
    pub end: Option<Finding>,
    /// Whether people were told that it began, and that it ended.
    pub notice: Option<Notice>,
    pub end_notice: Option<Notice>,
}

/// How far a run got with telling people.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Notice {
    pub run: String,
    pub stage: Stage,
    /// Why that run failed. It is empty while the run goes on or waits.
    pub trouble: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It stands as its run does.
    Open,
    Sent,
    /// What people last heard was the same, so nothing was sent.
    Known,
    /// Its trigger doesn't ask again while the incident lasts.
    Rejected,
}

impl Plan {
    /// The steps that a monitor's finding rests on.
    pub(crate) fn judging_steps(&self) -> HashSet<&str> {
        let mut references = Vec::new();
        for key in FINDING_KEYS {
            // The plan has been through this once.
            let _ = reference::in_template(&self.result[key], &mut references);
        }
        let steps = &self.definition.steps;
        let mut next: Vec<_> =
            references.iter().filter_map(|it| steps.get_index_of(it.step()?)).collect();
        let mut all = HashSet::new();
        while let Some(index) = next.pop() {
            if all.insert(self.step(index).0.as_str()) {
                next.extend(&self.nodes[index].needs);
            }
        }
        all
    }
}

impl Run {
    /// Its result, or the part that its steps give so far. It must have been loaded with its evidence.
    fn result_so_far(&self, plan: &Plan) -> Object {
        let whole = self.records.iter().filter(|it| it.item.is_none() && it.state.is_through());
        let record_of = |step: &str| whole.clone().find(|record| record.step == step);
        crate::values::Values { given: &self.given(), record_of: &record_of }.result_so_far(plan)
    }
}
