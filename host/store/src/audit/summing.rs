//! Keeps each tool's [`Totals`] for each day in step with the log.
//!
//! Each chain notes how far it has been summed, in the transaction that changes the totals. So a
//! record counts once, whichever process gets to it. A writer sums its own records as it goes, and
//! whoever reads the totals first takes in the few that are left.

use std::{collections::BTreeMap, time::Duration};

use haft_types::{Caller, id};
use sqlx::AssertSqlSafe;

use super::{Kind, Record, Stored, Totals};
use crate::{Pruning, Store, StoreError, Transaction, placeholders};

const DAY_MS: i64 = 86_400_000;

/// Fewer records than this aren't worth a write of their own.
pub(super) const WORTH_SUMMING: i64 = 1000;

/// The most records and chains in one transaction, so that other writers don't wait long.
const BATCH_RECORDS: i64 = 2000;
const BATCH_CHAINS: i64 = 1000;
const BETWEEN_BATCHES: Duration = Duration::from_millis(5);

const TOOLS_PER_QUERY: usize = 200;

/// The totals of some records, by day and tool.
#[derive(Default)]
pub(super) struct Sums(BTreeMap<(i64, String), Totals>);

impl Sums {
    /// Leaves out the calls that Haft makes to show a person something, which are no agent's use.
    pub(super) fn count(&mut self, at: i64, record: &Record) {
        if record.kind == Kind::CALL && !Caller::PEOPLE.contains(&&*record.issuer) {
            self.0.entry((at / DAY_MS, record.tool.clone())).or_default().count(at, record);
        }
    }

    /// Adds them to the stored totals of `config`, or with a `sign` of -1 takes them away.
    pub(super) async fn apply(
        self,
        transaction: &mut Transaction,
        config: &str,
        sign: i64,
    ) -> sqlx::Result<()> {
        for ((day, tool), more) in self.0 {
            let query = |sql: &'static str| sqlx::query(sql).bind(&tool).bind(day).bind(config);
            let stored = query(
                "SELECT totals FROM audit_totals WHERE tool = $1 AND day = $2 AND config = $3",
            );
            let mut totals = match stored.fetch_optional(&mut **transaction).await? {
                Some(row) => parse(&sqlx::Row::try_get::<String, _>(&row, 0)?),
                None => Totals::default(),
            };
            totals.add(more, sign);
            totals.bound();
            let write = match totals.calls() {
                0 => query("DELETE FROM audit_totals WHERE tool = $1 AND day = $2 AND config = $3"),
                _ => query(
                    "INSERT INTO audit_totals (tool, day, config, totals) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (tool, day, config) DO UPDATE SET totals = $4",
                )
                .bind(serde_json::json!(totals).to_string()),
            };
            write.execute(&mut **transaction).await?;
        }
        Ok(())
    }
}

/// Adds the totals of the config at the first path to those of the second.
pub(crate) async fn move_totals(
    transaction: &mut Transaction,
    [old, new]: [&str; 2],
) -> sqlx::Result<()> {
    let taken =
        sqlx::query_as("DELETE FROM audit_totals WHERE config = $1 RETURNING day, tool, totals");
    let taken: Vec<(i64, String, String)> = taken.bind(old).fetch_all(&mut **transaction).await?;
    let sums = taken.into_iter().map(|(day, tool, totals)| ((day, tool), parse(&totals)));
    Sums(sums.collect()).apply(transaction, new, 1).await
}

fn parse(json: &str) -> Totals {
    serde_json::from_str(json).unwrap_or_default()
}

/// Counts a chain's records after `from` and up to `to`, and notes that they are summed.
async fn take_in(
    transaction: &mut Transaction,
    sums: &mut Sums,
    chain: &str,
    from: i64,
    to: i64,
) -> sqlx::Result<()> {
    let next = sqlx::query_as("SELECT * FROM audit WHERE chain = $1 AND seq > $2 AND seq <= $3");
    let records: Vec<Stored> =
        next.bind(chain).bind(from).bind(to).fetch_all(&mut **transaction).await?;
    for Stored { at, record, .. } in &records {
        sums.count(*at, record);
    }
    note_summed(transaction, chain, to).await
}

async fn note_summed(transaction: &mut Transaction, chain: &str, seq: i64) -> sqlx::Result<()> {
    let note = sqlx::query("UPDATE audit_chains SET summed_seq = $2 WHERE id = $1");
    note.bind(chain).bind(seq).execute(&mut **transaction).await.map(drop)
}

