//! What some calls of one tool add up to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Record;

/// For each tool and day. Callers can make up any number of names.
const MAX_WRONG_ARGUMENTS: usize = 200;

/// Times are counted in steps of a fifth of a doubling, so a percentile is right to within 7%.
const STEPS: f64 = 5.0;

/// For each slot, grant and right: when it was last used. A grant with no name is any in its slot.
type Uses = BTreeMap<String, BTreeMap<String, BTreeMap<String, i64>>>;

/// The sum of some calls of one tool. As JSON this is a stored format.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Totals {
    pub outcomes: BTreeMap<String, i64>,
    times: BTreeMap<i32, i64>,
    /// The empty name stands for the tool's own check.
    pub wrong_arguments: BTreeMap<String, i64>,
    pub uses: Uses,
    /// When the latest call ended, and whether a breaker turned it away.
    pub latest: (i64, bool),
}

/// The parts of a record's detail that are summed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Detail {
    handles: Handles,
    wrong_arguments: BTreeSet<String>,
    paused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Handles {
    used: Vec<Use>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Use {
    slot: String,
    right: String,
    grants: Vec<String>,
}

impl Totals {
    pub(super) fn count(&mut self, at: i64, record: &Record) {
        let mut detail: Detail = serde_json::from_str(&record.detail).unwrap_or_default();
        *self.outcomes.entry(record.outcome.clone()).or_default() += 1;
        let step = ((record.duration_us.max(1) as f64).log2() * STEPS).round() as i32;
        *self.times.entry(step).or_default() += 1;
        self.latest = self.latest.max((at, detail.paused));
        if record.outcome == "invalid_arguments" && detail.wrong_arguments.is_empty() {
            detail.wrong_arguments.insert(String::new());
        }
        for name in detail.wrong_arguments {
            *self.wrong_arguments.entry(name).or_default() += 1;
        }
        for Use { slot, right, mut grants } in detail.handles.used {
            if grants.is_empty() {
                grants.push(String::new());
            }
            for grant in grants {
                self.note_use(slot.clone(), grant, right.clone(), at);
            }
        }
    }

    fn note_use(&mut self, slot: String, grant: String, right: String, at: i64) {
        let rights = self.uses.entry(slot).or_default().entry(grant).or_default();
        let latest = rights.entry(right).or_default();
        *latest = at.max(*latest);
    }

    /// With a `sign` of -1, it takes `other`'s calls away. The times of last use then stay.
    pub(super) fn add(&mut self, other: Self, sign: i64) {
        add_counts(&mut self.outcomes, other.outcomes, sign);
        add_counts(&mut self.times, other.times, sign);
        add_counts(&mut self.wrong_arguments, other.wrong_arguments, sign);
        self.latest = self.latest.max(other.latest);
        for (slot, grants) in other.uses {
            for (grant, rights) in grants {
                for (right, at) in rights {
                    self.note_use(slot.clone(), grant.clone(), right, at);
                }
            }
        }
    }

    /// Keeps only the most common of the wrong arguments.
    pub(super) fn bound(&mut self) {
        if self.wrong_arguments.len() > MAX_WRONG_ARGUMENTS {
            let mut all = Vec::from_iter(std::mem::take(&mut self.wrong_arguments));
            all.sort_by_key(|(_, calls)| -calls);
            self.wrong_arguments.extend(all.into_iter().take(MAX_WRONG_ARGUMENTS));
        }
    }

    pub fn calls(&self) -> i64 {
        self.outcomes.values().sum()
    }

    /// How many calls ended with any error code.
    pub fn errors(&self) -> i64 {
        self.calls() - self.outcomes.get("ok").unwrap_or(&0)
    }

    /// The time, in microseconds, within which this fraction of the calls ended.
    pub fn percentile(&self, fraction: f64) -> i64 {
        let wanted = self.calls() as f64 * fraction;
        let mut seen = 0;
        let reached = self.times.iter().find(|(_, calls)| {
            seen += **calls;
            seen as f64 >= wanted
        });
        reached.map_or(0, |(step, _)| (f64::from(*step) / STEPS).exp2() as i64)
    }
}

fn add_counts<K: Ord>(counts: &mut BTreeMap<K, i64>, more: BTreeMap<K, i64>, sign: i64) {
    for (key, count) in more {
        *counts.entry(key).or_default() += count * sign;
    }
    counts.retain(|_, count| *count > 0);
}
