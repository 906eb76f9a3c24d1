//! Calls that go on after their request has been answered.
//!
//! A process holds a task only while it works on it. One that waits for a person is held by nobody,
//! and is *ready* to be taken on again once they have answered.

use haft_types::{Caller, id};
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use crate::{Store, StoreError, approvals::caller_in, lease_ms};

/// Whether a row of `tasks` needs a process. `$1` is the longest lease that is believed.
const IS_READY: &str = "state IN ('working', 'approval', 'input')
    AND alive_until - NOW NOT BETWEEN 1 AND $1
    AND (state = 'working' OR cancelled = 1 OR (state = 'approval' AND NOT EXISTS (
        SELECT 1 FROM approvals WHERE approvals.id = tasks.approval
            AND approvals.state = 'pending' AND approvals.expires_at > NOW)))";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskState {
    Working,
    /// It waits for a person's approval.
    Approval,
    /// It waits for its client's answers.
    Input,
    Ended,
    /// It hadn't ended when the state was copied, so nobody knows what became of it.
    Lost,
}

impl TaskState {
    const ALL: [Self; 5] = [Self::Working, Self::Approval, Self::Input, Self::Ended, Self::Lost];

    fn as_str(self) -> &'static str {
        ["working", "approval", "input", "ended", "lost"][self as usize]
    }
}

/// What changes as a task goes on.
pub struct TaskProgress {
    pub state: TaskState,
    /// The id of the approval that it waits for, or empty.
    pub approval: String,
    pub body: String,
    /// Whether this process goes on working on it.
    pub is_held: bool,
}

impl TaskProgress {
    fn lease_ms(&self) -> i64 {
        if self.is_held { lease_ms() } else { 0 }
    }
}

pub struct TaskRow {
    pub id: String,
    pub caller: Caller,
    pub state: TaskState,
    pub is_cancelled: bool,
    pub is_ready: bool,
    pub version: i64,
    pub created_at: i64,
    pub updated_at: i64,
    pub expires_at: i64,
    pub body: String,
}

/// What one caller may have in the state.
#[derive(Clone, Copy)]
pub struct TaskLimits {
    pub unfinished: i64,
    pub kept: i64,
    pub bytes: i64,
}

impl Store {
    /// Puts `READY` and the database's clock into a statement.
    fn about_tasks(&self, statement: &'static str) -> AssertSqlSafe<String> {
        let is_ready = self.timed(IS_READY).0;
        AssertSqlSafe(self.timed(statement).0.replace("READY", &is_ready))
    }

