//! Taking a run, keeping it, and letting it go.

use haft_store::{Store, StoreError, Transaction, lease_ms, sqlx};
use haft_types::id;

use super::RunTables;

/// The right to work on one run, until another process takes it or it is cancelled.
#[derive(Clone)]
pub struct Lease {
    pub run: String,
    holder: String,
}

/// Gives each run to one process at a time.
#[easy_ext::ext(LeaseStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Runs that nobody holds, oldest first. One that is paused counts once an approval that it waits for is settled.
    async fn idle_runs(&self, realm: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        let idle = sqlx::query_scalar(self.timed(
            "SELECT id FROM runs WHERE realm = $1 AND state = 'running' AND alive_until <= NOW
             UNION SELECT runs.id FROM runs JOIN run_steps ON run = runs.id AND run_steps.state = \
             'waiting'
                LEFT JOIN approvals ON approvals.id = approval AND approvals.state = 'pending' AND \
             approvals.expires_at > $3
             WHERE realm = $1 AND runs.state = 'paused' AND approvals.id IS NULL
             ORDER BY 1 LIMIT $2",
        ));
        Ok(idle.bind(realm).bind(limit as i64).bind(id::now_ms()).fetch_all(self.pool()).await?)
    }

    /// `None` if another holds it, or it has ended.
    async fn take_run(&self, run: &str) -> Result<Option<Lease>, StoreError> {
        let lease = Lease { run: run.into(), holder: id::new() };
        let take = sqlx::query(self.timed(
            "UPDATE runs SET state = 'running', note = '', holder = $2, alive_until = NOW + $3
             WHERE id = $1 AND state IN ('running', 'paused') AND alive_until <= NOW",
        ));
        let taken =
            take.bind(run).bind(&lease.holder).bind(lease_ms()).execute(self.pool()).await?;
        Ok((taken.rows_affected() == 1).then_some(lease))
    }

    /// Returns whether it is still held.
    async fn renew_run(&self, lease: &Lease) -> Result<bool, StoreError> {
        let mut transaction = self.begin_own_rows().await?;
        let is_held = hold(self, &mut transaction, lease).await?;
        transaction.commit().await?;
        Ok(is_held)
    }

    /// Leaves it in `state`. With `running`, it is for the next process to go on with.
    async fn release_run(
        &self,
        lease: &Lease,
        state: &str,
        note: &str,
        result: Option<&str>,
    ) -> Result<(), StoreError> {
        let release = sqlx::query(self.timed(
            "UPDATE runs SET state = $3, note = $4, result = $5, holder = '', alive_until = 0,
                ended_at = CASE WHEN $3 IN ('done', 'failed') THEN NOW END,
                expires_at = CASE WHEN $3 IN ('done', 'failed') THEN NOW + $6 END
             WHERE id = $1 AND holder = $2",
        ));
        let release = release
            .bind(&lease.run)
            .bind(&lease.holder)
            .bind(state)
            .bind(note.replace('\0', ""))
            .bind(result);
        release.bind(self.settings::<RunTables>().retention.as_ms()).execute(self.pool()).await?;
        Ok(())
    }
}

/// Renews a lease, and returns whether it is still held.
/// It also locks the run's row, so that nobody takes it before the transaction ends.
pub(super) async fn hold(
    store: &Store,
    transaction: &mut Transaction,
    lease: &Lease,
) -> sqlx::Result<bool> {
    let renew = sqlx::query(
        store.timed("UPDATE runs SET alive_until = NOW + $3 WHERE id = $1 AND holder = $2"),
    );
    let renewed = renew
        .bind(&lease.run)
        .bind(&lease.holder)
        .bind(lease_ms())
        .execute(&mut **transaction)
        .await?;
    Ok(renewed.rows_affected() == 1)
}
