//! Haft's tools and results in MCP's terms.

use std::sync::Arc;

use haft_dispatch::{Content, Kind, Output, Response, Tool, Writes};
use haft_types::{Code, ToolError};
use rmcp::{
    ErrorData,
    model::{
        self, CallToolResult, CompleteResult, ContentBlock, ErrorCode, GetPromptResult, MetaObject,
        ReadResourceResult, ToolAnnotations,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Between two types with one JSON form.
pub(crate) fn same<T: DeserializeOwned>(value: impl Serialize) -> Option<T> {
    serde_json::to_value(value).and_then(serde_json::from_value).ok()
}

/// A resource, a template or a prompt, as its list has it.
pub(crate) fn listed(tool: &Tool) -> Value {
    let mut listed =
        json!({ "name": tool.name, "title": tool.title, "description": tool.description });
    if let Kind::Resource { uri, mime_type } = &tool.kind {
        listed[if uri.is_template() { "uriTemplate" } else { "uri" }] = uri.text.clone().into();
        listed["mimeType"] = mime_type.clone().into();
        return listed;
    }
    let schema = Value::Object(tool.input_schema());
    let arguments = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        let required = schema["required"].as_array().is_some_and(|all| all.iter().any(|each| each == name));
        json!({ "name": name, "description": property["description"].as_str(), "required": required })
    });
    listed["arguments"] = arguments.collect();
    listed
}

/// Only a tool's result can carry a failure. For the rest it is a protocol error.
fn answer<T: DeserializeOwned>(
    response: Response,
    uri: Option<&str>,
    write: fn(Output) -> Value,
) -> Result<T, ErrorData> {
    let mut meta = Value::Object(meta(&response).0);
    match response.result {
        Ok(output) => {
            let mut result = write(output);
            result["_meta"] = meta;
            serde_json::from_value(result).map_err(|error| {
                ErrorData::internal_error(format!("The result is not valid: {error}."), None)
            })
        }
        Err(error) => {
            let code = match error.code {
                Code::NotFound if uri.is_some() => ErrorCode::RESOURCE_NOT_FOUND,
                Code::NotFound | Code::InvalidArguments | Code::Denied => ErrorCode::INVALID_PARAMS,
                _ => ErrorCode::INTERNAL_ERROR,
            };
            if let Some(uri) = uri {
                meta["uri"] = uri.into();
            }
            Err(ErrorData::new(code, error.to_string(), Some(meta)))
        }
    }
}

pub(crate) fn resource(response: Response, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    answer(
        response,
        Some(uri),
        |output| json!({ "contents": output.content.iter().map(|block| json!(block)["resource"].take()).collect::<Value>() }),
    )
}

pub(crate) fn prompt(response: Response) -> Result<GetPromptResult, ErrorData> {
    answer(response, None, |output| {
        let messages = output
            .speakers
            .iter()
            .zip(&output.content)
            .map(|(role, content)| json!({ "role": role, "content": content }));
        json!({ "messages": messages.collect::<Value>() })
    })
}

pub(crate) fn completion(response: Response) -> Result<CompleteResult, ErrorData> {
    answer(response, None, |output| json!({ "completion": output.structured }))
}

pub fn tool(tool: &Tool) -> model::Tool {
    let hints = ToolAnnotations::new()
        .read_only(!tool.effects.writes)
        .open_world(tool.effects.reaches_outside);
    let mut listed =
        model::Tool::new(tool.name.clone(), tool.description.clone(), tool.input_schema())
            .with_annotations(hints);
    listed.title = tool.title.clone();
    // A client that was shown a schema rejects any result without `structuredContent`.
    if tool.always_structured {
        listed.output_schema = tool.output_schema().map(Arc::new);
    }
    listed
}

/// What the host itself knows of a call, for a program to read. A plugin can't write to this.
pub(crate) fn meta(response: &Response) -> MetaObject {
    let mut meta = serde_json::Map::with_capacity(1);
    meta.insert("haft/trace".into(), response.trace.clone().into());
    if response.writes != Writes::None {
        meta.insert("haft/writes".into(), json!(response.writes));
    }
    if !response.marks.is_empty() {
        meta.insert("haft/marks".into(), json!(response.marks.kinds()));
    }
    match &response.result {
        Ok(output) if !output.caveats.is_empty() => {
            meta.insert("haft/caveats".into(), json!(output.caveats));
        }
        Err(ToolError { approval: Some(id), .. }) => {
            meta.insert("haft/approval".into(), json!(id));
        }
        _ => {}
    }
    MetaObject(meta)
}

pub fn result(response: Response) -> CallToolResult {
    let meta = meta(&response);
    let result = match response.result {
        Ok(output) => {
            let mut result =
                CallToolResult::success(output.content.into_iter().map(block).collect());
            result.structured_content = output.structured.filter(|_| !output.only_as_text);
            result
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
    };
    result.with_meta(Some(meta))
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
