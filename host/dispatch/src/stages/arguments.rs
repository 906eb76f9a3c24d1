//! Checks arguments against the tool's own schema, and against the role's constraints.

use std::sync::Arc;

use haft_types::{ToolError, text::clip};
use serde_json::Value;

use super::Call;
use crate::{Kind, Registry, Verb};

pub(crate) async fn check(call: &mut Call<'_>) -> Result<(), ToolError> {
    if matches!(call.request.verb, Verb::Call | Verb::Prompt) {
        let schema = call.tool.input.clone();
        let arguments = Arc::clone(&call.arguments);
        let bytes = call.json.len();
        let mistakes = super::sized(bytes, Some(&call.tool.input), move || {
            schema.compile().map_err(|why| {
                ToolError::failed(format!(
                    "the tool's input schema {why}. This is a fault in its plugin: use another \
                     tool."
                ))
            })?;
            Ok(schema
                .check(&arguments, bytes)
                .err()
                .map(|why| (why, schema.wrong_fields(&arguments, bytes))))
        });
        if let Some((why, fields)) = mistakes.await? {
            call.record.facts.wrong_arguments = fields;
            return Err(ToolError::invalid(format!("{why} Correct the arguments and call again.")));
        }
    }
    constrain(call, call.registry)
}

/// Checks the arguments against the constraints that the caller's role has in `registry`.
pub(super) fn constrain(call: &Call<'_>, registry: &Registry) -> Result<(), ToolError> {
    let variables = match &call.tool.kind {
        Kind::Resource { uri, .. } if call.request.verb == Verb::Read => {
            uri.matches(call.request.tool)
        }
        _ => None,
    };
    let role = registry.role_of(call.request.caller);
    for (name, constraint) in role.into_iter().flat_map(|role| role.constraints(&call.tool.id)) {
        let value = variables.as_ref().and_then(|all| all.get(name)).or(call.arguments.get(name));
        if !constraint.allows(value.unwrap_or(&Value::Null)) {
            return Err(ToolError::denied(format!(
                "for your role, `{name}` must be {}. Keep within that, or ask the operator.",
                clip(&constraint.to_string(), 1000)
            )));
        }
    }
    Ok(())
}
