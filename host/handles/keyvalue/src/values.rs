//! Plugins' values, by space and key.

use std::collections::HashMap;

use futures::TryStreamExt;
use haft_store::{Layout, Pruning, Store, StoreError, Tables, Transaction, Upkeep, sqlx};
use haft_types::{Span, id};

/// What an entry counts for beside its key and value, so that a quota bounds their number too.
const OVERHEAD: usize = 64;
const PAGE_BYTES: usize = 4 << 20;

/// Entries removed by one statement.
const BATCH: usize = 500;

/// The tables of values in the state.
#[derive(Clone, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ValueTables {
    /// Plugins' stored values, from their last write. Without it, for ever.
    #[serde(rename = "values")]
    pub retention: Option<Span>,
}

impl Tables for ValueTables {
    fn layout(&self) -> Layout {
        // The store's migration 4 made the tables.
        Layout {
            name: "keyvalue",
            migrations: &[include_str!("../migrations/0001_marks.sql")],
            copied: &["value_spaces", "value_entries"],
        }
    }

    fn prune<'a>(&'a self, pruning: &'a Pruning<'a>) -> Upkeep<'a> {
        Box::pin(async move {
            // Looking first spares most starts a write.
            let due = "SELECT 1 FROM value_entries WHERE expires_at <= $1 LIMIT 1";
            let due = sqlx::query(due).bind(pruning.now);
            let mut goes_on = due.fetch_optional(pruning.store.pool()).await?.is_some();
            while goes_on {
                let mut transaction = pruning.store.begin_write().await?;
                let deleted = delete_expired(&mut transaction, None, pruning.now).await?;
                transaction.commit().await?;
                goes_on = deleted == BATCH && pruning.has_time();
            }
            Ok(())
        })
    }
}

pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
    pub version: i64,
    pub expires_at: Option<i64>,
    /// As JSON, those that its writer had. `None` if they weren't noted.
    pub marks: Option<String>,
}

pub struct Change<'a> {
    pub space: &'a str,
    pub key: &'a str,
    /// `None` deletes it.
    pub value: Option<&'a [u8]>,
    pub expires_at: Option<i64>,
    /// The version that it must have, or `Some(None)` if it must not exist.
    pub only_at: Option<Option<i64>>,
    pub quota: u64,
    /// As JSON, those that the writer has.
    pub marks: &'a str,
}

#[derive(PartialEq)]
pub enum Changed {
    New,
    Existing,
    OtherVersion,
    OverQuota,
}

/// Reads and changes plugins' values in the state.
#[easy_ext::ext(ValueStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn value(&self, space: &str, key: &str) -> Result<Option<Entry>, StoreError> {
        // The key itself is the first that starts with it.
        Ok(self.scan_values(space, key, "", 1).await?.pop().filter(|entry| entry.key == key))
    }

    async fn scan_values(
        &self,
        space: &str,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        // No key has a NUL, and no UTF-8 has the byte 0xFF.
        let from = [after.as_bytes(), b"\0"].concat().max(prefix.into());
        let mut rows = sqlx::query_as::<_, (Vec<u8>, Vec<u8>, i64, Option<i64>, Option<String>)>(
            "SELECT key, value, version, expires_at, marks FROM value_entries
             WHERE space = $1 AND key >= $2 AND key < $3 AND (expires_at IS NULL OR expires_at > \
             $4) ORDER BY key LIMIT $5",
        )
        .bind(space)
        .bind(from)
        .bind([prefix.as_bytes(), b"\xff"].concat())
        .bind(id::now_ms())
        .bind(i64::from(limit))
        .fetch(self.pool());
        let mut entries = Vec::new();
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some((key, value, version, expires_at, marks)) = rows.try_next().await?
        {
            bytes += value.len();
            entries.push(Entry {
                key: String::from_utf8_lossy(&key).into(),
                value,
                version,
                expires_at,
                marks,
            });
        }
        Ok(entries)
    }

    async fn change_value(&self, change: Change<'_>) -> Result<Changed, StoreError> {
        let mut transaction = self.begin_write().await?;
        let key = change.key.as_bytes();
        let now = id::now_ms();
        let old: Option<(i64, i64, Option<i64>)> = sqlx::query_as(
            "DELETE FROM value_entries WHERE space = $1 AND key = $2
             RETURNING size, version, expires_at",
        )
        .bind(change.space)
        .bind(key)
        .fetch_optional(&mut *transaction)
        .await?;
        let live = old.filter(|(_, _, expires_at)| expires_at.is_none_or(|time| time > now));
        if change.only_at.is_some_and(|version| version != live.map(|(_, version, _)| version)) {
            return Ok(Changed::OtherVersion);
        }
        let size = change.value.map_or(0, |value| key.len() + value.len() + OVERHEAD) as i64;
        let growth = size - old.map_or(0, |(size, ..)| size);
        let (mut total, version): (i64, i64) = sqlx::query_as(
            "INSERT INTO value_spaces (space, size, version) VALUES ($1, $2, 1)
             ON CONFLICT (space) DO UPDATE SET size = value_spaces.size + $2, version = \
             value_spaces.version + 1
             RETURNING size, version",
        )
        .bind(change.space)
        .bind(growth)
        .fetch_one(&mut *transaction)
        .await?;
        // A space that is over a lowered quota can still shrink.
        let grows = size > live.map_or(0, |(size, ..)| size);
        while grows && total as u64 > change.quota {
            // The clock may be wrong, so expired entries go ahead of pruning only to make room.
            if delete_expired(&mut transaction, Some(change.space), now).await? == 0 {
                return Ok(Changed::OverQuota);
            }
            total = sqlx::query_scalar("SELECT size FROM value_spaces WHERE space = $1")
                .bind(change.space)
                .fetch_one(&mut *transaction)
                .await?;
        }
        if let Some(value) = change.value {
            let latest = self.settings::<ValueTables>().retention.map(|span| now + span.as_ms());
            sqlx::query(
                "INSERT INTO value_entries (space, key, value, size, version, expires_at, marks)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)",
            )
            .bind(change.space)
            .bind(key)
            .bind(value)
            .bind(size)
            .bind(version)
            .bind(change.expires_at.into_iter().chain(latest).min())
            .bind(change.marks)
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        Ok(if live.is_some() { Changed::Existing } else { Changed::New })
    }
}

/// Deletes some of the entries that expired by `time`, in one space or in any. Returns how many.
async fn delete_expired(
    transaction: &mut Transaction,
    space: Option<&str>,
    time: i64,
) -> sqlx::Result<usize> {
    let expired: Vec<(String, i64)> = sqlx::query_as(
        "DELETE FROM value_entries WHERE (space, key) IN (
            SELECT space, key FROM value_entries WHERE expires_at <= $1 AND ($2 = '' OR space = $2)
            LIMIT $3
         ) RETURNING space, size",
    )
    .bind(time)
    .bind(space.unwrap_or_default())
    .bind(BATCH as i64)
    .fetch_all(&mut **transaction)
    .await?;
    let mut freed = HashMap::<_, i64>::new();
    for (space, size) in &expired {
        *freed.entry(space).or_default() += size;
    }
    for (space, size) in freed {
        sqlx::query("UPDATE value_spaces SET size = size - $2 WHERE space = $1")
            .bind(space)
            .bind(size)
            .execute(&mut **transaction)
            .await?;
    }
    Ok(expired.len())
}
