//! Checks what a plugin returned. Each error completes a sentence that starts with the result.

use haft_types::json;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Content, Output, Speaker, Verb, output::Resource, schema::Schema};

const MAX_BLOCKS: usize = 256;
const MAX_LABEL_BYTES: usize = 8192;

/// MCP's limit.
const MAX_COMPLETIONS: usize = 100;

fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("is not valid: {error}"))
}

pub(super) fn parse(verb: Verb, json: &str, schema: Option<&Schema>) -> Result<Output, String> {
    #[derive(Deserialize)]
    struct Contents {
        contents: Vec<Resource>,
    }
    #[derive(Deserialize)]
    struct Messages {
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    struct Message {
        role: Speaker,
        content: Content,
    }

    json::check_shape(json.as_bytes()).map_err(|error| error.to_string())?;
    let output = match verb {
        Verb::Call => of_tool(json, schema)?,
        Verb::Read => {
            let content = read::<Contents>(json)?
                .contents
                .into_iter()
                .map(|resource| Content::Resource { resource });
            Output { content: content.collect(), ..Output::default() }
        }
        Verb::Prompt => {
            let (speakers, content) = read::<Messages>(json)?
                .messages
                .into_iter()
                .map(|message| (message.role, message.content))
                .unzip();
            Output { content, speakers, ..Output::default() }
        }
        Verb::CompletePrompt | Verb::CompleteTemplate => {
            let values = read::<Vec<String>>(json)?;
            let shown = &values[..values.len().min(MAX_COMPLETIONS)];
            let completion = serde_json::json!({ "values": shown, "total": values.len(), "hasMore": values.len() > shown.len() });
            Output { structured: Some(completion), ..Output::default() }
        }
    };
    if verb == Verb::Read && output.content.is_empty() {
        return Err("has no contents".into());
    }
    if output.content.len() > MAX_BLOCKS + usize::from(output.mirrored) {
        return Err(format!("has more than {MAX_BLOCKS} content blocks"));
    }
    if output
        .content
        .iter()
        .flat_map(Content::labels)
        .flatten()
        .any(|label| label.len() > MAX_LABEL_BYTES)
    {
        return Err("has a name, address or media type of more than 8KiB".into());
    }
    if !output.content.iter().filter_map(Content::base64).all(is_base64) {
        return Err("has data that is not base64".into());
    }
    Ok(output)
}

fn of_tool(json: &str, schema: Option<&Schema>) -> Result<Output, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Returned<'a> {
        content: Option<Vec<Content>>,
        #[serde(borrow)]
        structured_content: Option<&'a RawValue>,
    }

    let returned: Returned<'_> = read(json)?;
    let raw = returned.structured_content.map(RawValue::get);
    if !json.trim_start().starts_with('{') || (returned.content.is_none() && raw.is_none()) {
        return Err("has neither `content` nor `structuredContent`".into());
    }
    let structured = raw.map(read::<json::Object>).transpose()?.map(Value::Object);
    if let Some(schema) = schema {
        let structured = structured
            .as_ref()
            .ok_or("lacks the `structuredContent` that its output schema promises")?;
        schema
            .check(structured, json.len())
            .map_err(|why| format!("does not match its output schema: {why}"))?;
    }
    let mut content = returned.content.unwrap_or_default();
    let mirror = raw.filter(|_| content.iter().all(|block| block.text().is_none()));
    if let Some(text) = mirror {
        content.insert(0, Content::Text { text: text.into() });
    }
    Ok(Output { content, structured, mirrored: mirror.is_some(), ..Output::default() })
}

/// Beside an image, audio or a binary resource, has the structured result sent only as text. Some
/// clients show a model nothing but `structuredContent` when there is any.
pub(super) fn make_way_for_media(output: &mut Output) {
    let Some(structured) = &output.structured else { return };
    output.only_as_text = output.content.iter().any(|block| block.base64().is_some());
    let is_copy = |text: &str| read::<Value>(text).is_ok_and(|value| value == *structured);
    if output.only_as_text
        && !output.mirrored
        && !output.content.iter().filter_map(Content::text).any(is_copy)
    {
        output.content.push(Content::Text { text: structured.to_string() });
    }
}

fn is_base64(data: &str) -> bool {
    let digits = data.trim_end_matches('=');
    data.len().is_multiple_of(4)
        && data.len() - digits.len() <= 2
        && digits.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'+' || c == b'/')
}
