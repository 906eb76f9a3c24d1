//! Finds the tool, if this caller may have it.

use haft_types::{Caller, ToolError, text};

use crate::{Dispatcher, Registry, Request, Tool, Verb, Withheld};

pub(crate) async fn find<'a>(
    host: &Dispatcher,
    registry: &'a Registry,
    request: &Request<'_>,
) -> Result<&'a Tool, ToolError> {
    let caller = request.caller;
    let verb = request.verb;
    let name = request.tool;
    let Some(tool) =
        registry.find(caller, verb, name).filter(|tool| registry.role_allows(caller, tool))
    else {
        let noun = match verb {
            Verb::Call => return Err(unknown(registry, caller, name)),
            Verb::Prompt | Verb::CompletePrompt => "prompt",
            Verb::Read | Verb::CompleteTemplate => "resource",
        };
        return Err(ToolError::not_found(format!(
            "there is no {noun} `{}`. List them to see what there is.",
            text::one_line(&text::clip(name, 200))
        )));
    };
    match &tool.withheld {
        None => Ok(tool),
        Some(_)
            if tool.unlockable
                && Box::pin(host.tool_for(registry, caller, name)).await.is_some() =>
        {
            Ok(tool)
        }
        Some(Withheld::Hidden | Withheld::Compat) => Err(unknown(registry, caller, name)),
        Some(Withheld::Ungranted(needed)) => Err(ToolError::denied(format!(
            "`{name}` needs {needed}, which was not granted. Do without it, or ask the operator."
        ))),
    }
}

/// A role gets the same answer for a tool that is closed to it as for one that doesn't exist.
fn unknown(registry: &Registry, caller: &Caller, name: &str) -> ToolError {
    let shown = text::one_line(&text::clip(name, 80));
    let next = match text::nearest(name, registry.tools_for(caller).map(|tool| &*tool.name)) {
        Some(near) => format!("The nearest is `{near}`; list the tools to see them all."),
        None => "List the tools to see what there is.".into(),
    };
    if let Some(role) = &caller.role {
        return ToolError::denied(format!("the role `{role}` has no tool `{shown}`. {next}"));
    }
    let is_its = |broken: &&crate::Broken| {
        name.split_once('.').is_some_and(|(plugin, _)| plugin == broken.name)
            || (!broken.prefix.is_empty() && name.starts_with(&broken.prefix))
    };
    match registry.broken.iter().find(is_its) {
        Some(broken) => ToolError::unavailable(format!(
            "the plugin `{}` did not load. The operator can see why with `haft check`.",
            broken.name
        )),
        None => ToolError::not_found(format!("there is no tool `{shown}`. {next}")),
    }
}