impl Store {
    /// Stores a writer's own `sums`, which are of its records after `from` and up to `to`.
    pub(super) async fn add_own_sums(
        &self,
        chain: &str,
        mut sums: Sums,
        from: i64,
        to: i64,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        let place = sqlx::query_as("SELECT config, summed_seq FROM audit_chains WHERE id = $1");
        let (config, summed): (String, i64) =
            place.bind(chain).fetch_one(&mut *transaction).await?;
        if summed == from {
            note_summed(&mut transaction, chain, to).await?;
        } else {
            // Another process has taken in some of them, or earlier sums were lost.
            let to = to.clamp(summed, summed + (to - from) + BATCH_RECORDS);
            sums = Sums::default();
            take_in(&mut transaction, &mut sums, chain, summed, to).await?;
        }
        sums.apply(&mut transaction, &config, 1).await?;
        Ok(transaction.commit().await?)
    }

    /// How many records the totals don't have yet.
    pub async fn unsummed_audit(&self) -> Result<i64, StoreError> {
        let count = sqlx::query_scalar(
            "SELECT CAST(COALESCE(SUM(head_seq - summed_seq), 0) AS BIGINT) FROM audit_chains
             WHERE summed_seq < head_seq",
        );
        Ok(count.fetch_one(&self.pool).await?)
    }

    /// Takes one batch of records into the totals. Returns whether it reached the end of the log.
    pub async fn sum_up_audit(&self) -> Result<bool, StoreError> {
        if self.unsummed_audit().await? == 0 {
            return Ok(true);
        }
        let mut transaction = self.begin_write().await?;
        let behind = sqlx::query_as(
            "SELECT id, config, summed_seq, head_seq FROM audit_chains WHERE summed_seq < head_seq
             ORDER BY id DESC LIMIT $1",
        );
        let behind: Vec<(String, String, i64, i64)> =
            behind.bind(BATCH_CHAINS).fetch_all(&mut *transaction).await?;
        let mut by_config = BTreeMap::<&str, Sums>::new();
        let mut room = BATCH_RECORDS;
        for (chain, config, summed, head) in &behind {
            let to = (summed + room).min(*head);
            let sums = by_config.entry(config).or_default();
            take_in(&mut transaction, sums, chain, *summed, to).await?;
            room -= to - summed;
            if room == 0 {
                break;
            }
        }
        for (config, sums) in by_config {
            sums.apply(&mut transaction, config, 1).await?;
        }
        transaction.commit().await?;
        Ok(room > 0 && (behind.len() as i64) < BATCH_CHAINS)
    }

    /// The totals of those of the `tools` that were called from the day of `since` on, in UTC.
    /// With no `config`, they are of all configs.
    pub async fn audit_totals(
        &self,
        tools: &[&str],
        config: Option<&str>,
        since: i64,
    ) -> Result<BTreeMap<String, Totals>, StoreError> {
        let mut all = BTreeMap::<String, Totals>::new();
        for tools in tools.chunks(TOOLS_PER_QUERY) {
            let days = sqlx::query_as(AssertSqlSafe(format!(
                "SELECT tool, totals FROM audit_totals WHERE day >= $1 AND ($2 OR config = $3)
                    AND tool IN ({})",
                placeholders(4..tools.len() + 4)
            )));
            let days = days.bind(since / DAY_MS).bind(config.is_none());
            let days = days.bind(config.unwrap_or_default());
            let days = tools.iter().fold(days, |days, tool| days.bind(*tool));
            let days: Vec<(String, String)> = days.fetch_all(&self.pool).await?;
            for (tool, totals) in days {
                all.entry(tool).or_default().add(parse(&totals), 1);
            }
        }
        Ok(all)
    }
}

impl Totals {
    /// When the day began, in UTC, that was this many days ago.
    pub fn start_of_day(days_ago: i64) -> i64 {
        (id::now_ms() / DAY_MS - days_ago) * DAY_MS
    }
}

impl Pruning<'_> {
    /// Takes in what short-lived processes and earlier versions of Haft have left.
    pub(crate) async fn sum_up_audit(&self) -> Result<(), StoreError> {
        if self.store.unsummed_audit().await? >= WORTH_SUMMING / 2 {
            while !self.store.sum_up_audit().await? && self.has_time() {
                tokio::time::sleep(BETWEEN_BATCHES).await;
            }
        }
        Ok(())
    }
}
