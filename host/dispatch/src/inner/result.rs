//! An inner call's result, as a program wants it.

use haft_types::text;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{Content, Output};

const REMARK_CHARS: usize = 200;

/// The structured result, or else the text, or else all the blocks.
pub(super) fn to_json(mut output: Output) -> String {
    if output.mirrored
        && let Some(Content::Text { text }) = output.content.first_mut()
    {
        return std::mem::take(text);
    }
    if let Some(structured) = output.structured {
        return structured.to_string();
    }
    let texts: Option<Vec<_>> = output.content.iter().map(Content::text).collect();
    match texts {
        Some(texts) => Value::from(texts.join("\n")).to_string(),
        None => json!(output.content).to_string(),
    }
}

/// The start of any text that comes with a structured result and isn't a copy of it. It may be a warning.
pub(super) fn remark(output: &Output) -> Option<String> {
    let fields = output.structured.as_ref().filter(|_| !output.mirrored)?.as_object()?;
    let is_copy = |said: &str| {
        fields.values().any(|field| field == said)
            || serde_json::from_str::<IgnoredAny>(said).is_ok()
    };
    let said = output.content.iter().filter_map(Content::text).find(|said| !is_copy(said))?;
    Some(format!("It also said: {}", text::clip(said, REMARK_CHARS)))
}
