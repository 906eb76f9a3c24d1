//! A call's span, by OpenTelemetry's conventions for MCP. It has no arguments, result or message.

use haft_sandbox::Usage;
use haft_telemetry::{Kind, Place, Span};
use haft_types::Code;

use super::audit::CallRecord;
use crate::{MarksOf, Request, Tool, Tracing, Verb};

fn method(verb: Verb) -> &'static str {
    match verb {
        Verb::Call => "tools/call",
        Verb::Read => "resources/read",
        Verb::Prompt => "prompts/get",
        Verb::CompletePrompt | Verb::CompleteTemplate => "completion/complete",
    }
}

/// Returns `None` while spans aren't exported. A name that no tool has is left out, as the caller made it up.
pub(crate) fn begin(
    request: &mut Request<'_>,
    tool: Option<&Tool>,
    record: &CallRecord,
) -> Option<Span> {
    if !haft_telemetry::is_on() {
        return None;
    }
    let verb = request.verb;
    let target = tool.filter(|_| matches!(verb, Verb::Call | Verb::Prompt)).map(|tool| &tool.name);
    let named = |operation: &str| match target {
        Some(target) => format!("{operation} {target}"),
        None => operation.to_owned(),
    };
    let mut span = match request.tracing.take() {
        Some(Tracing::Below(parent)) => {
            Span::begin(Kind::Internal, Place::below(&parent), || named("execute_tool"))?
        }
        // Haft itself wants the result, as when a trigger looks for mail.
        None if request.whole || request.marks_of == MarksOf::Nobody => {
            let place = Place { parent: None, trace: &record.trace };
            Span::begin(Kind::Internal, place, || named("execute_tool"))?
        }
        from_outside => {
            let place = Place { parent: record.facts.context.as_ref(), trace: &record.trace };
            let mut span = Span::begin(Kind::Server, place, || named(method(verb)))?;
            span.set("mcp.method.name", method(verb));
            if let Some(Tracing::FromClient(attributes)) = from_outside {
                for (key, value) in attributes {
                    span.set(key, value);
                }
            }
            span
        }
    };
    if verb == Verb::Call {
        span.set("gen_ai.operation.name", "execute_tool");
    }
    if let Some(target) = target {
        let key = if verb == Verb::Call { "gen_ai.tool.name" } else { "gen_ai.prompt.name" };
        span.set(key, target.clone());
    }
    if let Some(tool) = tool {
        span.set("haft.tool", tool.id.clone());
    }
    if let Some(role) = &request.caller.role {
        span.set("haft.role", role.clone());
    }
    span.set("haft.trace", record.trace.clone());
    record.trail.trace_below(span.context());
    Some(span)
}

pub(crate) fn end(
    mut span: Span,
    verb: Verb,
    error: Option<Code>,
    record: &CallRecord,
    usage: &Usage,
) {
    span.set("haft.outcome", error.map_or("ok", Code::as_str));
    span.set("haft.fuel", usage.fuel as i64);
    if let left_out @ 1.. = record.trail.spans_left_out() {
        span.set("haft.host_calls_left_out", left_out as i64);
    }
    match error {
        // The call goes on when the client has answered.
        None | Some(Code::InputRequired) => {}
        Some(_) if verb == Verb::Call => span.fail("tool_error"),
        Some(code) => span.fail(code.as_str()),
    }
}
