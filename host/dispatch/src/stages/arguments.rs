//! Checks arguments against the tool's own schema.

use haft_types::ToolError;
use serde_json::Value;

use crate::Tool;

/// Returns them as the JSON that the tool will get.
pub(crate) async fn check(tool: &Tool, arguments: Value) -> Result<String, ToolError> {
    let (schema, json) = (tool.input.clone(), arguments.to_string());
    super::sized(json.len(), move || {
        schema.compile().map_err(|why| {
            ToolError::failed(format!(
                "the tool's input schema {why}. This is a fault in its plugin: use another tool."
            ))
        })?;
        schema.check(&arguments, json.len()).map_err(|why| {
            ToolError::invalid(format!("{why} Correct the arguments and call again."))
        })?;
        Ok(json)
    })
    .await
}
