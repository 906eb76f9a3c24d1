//! Puts a call's marks into the state.
//!
//! An agent reads the same sources again and again, and a write for each read would cost more than
//! the read. So a process remembers what it has just saved. A reset waits until that has been forgotten.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use haft_store::{Holder, StoreError, bounded};
use haft_types::{Mark, Marks, ToolError, id, lock};

use super::{BELIEF, Guard};

/// Past this many marks, a process forgets them all, and saves each again.
const MAX_REMEMBERED: usize = 10_000;

/// How long a call waits for a write that it can do without.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Saved(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    by_holder: HashMap<String, HashMap<Mark, Save>>,
    count: usize,
}

#[derive(Clone, Copy)]
struct Save {
    /// When the write began.
    at: i64,
    lasts_until: i64,
}

impl Saved {
    fn all(&self, holder: &Holder, marks: &Marks, test: impl Fn(Save) -> bool) -> bool {
        let saved = lock(&self.0);
        let Some(own) = saved.by_holder.get(&holder.name) else { return false };
        marks.iter().all(|mark| own.get(mark).is_some_and(|save| test(*save)))
    }

    fn remember(&self, holder: &Holder, marks: &Marks, save: Save) {
        let mut saved = lock(&self.0);
        if saved.count > MAX_REMEMBERED {
            *saved = Remembered::default();
        }
        let own = saved.by_holder.entry(holder.name.clone()).or_default();
        let before = own.len();
        own.extend(marks.iter().map(|mark| (mark.clone(), save)));
        let added = own.len() - before;
        saved.count += added;
    }
}

impl Guard {
    /// Returns once the call's marks are in the state. After an error, nothing of the call may reach its caller.
    ///
    /// It isn't an error if the state already had them, or if no call of this config could be held by them.
    pub(crate) async fn save_marks(&self) -> Result<(), ToolError> {
        let marks = self.trail.marks();
        let now = id::now_ms();
        // A mark may outlast `expires` by a fiftieth.
        let slack = self.expires.as_ms() / 100;
        let belief = slack.min(BELIEF.as_millis() as i64);
        let is_believed = |save: Save| (save.at..save.at + belief).contains(&now);
        if marks.is_empty() || self.flow.saved.all(&self.holder, &marks, is_believed) {
            return Ok(());
        }
        let needed = match self.run {
            Some(_) => Holder::NEVER,
            None => now + self.expires.as_ms() + belief,
        };
        let is_renewal = self.flow.saved.all(&self.holder, &marks, |save| save.lasts_until > now);
        let flow = self.flow.clone();
        let holder = self.holder.clone();
        // In a task, so that it goes on if the call stops waiting.
        let write = tokio::spawn(async move {
            let until = needed.saturating_add(slack);
            bounded(flow.store.keep_marks(&holder, &marks, needed, until)).await?;
            flow.saved.remember(&holder, &marks, Save { at: now, lasts_until: needed });
            Ok::<_, StoreError>(())
        });
        if is_renewal || !self.marks_matter {
            // So reads go on while the state is down. Nothing is sent then, as no marks can be read.
            let _ = tokio::time::timeout(BRIEF_WAIT, write).await;
            return Ok(());
        }
        write.await.map_err(|_| ToolError::own_fault())?.map_err(|error| {
            ToolError::unavailable(format!(
                "its result is withheld, as Haft's state can't note what you have read ({error}). \
                 Try again, or ask the operator to check it."
            ))
        })
    }
}
