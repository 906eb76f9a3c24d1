//! When each trigger is next due, and what it has already handled.

use haft_store::{
    Store, StoreError,
    sqlx::{self, Row, any::AnyRow},
};

use super::{RunRow, runs::insert_run};

const NOTE_EVENT: &str =
    "INSERT INTO trigger_events (id, expires_at) VALUES ($1, NOW + $2) ON CONFLICT DO NOTHING";

#[derive(Clone, Debug)]
pub struct TriggerRow {
    pub workflow: String,
    pub schedule: String,
    /// When it was first seen.
    pub since: i64,
    pub due_at: i64,
    pub seen_at: i64,
    pub missed: i64,
    pub missed_at: Option<i64>,
    pub trouble: String,
}

/// Keeps triggers and their events in the state.
#[easy_ext::ext(TriggerStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn triggers(&self, realm: &str) -> Result<Vec<TriggerRow>, StoreError> {
        Ok(sqlx::query_as("SELECT * FROM triggers WHERE realm = $1")
            .bind(realm)
            .fetch_all(self.pool())
            .await?)
    }

    /// Says that a process watches it. One that is new, or has another schedule, is first due at `due_at`.
    async fn watch_trigger(
        &self,
        realm: &str,
        workflow: &str,
        schedule: &str,
        due_at: i64,
    ) -> Result<(), StoreError> {
        let watch = sqlx::query(self.timed(
            "INSERT INTO triggers (realm, workflow, schedule, since, sure_since, due_at, seen_at)
             VALUES ($1, $2, $3, NOW, SURE_TIME, $4, NOW)
             ON CONFLICT (realm, workflow) DO UPDATE SET seen_at = excluded.seen_at, schedule = $3,
                due_at = CASE WHEN triggers.schedule = $3 THEN triggers.due_at ELSE $4 END",
        ));
        watch.bind(realm).bind(workflow).bind(schedule).bind(due_at).execute(self.pool()).await?;
        Ok(())
    }

    /// Makes a trigger due at `due_at` after the clock was set back, unless another process has moved it.
    ///
    /// It forgets ticks that it missed in the future. If it was first seen during a jump ahead, it
    /// counts events from now on. If it wasn't, the clock may be behind, and older events mustn't count.
    async fn rewind_trigger(
        &self,
        realm: &str,
        trigger: &TriggerRow,
        due_at: i64,
    ) -> Result<(), StoreError> {
        let rewind = sqlx::query(self.timed(
            "UPDATE triggers SET due_at = $4,
                since = CASE WHEN since > NOW AND sure_since <= NOW THEN NOW ELSE since END,
                missed = CASE WHEN missed_at > NOW THEN 0 ELSE missed END,
                missed_at = CASE WHEN missed_at <= NOW THEN missed_at END
             WHERE realm = $1 AND workflow = $2 AND due_at = $3",
        ));
        let rewind = rewind.bind(realm).bind(&trigger.workflow).bind(trigger.due_at).bind(due_at);
        rewind.execute(self.pool()).await?;
        Ok(())
    }

    /// Moves a trigger on to `next`, and adds that tick's run. Returns whether this process was the one to do so.
    async fn tick(
        &self,
        realm: &str,
        trigger: &TriggerRow,
        next: i64,
        missed: i64,
        run: Option<&RunRow>,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.begin_own_rows().await?;
        let advance = sqlx::query(self.timed(
            "UPDATE triggers SET due_at = $4, missed = missed + $5, missed_at = CASE WHEN $5 > 0 \
             THEN NOW ELSE missed_at END
             WHERE realm = $1 AND workflow = $2 AND due_at = $3",
        ));
        let advance = advance
            .bind(realm)
            .bind(&trigger.workflow)
            .bind(trigger.due_at)
            .bind(next)
            .bind(missed);
        if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        if let Some(run) = run {
            insert_run(self, &mut transaction, realm, run).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Empty for none.
    async fn note_trouble(
        &self,
        realm: &str,
        workflow: &str,
        trouble: &str,
    ) -> Result<(), StoreError> {
        let note =
            sqlx::query("UPDATE triggers SET trouble = $3 WHERE realm = $1 AND workflow = $2");
        note.bind(realm)
            .bind(workflow)
            .bind(trouble.replace('\0', ""))
            .execute(self.pool())
            .await?;
        Ok(())
    }

    async fn is_handled(&self, event: &str) -> Result<bool, StoreError> {
        let any = sqlx::query("SELECT 1 FROM trigger_events WHERE id = $1").bind(event);
        Ok(any.fetch_optional(self.pool()).await?.is_some())
    }

    /// Notes an event that has no run yet, for [`events_starting`](Self::events_starting) to find.
    async fn note_event(&self, event: &str, keep_ms: i64) -> Result<(), StoreError> {
        sqlx::query(self.timed(NOTE_EVENT)).bind(event).bind(keep_ms).execute(self.pool()).await?;
        Ok(())
    }

    /// The events whose names start with `prefix`, which has no `%` or `_`, in order.
    async fn events_starting(&self, prefix: &str) -> Result<Vec<String>, StoreError> {
        let names =
            sqlx::query_scalar("SELECT id FROM trigger_events WHERE id LIKE $1 ORDER BY id");
        Ok(names.bind(format!("{prefix}%")).fetch_all(self.pool()).await?)
    }

    async fn forget_event(&self, event: &str) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM trigger_events WHERE id = $1")
            .bind(event)
            .execute(self.pool())
            .await?;
        Ok(())
    }

    /// Notes each of an event's names, and adds its run only if none was known.
    async fn handle_event(
        &self,
        realm: &str,
        names: &[String],
        keep_ms: i64,
        run: &RunRow,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        let mut is_new = true;
        for name in names {
            is_new &= sqlx::query(self.timed(NOTE_EVENT))
                .bind(name)
                .bind(keep_ms)
                .execute(&mut *transaction)
                .await?
                .rows_affected()
                == 1;
        }
        if is_new {
            insert_run(self, &mut transaction, realm, run).await?;
        }
        Ok(transaction.commit().await?)
    }
}

impl sqlx::FromRow<'_, AnyRow> for TriggerRow {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            workflow: row.try_get("workflow")?,
            schedule: row.try_get("schedule")?,
            since: row.try_get("since")?,
            due_at: row.try_get("due_at")?,
            seen_at: row.try_get("seen_at")?,
            missed: row.try_get("missed")?,
            missed_at: row.try_get("missed_at")?,
            trouble: row.try_get("trouble")?,
        })
    }
}
