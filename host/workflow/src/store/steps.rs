//! What each step of a run has done.

use haft_store::{
    Store, StoreError, Transaction,
    sqlx::{self, Row, any::AnyRow},
};

use super::{Lease, lease::hold};

#[derive(Clone, Debug, Default)]
pub struct StepRow {
    pub step: String,
    /// Its place in a `for_each`, or -1.
    pub item: i64,
    pub state: String,
    pub summary: String,
    /// These two are JSON.
    pub flags: String,
    pub evidence: String,
    pub approval: String,
    /// The store sets these two.
    pub started_at: i64,
    pub changed_at: i64,
}

/// Keeps runs' steps in the state.
#[easy_ext::ext(StepStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Returns false, and writes nothing, if the lease is lost. The step began `age_ms` ago.
    async fn save_step(
        &self,
        lease: &Lease,
        row: &StepRow,
        age_ms: i64,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.begin_own_rows().await?;
        if !hold(self, &mut transaction, lease).await? {
            return Ok(false);
        }
        put_step(self, &mut transaction, &lease.run, row, age_ms).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// A person's word on steps of a paused run, which can then go on. Returns whether it was paused.
    async fn settle_steps(&self, run: &str, rows: &[StepRow]) -> Result<bool, StoreError> {
        let mut transaction = self.begin_own_rows().await?;
        let wake = sqlx::query(
            "UPDATE runs SET state = 'running', note = '' WHERE id = $1 AND state = 'paused'",
        );
        if wake.bind(run).execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for row in rows {
            put_step(self, &mut transaction, run, row, 0).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// In the order in which they began. Evidence can be large, so it is left empty unless it is asked for.
    async fn steps(&self, run: &str, with_evidence: bool) -> Result<Vec<StepRow>, StoreError> {
        let steps = sqlx::query_as(
            "SELECT step, item, state, summary, flags, CASE WHEN $2 THEN evidence ELSE '' END AS \
             evidence, approval,
                started_at, changed_at
             FROM run_steps WHERE run = $1 ORDER BY started_at, step, item",
        );
        Ok(steps.bind(run).bind(with_evidence).fetch_all(self.pool()).await?)
    }

    async fn step(&self, run: &str, step: &str, item: i64) -> Result<Option<StepRow>, StoreError> {
        let row =
            sqlx::query_as("SELECT * FROM run_steps WHERE run = $1 AND step = $2 AND item = $3");
        Ok(row
            .bind(run)
            .bind(step.replace('\0', "?"))
            .bind(item)
            .fetch_optional(self.pool())
            .await?)
    }
}

async fn put_step(
    store: &Store,
    transaction: &mut Transaction,
    run: &str,
    row: &StepRow,
    age_ms: i64,
) -> sqlx::Result<()> {
    let put = sqlx::query(store.timed(
        "INSERT INTO run_steps (run, step, state, summary, flags, evidence, approval, item, \
             started_at, changed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, NOW - $9, NOW)
             ON CONFLICT (run, step, item) DO UPDATE SET state = $3, summary = $4, flags = $5, \
             evidence = $6,
                approval = $7, changed_at = excluded.changed_at",
    ));
    let summary = row.summary.replace('\0', "");
    let texts = [run, &row.step, &row.state, &summary, &row.flags, &row.evidence, &row.approval];
    let put = texts.into_iter().fold(put, |put, text| put.bind(text));
    put.bind(row.item).bind(age_ms).execute(&mut **transaction).await.map(drop)
}

impl sqlx::FromRow<'_, AnyRow> for StepRow {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            step: row.try_get("step")?,
            item: row.try_get("item")?,
            state: row.try_get("state")?,
            summary: row.try_get("summary")?,
            flags: row.try_get("flags")?,
            evidence: row.try_get("evidence")?,
            approval: row.try_get("approval")?,
            started_at: row.try_get("started_at")?,
            changed_at: row.try_get("changed_at")?,
        })
    }
}
