//! Runs the tool in a fresh sandbox, and checks what comes out.

use std::sync::Arc;

use haft_sandbox::{Entry, Invocation, Usage};
use haft_store::Store;
use haft_types::{Restrictions, ToolError, json, text::clip};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Content, Output, Request, Tool, read_result, schema::Schema, tool::Body};

const MAX_BLOCKS: usize = 256;
const MAX_LABEL_BYTES: usize = 8192;

pub(crate) async fn run(
    store: &Store,
    tool: &Tool,
    request: Request<'_>,
    restrictions: Option<Arc<Restrictions>>,
    arguments: String,
    usage: &mut Usage,
) -> Result<Output, ToolError> {
    let call = match &tool.body {
        Body::Plugin(call) => call,
        Body::ReadResult => {
            return read_result::call(
                store,
                request.caller,
                &arguments,
                tool.limits.result as usize,
            )
            .await;
        }
    };
    let invocation = Invocation {
        limits: tool.limits,
        caller: request.caller.clone(),
        restrictions,
        access: call.access.clone(),
        settings: call.settings.clone(),
        progress: request.progress,
        cancel: request.cancel,
    };
    let run =
        call.program.run(Entry::Call { tool: call.name.clone(), arguments }, invocation).await;
    *usage = run.usage;
    let (json, schema, writes) = (run.result?, tool.output.clone(), tool.effects.writes);
    super::sized(json.len(), move || {
        parse(&json, schema.as_deref()).map_err(|why| {
            let next = if writes {
                "check whether it changed anything before you try again"
            } else {
                "try other arguments or another tool"
            };
            ToolError::failed(format!(
                "the tool's result {}. This is a fault in its plugin: {next}.",
                clip(why.trim_end_matches('.'), 600)
            ))
        })
    })
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Returned<'a> {
    content: Option<Vec<Content>>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
}

fn parse(json: &str, schema: Option<&Schema>) -> Result<Output, String> {
    json::check_shape(json.as_bytes()).map_err(|error| error.to_string())?;
    let invalid = |error| format!("is not valid: {error}");
    let returned: Returned<'_> = serde_json::from_str(json).map_err(invalid)?;
    let raw = returned.structured_content.map(RawValue::get);
    if !json.trim_start().starts_with('{') || (returned.content.is_none() && raw.is_none()) {
        return Err("has neither `content` nor `structuredContent`".into());
    }
    let structured = raw
        .map(serde_json::from_str::<json::Object>)
        .transpose()
        .map_err(invalid)?
        .map(Value::Object);
    if let Some(schema) = schema {
        let structured = structured
            .as_ref()
            .ok_or("lacks the `structuredContent` that its output schema promises")?;
        schema
            .check(structured, json.len())
            .map_err(|why| format!("does not match its output schema: {why}"))?;
    }

    let mut content = returned.content.unwrap_or_default();
    if content.len() > MAX_BLOCKS {
        return Err(format!("has more than {MAX_BLOCKS} content blocks"));
    }
    if content.iter().any(|block| {
        block.labels().into_iter().flatten().any(|label| label.len() > MAX_LABEL_BYTES)
    }) {
        return Err("has a name, address or media type of more than 8KiB".into());
    }
    if !content.iter().filter_map(Content::base64).all(is_base64) {
        return Err("has data that is not base64".into());
    }
    let mirror = raw.filter(|_| content.iter().all(|block| block.text().is_none()));
    if let Some(text) = mirror {
        content.insert(0, Content::Text { text: text.into() });
    }
    Ok(Output { content, structured, mirrored: mirror.is_some() })
}

fn is_base64(data: &str) -> bool {
    let digits = data.trim_end_matches('=');
    data.len().is_multiple_of(4)
        && data.len() - digits.len() <= 2
        && digits.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'+' || c == b'/')
}
