//! Runs the tool in a fresh sandbox, and checks what comes out.

use std::{pin::pin, sync::Arc};

use haft_sandbox::{
    Audience, Entry, FlowGuard, Invocation, Notice, OtherTools, Program, Run, ToolRequests, Usage,
};
use haft_types::{Limits, ToolError, json, redact, text::clip};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Call, returned};
use crate::{
    Kind, Output, Request, Tool, Verb,
    flow::Guard,
    inner::{self, Outer},
    read_result,
    tool::{Body, PluginCall},
};

pub(super) async fn run(call: &mut Call<'_>) -> Result<Output, ToolError> {
    let tool = call.tool;
    let verb = call.request.verb;
    let limits = if call.is_inner { inner::limits(tool) } else { tool.limits };
    let plugin = match &tool.body {
        Body::Plugin(plugin) => plugin,
        Body::ReadResult => {
            let Call { host, request, json, record, .. } = call;
            let budget = limits.result as usize;
            let page = read_result::call(&host.store, request.caller, json, budget, &record.trail);
            return Box::pin(page).await;
        }
    };
    if matches!(verb, Verb::CompletePrompt | Verb::CompleteTemplate) && !plugin.completes {
        return returned::parse(verb, "[]", None).map_err(ToolError::failed);
    }
    let entry = entry(tool, plugin, &call.request, call.json.clone())?;
    let invocation = invocation(call, plugin, limits).await;
    let unloaded = |why| ToolError::failed(format!("its plugin can't be loaded: {why}."));
    let program = plugin.code.program().await.map_err(unloaded)?;
    let run = match tool.other_tools {
        OtherTools::Nothing => enter(call, program, entry, invocation).await,
        _ => Box::pin(enter_with_tools(call, program, entry, invocation)).await,
    };
    let usage = &mut *call.usage;
    add_attempt(usage, run.usage);
    let caveats = std::mem::take(&mut usage.caveats);
    let json = run.result?;
    let schema = tool.output.clone();
    let writes = tool.effects.writes;
    let always_structured = tool.always_structured;
    let checked = super::sized(json.len(), tool.output.as_deref(), move || {
        let mut output = returned::parse(verb, &json, schema.as_deref()).map_err(|why| {
            let next = if writes {
                "check whether it changed anything before you try again"
            } else {
                "try other arguments or another tool"
            };
            ToolError::failed(format!(
                "the tool's result {}. This is a fault in its plugin: {next}.",
                clip(why.trim_end_matches('.'), 600)
            ))
        })?;
        if !always_structured {
            returned::make_way_for_media(&mut output);
        }
        if redact::is_needed() {
            output.redact();
        }
        Ok(Output { caveats, ..output })
    });
    checked.await.inspect_err(|_| usage.is_cut_short = true)
}

async fn invocation(call: &Call<'_>, plugin: &PluginCall, limits: Limits) -> Invocation {
    let Call { registry, request, record, .. } = call;
    Invocation {
        limits,
        caller: request.caller.clone(),
        trace: record.trace.clone(),
        // A role that doesn't exist has no tools, and didn't get this far.
        restrictions: registry
            .role_of(request.caller)
            .map(|role| role.restrictions_for(request.caller)),
        access: plugin.access.clone(),
        settings: plugin.settings.current().await,
        notices: request.notices.clone(),
        conversation: request.conversation.clone(),
        cancel: request.cancel.clone(),
        expiries: request.expiries.clone(),
        trail: record.trail.clone(),
        admission: call.admission.clone(),
        guard: call.guard.clone().map(|guard| guard as Arc<dyn FlowGuard>),
        script: call.script.clone(),
        tool_requests: None,
        audience: match request.whole {
            true if call.is_inner => Audience::Script,
            true => Audience::Workflow,
            false => Audience::Model,
        },
    }
}

async fn enter(
    call: &Call<'_>,
    program: &Program,
    entry: Entry,
    mut invocation: Invocation,
) -> Run {
    match (&call.guard, &call.request.notices) {
        (Some(guard), Some(to_caller)) => {
            let (sender, notices) = mpsc::channel(to_caller.max_capacity());
            invocation.notices = Some(sender);
            Box::pin(relaying(program.run(entry, invocation), notices, to_caller, guard)).await
        }
        _ => program.run(entry, invocation).await,
    }
}

/// As [`enter`], for a tool that may find or call others.
async fn enter_with_tools(
    call: &mut Call<'_>,
    program: &Program,
    entry: Entry,
    mut invocation: Invocation,
) -> Run {
    let may_call = call.tool.calls_tools();
    let (sender, requests) = mpsc::unbounded_channel();
    invocation.tool_requests = Some(ToolRequests { sender, may_call });
    let outer = Outer::new(call);
    let run = outer.serve(enter(call, program, entry, invocation), requests).await;
    let is_wanted = may_call && call.tool.effects.writes && run.result.is_err();
    let writes = if is_wanted { Some(outer.describe_writes().await) } else { None };
    let made = outer.calls_made();
    drop(outer);
    call.record.facts.inner_calls = made;
    call.record.facts.inner_writes = writes;
    run
}

/// A progress report can hold what the call has read, so each goes out only once its marks are saved.
async fn relaying(
    run: impl Future<Output = Run>,
    mut notices: mpsc::Receiver<Notice>,
    to_caller: &mpsc::Sender<Notice>,
    guard: &Guard,
) -> Run {
    let ended = tokio_util::sync::CancellationToken::new();
    let run = pin!(async {
        let _ending = ended.drop_guard_ref();
        run.await
    });
    let relay = async {
        while let Some(notice) = tokio::select! {
            biased;
            notice = notices.recv() => notice,
            () = ended.cancelled() => None,
        } {
            if guard.save_marks().await.is_err() {
                break;
            }
            let _ = to_caller.try_send(notice);
        }
    };
    tokio::join!(run, relay).0
}

/// The costs of all attempts count. The rest is the last one's.
fn add_attempt(usage: &mut Usage, mut last: Usage) {
    last.fuel += usage.fuel;
    last.peak_memory = last.peak_memory.max(usage.peak_memory);
    if last.printed.is_empty() {
        last.printed = std::mem::take(&mut usage.printed);
    }
    *usage = last;
}

fn entry(
    tool: &Tool,
    call: &PluginCall,
    request: &Request<'_>,
    arguments: String,
) -> Result<Entry, ToolError> {
    let name = call.name.clone();
    let object = || serde_json::from_str::<json::Object>(&arguments).unwrap_or_default();
    let offered =
        |interface, function, arguments| Entry::Offered { interface, function, arguments };
    Ok(match (request.verb, &tool.kind, &call.command) {
        (_, _, Some((command, mounts))) => {
            Entry::Command { argv: command.argv(&object(), mounts)? }
        }
        (Verb::Read, Kind::Resource { uri, .. }, _) => {
            let variables = Value::Object(uri.matches(request.tool).unwrap_or_default());
            offered("resources", "read", vec![name, request.tool.into(), variables.to_string()])
        }
        (Verb::Prompt, ..) => offered("prompts", "get", vec![name, arguments]),
        (Verb::CompletePrompt | Verb::CompleteTemplate, ..) => {
            let asked = Value::Object(object());
            let [argument, typed] =
                ["argument", "typed"].map(|key| asked[key].as_str().unwrap_or_default().into());
            offered(
                "completion",
                "complete",
                vec![name, argument, typed, asked["others"].to_string()],
            )
        }
        _ => Entry::Call { tool: name, arguments },
    })
}
