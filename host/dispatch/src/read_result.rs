//! `haft_read_result`, the host's only tool of its own.

use std::sync::Arc;

use haft_sandbox::{Effects, Trail};
use haft_store::Store;
use haft_types::{Caller, Limits, ToolError, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Output, Tool,
    schema::Schema,
    stages::{breaker::Breaker, queue::Queue, shrink},
    tool::Body,
};

pub(crate) const NAME: &str = "haft_read_result";
pub(crate) const ID: &str = "haft.read_result";

/// Room for the fields around a page's text.
const ENVELOPE: usize = 220;

pub(crate) fn tool(limits: Limits) -> Tool {
    let schema = |schema| Arc::new(Schema::new(&schema).expect("the host's own schema is valid"));
    Tool {
        name: NAME.into(),
        id: ID.into(),
        kind: crate::Kind::Tool,
        title: None,
        description: "Read a result that was cut to fit, a page at a time, by the `id` that it \
                      gave. Prefer its `cursor` or a narrower call. The last page has no \
                      `next_offset`."
            .into(),
        always_structured: true,
        effects: Effects::default(),
        limits,
        withheld: None,
        unlockable: false,
        task: Default::default(),
        other_tools: Default::default(),
        approval: None,
        is_rehearsed: false,
        sensitivity: Default::default(),
        cache: None,
        serialize: Default::default(),
        uses: Vec::new(),
        clears: Vec::new(),
        queue: Queue::new(&limits),
        breaker: Breaker::new(&limits),
        input: schema(json!({
            "type": "object",
            "properties": {
                "id": { "type": "string", "maxLength": 64, "pattern": "^[0-9a-zA-Z_-]*$" },
                "offset": { "type": "integer", "minimum": 0, "description": "Characters to skip." },
            },
            "required": ["id"],
            "additionalProperties": false,
        })),
        output: Some(schema(json!({
            "type": "object",
            "properties": {
                "summary": { "type": "string" },
                "text": { "type": "string" },
                "next_offset": { "type": "integer" },
                "total_chars": { "type": "integer" },
            },
        }))),
        body: Body::ReadResult,
    }
}

#[derive(Deserialize)]
struct Arguments {
    id: String,
    /// JSON Schema takes `5.0` for an integer.
    #[serde(default)]
    offset: f64,
}

pub(crate) async fn call(
    store: &Store,
    caller: &Caller,
    arguments: &str,
    budget: usize,
    trail: &Trail,
) -> Result<Output, ToolError> {
    let Arguments { id, offset } =
        serde_json::from_str(arguments).map_err(|error| ToolError::invalid(format!("{error}.")))?;
    let offset = offset as u64;
    let page = store
        .read_kept(caller, &id, offset, budget)
        .await
        .map_err(|error| {
            ToolError::unavailable(format!("the kept result can't be read ({error}). Try again."))
        })?
        .ok_or_else(|| {
            ToolError::not_found(format!(
                "you have no result `{}`; it may have expired. Make the original call again.",
                text::clip(&id, 64)
            ))
        })?;
    trail.carry(&page.marks);
    let total = page.total_chars;
    if offset > total {
        return Err(ToolError::invalid(format!(
            "`offset` is {offset}, but the result has {total} characters. Use a smaller one."
        )));
    }
    let text = shrink::escaped_prefix(&page.text, budget - ENVELOPE);
    let end = offset + text.chars().count() as u64;
    let mut result = json!({ "summary": format!("Characters {offset} to {end} of {total}."), "text": text, "total_chars": total });
    if end < total {
        result["next_offset"] = Value::from(end);
    }
    Ok(Output::mirror(result))
}
