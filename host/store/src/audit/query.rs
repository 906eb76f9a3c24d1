//! Reading records.

use std::collections::HashMap;

use futures::TryStreamExt;
use sqlx::{Arguments, AssertSqlSafe, any::AnyArguments};

use super::{Kind, Stored};
use crate::{Store, StoreError};

/// Which records to read. The default is all of them.
#[derive(Clone, Default)]
pub struct AuditFilter {
    pub subject: Option<String>,
    pub role: Option<String>,
    /// `PLUGIN.tool`, in which `*` is any text.
    pub tool: Option<String>,
    /// An outcome, or `error` for every error code.
    pub outcome: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// The trace id in the caller's W3C trace context.
    pub parent: Option<String>,
    pub trace: Option<String>,
    /// That of the process which wrote it.
    pub config: Option<String>,
    /// Whether to leave intents out.
    pub is_ended: bool,
    pub before: Option<Position>,
    pub after: Option<Position>,
}

/// A record's place among those of all chains.
#[derive(Clone)]
pub struct Position {
    pub at: i64,
    pub chain: String,
    pub seq: i64,
}

/// Records that are read a page at a time, so that any number take little memory and hold no lock.
pub struct AuditPages<'a> {
    store: &'a Store,
    filter: AuditFilter,
    left: u32,
}

impl AuditPages<'_> {
    const SIZE: u32 = 500;

    /// The next records, oldest first. `None` after the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Stored>>, StoreError> {
        let (oldest, arguments) = self.filter.apply(&format!(
            "SELECT * FROM audit WHERE FILTER ORDER BY at, chain, seq LIMIT {}",
            self.left.min(Self::SIZE)
        ))?;
        let page: Vec<Stored> =
            sqlx::query_as_with(oldest, arguments).fetch_all(&self.store.pool).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.filter.after =
            Some(Position { at: last.at, chain: last.chain.clone(), seq: last.seq });
        self.left -= page.len() as u32;
        Ok(Some(page))
    }
}

/// The calls of one tool that had one outcome.
pub struct Tally {
    pub tool: String,
    pub outcome: String,
    pub calls: i64,
    pub total_us: i64,
}

impl AuditFilter {
    /// `statement`, with this filter in place of `FILTER`.
    fn apply(&self, statement: &str) -> sqlx::Result<(AssertSqlSafe<String>, AnyArguments)> {
        let mut conditions = String::from("1 = 1");
        let mut arguments = AnyArguments::default();
        let literal = |text: &str| text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let is_any_error = self.outcome.as_deref() == Some("error");
        let parent = |id: &str| format!("%\"traceparent\":\"__-{}-%", literal(id));
        let texts = [
            ("subject = ?", self.subject.clone()),
            ("role = ?", self.role.clone()),
            ("tool = ?", self.tool.clone().filter(|tool| !tool.contains('*'))),
            (
                "tool LIKE ? ESCAPE '!'",
                self.tool
                    .as_deref()
                    .filter(|tool| tool.contains('*'))
                    .map(|tool| literal(tool).replace('*', "%")),
            ),
            ("trace = ?", self.trace.clone()),
            (
                "EXISTS (SELECT 1 FROM audit_chains WHERE id = chain AND config = ?)",
                self.config.clone(),
            ),
            ("outcome = ?", self.outcome.clone().filter(|_| !is_any_error)),
            ("detail LIKE ? ESCAPE '!'", self.parent.as_deref().map(parent)),
        ];
        let mut add = |condition: &str, number: usize| {
            conditions += &format!(" AND {}", condition.replace('?', &format!("${number}")));
        };
        for (condition, text) in texts.into_iter().filter_map(|(sql, text)| Some((sql, text?))) {
            arguments.add(text).map_err(sqlx::Error::Encode)?;
            add(condition, arguments.len());
        }
        // Given two lower bounds, SQLite may start from the earlier.
        let since = self.since.max(self.after.as_ref().map(|after| after.at));
        for (condition, time) in [("at >= ?", since), ("at < ?", self.until)] {
            let Some(time) = time else { continue };
            arguments.add(time).map_err(sqlx::Error::Encode)?;
            add(condition, arguments.len());
        }
        if let Some(Position { at, chain, seq }) = &self.before {
            arguments.add(chain.clone()).map_err(sqlx::Error::Encode)?;
            add(&format!("at <= {at} AND (at, chain, seq) < ({at}, ?, {seq})"), arguments.len());
        }
        if let Some(Position { at, chain, seq }) = &self.after {
            arguments.add(chain.clone()).map_err(sqlx::Error::Encode)?;
            add(&format!("(at + 0, chain, seq) > ({at}, ?, {seq})"), arguments.len());
        }
        if self.is_ended {
            conditions += " AND kind = 'call'";
        }
        // A partial index is used only if the statement repeats its condition.
        if !is_any_error && self.outcome.as_ref().is_some_and(|outcome| outcome != "ok") {
            conditions += " AND outcome <> 'ok'";
        }
        if is_any_error {
            conditions += " AND outcome NOT IN ('ok', 'started')";
        }
        // By itself, an intent is of interest only while it has no outcome.
        if self.outcome.as_deref() == Some("started") {
            conditions += " AND NOT EXISTS (SELECT 1 FROM audit AS ended
                                WHERE ended.trace = audit.trace AND ended.kind = 'call')";
        }
        Ok((AssertSqlSafe(statement.replace("FILTER", &conditions)), arguments))
    }
}

