//! Haft's tools and results in MCP's terms.

use std::sync::Arc;

use haft_dispatch::{Content, Response, Tool};
use rmcp::model::{self, CallToolResult, ContentBlock, MetaObject, ToolAnnotations};

pub fn tool(tool: &Tool) -> model::Tool {
    let hints = ToolAnnotations::new()
        .read_only(!tool.effects.writes)
        .open_world(tool.effects.reaches_outside);
    let mut listed =
        model::Tool::new(tool.name.clone(), tool.description.clone(), tool.input_schema())
            .with_annotations(hints);
    listed.title = tool.title.clone();
    listed.output_schema = tool.output_schema().map(Arc::new);
    listed
}

pub fn result(response: Response) -> CallToolResult {
    let result = match response.result {
        Ok(output) => {
            let mut result =
                CallToolResult::success(output.content.into_iter().map(block).collect());
            result.structured_content = output.structured;
            result
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
    };
    result.with_meta(Some(MetaObject(
        [("haft/trace".to_owned(), response.trace.into())].into_iter().collect(),
    )))
}

fn block(content: Content) -> ContentBlock {
    match content {
        Content::Text { text } => ContentBlock::text(text),
        Content::Image { data, mime_type } => ContentBlock::image(data, mime_type),
        Content::Audio { data, mime_type } => ContentBlock::audio(data, mime_type),
        other => {
            serde_json::to_value(other).and_then(serde_json::from_value).unwrap_or_else(|error| {
                ContentBlock::text(format!("[A resource was left out: {error}]"))
            })
        }
    }
}
