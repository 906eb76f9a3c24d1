//! Tables that belong to another crate, such as a capability's.
//!
//! The state keeps each owner's [`Layout`]. So a build that lacks the owner still backs its tables
//! up and restores them.

use std::{any::Any, sync::Arc};

use futures::future::BoxFuture;
use sqlx::AssertSqlSafe;

use crate::{Approval, Move, Pruning, Store, StoreError, Transaction};

/// What the methods of [`Tables`] return: `Box::pin(async move { … })`.
pub type Upkeep<'a> = BoxFuture<'a, Result<(), StoreError>>;

/// A crate's own tables in the state. The value holds their settings, such as a retention.
///
/// ```no_run
/// use haft_store::{Layout, Pruning, Store, Tables, Upkeep, sqlx};
///
/// struct Badges;
///
/// impl Tables for Badges {
///     fn layout(&self) -> Layout {
///         Layout {
///             name: "badges",
///             migrations: &["CREATE TABLE badges (id TEXT PRIMARY KEY, expires_at BIGINT)"],
///             copied: &["badges"],
///         }
///     }
///
///     fn prune<'a>(&'a self, pruning: &'a Pruning<'a>) -> Upkeep<'a> {
///         Box::pin(pruning.delete_expired("badges", 0, ""))
///     }
/// }
///
/// # async fn example(store: Store) -> Result<(), haft_store::StoreError> {
/// let store = store.with_tables(vec![std::sync::Arc::new(Badges)]).await?;
/// sqlx::query("INSERT INTO badges (id) VALUES ($1)").bind("gold").execute(store.pool()).await?;
/// # Ok(()) }
/// ```
pub trait Tables: Any + Send + Sync {
    fn layout(&self) -> Layout;

    /// Removes the rows that have passed their retention.
    fn prune<'a>(&'a self, _pruning: &'a Pruning<'a>) -> Upkeep<'a> {
        nothing()
    }

    /// Cancels whatever was still waiting to happen in a state that was copied or restored at the
    /// time `at`, since it may have happened in the original. It runs before the tables are used.
    fn disarm<'a>(&'a self, _transaction: &'a mut Transaction, _at: i64) -> Upkeep<'a> {
        nothing()
    }

    /// Gives a config the rows that it had before its folder was renamed.
    fn follow_move<'a>(&'a self, _moved: Move<'a>) -> Upkeep<'a> {
        nothing()
    }

    /// Notes that a person has rejected an approval, of any kind, in the transaction that does so.
    fn note_rejection<'a>(
        &'a self,
        _transaction: &'a mut Transaction,
        _approval: &'a Approval,
        _reason: &'a str,
    ) -> Upkeep<'a> {
        nothing()
    }
}

fn nothing() -> Upkeep<'static> {
    Box::pin(async { Ok(()) })
}

/// How an owner's tables are made and copied.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Names the owner in the state, and so never changes.
    pub name: &'static str,
    /// SQL that runs on both SQLite and PostgreSQL, with columns of `TEXT`, `BIGINT`,
    /// `DOUBLE PRECISION` and `BYTEA`. A released migration never changes: add one at the end.
    pub migrations: &'static [&'static str],
    /// The tables that a backup has, each after those that it refers to. A column named `realm`
    /// says which config a row belongs to, and is changed to fit the state that it is copied into.
    pub copied: &'static [&'static str],
}

/// A [`Layout`] as the state has it.
#[derive(PartialEq)]
pub(crate) struct TableSet {
    name: String,
    migrations: Vec<String>,
    pub copied: Vec<String>,
    restored_at: Option<i64>,
}

impl From<Layout> for TableSet {
    fn from(layout: Layout) -> Self {
        let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
        Self {
            name: layout.name.into(),
            migrations: owned(layout.migrations),
            copied: owned(layout.copied),
            restored_at: None,
        }
    }
}

