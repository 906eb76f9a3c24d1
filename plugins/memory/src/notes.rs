//! Notes as they are stored: each is JSON, under its id.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use haft_sdk::{Error, ReadWrite, Result, keyvalue::KeyValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Lifetimes {
    /// A note that no query has found for this many days is archived. Default 90.
    #[schemars(range(min = 0, max = 36500))]
    archive_after_days: Option<f64>,
    /// A task's note that is unused for this many days ends, even if its task was never ended. Default 7.
    #[schemars(range(min = 0, max = 36500))]
    task_days: Option<f64>,
}

/// Times are milliseconds since 1970.
#[derive(Clone, Deserialize, Serialize)]
pub struct Note {
    pub id: String,
    pub text: String,
    pub tags: BTreeSet<String>,
    pub task: Option<String>,
    pub uses: u64,
    pub created: u64,
    pub last_used: u64,
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Note {
    pub fn new(text: String, task: Option<String>) -> Self {
        // FNV-1a, which unlike the standard library's hash will stay the same.
        let bytes = task.iter().flat_map(|task| task.bytes()).chain([0]).chain(text.bytes());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        Self {
            id: format!("{hash:016x}"),
            text,
            tags: BTreeSet::new(),
            task,
            uses: 0,
            created: now(),
            last_used: now(),
        }
    }
}

pub struct Notes<'a> {
    store: &'a KeyValue<ReadWrite>,
    archive_after: Duration,
    task_lifetime: Duration,
}

impl<'a> Notes<'a> {
    pub fn new(store: &'a KeyValue<ReadWrite>, lifetimes: &Lifetimes) -> Self {
        let days =
            |set: Option<f64>, usual| Duration::from_secs_f64(set.unwrap_or(usual) * 86_400.0);
        Self {
            store,
            archive_after: days(lifetimes.archive_after_days, 90.0),
            task_lifetime: days(lifetimes.task_days, 7.0),
        }
    }

    pub fn all(&self) -> Result<Vec<Note>> {
        Ok(self
            .store
            .scan("")?
            .iter()
            .filter_map(|entry| serde_json::from_slice(&entry.value).ok())
            .collect())
    }

    pub fn is_archived(&self, note: &Note, now: u64) -> bool {
        Duration::from_millis(now.saturating_sub(note.last_used)) > self.archive_after
    }

    /// Tries again if another call got there first. When `change` returns `None`, nothing is written.
    pub fn change(
        &self,
        id: &str,
        mut change: impl FnMut(Option<Note>) -> Option<Note>,
    ) -> Result<()> {
        for _ in 0..200 {
            let old = self.store.get(id)?;
            let Some(note) =
                change(old.as_ref().and_then(|entry| serde_json::from_slice(&entry.value).ok()))
            else {
                return Ok(());
            };
            let lifetime = note.task.as_ref().map(|_| self.task_lifetime);
            if self.store.swap(
                id,
                old.map(|entry| entry.version),
                Some(&serde_json::to_vec(&note)?),
                lifetime,
            )? {
                return Ok(());
            }
        }
        Err(Error::conflict("other calls keep changing that note. Try again."))
    }
}
