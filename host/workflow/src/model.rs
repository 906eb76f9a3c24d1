//! The JSON that a model step passes to the `model` plugin, and takes from it.
//!
//! The plugin words the prompt and reads the model's reply.

use haft_types::{ToolError, text};
use serde_json::{Value, json};

use crate::Record;

/// The arguments of `model.ask`. `parts` has the step's `model`, `prompt`, `data` and `schema`, filled in.
pub(crate) fn arguments(parts: &Value, evidence: &[&Record]) -> Result<Value, String> {
    if evidence.is_empty() {
        return Err("all of its evidence was skipped, so there is nothing to cite".into());
    }
    let mut input = json!({ "evidence": evidence.iter().copied().map(shown).collect::<Value>() });
    if !parts["data"].is_null() {
        input["data"] = parts["data"].clone();
    }
    let fields = match &parts["schema"] {
        Value::Null => Default::default(),
        Value::Object(fields)
            if !fields.contains_key("claims") && fields.values().all(Value::is_object) =>
        {
            fields.clone()
        }
        _ => {
            return Err("`schema` has a JSON Schema for each field of the reply other than \
                        `claims`"
                .into());
        }
    };
    Ok(json!({
        "tier": parts["model"],
        "instructions": parts["prompt"].as_str().unwrap_or_default().trim(),
        "input": input.to_string(),
        "schema": {
            "type": "object",
            "properties": fields,
            "required": fields.keys().collect::<Vec<_>>(),
            "additionalProperties": false,
        },
        "claims": true,
        "keep_invalid": true,
    }))
}

/// What a model is shown of one step.
fn shown(record: &Record) -> Value {
    let mut shown = json!({ "step": record.step, "summary": record.summary });
    if record.is_summary_cut() {
        shown["cut"] = true.into();
    }
    if !record.flags.is_empty() {
        shown["doubts"] = record.flags.iter().map(|flag| flag.note.clone()).collect();
    }
    shown
}

/// A stored step's arguments, in the form that [`arguments`] gives, so that a replay can compare them.
///
/// Those with no `claims` were stored with the plugin's additions in them: the rules as the last
/// paragraph of `instructions`, words for `cut`, and `claims` in `schema`.
pub(crate) fn comparable(stored: &Value) -> Value {
    let without_additions = || {
        let mut arguments = stored.clone();
        arguments["instructions"] = stored["instructions"].as_str()?.rsplit_once("\n\n")?.0.into();
        let mut input: Value = serde_json::from_str(stored["input"].as_str()?).ok()?;
        let evidence = input.get_mut("evidence")?.as_array_mut()?;
        for cut in evidence.iter_mut().filter_map(|shown| shown.get_mut("cut")) {
            *cut = true.into();
        }
        arguments["input"] = input.to_string().into();
        arguments.pointer_mut("/schema/properties")?.as_object_mut()?.shift_remove("claims")?;
        arguments.pointer_mut("/schema/required")?.as_array_mut()?.retain(|name| name != "claims");
        arguments["claims"] = true.into();
        Some(arguments)
    };
    without_additions().unwrap_or_else(|| stored.clone())
}

/// The step's output, from what the plugin returned.
///
/// The plugin checks citations too. They are checked here as a plugin isn't trusted, and as a
/// replay may give a stored reply to a step whose evidence has been edited.
pub(crate) fn reply(exchange: &Value, evidence: &[&Record]) -> Result<Value, ToolError> {
    let reply = &exchange["reply"];
    let Some(claims) = reply["claims"].as_array().filter(|claims| !claims.is_empty()) else {
        return Err(ToolError::failed(
            exchange["problem"].as_str().unwrap_or("the model made no claim."),
        ));
    };
    for claim in claims {
        let cites = claim["cites"]
            .as_array()
            .filter(|cites| !cites.is_empty() && claim["text"].is_string());
        let cites =
            cites.ok_or_else(|| ToolError::failed("one of the model's claims cites no step."))?;
        if let Some(cited) =
            cites.iter().find(|cited| evidence.iter().all(|record| **cited != record.step))
        {
            return Err(ToolError::failed(format!(
                "the model cited {}, which is not among its evidence.",
                text::clip(&cited.to_string(), 80)
            )));
        }
    }
    Ok(reply.clone())
}

/// The step's summary: the text of its claims.
pub(crate) fn summary(reply: &Value) -> String {
    let claims =
        reply["claims"].as_array().into_iter().flatten().filter_map(|claim| claim["text"].as_str());
    claims.collect::<Vec<_>>().join(" ")
}