impl TableSet {
    pub(crate) async fn all(
        executor: impl sqlx::Executor<'_, Database = sqlx::Any>,
    ) -> sqlx::Result<Vec<Self>> {
        let rows: Vec<(String, String, String, Option<i64>)> = sqlx::query_as(
            "SELECT name, migrations, copied, restored_at FROM table_sets ORDER BY name",
        )
        .fetch_all(executor)
        .await?;
        let list = |json: &str| {
            serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))
        };
        let mut sets = Vec::new();
        for (name, migrations, copied, restored_at) in rows {
            let migrations = list(&migrations)?;
            sets.push(Self { name, migrations, copied: list(&copied)?, restored_at });
        }
        Ok(sets)
    }

    /// Runs the migrations that the state hasn't had yet, and keeps the layout there.
    pub(crate) async fn install(&self, transaction: &mut Transaction) -> Result<(), StoreError> {
        let installed = Self::all(&mut **transaction).await?;
        let earlier = installed.iter().find(|set| set.name == self.name);
        let found = earlier.map_or(0, |set| set.migrations.len());
        let Some(missing) = self.migrations.get(found..) else {
            return Err(StoreError::TooNew {
                part: format!("the `{}` part of the state", self.name),
                found: found as i64,
                known: self.migrations.len() as i64,
            });
        };
        for migration in missing {
            sqlx::raw_sql(AssertSqlSafe(migration.clone())).execute(&mut **transaction).await?;
        }
        sqlx::query(
            "INSERT INTO table_sets (name, migrations, copied) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET migrations = $2, copied = $3",
        )
        .bind(&self.name)
        .bind(serde_json::json!(self.migrations).to_string())
        .bind(serde_json::json!(self.copied).to_string())
        .execute(&mut **transaction)
        .await?;
        Ok(())
    }
}

/// Has each of the `owners` disarm its tables, if it hasn't done so since the state was restored.
pub(crate) async fn disarm_restored(
    transaction: &mut Transaction,
    owners: &[Arc<dyn Tables>],
) -> Result<(), StoreError> {
    for set in TableSet::all(&mut **transaction).await? {
        if let Some(at) = set.restored_at
            && let Some(owner) = owners.iter().find(|owner| owner.layout().name == set.name)
        {
            owner.disarm(transaction, at).await?;
            sqlx::query("UPDATE table_sets SET restored_at = NULL WHERE name = $1")
                .bind(set.name)
                .execute(&mut **transaction)
                .await?;
        }
    }
    Ok(())
}

impl Store {
    /// Makes or migrates the tables of these owners, and from now on prunes and disarms them.
    /// When they are up to date, that costs one query.
    pub async fn with_tables(mut self, owners: Vec<Arc<dyn Tables>>) -> Result<Self, StoreError> {
        let mut changed: Vec<TableSet> = Vec::new();
        for owner in &owners {
            let set = TableSet::from(owner.layout());
            if changed.iter().any(|other| other.name == set.name) {
                return Err(StoreError::SameName(set.name));
            }
            changed.push(set);
        }
        let installed = TableSet::all(&self.pool).await?;
        changed.retain(|set| !installed.contains(set));
        if !changed.is_empty() {
            let mut transaction = self.begin_write().await?;
            for set in changed {
                set.install(&mut transaction).await?;
            }
            disarm_restored(&mut transaction, &owners).await?;
            transaction.commit().await?;
        }
        self.pool.after_migrations().await?;
        self.tables = owners.into();
        Ok(self)
    }

    /// The owners that [`with_tables`](Self::with_tables) was given.
    pub fn tables(&self) -> &[Arc<dyn Tables>] {
        &self.tables
    }

    /// The owner of this type, for its settings. It is the default if the store wasn't given one.
    pub fn settings<T: Tables + Clone + Default>(&self) -> T {
        let own = self.tables.iter().find_map(|owner| (&**owner as &dyn Any).downcast_ref());
        own.cloned().unwrap_or_default()
    }
}
