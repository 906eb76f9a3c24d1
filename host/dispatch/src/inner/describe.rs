//! What a running tool is told of its caller's other tools.

use haft_sandbox::Grant;
use haft_types::{Caller, ToolError, text};
use serde::Serialize;
use serde_json::json;

use crate::Dispatcher;

#[derive(Serialize)]
struct Available<'a> {
    name: &'a str,
    title: Option<&'a str>,
    description: &'a str,
    callable: bool,
}

pub(super) async fn available(host: &Dispatcher, caller: &Caller, grant: &dyn Grant) -> String {
    let registry = host.registry();
    let tools = host.open_tools(&registry, caller).await;
    let described = tools.iter().map(|tool| Available {
        name: &tool.name,
        title: tool.title.as_deref(),
        description: &tool.description,
        callable: tool.may_be_inner() && grant.lets_call(&tool.id),
    });
    serde_json::to_string(&described.collect::<Vec<_>>()).expect("strings always serialise")
}

pub(super) async fn schemas(
    host: &Dispatcher,
    caller: &Caller,
    name: &str,
) -> Result<String, ToolError> {
    let registry = host.registry();
    let Some(tool) = host.tool_for(&registry, caller, name).await else {
        let shown = text::one_line(&text::clip(name, 80));
        return Err(ToolError::not_found(format!("you have no tool `{shown}`.")));
    };
    let output = tool.output.as_ref().map(|schema| schema.whole());
    Ok(json!({ "input": tool.input.whole(), "output": output }).to_string())
}
