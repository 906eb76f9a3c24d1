//! Follows work that goes on after its call has returned, with the tools that its plugin named.

use std::time::Duration;

use haft_sandbox::Writes;
use haft_types::{Code, ToolError, text};
use serde_json::Value;
use tokio::time::Instant;

use super::{declared::Job, record::Stage, worker::Worker};

/// The time from the start of one look to that of the next. It doubles from the first to the second.
/// A tool that itself waits for the job is so called again at once.
const FIRST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// How many looks in a row may time out or find something down.
const MAX_FAILURES: u8 = 3;

impl Worker {
    /// Returns when the job has ended, or when this process is to leave the task to another.
    pub(super) async fn follow(&mut self, job: Box<Job>, id: Value) {
        let mut gap = FIRST_GAP;
        let mut failures = 0;
        while !self.cancel.is_cancelled() {
            let next_look = Instant::now() + gap;
            let arguments = job.follow_arguments(&id);
            let response = self.call_tool(&job.follow, arguments, self.cancel.clone()).await;
            self.record.note(&response);
            match &response.result {
                Ok(output) if job.goes_on(output) => {
                    failures = 0;
                    self.record.move_to(Stage::following(job.clone(), id.clone(), output));
                }
                Ok(_) => return self.record.move_to(Stage::ended(&response.result)),
                Err(_) if self.cancel.is_cancelled() => break,
                // It was turned away, as for the caller's rate, which says nothing about the job.
                Err(error) if error.code == Code::Unavailable && !response.ran => {}
                Err(error)
                    if matches!(error.code, Code::Unavailable | Code::Timeout)
                        && failures < MAX_FAILURES =>
                {
                    failures += 1;
                }
                Err(error) => return self.lose_job(&job, &id, error),
            }
            if !self.save().await {
                return;
            }
            self.cancel.run_until_cancelled(tokio::time::sleep_until(next_look)).await;
            gap = (gap * 2).min(LONGEST_GAP);
        }
        if self.is_cancelled() {
            self.cancel_job(&job, &id).await;
        }
    }

    fn lose_job(&mut self, job: &Job, id: &Value, error: &ToolError) {
        if self.record.writes != Writes::None {
            self.record.writes = Writes::Unanswered;
        }
        self.record.move_to(Stage::refused(error.reworded(format!(
            "the work {} had begun, and its outcome is unknown. Check what it did before you \
             repeat the call. `{}` said: {}",
            shown(id),
            job.follow,
            error.message
        ))));
    }

    async fn cancel_job(&mut self, job: &Job, id: &Value) {
        let Some(tool) = &job.cancel else {
            let note = format!("It is no longer followed, but the work {} may go on.", shown(id));
            return self.record.move_to(Stage::Cancelled(note));
        };
        let cancel = self.host.tasks.stop.child_token();
        let response = self.call_tool(tool, job.cancel_arguments(id), cancel).await;
        if self.was_stopped(&response) && response.writes == Writes::None {
            return;
        }
        self.record.note(&response);
        let note = match &response.result {
            Ok(_) => format!("The work {} has ended. What it had done stays done.", shown(id)),
            Err(error) => format!("The work {} may go on, as `{tool}` said: {error}", shown(id)),
        };
        self.record.move_to(Stage::Cancelled(note));
    }
}

fn shown(id: &Value) -> String {
    text::clip(&id.to_string(), 100).into_owned()
}
