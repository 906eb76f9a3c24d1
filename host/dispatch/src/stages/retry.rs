//! Runs the tool, and runs it again if its backend failed and it can't have written anything.

use std::time::{Duration, Instant};

use haft_sandbox::Usage;
use haft_types::{Code, Span, ToolError, text};

use super::{Call, breaker::Pass, roughly, run};
use crate::{Output, Tool};

/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A tool with no backend can be slow only through its own work, which the caller chose.
fn is_backend_failure(tool: &Tool, error: &ToolError, usage: &Usage) -> bool {
    match error.code {
        Code::Unavailable => true,
        Code::Timeout if tool.effects.reaches_outside => true,
        Code::Timeout | Code::Failed | Code::Crashed => usage.handles.met_outage,
        _ => false,
    }
}

pub(crate) async fn run(call: &mut Call<'_>, pass: Pass<'_>) -> Result<Output, ToolError> {
    let (tool, started) = (call.tool, Instant::now());
    let retries = if tool.effects.writes { 0 } else { tool.limits.retries };
    loop {
        let fuel = call.usage.fuel;
        let result = run::run(call).await.map_err(|error| with_lost_answer(error, call.usage));
        call.usage.fuel += fuel;
        let error = match result {
            Err(error) if is_backend_failure(tool, &error, call.usage) => error,
            Err(error) if error.code == Code::Timeout => {
                return Err(with_time(error, started, 0, ""));
            }
            result => return result.inspect(|_| pass.succeeded(&tool.id)),
        };
        let done = call.record.facts.retries;
        let pause = tokio::time::sleep(FIRST_PAUSE * (1 << done));
        if done < retries && call.request.cancel.run_until_cancelled(pause).await.is_some() {
            call.record.facts.retries += 1;
            continue;
        }
        pass.failed(&tool.id);
        let wait = roughly(tool.breaker.wait().max(Duration::from_secs(5)));
        let next = match tool.effects.writes {
            true => format!(
                " Check whether it changed anything, and wait {wait}, before you try again."
            ),
            false => format!(" Try again in {wait}."),
        };
        return Err(with_time(error, started, done, &next));
    }
}

/// A plugin may have put its own words in place of the handle's, and a caller would then write again.
fn with_lost_answer(error: ToolError, usage: &Usage) -> ToolError {
    if !usage.handles.lost_answer {
        return error;
    }
    let said = haft_types::redact::text(&error.message);
    let mut error = ToolError::new(error.code, text::clip(&said, 3500));
    if !error.message.contains(ToolError::ANSWER_LOST) {
        error.message = format!("{} {}", error.message, ToolError::ANSWER_LOST);
    }
    error
}

fn with_time(error: ToolError, started: Instant, retries: u32, next: &str) -> ToolError {
    let ran = Span(started.elapsed().max(Duration::from_millis(1)));
    let attempts =
        if retries > 0 { format!(", in {} attempts", retries + 1) } else { String::new() };
    let said = haft_types::redact::text(&error.message);
    ToolError::new(
        error.code,
        format!("{} It ran for {ran}{attempts}.{next}", text::clip(&said, 3800)),
    )
}
