//! The host's side of `haft:plugin/context`.

use std::time::{Duration, Instant};

use haft_types::text::clip;
use tokio::sync::mpsc;

use crate::{
    CallState,
    bindings::{haft::plugin::context, types},
};

const FREE_REPORTS: u32 = 32;
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// Passes on only the reports that MCP allows, at a rate that a client can bear.
pub(crate) struct ProgressGate {
    sink: Option<mpsc::Sender<Progress>>,
    last: Option<(f64, Instant)>,
    sent: u32,
}

impl ProgressGate {
    pub(crate) fn new(sink: Option<mpsc::Sender<Progress>>) -> Self {
        Self { sink, last: None, sent: 0 }
    }
}

impl types::Host for CallState {}

impl context::Host for CallState {
    fn result_budget(&mut self) -> u32 {
        self.limits.result
    }

    fn time_left(&mut self) -> u64 {
        self.stop.time_left().as_millis() as u64
    }

    fn holds(&mut self, slot: String, rights: Vec<String>) -> bool {
        self.access
            .slots
            .iter()
            .any(|held| held.name == slot && rights.iter().all(|right| held.has(right)))
    }

    fn settings(&mut self) -> String {
        self.settings.to_string()
    }

    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        let gate = &mut self.progress;
        let Some(sink) = &gate.sink else { return };
        let due = gate.last.is_none_or(|(before, at)| {
            done > before && (gate.sent < FREE_REPORTS || at.elapsed() >= REPORT_INTERVAL)
        });
        if due && done.is_finite() {
            let message = message.map(|message| clip(&message, 500).into_owned());
            // A full channel means a slow client, and progress is not worth waiting for.
            let _ = sink.try_send(Progress {
                done,
                total: total.filter(|total| total.is_finite()),
                message,
            });
            gate.last = Some((done, Instant::now()));
            gate.sent = gate.sent.saturating_add(1);
        }
    }
}
