//! Fetches the text of what led up to an approval, through the plugin that queued it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft_sandbox::review::{Excerpt, Review};
use haft_store::Approval;
use haft_types::{Caller, json, lock};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Dispatcher, MarksOf, Request};

/// Fetches as much of the text of a review's context as comes within `patience`.
///
/// The calls have `person`'s name, and the role and scope of whoever asked for the approval. So they
/// show what the agent could see.
pub async fn read_context(
    dispatcher: Arc<Dispatcher>,
    person: &Caller,
    approval: &Approval,
    review: &Review,
    patience: Duration,
) -> Vec<Excerpt> {
    let Some(reader) = review.context.as_ref().and_then(|context| context.reader.clone()) else {
        return Vec::new();
    };
    let Caller { role, scope, .. } = approval.binding.caller.clone();
    let pages = Pages {
        dispatcher,
        caller: Arc::new(Caller { role, scope, ..person.clone() }),
        plugin: approval.binding.tool.split('.').next().unwrap_or_default().into(),
        time_up: CancellationToken::new(),
    };
    let _ending = pages.time_up.clone().drop_guard();
    let excerpts = Arc::new(Mutex::new(Vec::new()));
    let found = excerpts.clone();
    // In a task, as a call that is dropped would lose its record.
    let reading = tokio::spawn(async move {
        let parse = reader.parse;
        pages.read(reader.tool, reader.arguments, |page| lock(&found).extend(parse(page))).await;
        let ids: Vec<_> = lock(&found)
            .iter()
            .map(|it: &Excerpt| it.is_cut.then(|| it.entry.id.clone()))
            .collect();
        // The latest matter most.
        for (at, id) in ids.into_iter().enumerate().rev() {
            let Some(id) = id else { continue };
            let mut text = String::new();
            let mut quoted = String::new();
            let arguments = json::Object::from_iter([("id".into(), id.into())]);
            let add = |page: &Value| {
                let [more_text, more_quoted] = (reader.parse_whole)(page);
                text += &more_text;
                quoted += &more_quoted;
            };
            if pages.read(reader.whole_tool, arguments, add).await
                && let Some(excerpt) = lock(&found).get_mut(at)
            {
                excerpt.text = text;
                excerpt.quoted = quoted;
                excerpt.is_cut = false;
            }
        }
    });
    let _ = tokio::time::timeout(patience, reading).await;
    let mut excerpts = std::mem::take(&mut *lock(&excerpts));
    for excerpt in excerpts.iter_mut().filter(|excerpt| excerpt.is_cut) {
        excerpt.notes.push("Only a part of it could be read. The agent may have seen more.".into());
    }
    excerpts
}

struct Pages {
    dispatcher: Arc<Dispatcher>,
    caller: Arc<Caller>,
    plugin: String,
    /// No call begins after this.
    time_up: CancellationToken,
}

impl Pages {
    /// Shows `each` every page of a tool that only reads. Returns whether it reached the last.
    async fn read(
        &self,
        tool: &str,
        mut arguments: json::Object,
        mut each: impl FnMut(&Value),
    ) -> bool {
        let tool = format!("{}.{tool}", self.plugin);
        if self.dispatcher.registry().get(&tool).is_none_or(|tool| tool.effects.writes) {
            return false;
        }
        while !self.time_up.is_cancelled() {
            let request = Request {
                whole: true,
                marks_of: MarksOf::Nobody,
                ..Request::new(&self.caller, &tool, arguments.clone())
            };
            let output = self.dispatcher.call(request).await.result.ok();
            let Some(page) = output.and_then(|output| output.structured) else { break };
            each(&page);
            if !page["cursor"].is_string() {
                return true;
            }
            arguments.insert("cursor".into(), page["cursor"].clone());
        }
        false
    }
}