impl Store {
    /// The newest `limit` records, oldest first.
    pub async fn recent_audit(
        &self,
        filter: &AuditFilter,
        limit: u32,
    ) -> Result<Vec<Stored>, StoreError> {
        // With no bound on the time, SQLite sorts the whole log rather than use its index.
        let filter = AuditFilter { until: filter.until.or(Some(i64::MAX)), ..filter.clone() };
        let (newest, arguments) = filter.apply(&format!(
            "SELECT * FROM audit WHERE FILTER ORDER BY at DESC, chain DESC, seq DESC LIMIT {limit}"
        ))?;
        let mut records = sqlx::query_as_with(newest, arguments).fetch_all(&self.pool).await?;
        records.reverse();
        Ok(records)
    }

    /// The same records as [`recent_audit`](Self::recent_audit), for a `limit` that may be large.
    pub async fn recent_audit_pages(
        &self,
        filter: &AuditFilter,
        limit: u32,
    ) -> Result<AuditPages<'_>, StoreError> {
        let mut filter = AuditFilter { until: filter.until.or(Some(i64::MAX)), ..filter.clone() };
        let (too_old, arguments) = filter.apply(&format!(
            "SELECT at, chain, seq FROM audit WHERE FILTER
             ORDER BY at DESC, chain DESC, seq DESC LIMIT 1 OFFSET {limit}"
        ))?;
        let too_old = sqlx::query_as_with(too_old, arguments).fetch_optional(&self.pool).await?;
        if let Some((at, chain, seq)) = too_old {
            filter.after = Some(Position { at, chain, seq });
        }
        Ok(AuditPages { store: self, filter, left: limit })
    }

    /// The records with one trace id, oldest first.
    pub async fn trace(&self, id: &str) -> Result<Vec<Stored>, StoreError> {
        Ok(sqlx::query_as("SELECT * FROM audit WHERE trace = $1 ORDER BY at, chain, seq")
            .bind(id)
            .fetch_all(&self.pool)
            .await?)
    }

    /// The number of each chain's last record.
    pub async fn chain_heads(
        &self,
        config: Option<&str>,
    ) -> Result<HashMap<String, i64>, StoreError> {
        let heads = sqlx::query_as("SELECT id, head_seq FROM audit_chains WHERE $2 OR config = $1");
        let heads = heads.bind(config.unwrap_or_default()).bind(config.is_none());
        Ok(heads.fetch_all(&self.pool).await?.into_iter().collect())
    }

    /// A chain's next records that aren't older than `since`.
    pub async fn chain_after(
        &self,
        chain: &str,
        seq: i64,
        since: i64,
        limit: u32,
    ) -> Result<Vec<Stored>, StoreError> {
        let next = sqlx::query_as(
            "SELECT * FROM audit WHERE chain = $1 AND seq > $2 AND at >= $3 ORDER BY seq LIMIT $4",
        );
        Ok(next
            .bind(chain)
            .bind(seq)
            .bind(since)
            .bind(i64::from(limit))
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn tally_audit(&self, filter: &AuditFilter) -> Result<Vec<Tally>, StoreError> {
        let (sums, arguments) = filter.apply(&format!(
            "SELECT tool, outcome, COUNT(*), CAST(SUM(duration_us) AS BIGINT) FROM audit
             WHERE FILTER AND kind = '{}' GROUP BY tool, outcome",
            Kind::CALL
        ))?;
        let rows = sqlx::query_as_with(sums, arguments).fetch_all(&self.pool).await?;
        let tally = |(tool, outcome, calls, total_us)| Tally { tool, outcome, calls, total_us };
        Ok(rows.into_iter().map(tally).collect())
    }

    /// Shows `each` the tool and the detail of every call that had wrong arguments.
    pub async fn scan_mistakes(
        &self,
        filter: &AuditFilter,
        mut each: impl FnMut(String, &str),
    ) -> Result<(), StoreError> {
        let (all, arguments) = filter.apply(
            "SELECT tool, detail FROM audit WHERE FILTER AND outcome = 'invalid_arguments'",
        )?;
        let mut rows =
            sqlx::query_as_with::<_, (String, String), _>(all, arguments).fetch(&self.pool);
        while let Some((tool, detail)) = rows.try_next().await? {
            each(tool, &detail);
        }
        Ok(())
    }
}
