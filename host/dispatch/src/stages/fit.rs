//! The result budget's backstop: cuts a large result, and keeps the whole for `haft_read_result`.

use haft_sandbox::FlowGuard;
use haft_types::{Marks, ToolError, text};
use serde_json::{Value, json};

use super::{
    Call,
    shrink::{json_chars, shrink},
};
use crate::{Content, Output, Verb, read_result};

/// The key that marks cut `structuredContent`.
pub(crate) const CUT: &str = "haft_cut";

/// Room for the note on a cut.
const NOTE_CHARS: usize = 260;

pub(crate) async fn fit(call: &Call<'_>, mut output: Output) -> Result<Output, ToolError> {
    // A resource or a prompt is the application's to use whole. Only `limits.output` bounds it.
    if call.request.verb != Verb::Call || call.request.whole {
        return Ok(output);
    }
    let budget = call.tool.limits.result as usize;
    let texts = || output.content.iter().filter_map(Content::text);
    let text_fits = texts().map(str::len).sum::<usize>() <= budget
        || texts().map(|text| text.chars().count()).sum::<usize>() <= budget;
    if text_fits
        && (output.mirrored
            || output.structured.as_ref().is_none_or(|structured| json_chars(structured) <= budget))
    {
        return Ok(output);
    }
    let kept_id = async |whole: &str| {
        let kept = Box::pin(keep(call, whole)).await;
        kept.inspect_err(|error| tracing::warn!("can't keep a cut result: {error}")).ok()
    };

    let whole_text = texts().collect::<Vec<_>>().join("\n");
    if let Some(structured) = output.structured.take() {
        let whole = if output.mirrored { whole_text.clone() } else { structured.to_string() };
        let total = whole.chars().count();
        output.structured = Some(if total <= budget {
            structured
        } else {
            let mut cut = super::sized(whole.len(), None, move || {
                Ok(shrink(&structured, budget - NOTE_CHARS))
            })
            .await?
            .unwrap_or_else(|| json!({}));
            let id = kept_id(&whole).await;
            cut[CUT] = json!({ "note": advice(id.as_deref(), 0), "id": id.unwrap_or_default(), "total_chars": total });
            cut
        });
    }
    if !text_fits {
        let text = match &output.structured {
            Some(cut) if output.mirrored => Value::to_string(cut),
            _ => {
                let shown = budget - NOTE_CHARS;
                let total = whole_text.chars().count();
                let advice = advice(kept_id(&whole_text).await.as_deref(), shown);
                format!(
                    "{}\n\n[Cut at {shown} of {total} characters. {advice}]",
                    text::prefix(&whole_text, shown)
                )
            }
        };
        output.content.retain(|block| block.text().is_none());
        output.content.insert(0, Content::Text { text });
    }
    Ok(output)
}

/// A result can repeat its arguments, so it is kept with its caller's marks as well as its own.
pub(crate) async fn keep(call: &Call<'_>, whole: &str) -> Result<String, ToolError> {
    let marks = match &call.guard {
        Some(guard) => guard.marks().await?,
        None => {
            let mut marks: Marks = call.host.marks_of(call.request.caller).await?;
            marks.add_all(&call.record.trail.marks());
            marks
        }
    };
    let store = &call.host.store;
    let kept = store.keep(call.request.caller, whole, &marks, store.retention.results);
    Ok(haft_store::bounded(kept).await?)
}

fn advice(id: Option<&str>, offset: usize) -> String {
    match id {
        Some(id) => format!(
            "The call succeeded, but its result was cut. Read on with {}(id: {id}, offset: \
             {offset}).",
            read_result::NAME
        ),
        None => "The call succeeded, but its result was cut, and the rest could not be kept. Ask \
                 for less at once."
            .into(),
    }
}
