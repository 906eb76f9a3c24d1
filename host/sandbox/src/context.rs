//! The host's side of `haft:plugin/context`.

use std::time::{Duration, Instant};

use haft_types::{json, redact, text::clip};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{
    CallState,
    bindings::{haft::plugin::context, types},
};

const FREE_REPORTS: u32 = 32;
const REPORT_INTERVAL: Duration = Duration::from_millis(50);
const MAX_LOGS: u32 = 200;
const MAX_CHANGES: usize = 32;
const MAX_CAVEATS: usize = 8;

/// Who reads a call's result.
#[derive(Clone, Copy, Debug)]
pub enum Audience {
    Model,
    /// Any tool that calls others.
    Script,
    /// A run, or other code of Haft's own.
    Workflow,
}

/// What a running call tells its caller.
#[derive(Debug)]
pub enum Notice {
    Progress(Progress),
    Log(Level, String),
}

/// MCP's, which are syslog's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// What the client can be asked, and what it has answered in this call's earlier rounds.
#[derive(Clone, Default)]
pub struct Conversation {
    /// Rights of the `client` capability.
    pub abilities: Vec<&'static str>,
    pub answers: json::Object,
}

#[derive(Debug)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// Passes on only the reports that MCP allows, at a rate that a client can bear.
pub(crate) struct NoticeLimiter {
    sink: Option<mpsc::Sender<Notice>>,
    last: Option<(f64, Instant)>,
    sent: u32,
    logged: u32,
}

impl NoticeLimiter {
    pub(crate) fn new(sink: Option<mpsc::Sender<Notice>>) -> Self {
        Self { sink, last: None, sent: 0, logged: 0 }
    }
}

impl types::Host for CallState {}

impl context::Host for CallState {
    fn result_budget(&mut self) -> u32 {
        self.limits.result
    }

    fn audience(&mut self) -> String {
        let name = match self.audience {
            Audience::Model => "model",
            Audience::Script => "script",
            Audience::Workflow => "workflow",
        };
        name.into()
    }

    fn time_left(&mut self) -> u64 {
        self.stop().time_left().as_millis() as u64
    }

    fn trace(&mut self) -> String {
        self.trace.clone()
    }

    fn holds(&mut self, slot: String, rights: Vec<String>) -> bool {
        self.access
            .slots
            .iter()
            .any(|held| held.name == slot && rights.iter().all(|right| held.has(right)))
    }

    fn grants(&mut self, slot: String) -> String {
        let grants =
            self.access.slots.iter().filter(|held| held.name == slot).flat_map(|held| &held.grants);
        grants.map(|grant| grant.describe()).collect::<serde_json::Value>().to_string()
    }

    fn settings(&mut self) -> String {
        self.settings.to_string()
    }

    fn log(&mut self, level: String, message: String) {
        if self.notices.logged == MAX_LOGS {
            return;
        }
        self.notices.logged += 1;
        let level = serde_json::from_value(level.into()).unwrap_or(Level::Info);
        let message = clip(&redact::text(&message), 2000).into_owned();
        let _ = self.stderr.push(format!("[{level:?}] {message}\n").as_bytes());
        if let Some(sink) = &self.notices.sink {
            let _ = sink.try_send(Notice::Log(level, message));
        }
    }

    fn changed(&mut self, what: String) {
        if self.changed.len() < MAX_CHANGES && what.len() <= 8192 && !self.changed.contains(&what) {
            self.changed.push(what);
        }
    }

    fn caveat(&mut self, note: String) {
        let note = redact::text(&clip(&note, 600)).into_owned();
        if self.caveats.len() < MAX_CAVEATS && !note.is_empty() && !self.caveats.contains(&note) {
            self.caveats.push(note);
        }
    }

    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        let limiter = &mut self.notices;
        let Some(sink) = &limiter.sink else { return };
        let due = limiter.last.is_none_or(|(before, at)| {
            done > before && (limiter.sent < FREE_REPORTS || at.elapsed() >= REPORT_INTERVAL)
        });
        if due && done.is_finite() {
            let message = message.map(|message| clip(&redact::text(&message), 500).into_owned());
            // A full channel means a slow client, and progress is not worth waiting for.
            let _ = sink.try_send(Notice::Progress(Progress {
                done,
                total: total.filter(|total| total.is_finite()),
                message,
            }));
            limiter.last = Some((done, Instant::now()));
            limiter.sent = limiter.sent.saturating_add(1);
        }
    }
}
