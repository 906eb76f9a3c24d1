//! Results of read-only tools, for each caller apart.
//!
//! The store counts the writes to whatever a grant names. An entry holds while that count is what
//! it was before its call began, so a write in any process clears it.

use std::{collections::HashMap, sync::Mutex, time::Instant};

use haft_sandbox::Subject;
use haft_types::{Marks, Span};
use serde_json::json;

use super::{Call, fingerprint, lock};
use crate::{Output, Verb};

const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<String, Entry>,
    bytes: usize,
}

struct Entry {
    output: Output,
    marks: Marks,
    writes: i64,
    until: Instant,
    bytes: usize,
}

pub(crate) enum Found {
    Hit(Output),
    Miss(Vacancy),
    Uncached,
}

pub(crate) struct Vacancy {
    key: String,
    writes: i64,
    until: Instant,
}

fn subjects(call: &Call<'_>, named: &[Subject]) -> Vec<String> {
    named.iter().map(|subject| fingerprint(json!([call.host.deployment.realm, subject]))).collect()
}

pub(crate) async fn find(call: &Call<'_>) -> Found {
    let is_whole = matches!(call.request.verb, Verb::Call | Verb::Read | Verb::Prompt);
    let Some(Span(lasts)) = call.tool.cache.filter(|_| is_whole) else { return Found::Uncached };
    let Ok(writes) =
        haft_store::bounded(call.host.store.writes_to(&subjects(call, &call.tool.uses))).await
    else {
        return Found::Uncached;
    };
    // A hit makes an answer too.
    if super::reader::wait(call).await.is_err() {
        return Found::Uncached;
    }
    let key = fingerprint(json!([
        call.request.caller.owner(),
        call.tool.id,
        call.request.whole,
        call.is_inner,
        *call.arguments
    ]));
    let now = Instant::now();
    match lock(&call.registry.cache.0).by_key.get(&key) {
        Some(entry) if entry.writes == writes && entry.until > now => {
            call.record.trail.carry(&entry.marks);
            Found::Hit(entry.output.clone())
        }
        // A cut result points to its whole, which must still be there.
        _ => Found::Miss(Vacancy {
            key,
            writes,
            until: now + lasts.min(call.host.store.retention.results.0),
        }),
    }
}

impl Cache {
    pub(crate) fn fill(
        &self,
        Vacancy { key, writes, until }: Vacancy,
        output: &Output,
        marks: Marks,
    ) {
        // Parsed JSON takes several times its text.
        let bytes = 512
            + serde_json::to_vec(output).map_or(MAX_BYTES, |json| json.len() * 4)
            + marks.iter().count() * 256;
        if bytes > MAX_BYTES / 8 {
            return;
        }
        let Entries { by_key, bytes: total } = &mut *lock(&self.0);
        if *total + bytes > MAX_BYTES {
            // The half that would expire first goes, so that this is seldom done.
            let mut ends: Vec<_> = by_key.values().map(|entry| entry.until).collect();
            let middle = ends.len() / 2;
            let cutoff = *ends.select_nth_unstable(middle).1;
            by_key.retain(|_, entry| entry.until > cutoff);
            *total = by_key.values().map(|entry| entry.bytes).sum();
        }
        let old = by_key.insert(key, Entry { output: output.clone(), marks, writes, until, bytes });
        *total = *total + bytes - old.map_or(0, |old| old.bytes);
    }
}

/// After a call that may have written.
pub(crate) async fn clear(call: &Call<'_>) {
    for subject in subjects(call, &call.tool.clears) {
        let count = move |store: haft_store::Store| {
            let subject = subject.clone();
            async move { store.count_write(&subject).await }
        };
        if !call.host.write_or_keep_trying(count).await {
            *lock(&call.registry.cache.0) = Entries::default();
        }
    }
}
