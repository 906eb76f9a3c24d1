//! A command's result, made to fit.

use haft_sdk::{
    Job, Task,
    container::{Output, Report},
    context, fit,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

/// For both streams together. More is rarely read, and `read_log` has it.
const SHOWN_CHARS: usize = 12_000;

/// Room for all the other fields, apart from the notes.
const ENVELOPE: usize = 900;

#[derive(Serialize, JsonSchema)]
pub struct Outcome {
    summary: String,
    /// Null while it runs, and when it was killed.
    exit_code: Option<i64>,
    #[serde(default, skip_serializing_if = "is_left_out")]
    running: bool,
    #[serde(default, skip_serializing_if = "is_left_out")]
    timed_out: bool,
    #[serde(default, skip_serializing_if = "is_left_out")]
    oom_killed: bool,
    duration_ms: u64,
    cwd: String,
    /// All of it, unless there is a tail.
    stdout_head: String,
    #[serde(default, skip_serializing_if = "is_left_out")]
    stdout_tail: String,
    #[serde(default, skip_serializing_if = "is_left_out")]
    stderr_head: String,
    #[serde(default, skip_serializing_if = "is_left_out")]
    stderr_tail: String,
    #[serde(default, skip_serializing_if = "is_left_out")]
    stdout_bytes: u64,
    #[serde(default, skip_serializing_if = "is_left_out")]
    stderr_bytes: u64,
    image_digest: String,
    /// For `wait`, `read_log` and `stop`.
    id: String,
}

/// A model isn't shown a field that is false, zero or empty. A script or a workflow gets every field.
fn is_left_out<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default() && context::is_for_model()
}

/// For a tool that returns an [`Outcome`]: its task lasts until the command has ended.
pub fn task() -> Task {
    Task::following(Job {
        id: "id",
        status: "running",
        unfinished: vec![true.into()],
        follow: "wait",
        arguments: json!({}),
        cancel: Some("stop"),
    })
}

/// Failures are mostly at the end, so the tail gets the larger part.
fn ends(output: &Output, room: usize) -> (String, String) {
    let head = fit::start(&output.head, room);
    if head.len() == output.head.len() && output.omitted == 0 {
        return (head.into(), String::new());
    }
    let head = fit::start(head, room / 3);
    let rest = if output.omitted == 0 { &output.head[head.len()..] } else { &output.tail };
    (head.into(), fit::end(rest, room - fit::cost(head)).into())
}

fn verdict(report: &Report) -> String {
    let seconds = report.duration_ms as f64 / 1000.0;
    match report.exit_code {
        None if report.running && report.image.is_empty() => {
            "It has not begun yet. Call `wait` with `id`.".into()
        }
        None if report.running => {
            format!("Still running after {seconds:.0}s. Call `wait` with `id`.")
        }
        None if report.timed_out => format!("Timed out after {seconds:.1}s, and was killed."),
        None => format!("Stopped after {seconds:.1}s."),
        Some(code) if report.oom_killed => {
            format!("Exited with {code} after {seconds:.1}s. A process ran out of memory.")
        }
        Some(code) => format!("Exited with {code} after {seconds:.1}s."),
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        let notes: usize = report.notes.iter().map(|note| fit::cost(note)).sum();
        // The shorter stream takes what it needs of its half, and the longer gets the rest.
        let most = if context::is_for_script() { usize::MAX } else { SHOWN_CHARS };
        let room = context::result_budget().saturating_sub(ENVELOPE + notes).clamp(100, most);
        let [for_stdout, for_stderr] = [&report.stdout, &report.stderr].map(|output| {
            if output.omitted > 0 { room } else { fit::cost(&output.head) }.min(room / 2)
        });
        let (stdout_head, stdout_tail) = ends(&report.stdout, room - for_stderr);
        let (stderr_head, stderr_tail) = ends(&report.stderr, room - for_stdout);

        let is_cut = !(stdout_tail.is_empty() && stderr_tail.is_empty());
        let cut = is_cut.then(|| {
            "The middle of the output is left out; `read_log` pages and searches it.".to_owned()
        });
        if context::is_for_script() {
            for missing in report.notes.iter().chain(&cut) {
                context::caveat(missing);
            }
        }
        let sentences: Vec<_> =
            [verdict(&report)].into_iter().chain(report.notes).chain(cut).collect();
        Self {
            summary: sentences.join(" "),
            exit_code: report.exit_code,
            running: report.running,
            timed_out: report.timed_out,
            oom_killed: report.oom_killed,
            duration_ms: report.duration_ms,
            cwd: report.cwd,
            stdout_head,
            stdout_tail,
            stderr_head,
            stderr_tail,
            stdout_bytes: report.stdout.bytes,
            stderr_bytes: report.stderr.bytes,
            image_digest: report.image,
            id: report.id,
        }
    }
}
