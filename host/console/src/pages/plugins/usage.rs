//! What the audit log says of the last 30 days. Each record is read once, so a page costs only what is new.

use std::collections::{BTreeMap, HashMap};

use haft_store::{Kind, StoreError, Stored};
use haft_types::id;
use serde_json::Value;

use crate::{
    layout::words,
    visit::{Visit, each},
};

pub(super) const DAYS: i64 = 30;
pub(super) const DAY_MS: i64 = 86_400_000;
const BATCH: u32 = 5000;

/// For each tool and day. Callers can make up any number of names.
const MAX_WRONG_ARGUMENTS: usize = 50;

/// Times are counted in steps of a fifth of a doubling, so a percentile is right to within 7%.
const STEPS: f64 = 5.0;

#[derive(Default)]
pub(crate) struct Usage {
    /// How far each chain has been read.
    read: HashMap<String, i64>,
    /// When a plugin last used a right on a slot.
    pub(super) used: HashMap<[String; 3], i64>,
    pub(super) tools: BTreeMap<String, Calls>,
}

#[derive(Default)]
pub(super) struct Calls {
    days: BTreeMap<i64, Tally>,
    /// When its latest call was, and whether a breaker turned that away.
    pub latest: (i64, bool),
}

#[derive(Default)]
pub(super) struct Tally {
    pub calls: u64,
    pub failures: u64,
    times: BTreeMap<i32, u64>,
    pub wrong_arguments: BTreeMap<String, u64>,
}

impl Usage {
    pub(super) async fn catch_up(&mut self, visit: &Visit) -> Result<(), StoreError> {
        let store = visit.store();
        let since = id::now_ms() - DAYS * DAY_MS;
        let heads = store.chain_heads(visit.config().as_deref()).await?;
        for (chain, head) in &heads {
            let mut read = self.read.get(chain).copied().unwrap_or(0);
            while read < *head {
                let records = store.chain_after(chain, read, since, BATCH).await?;
                read = records.last().map_or(*head, |last| last.seq);
                let is_known = |stored: &&Stored| {
                    stored.record.kind == Kind::CALL
                        && visit.registry.get(&stored.record.tool).is_some()
                };
                records.iter().filter(is_known).for_each(|stored| self.count(stored));
                self.read.insert(chain.clone(), read);
            }
        }
        self.read.retain(|chain, _| heads.contains_key(chain));
        self.used.retain(|_, at| *at >= since);
        self.tools
            .values_mut()
            .for_each(|calls| calls.days.retain(|day, _| *day >= since / DAY_MS));
        Ok(())
    }

    fn count(&mut self, Stored { at, record, .. }: &Stored) {
        let detail: Value = serde_json::from_str(&record.detail).unwrap_or_default();
        let plugin = record.tool.split('.').next().unwrap_or_default();
        for used in each(&detail["handles"]["used"]) {
            let latest = self
                .used
                .entry([plugin.into(), words(&used["slot"]), words(&used["right"])])
                .or_default();
            *latest = (*at).max(*latest);
        }
        let calls = self.tools.entry(record.tool.clone()).or_default();
        calls.latest = calls.latest.max((*at, detail["paused"] == true));
        let tally = calls.days.entry(at / DAY_MS).or_default();
        tally.calls += 1;
        tally.failures += u64::from(!matches!(&*record.outcome, "ok" | "approval_required"));
        *tally
            .times
            .entry(((record.duration_us.max(1) as f64).log2() * STEPS).round() as i32)
            .or_default() += 1;
        let unnamed = (record.outcome == "invalid_arguments"
            && detail["wrong_arguments"].is_null())
        .then(String::new);
        for name in each(&detail["wrong_arguments"]).map(words).chain(unnamed) {
            if tally.wrong_arguments.len() < MAX_WRONG_ARGUMENTS
                || tally.wrong_arguments.contains_key(&name)
            {
                *tally.wrong_arguments.entry(name).or_default() += 1;
            }
        }
    }
}

impl Calls {
    pub(super) fn total(&self) -> Tally {
        let mut total = Tally::default();
        for day in self.days.values() {
            total.calls += day.calls;
            total.failures += day.failures;
            day.times
                .iter()
                .for_each(|(step, calls)| *total.times.entry(*step).or_default() += calls);
            day.wrong_arguments.iter().for_each(|(name, calls)| {
                *total.wrong_arguments.entry(name.clone()).or_default() += calls
            });
        }
        total
    }
}

impl Tally {
    /// In microseconds.
    pub(super) fn percentile(&self, fraction: f64) -> i64 {
        let mut seen = 0;
        let reached = self.times.iter().find(|(_, calls)| {
            seen += **calls;
            seen as f64 >= self.calls as f64 * fraction
        });
        reached.map_or(0, |(step, _)| (f64::from(*step) / STEPS).exp2() as i64)
    }
}