    /// Adds a task at version 0, and returns its id. If one of the caller's already waits for the
    /// same approval, this returns that one's id instead. `None` if the caller is at a limit.
    pub async fn add_task(
        &self,
        realm: &str,
        caller: &Caller,
        id: &str,
        progress: &TaskProgress,
        limits: TaskLimits,
    ) -> Result<Option<String>, StoreError> {
        let owner = caller.owner();
        let mut transaction = self.begin_write().await?;
        if progress.state == TaskState::Approval {
            let same = sqlx::query_scalar(self.timed(
                "SELECT id FROM tasks WHERE realm = $1 AND owner = $2 AND state = 'approval'
                    AND approval = $3 AND cancelled = 0 AND expires_at > NOW",
            ));
            let same = same.bind(realm).bind(&owner).bind(&progress.approval);
            if let Some(id) = same.fetch_optional(&mut *transaction).await? {
                return Ok(Some(id));
            }
        }
        let used = sqlx::query_as(self.timed(
            "SELECT COUNT(*), COUNT(CASE WHEN state NOT IN ('ended', 'lost') THEN 1 END),
                CAST(COALESCE(SUM(bytes), 0) AS BIGINT)
             FROM tasks WHERE realm = $1 AND owner = $2 AND expires_at > NOW",
        ));
        let (kept, unfinished, bytes): (i64, i64, i64) =
            used.bind(realm).bind(&owner).fetch_one(&mut *transaction).await?;
        if kept >= limits.kept || unfinished >= limits.unfinished || bytes >= limits.bytes {
            return Ok(None);
        }
        let mut insert = sqlx::query(self.timed(
            "INSERT INTO tasks (id, realm, owner, issuer, subject, role, scope, state, approval,
                body, bytes, alive_until, expires_at, created_at, updated_at, cancelled, version)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,
                CASE WHEN $12 > 0 THEN NOW + $12 ELSE 0 END, NOW + $13, NOW, NOW, 0, 0)",
        ));
        let scope = serde_json::json!(caller.scope).to_string();
        let role = caller.role.as_deref().unwrap_or_default();
        let who = [id, realm, &owner, &caller.issuer, &caller.subject, role, &scope];
        let what = [progress.state.as_str(), &progress.approval, &progress.body];
        for text in who.into_iter().chain(what) {
            insert = insert.bind(text);
        }
        insert
            .bind(progress.body.len() as i64)
            .bind(progress.lease_ms())
            .bind(self.retention.tasks.as_ms())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(Some(id.into()))
    }

    /// `None` for one that is unknown or has expired.
    pub async fn task(&self, realm: &str, id: &str) -> Result<Option<TaskRow>, StoreError> {
        let find = sqlx::query_as(self.about_tasks(
            "SELECT tasks.*, CAST(CASE WHEN READY THEN 1 ELSE 0 END AS BIGINT) AS is_ready
             FROM tasks WHERE realm = $2 AND id = $3 AND expires_at > NOW",
        ));
        Ok(find.bind(2 * lease_ms()).bind(realm).bind(id).fetch_optional(&self.pool).await?)
    }

    /// The ids and versions of some tasks that are ready, oldest first.
    pub async fn ready_tasks(&self, realm: &str) -> Result<Vec<(String, i64)>, StoreError> {
        let ready = sqlx::query_as(self.about_tasks(
            "SELECT id, version FROM tasks WHERE READY AND realm = $2 AND expires_at > NOW
             ORDER BY id LIMIT 100",
        ));
        Ok(ready.bind(2 * lease_ms()).bind(realm).fetch_all(&self.pool).await?)
    }

    /// Takes on a task that is ready. Returns whether this process now holds it, at the next version.
    pub async fn claim_task(&self, id: &str, version: i64) -> Result<bool, StoreError> {
        let claim = sqlx::query(self.about_tasks(
            "UPDATE tasks SET version = version + 1, state = 'working', alive_until = NOW + $4
             WHERE READY AND id = $2 AND version = $3",
        ));
        let claim = claim.bind(2 * lease_ms()).bind(id).bind(version).bind(lease_ms());
        Ok(claim.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Renews the lease of a task that is held. Returns whether its caller has asked to cancel it.
    pub async fn renew_task(&self, id: &str, version: i64) -> Result<bool, StoreError> {
        let renew = sqlx::query(self.timed(
            "UPDATE tasks SET alive_until = NOW + $3
             WHERE id = $1 AND version = $2 AND alive_until <> 0",
        ));
        renew.bind(id).bind(version).bind(lease_ms()).execute(&self.pool).await?;
        let cancelled = sqlx::query("SELECT 1 FROM tasks WHERE id = $1 AND cancelled = 1");
        Ok(cancelled.bind(id).fetch_optional(&self.pool).await?.is_some())
    }

    /// Writes how far a task is, and gives it the version `next`. Returns whether it still had `version`.
    ///
    /// One that has ended stays for at least `retention.results`, so that its result can be read.
    pub async fn save_task(
        &self,
        id: &str,
        [version, next]: [i64; 2],
        progress: &TaskProgress,
    ) -> Result<bool, StoreError> {
        let save = sqlx::query(self.timed(
            "UPDATE tasks SET version = $3, state = $4, approval = $5, body = $6, bytes = $7,
                updated_at = NOW, alive_until = CASE WHEN $8 > 0 THEN NOW + $8 ELSE 0 END,
                expires_at = CASE WHEN $4 = 'ended' AND expires_at < NOW + $9 THEN NOW + $9
                    ELSE expires_at END
             WHERE id = $1 AND version = $2 AND state <> 'lost' AND expires_at > NOW",
        ));
        let save = save
            .bind(id)
            .bind(version)
            .bind(next)
            .bind(progress.state.as_str())
            .bind(&progress.approval)
            .bind(&progress.body)
            .bind(progress.body.len() as i64)
            .bind(progress.lease_ms())
            .bind(self.retention.results.as_ms());
        Ok(save.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Notes that a task is to be cancelled, and voids the approval that it waits for.
    /// An approval that has already been carried out stays as it is.
    pub async fn cancel_task(&self, id: &str) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        sqlx::query("UPDATE tasks SET cancelled = 1 WHERE id = $1 AND state <> 'ended'")
            .bind(id)
            .execute(&mut *transaction)
            .await?;
        let void = sqlx::query(
            "UPDATE approvals SET state = 'void', decided_by = '', decided_at = $2,
                reason = 'its caller cancelled the task'
             WHERE id = (SELECT approval FROM tasks WHERE id = $1)
                AND (state = 'pending' OR (state = 'approved' AND kind = 'call'))",
        );
        void.bind(id).bind(id::now_ms()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}

impl sqlx::FromRow<'_, AnyRow> for TaskRow {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let number = |column| row.try_get::<i64, _>(column);
        let state: String = row.try_get("state")?;
        let state = TaskState::ALL.into_iter().find(|known| known.as_str() == state);
        Ok(Self {
            id: row.try_get("id")?,
            caller: caller_in(row)?,
            state: state.unwrap_or(TaskState::Lost),
            is_cancelled: number("cancelled")? == 1,
            is_ready: number("is_ready")? == 1,
            version: number("version")?,
            created_at: number("created_at")?,
            updated_at: number("updated_at")?,
            expires_at: number("expires_at")?,
            body: row.try_get("body")?,
        })
    }
}
