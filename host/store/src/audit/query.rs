//! Reading records.

use futures::TryStreamExt;
use sqlx::AssertSqlSafe;

use super::{AuditFilter, Kind, Position, Stored};
use crate::{Store, StoreError};

/// Starts a query for whole records.
const SELECT: &str = "SELECT audit.*, COALESCE((SELECT COALESCE(NULLIF(project, ''), config)
    FROM audit_chains WHERE id = chain), '') AS project FROM";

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
        let (oldest, arguments) = self.filter.apply(
            self.store.dialect,
            &format!(
                "{SELECT} FILTERED ORDER BY at, chain, seq LIMIT {}",
                self.left.min(Self::SIZE)
            ),
        )?;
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

impl Store {
    /// The newest `limit` records, oldest first.
    pub async fn recent_audit(
        &self,
        filter: &AuditFilter,
        limit: u32,
    ) -> Result<Vec<Stored>, StoreError> {
        // With no bound on the time, SQLite sorts the whole log rather than use its index.
        let filter = AuditFilter { until: filter.until.or(Some(i64::MAX)), ..filter.clone() };
        let (newest, arguments) = filter.apply(
            self.dialect,
            &format!("{SELECT} FILTERED ORDER BY at DESC, chain DESC, seq DESC LIMIT {limit}"),
        )?;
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
        let (too_old, arguments) = filter.apply(
            self.dialect,
            &format!(
                "SELECT at, chain, seq FROM FILTERED
             ORDER BY at DESC, chain DESC, seq DESC LIMIT 1 OFFSET {limit}"
            ),
        )?;
        let too_old = sqlx::query_as_with(too_old, arguments).fetch_optional(&self.pool).await?;
        if let Some((at, chain, seq)) = too_old {
            filter.after = Some(Position { at, chain, seq });
        }
        Ok(AuditPages { store: self, filter, left: limit })
    }

    /// The records with one trace id, oldest first.
    pub async fn trace(&self, id: &str) -> Result<Vec<Stored>, StoreError> {
        Ok(sqlx::query_as(AssertSqlSafe(format!(
            "{SELECT} audit WHERE trace = $1 ORDER BY at, chain, seq"
        )))
        .bind(id)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn tally_audit(&self, filter: &AuditFilter) -> Result<Vec<Tally>, StoreError> {
        let (sums, arguments) = filter.apply(
            self.dialect,
            &format!(
                "SELECT tool, outcome, COUNT(*), CAST(SUM(duration_us) AS BIGINT) FROM
             FILTERED AND kind = '{}' GROUP BY tool, outcome",
                Kind::CALL
            ),
        )?;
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
            self.dialect,
            "SELECT tool, detail FROM FILTERED AND outcome = 'invalid_arguments'",
        )?;
        let mut rows =
            sqlx::query_as_with::<_, (String, String), _>(all, arguments).fetch(&self.pool);
        while let Some((tool, detail)) = rows.try_next().await? {
            each(tool, &detail);
        }
        Ok(())
    }
}
