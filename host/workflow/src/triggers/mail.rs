//! New mail, found through the mail plugin's own tools with the trigger's role.

use std::sync::Arc;

use haft_dispatch::{MarksOf, Request};
use haft_types::{Code, Marks, ToolError, time::instant};
use serde_json::{Value, json};

use super::{Tick, again};

/// For each look. The rest wait for the next.
const MAX_STARTED: usize = 200;

pub(super) async fn look(tick: &Tick<'_>) -> Result<(), ToolError> {
    let caller = Arc::new(tick.entry.caller(&tick.row.workflow));
    let call = async |tool: &str, mut arguments: Value| {
        let tool = tick.entry.plan.definition.tool_id(tool);
        let mut arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        // Each run gets the marks of its own message, and none of the others'.
        let request = Request {
            whole: true,
            marks_of: MarksOf::Nobody,
            ..Request::new(&caller, &tool, arguments)
        };
        let response = tick.engine.dispatcher.call(request).await;
        response.result.map(|output| (output.structured.unwrap_or_default(), response.marks))
    };

    // The latest arrival comes first, and they are handled oldest first. So all after a known one are known.
    let since = instant(tick.horizon() / 1000 * 1000);
    let mut question = json!({ "account": tick.trigger.account, "folder": tick.trigger.folder, "since": since, "limit": 5 });
    let mut fresh = Vec::new();
    'pages: loop {
        let (page, _) = call("mail.list_messages", question.clone()).await?;
        for entry in page["messages"].as_array().into_iter().flatten() {
            if tick.is_handled(&entry["id"]).await? {
                break 'pages;
            }
            fresh.push(entry.clone());
        }
        if page["cursor"].is_null() || page["cursor"] == question["cursor"] {
            break;
        }
        question["cursor"] = page["cursor"].clone();
        question["limit"] = 200.into();
    }
    if !fresh.is_empty() {
        tick.check().await?;
    }
    for mut entry in fresh.into_iter().rev().take(MAX_STARTED) {
        let id = entry["id"].clone();
        let (message, marks) = match call("mail.get_message", json!({ "id": id })).await {
            Ok(read) => read,
            Err(error) if error.code == Code::NotFound => continue,
            Err(error)
                if matches!(
                    error.code,
                    Code::Unavailable
                        | Code::Denied
                        | Code::Conflict
                        | Code::Cancelled
                        | Code::ApprovalRequired
                ) =>
            {
                return Err(error);
            }
            // One that can't be read mustn't hold up those behind it.
            Err(error) => {
                entry["unreadable"] = error.to_string().into();
                (entry, Marks::unknown("a message that couldn't be read"))
            }
        };
        // A server that rebuilds a folder gives each message a new id.
        let content =
            json!(["message_id", "date", "from", "subject", "text"].map(|key| &message[key]));
        tick.handle(&[id, content], message, marks).await?;
    }

    for retry in again::due(tick, MAX_STARTED).await? {
        tick.check().await?;
        // It is read afresh, and one that has been moved since is in a person's hands.
        match call("mail.get_message", json!({ "id": retry.message })).await {
            Ok((message, marks)) => retry.start(tick, message, marks).await?,
            Err(error) if matches!(error.code, Code::Unavailable | Code::Cancelled) => {
                return Err(error);
            }
            Err(_) => retry.forget(tick).await?,
        }
    }
    Ok(())
}
