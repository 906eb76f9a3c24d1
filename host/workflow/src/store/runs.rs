//! Adding, finding and cancelling runs.

use haft_store::{
    Holder, Store, StoreError, Transaction, approvals,
    sqlx::{self, Row, any::AnyRow},
};
use haft_types::{Caller, Marks};

use super::RunTables;

#[derive(Clone, Debug)]
pub struct RunRow {
    pub id: String,
    /// Empty for a plan.
    pub workflow: String,
    pub caller: Caller,
    /// These four are JSON.
    pub sight: String,
    pub definition: String,
    pub inputs: String,
    pub flags: String,
    pub state: String,
    pub note: String,
    pub result: Option<String>,
    /// Those that a new run starts with. A run that is loaded has none here.
    pub marks: Marks,
    /// The span of the call that started it, or empty. A run in a list has none here.
    pub parent_span: String,
    /// The store sets these three.
    pub realm: String,
    pub created_at: i64,
    pub ended_at: Option<i64>,
}

/// Keeps runs in the state.
#[easy_ext::ext(RunStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Returns false if its caller already has `most` running, or `most_paused` paused.
    async fn add_run(
        &self,
        realm: &str,
        run: &RunRow,
        most: i64,
        most_paused: i64,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.begin_write().await?;
        for (state, most) in [("running", most), ("paused", most_paused)] {
            let count = sqlx::query_scalar(
                "SELECT COUNT(*) FROM runs WHERE state = $1 AND realm = $2 AND issuer = $3 AND \
                 subject = $4",
            );
            let count =
                count.bind(state).bind(realm).bind(&run.caller.issuer).bind(&run.caller.subject);
            let count: i64 = count.fetch_one(&mut *transaction).await?;
            if count >= most {
                return Ok(false);
            }
        }
        insert_run(self, &mut transaction, realm, run).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Anyone's. The caller checks whose it is.
    async fn run(&self, realm: &str, id: &str) -> Result<Option<RunRow>, StoreError> {
        let run = sqlx::query_as(
            "SELECT * FROM runs JOIN run_plans ON run = id WHERE realm = $1 AND id = $2",
        )
        .bind(realm)
        .bind(id.replace('\0', "?"));
        Ok(run.fetch_optional(self.pool()).await?)
    }

    /// Newest first, and without their definitions, inputs and results.
    async fn runs(&self, realm: &str, state: &str, limit: u32) -> Result<Vec<RunRow>, StoreError> {
        // Ordered by plain `id`, it would use the index of ids, and so read the runs in every state.
        let runs = sqlx::query_as(
            "SELECT id, realm, workflow, issuer, subject, role, scope, '' AS definition, '' AS inputs, \
             flags, sight, state, note,
                CAST(NULL AS TEXT) AS result, created_at, ended_at
             FROM runs WHERE realm = $1 AND state = $2 ORDER BY id || '' DESC LIMIT $3",
        );
        Ok(runs.bind(realm).bind(state).bind(i64::from(limit)).fetch_all(self.pool()).await?)
    }

    /// Those of one caller's runs that are running or paused, as [`runs`](RunStore::runs) gives them.
    async fn unfinished_runs(
        &self,
        realm: &str,
        caller: &Caller,
    ) -> Result<Vec<RunRow>, StoreError> {
        let mut all = self.runs(realm, "running", u32::MAX).await?;
        all.extend(self.runs(realm, "paused", u32::MAX).await?);
        all.retain(|run| run.caller.identity() == caller.identity());
        Ok(all)
    }

    /// The config that a run belongs to, which may be any that shares the state.
    async fn realm_of_run(&self, id: &str) -> Result<Option<String>, StoreError> {
        let realm = sqlx::query_scalar("SELECT realm FROM runs WHERE id = $1");
        Ok(realm.bind(id.replace('\0', "?")).fetch_optional(self.pool()).await?)
    }

    /// Returns whether it had not yet ended. What it waited for can no longer be approved.
    async fn cancel_run(&self, id: &str, note: &str) -> Result<bool, StoreError> {
        let mut transaction = self.begin_write().await?;
        let cancel = sqlx::query(self.timed(
            "UPDATE runs SET state = 'cancelled', note = $2, holder = '', ended_at = NOW, \
             expires_at = NOW + $3
             WHERE id = $1 AND state IN ('running', 'paused')",
        ));
        let cancelled = cancel
            .bind(id)
            .bind(note)
            .bind(self.settings::<RunTables>().retention.as_ms())
            .execute(&mut *transaction)
            .await?;
        let void = sqlx::query(self.timed(
            "UPDATE approvals SET state = 'void', reason = 'its run was cancelled', decided_at = \
             NOW
             WHERE state = 'pending' AND id IN (SELECT approval FROM run_steps WHERE run = $1 AND \
             state = 'waiting')",
        ));
        void.bind(id).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(cancelled.rows_affected() == 1)
    }
}

pub(super) async fn insert_run(
    store: &Store,
    transaction: &mut Transaction,
    realm: &str,
    run: &RunRow,
) -> sqlx::Result<()> {
    let insert = sqlx::query(store.timed(
        "INSERT INTO runs (id, realm, workflow, issuer, subject, role, scope, flags, sight,
                state, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 'running', NOW)",
    ));
    let Caller { issuer, subject, role, scope } = &run.caller;
    let role = role.as_deref().unwrap_or_default();
    let scope = serde_json::json!(scope).to_string();
    let texts =
        [&*run.id, realm, &run.workflow, issuer, subject, role, &scope, &run.flags, &run.sight];
    let insert = texts.into_iter().fold(insert, |insert, text| insert.bind(text));
    insert.execute(&mut **transaction).await?;
    let holder = Holder::run(realm, &run.id);
    store.keep_marks_in(transaction, &holder, &run.marks, Holder::NEVER, Holder::NEVER).await?;
    let plan = sqlx::query(
        "INSERT INTO run_plans (run, definition, inputs, parent_span) VALUES ($1, $2, $3, $4)",
    );
    let plan = plan.bind(&run.id).bind(&run.definition).bind(&run.inputs).bind(&run.parent_span);
    plan.execute(&mut **transaction).await.map(drop)
}

impl sqlx::FromRow<'_, AnyRow> for RunRow {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        Ok(Self {
            id: text("id")?,
            workflow: text("workflow")?,
            caller: approvals::caller_in(row)?,
            definition: text("definition")?,
            inputs: text("inputs")?,
            flags: text("flags")?,
            sight: text("sight")?,
            state: text("state")?,
            note: text("note")?,
            result: row.try_get("result")?,
            marks: Marks::default(),
            parent_span: text("parent_span").unwrap_or_default(),
            realm: text("realm")?,
            created_at: row.try_get("created_at")?,
            ended_at: row.try_get("ended_at")?,
        })
    }
}
