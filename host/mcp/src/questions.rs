//! A plugin's questions for the client: which it can answer, and sending one to it.

use haft_types::{Code, ToolError, json};
use rmcp::{
    ErrorData, RoleServer,
    model::{InputRequest, ServerRequest},
    service::RequestContext,
};
use serde_json::{Value, json};

use crate::{convert::same, rounds::PATIENCE};

/// Each right, MCP's capability for it, and its method.
const ABILITIES: [[&str; 3]; 3] = [
    ["elicit", "elicitation", "elicitation/create"],
    ["sample", "sampling", "sampling/createMessage"],
    ["roots", "roots", "roots/list"],
];

/// The rights of the `client` capability that this request's client can serve.
pub(crate) fn abilities(context: &RequestContext<RoleServer>) -> Vec<&'static str> {
    let declared = serde_json::to_value(context.client_capabilities()).unwrap_or_default();
    // A client that names only `url` takes no forms.
    let is_able = |capability: &str| {
        declared[capability]
            .as_object()
            .is_some_and(|modes| !modes.contains_key("url") || modes.contains_key("form"))
    };
    let able = ABILITIES.iter().filter(|[_, capability, _]| is_able(capability));
    able.map(|[right, ..]| *right).collect()
}

/// The capabilities that the questions need, and that a client with these `abilities` lacks.
pub(crate) fn lacking(questions: &json::Object, abilities: &[&str]) -> Vec<&'static str> {
    let is_needed = |method: &str| questions.values().any(|question| question["method"] == method);
    ABILITIES
        .iter()
        .filter(|[right, _, method]| is_needed(method) && !abilities.contains(right))
        .map(|[_, capability, _]| *capability)
        .collect()
}

/// What a stateless client is told of the capabilities that it lacks.
pub(crate) fn missing_abilities(capabilities: &[&str]) -> ErrorData {
    let needed: Value = capabilities.iter().map(|capability| (*capability, json!({}))).collect();
    ErrorData::missing_required_client_capability(same(needed).unwrap_or_default())
}

pub(crate) fn malformed_question() -> ToolError {
    ToolError::failed(
        "the tool's question is not as MCP defines it; a form has only flat fields. This is a \
         fault in its plugin.",
    )
}

/// Sends a question to a client of the 2025 lifecycle, and waits for its answer.
pub(crate) async fn ask(
    question: InputRequest,
    context: &RequestContext<RoleServer>,
) -> Result<Value, ToolError> {
    let request = match question {
        InputRequest::CreateMessage(request) => ServerRequest::CreateMessageRequest(request),
        InputRequest::Elicitation(request) => ServerRequest::ElicitRequest(request),
        InputRequest::ListRoots(request) => ServerRequest::ListRootsRequest(request),
        _ => {
            return Err(ToolError::failed(
                "the tool's question is of a kind that this client can't be asked.",
            ));
        }
    };
    match context
        .ct
        .run_until_cancelled(tokio::time::timeout(PATIENCE, context.peer.send_request(request)))
        .await
    {
        Some(Ok(Ok(answer))) => Ok(serde_json::to_value(answer).unwrap_or_default()),
        Some(Ok(Err(error))) => Err(ToolError::failed(format!(
            "the client didn't answer the tool's question ({}).",
            haft_types::text::clip(&error.to_string(), 300)
        ))),
        Some(Err(_)) => Err(ToolError::new(
            Code::Timeout,
            "the tool's question wasn't answered within an hour. Call again.",
        )),
        None => Err(ToolError::new(
            Code::Cancelled,
            "the call was cancelled while its question was open.",
        )),
    }
}
