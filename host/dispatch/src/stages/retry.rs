//! Runs the tool, and runs it again if its backend failed and it can't have written anything.

use std::time::{Duration, Instant};

use haft_types::{Code, Span, ToolError};

use super::{Call, breaker::Pass, roughly, run};
use crate::Output;

/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// A tool with no backend can be slow only through its own work, which the caller chose.
fn is_backend_failure(call: &Call<'_>, error: &ToolError) -> bool {
    let met_outage = call.record.trail.take_outage();
    match error.code {
        // Each call that it makes has its own retries and breaker.
        _ if call.tool.calls_tools() => false,
        // When it isn't the tool's own answer, Haft was short of memory.
        Code::Unavailable => !call.usage.is_cut_short,
        Code::Timeout if call.tool.effects.reaches_outside => true,
        Code::Timeout | Code::Failed | Code::Crashed => met_outage,
        _ => false,
    }
}

pub(crate) async fn run(call: &mut Call<'_>, pass: Pass<'_>) -> Result<Output, ToolError> {
    let tool = call.tool;
    let started = Instant::now();
    let retries = if tool.effects.writes { 0 } else { tool.limits.retries };
    loop {
        let error = match run::run(call).await {
            Err(error) if is_backend_failure(call, &error) => error,
            Err(error) if error.code == Code::Timeout => {
                call.advice = time_taken(started, 0);
                return Err(error);
            }
            result => return result.inspect(|_| pass.succeeded(&tool.id)),
        };
        let done = call.record.facts.retries;
        let pause = tokio::time::sleep(FIRST_PAUSE * (1 << done));
        // A stuck attempt still has the call's seat.
        let may_retry = done < retries && !call.usage.is_stuck;
        if may_retry && call.request.cancel.run_until_cancelled(pause).await.is_some() {
            call.record.facts.retries += 1;
            continue;
        }
        pass.failed(&tool.id);
        let wait = roughly(tool.breaker.wait().max(Duration::from_secs(5)));
        let next = match tool.effects.writes {
            true => {
                format!("Check whether it changed anything, and wait {wait}, before you try again.")
            }
            false => format!("Try again in {wait}."),
        };
        call.advice = format!("{} {next}", time_taken(started, done));
        return Err(error);
    }
}

fn time_taken(started: Instant, retries: u32) -> String {
    let ran = Span(started.elapsed().max(Duration::from_millis(1)));
    match retries {
        0 => format!("It ran for {ran}."),
        _ => format!("It ran for {ran}, in {} attempts.", retries + 1),
    }
}
