//! The state's table of what files held before a call changed them.

use haft_store::{Layout, Pruning, Store, StoreError, Tables, Upkeep, sqlx};
use haft_types::{ByteSize, Span, id};

/// Neither database takes a value of much more than this.
const MAX_CALL_BYTES: u64 = 512 << 20;

/// The table of earlier contents, with how long they are kept and how much of them in all.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct UndoTables {
    /// What files held before a tool changed them.
    #[serde(rename = "undo")]
    pub retention: Span,
    /// How much of that is kept in all. One call keeps at most a quarter of it.
    #[serde(rename = "undo_size")]
    pub size: ByteSize,
}

impl Default for UndoTables {
    fn default() -> Self {
        Self { retention: Span::seconds(7 * 86_400), size: ByteSize::mib(256) }
    }
}

impl UndoTables {
    /// Its keys in `[retention]`.
    pub const KEYS: [&str; 2] = ["undo", "undo_size"];

    /// The most that is kept for one call, so that no call pushes all the others out.
    pub(crate) fn call_limit(&self) -> u64 {
        (self.size.0 / 4).min(MAX_CALL_BYTES)
    }
}

impl Tables for UndoTables {
    fn layout(&self) -> Layout {
        // The store's migration 9 made the table.
        Layout { name: "undo", migrations: &[], copied: &["undo_steps"] }
    }

    fn prune<'a>(&'a self, pruning: &'a Pruning<'a>) -> Upkeep<'a> {
        // A call's steps go together, as half a call can't be undone.
        Box::pin(async move {
            let due = "SELECT trace FROM undo_steps WHERE expires_at <= $1 LIMIT 100";
            let pool = pruning.store.pool();
            while sqlx::query(due).bind(pruning.now).fetch_optional(pool).await?.is_some() {
                let delete = format!("DELETE FROM undo_steps WHERE trace IN ({due})");
                sqlx::query(sqlx::AssertSqlSafe(delete)).bind(pruning.now).execute(pool).await?;
                if !pruning.has_time() {
                    break;
                }
            }
            Ok(())
        })
    }
}

/// A call that changes files.
#[derive(Clone)]
pub struct Call {
    /// The config's path. Each config has a total size of its own.
    pub config: String,
    pub trace: String,
    pub owner: String,
    pub tool: String,
}

/// One of its operations.
pub struct Step {
    /// Orders the steps of a config. The store chooses it.
    pub number: i64,
    pub changes: String,
    pub contents: Vec<u8>,
}

/// Keeps and finds files' earlier contents in the state.
#[easy_ext::ext(UndoStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    /// Keeps a step that changes `path`, and drops the oldest calls that then no longer fit.
    /// Returns the step's number.
    async fn keep_step(
        &self,
        call: &Call,
        path: &str,
        changes: &str,
        contents: Vec<u8>,
    ) -> Result<i64, StoreError> {
        let settings = self.settings::<UndoTables>();
        let bytes = (changes.len() + contents.len()) as i64;
        let mut transaction = self.begin_write().await?;
        let before: i64 =
            sqlx::query_scalar("SELECT COALESCE(MAX(up_to), 0) FROM undo_steps WHERE config = $1")
                .bind(&call.config)
                .fetch_one(&mut *transaction)
                .await?;
        let up_to = before + bytes;
        let total = i64::try_from(settings.size.0).unwrap_or(i64::MAX);
        // The steps that start too far back: those that end there, and perhaps the one after them.
        sqlx::query(
            "DELETE FROM undo_steps WHERE trace IN (
                SELECT trace FROM undo_steps WHERE config = $1 AND up_to - bytes < $2 AND up_to <= \
                    (SELECT COALESCE(MIN(up_to), $2) FROM undo_steps WHERE config = $1 AND up_to > $2)
            )",
        )
        .bind(&call.config)
        .bind(up_to - total)
        .execute(&mut *transaction)
        .await?;
        sqlx::query(
            "INSERT INTO undo_steps (config, up_to, bytes, trace, owner, tool, path, created_at, \
             expires_at, changes, contents) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        )
        .bind(&call.config)
        .bind(up_to)
        .bind(bytes)
        .bind(&call.trace)
        .bind(&call.owner)
        .bind(&call.tool)
        .bind(path)
        .bind(id::now_ms())
        .bind(id::now_ms() + settings.retention.as_ms())
        .bind(changes)
        .bind(contents)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(up_to)
    }

    /// The trace of `owner`'s latest call that changed something under one of the `directories`,
    /// which end in a slash.
    async fn last_undoable(
        &self,
        owner: &str,
        directories: &[String],
    ) -> Result<Option<String>, StoreError> {
        let mut latest: Option<(i64, i64, String)> = None;
        for directory in directories {
            let found = sqlx::query_as(
                "SELECT created_at, up_to, trace FROM undo_steps
                 WHERE owner = $1 AND expires_at > $2 AND substr(path, 1, length($3)) = $3
                 ORDER BY created_at DESC, up_to DESC LIMIT 1",
            );
            let found = found.bind(owner).bind(id::now_ms()).bind(directory);
            latest = latest.max(found.fetch_optional(self.pool()).await?);
        }
        Ok(latest.map(|(_, _, trace)| trace))
    }

    /// A call and its steps, the last first. `None` once any of them has expired.
    async fn undoable(&self, trace: &str) -> Result<Option<(Call, Vec<Step>)>, StoreError> {
        type Row = (String, String, String, i64, i64, String, Vec<u8>);
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT config, owner, tool, expires_at, up_to, changes, contents FROM undo_steps
             WHERE trace = $1 ORDER BY up_to DESC",
        )
        .bind(trace)
        .fetch_all(self.pool())
        .await?;
        let mut call = None;
        let mut steps = Vec::new();
        for (config, owner, tool, expires_at, number, changes, contents) in rows {
            if expires_at <= id::now_ms() {
                return Ok(None);
            }
            call = Some(Call { config, trace: trace.into(), owner, tool });
            steps.push(Step { number, changes, contents });
        }
        Ok(call.map(|call| (call, steps)))
    }

    /// Drops a call's steps from this number on, as they were reverted or never happened.
    async fn forget_steps(&self, trace: &str, from: i64) -> Result<(), StoreError> {
        let forget = sqlx::query("DELETE FROM undo_steps WHERE trace = $1 AND up_to >= $2");
        forget.bind(trace).bind(from).execute(self.pool()).await?;
        Ok(())
    }
}
