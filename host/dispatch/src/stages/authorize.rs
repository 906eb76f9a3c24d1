//! Finds the tool, if this caller may have it.

use haft_sandbox::{OtherTools, Subject};
use haft_types::{Caller, ToolError, text};

use super::Call;
use crate::{Dispatcher, Registry, Request, Tool, Verb, Withheld};

/// `named` is what the request's name refers to.
pub(crate) async fn find<'a>(
    host: &Dispatcher,
    registry: &'a Registry,
    request: &Request<'_>,
    named: Option<&'a Tool>,
) -> Result<&'a Tool, ToolError> {
    let caller = request.caller;
    let verb = request.verb;
    let name = request.tool;
    let Some(tool) = named.filter(|tool| registry.role_allows(caller, tool)) else {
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

/// Refuses a call that has waited through a reload, unless the new config allows it just as the old did.
pub(crate) fn confirm(call: &Call<'_>) -> Result<(), ToolError> {
    let now = call.host.registry();
    if std::ptr::eq(&*now, call.registry) {
        return Ok(());
    }
    let caller = call.request.caller;
    let terms = |registry: &Registry, tool: &Tool| {
        let grants: Vec<_> = tool.grants().map(|it| (it.summary(), it.describe())).collect();
        let role = registry.role_of(caller).map(|role| role.restrictions.to_string());
        let is_held = registry.approval_for(caller, tool).is_some();
        let is_guarded = registry.guards_flow(caller, call.request.marks_of);
        let sources = tool.slots().flat_map(|slot| slot.sources());
        let marks: Vec<_> = sources.map(|it| (it.is_private, it.is_untrusted)).collect();
        let flow = (is_guarded, marks, tool.sensitivity.to_string());
        let rights = (registry.role_allows(caller, tool), tool.withheld.is_some(), is_held, role);
        (rights, grants, flow)
    };
    let same = now.tools().iter().find(|tool| tool.id == call.tool.id);
    // Any grant of files may have a `deny`, which holds in all the others.
    let is_fenced_in = holds_files(call.tool) && now.fences.adds_to(&call.registry.fences);
    if is_fenced_in || same.is_none_or(|tool| terms(&now, tool) != terms(call.registry, call.tool))
    {
        return Err(ToolError::unavailable(
            "the tool's grants or your rights changed while the call waited, so it was not run. \
             Call again.",
        ));
    }
    super::arguments::constrain(call, &now)
}

fn holds_files(tool: &Tool) -> bool {
    let mut subjects = tool.slots().flat_map(|slot| slot.subjects());
    subjects.any(|subject| matches!(subject, Subject::Files(_)))
}

/// A role gets the same answer for a tool that is closed to it as for one that doesn't exist.
fn unknown(registry: &Registry, caller: &Caller, name: &str) -> ToolError {
    let shown = text::one_line(&text::clip(name, 80));
    let finder = registry.tools_for(caller).find(|tool| tool.other_tools == OtherTools::Finds);
    let next =
        match (text::nearest(name, registry.tools_for(caller).map(|tool| &*tool.name)), finder) {
            (Some(near), Some(finder)) => {
                format!("The nearest is `{near}`; `{}` finds others.", finder.name)
            }
            (None, Some(finder)) => format!("Search with `{}`.", finder.name),
            (Some(near), None) => {
                format!("The nearest is `{near}`; list the tools to see them all.")
            }
            (None, None) => "List the tools to see what there is.".into(),
        };
    if let Some(role) = &caller.role {
        return ToolError::denied(format!("the role `{role}` has no tool `{shown}`. {next}"));
    }
    match registry.broken.iter().find(|broken| broken.owns(name)) {
        Some(broken) if broken.is_compiling => ToolError::unavailable(format!(
            "the plugin `{}` is being compiled, which happens only once. Try again in a few seconds.",
            broken.name
        )),
        Some(broken) => ToolError::unavailable(format!(
            "the plugin `{}` did not load. The operator can see why with `haft check`.",
            broken.name
        )),
        None => ToolError::not_found(format!("there is no tool `{shown}`. {next}")),
    }
}
