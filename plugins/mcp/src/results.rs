//! From a server's result to a tool's.

use serde_json::{Value, json};

use crate::{
    Result,
    call::{Answer, server_error},
};

const BLOCKS: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];

/// What the host takes, less one for the notes.
const MAX_BLOCKS: usize = 255;

fn text(text: String) -> Value {
    json!({ "type": "text", "text": text })
}

fn texts(blocks: &[Value]) -> String {
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

pub fn of_tool(Answer { mut result, notes }: Answer) -> Result<String> {
    let is_error = result["isError"] == true;
    let mut take = |key| result.get_mut(key).map(Value::take).unwrap_or_default();
    let structured = take("structuredContent");
    let mut content = match take("content") {
        Value::Array(blocks) => blocks,
        Value::Null => Vec::new(),
        other => vec![other],
    };
    for block in &mut content {
        if !BLOCKS.iter().any(|kind| block["type"] == *kind) {
            *block = text(block.to_string());
        }
    }
    // The host writes out an object, but only where there is no text, and takes no other value.
    let is_written_by_host = structured.is_object() && notes.is_empty() && !is_error;
    if !structured.is_null() && !is_written_by_host && texts(&content).is_empty() {
        content.push(text(structured.to_string()));
    }
    if is_error {
        return Err(server_error("failed", &texts(&content), &notes));
    }
    // A server may send a block for each row.
    if content.len() > MAX_BLOCKS {
        let joined = text(texts(&content));
        content.retain(|block| block["type"] != "text");
        content.insert(0, joined);
    }
    if !notes.is_empty() {
        for note in &notes {
            haft_sdk::context::caveat(note);
        }
        content.push(text(format!("Haft: {}", notes.join(" "))));
    }
    let structured = Some(structured).filter(Value::is_object);
    Ok(json!({ "content": content, "structuredContent": structured }).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(result: Value) -> Value {
        let converted = of_tool(Answer { result, notes: Vec::new() }).unwrap();
        serde_json::from_str::<Value>(&converted).unwrap()["content"].take()
    }

    #[test]
    fn nothing_of_a_result_is_lost_where_the_host_would_refuse_its_form() {
        let rows: Vec<_> = (0..300).map(|row| text(row.to_string())).collect();
        let joined = content(json!({ "content": rows }));
        assert_eq!(joined[0]["text"].as_str().unwrap().lines().count(), 300);
        assert_eq!(content(json!({ "structuredContent": [1, 2] })), json!([text("[1,2]".into())]));
        let unknown = content(json!({ "content": [{ "type": "video" }] }));
        assert_eq!(unknown, json!([text(r#"{"type":"video"}"#.into())]));
    }
}
