//! Remembers the links that a result gave, which its caller may then follow unasked.
//!
//! An agent could put private data into a URL, have a tool give that back, and follow it. So a link
//! counts only if the host itself saw it in a source, and no tool can have written it there.

use std::collections::{BTreeMap, HashMap};

use haft_sandbox::{Subject, links};
use haft_store::{StoreError, bounded};
use haft_types::id;
use serde_json::Value;

use super::Guard;
use crate::{Content, Output, Registry};

/// From one result.
const MAX_LINKS: usize = 1000;

/// From one result: each source is looked up in the audit log.
const MAX_SOURCES: usize = 32;

/// How long after a call began its writes may land, as a container's command's do.
const WRITES_LAND_MS: i64 = 3_600_000;

/// In one request. With more, every server counts as mentioned.
const MAX_MENTIONS: usize = 200;
const EVERY_SERVER: &str = "*";

/// Notes them for the caller, also from a run, whose results the caller can read.
pub(super) async fn note_mentions(
    guard: &Guard,
    mut servers: Vec<String>,
) -> Result<(), StoreError> {
    servers.sort_unstable();
    servers.dedup();
    if servers.len() > MAX_MENTIONS {
        servers = vec![EVERY_SERVER.into()];
    }
    let until = id::now_ms() + guard.expires.as_ms();
    bounded(guard.flow.store.keep_mentions(&guard.caller_holder(), &servers, until)).await
}

/// If this fails, following a link only asks.
pub(crate) async fn remember(guard: &Guard, registry: &Registry, output: &Output) {
    let seen = guard.trail.take_links();
    if !seen.is_empty()
        && let Err(error) = Box::pin(keep(guard, registry, output, seen)).await
    {
        tracing::warn!("can't keep a result's links: {error}");
    }
}

async fn keep(
    guard: &Guard,
    registry: &Registry,
    output: &Output,
    mut seen: HashMap<String, links::Sighting>,
) -> Result<(), StoreError> {
    let store = &guard.flow.store;
    let mut is_untouched = BTreeMap::new();
    let mut kept = Vec::new();
    for link in in_output(output) {
        let Some(links::Sighting { subject, changed_at }) = seen.remove(&link) else { continue };
        let source = (subject.clone(), changed_at);
        if !is_untouched.contains_key(&source) && is_untouched.len() < MAX_SOURCES {
            let writers = writers(registry, &subject);
            let intent = store.has_intent(&writers, changed_at - WRITES_LAND_MS, changed_at);
            is_untouched.insert(source.clone(), writers.is_empty() || !bounded(intent).await?);
        }
        if is_untouched.get(&source) == Some(&true) && kept.len() < MAX_LINKS {
            kept.push(link);
        }
    }
    if kept.is_empty() {
        return Ok(());
    }
    let mut servers: Vec<_> = kept.iter().filter_map(|link| links::server_of(link)).collect();
    servers.push(EVERY_SERVER.into());
    let mentioned = bounded(store.mentioned(&guard.caller_holder(), servers)).await?;
    if mentioned.iter().any(|server| server == EVERY_SERVER) {
        return Ok(());
    }
    kept.retain(|link| links::server_of(link).is_some_and(|server| !mentioned.contains(&server)));
    bounded(store.keep_links(&guard.holder, &kept, id::now_ms() + guard.expires.as_ms())).await
}

/// The ids of the tools that can write to `subject`.
fn writers<'a>(registry: &'a Registry, subject: &Subject) -> Vec<&'a str> {
    let mut ids = Vec::new();
    for tool in registry.tools() {
        let mut written = tool.slots().filter(|slot| slot.writes());
        if written.any(|slot| slot.subjects().any(|own| own.overlaps(subject))) {
            ids.push(&*tool.id);
            // What such a tool has queued is written when a person approves it.
            ids.extend(tool.assets().next().map(|_| "haft.approve"));
        }
    }
    ids
}

fn in_output(output: &Output) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(structured) = &output.structured {
        in_json(structured, &mut found);
    }
    for block in &output.content {
        let text = match block {
            Content::ResourceLink { uri, .. } => Some(&**uri),
            _ => block.text().filter(|_| !output.mirrored),
        };
        found.extend(links::find(text.unwrap_or_default().as_bytes()));
    }
    found
}

fn in_json(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.extend(links::find(text.as_bytes())),
        Value::Array(items) => items.iter().for_each(|item| in_json(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| in_json(field, found)),
        _ => {}
    }
}
