//! What became of one step, or of one of its items. Its parts are stored as JSON.

use haft_types::{ToolError, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::StepRow;

/// A model is shown this much of each.
const SUMMARY_CHARS: usize = 8000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It hasn't begun, or is to begin again.
    #[default]
    #[serde(rename = "again")]
    Pending,
    Running,
    /// It is running, and can write. Found so by the next holder, it is unknown.
    Writing,
    Waiting,
    Unknown,
    Done,
    Skipped,
    Failed,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running | Self::Writing => "running",
            Self::Waiting => "waiting",
            Self::Unknown => "unknown",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }

    /// Whether the steps after it can run.
    pub fn is_through(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }
}

/// Something that a reader of the result should know.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Flag {
    /// `default`, `fallback`, `skipped`, `quality`, `missed`, `watching` or `settled`.
    pub kind: String,
    pub note: String,
}

impl Flag {
    pub(crate) fn new(kind: &str, note: impl AsRef<str>) -> Self {
        Self { kind: kind.into(), note: text::clip(note.as_ref(), 700).into() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Evidence {
    pub tool: String,
    pub arguments: Value,
    /// The call's own id in the audit log.
    pub trace: String,
    /// What later steps see.
    pub output: Value,
    /// For a model: all that its plugin returned, with each prompt and reply.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub exchange: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ToolError>,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub step: String,
    pub item: Option<usize>,
    pub state: State,
    pub summary: String,
    pub flags: Vec<Flag>,
    pub evidence: Evidence,
    pub approval: String,
    /// Milliseconds since 1970, by the store's clock.
    pub started_at: i64,
    pub changed_at: i64,
}

impl Record {
    pub(crate) fn with(self, state: State, summary: impl AsRef<str>) -> Self {
        Self { state, summary: text::clip(summary.as_ref(), SUMMARY_CHARS).into(), ..self }
    }

    /// Done, with its output's own summary if it has one.
    pub(crate) fn giving(mut self, output: Value) -> Self {
        let summary = output["summary"]
            .as_str()
            .or(output.as_str())
            .map_or_else(|| text::clip(&output.to_string(), 500).into(), String::from);
        self.evidence.output = output;
        self.with(State::Done, summary)
    }

    pub(crate) fn is_summary_cut(&self) -> bool {
        self.summary.chars().count() >= SUMMARY_CHARS
    }

    /// `name`, or `name[2]`.
    pub fn label(&self) -> String {
        self.item.map_or(self.step.clone(), |item| format!("{}[{item}]", self.step))
    }

    pub(crate) fn to_row(&self) -> StepRow {
        let json = |value: serde_json::Result<String>| value.expect("it has only string keys");
        StepRow {
            step: self.step.clone(),
            item: self.item.map_or(-1, |item| item as i64),
            state: json(serde_json::to_string(&self.state)).trim_matches('"').into(),
            summary: self.summary.clone(),
            flags: json(serde_json::to_string(&self.flags)),
            evidence: json(serde_json::to_string(&self.evidence)),
            approval: self.approval.clone(),
            ..StepRow::default()
        }
    }
}

impl From<StepRow> for Record {
    fn from(row: StepRow) -> Self {
        Self {
            step: row.step,
            item: row.item.try_into().ok(),
            // One that a later Haft wrote mustn't be run again by this one.
            state: serde_json::from_value(row.state.into()).unwrap_or(State::Unknown),
            summary: row.summary,
            flags: serde_json::from_str(&row.flags).unwrap_or_default(),
            evidence: serde_json::from_str(&row.evidence).unwrap_or_default(),
            approval: row.approval,
            started_at: row.started_at,
            changed_at: row.changed_at,
        }
    }
}
