//! The mail that a draft answers, for its approver to read. `haft approve` shows it too.

use std::{sync::Arc, time::Duration};

use haft_dispatch::{Dispatcher, Request};
use haft_store::Approval;
use haft_types::{Caller, json::Object};
use serde_json::Value;

use crate::visit::each;

/// One message of a thread. A stranger wrote its text, and the names in its notes.
pub struct ReadMessage {
    pub id: String,
    /// With its signature.
    pub text: String,
    /// A sentence for each thing that the text doesn't show.
    pub notes: Vec<String>,
}

impl ReadMessage {
    fn new(message: &Value) -> Self {
        let field = |key: &str| message[key].as_str().filter(|text| !text.is_empty());
        let joined =
            |texts: Vec<Option<&str>>| texts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let reply_to = joined(each(&message["reply_to"]).map(Value::as_str).collect());
        let files =
            joined(each(&message["attachments"]).map(|file| file["name"].as_str()).collect());
        let notes = [
            field("from_name").map(|name| format!("Display name: {name}")),
            (!reply_to.is_empty()).then(|| format!("Reply-To: {reply_to}")),
            (!files.is_empty()).then(|| format!("Attached, and not shown here: {files}")),
            field("note").map(String::from),
        ];
        let texts: Vec<_> = ["text", "signature"].into_iter().filter_map(field).collect();
        Self {
            id: field("id").unwrap_or_default().into(),
            text: texts.join("\n\n"),
            notes: notes.into_iter().flatten().collect(),
        }
    }
}

/// As much of a draft's thread as can be read within `patience`.
///
/// The host reads no bodies, so this calls the plugin's `get_thread`, as `person` and with the role of the draft's author.
pub async fn read_thread(
    dispatcher: Arc<Dispatcher>,
    person: &Caller,
    approval: &Approval,
    patience: Duration,
) -> Vec<ReadMessage> {
    let draft: Value = serde_json::from_str(&approval.detail).unwrap_or_default();
    let plugin = approval.binding.tool.split('.').next().unwrap_or_default();
    let tool = format!("{plugin}.get_thread");
    let only_reads = dispatcher.registry().get(&tool).is_some_and(|tool| !tool.effects.writes);
    if draft["replies_to"].is_null() || !only_reads {
        return Vec::new();
    }
    let reader = Arc::new(Caller { role: approval.binding.caller.role.clone(), ..person.clone() });
    let mut arguments = Object::new();
    arguments.insert("id".into(), draft["replies_to"].clone());
    // In a task, as a call that is dropped would lose its record.
    let (sender, mut pages) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let request =
                Request { whole: true, ..Request::new(&reader, &tool, arguments.clone()) };
            let output = dispatcher.call(request).await.result.ok();
            let Some(mut page) = output.and_then(|output| output.structured) else { return };
            if sender.send(page["messages"].take()).is_err() || !page["cursor"].is_string() {
                return;
            }
            arguments.insert("cursor".into(), page["cursor"].take());
        }
    });
    let mut messages = Vec::new();
    let reading = async {
        while let Some(page) = pages.recv().await {
            messages.extend(each(&page).map(ReadMessage::new));
        }
    };
    let _ = tokio::time::timeout(patience, reading).await;
    messages
}
