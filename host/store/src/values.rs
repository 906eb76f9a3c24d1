//! Plugins' values, by space and key.

use std::collections::HashMap;

use futures::TryStreamExt;
use haft_types::id;

use crate::{Store, StoreError, pool::Transaction};

/// What an entry counts for beside its key and value, so that a quota bounds their number too.
const OVERHEAD: usize = 64;
const PAGE_BYTES: usize = 4 << 20;

pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
    pub version: i64,
    pub expires_at: Option<i64>,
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
}

#[derive(PartialEq)]
pub enum Changed {
    New,
    Existing,
    OtherVersion,
    OverQuota,
}

impl Store {
    pub async fn value(&self, space: &str, key: &str) -> Result<Option<Entry>, StoreError> {
        // The key itself is the first that starts with it.
        Ok(self.scan_values(space, key, "", 1).await?.pop().filter(|entry| entry.key == key))
    }

    pub async fn scan_values(
        &self,
        space: &str,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        // No key has a NUL, and no UTF-8 has the byte 0xFF.
        let from = [after.as_bytes(), b"\0"].concat().max(prefix.into());
        let mut rows = sqlx::query_as::<_, (Vec<u8>, Vec<u8>, i64, Option<i64>)>(
            "SELECT key, value, version, expires_at FROM value_entries
             WHERE space = $1 AND key >= $2 AND key < $3 AND (expires_at IS NULL OR expires_at > \
             $4) ORDER BY key LIMIT $5",
        )
        .bind(space)
        .bind(from)
        .bind([prefix.as_bytes(), b"\xff"].concat())
        .bind(id::now_ms())
        .bind(i64::from(limit))
        .fetch(&self.pool);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some((key, value, version, expires_at)) = rows.try_next().await?
        {
            bytes += value.len();
            entries.push(Entry {
                key: String::from_utf8_lossy(&key).into(),
                value,
                version,
                expires_at,
            });
        }
        Ok(entries)
    }

    pub async fn change_value(&self, change: Change<'_>) -> Result<Changed, StoreError> {
        let (mut transaction, key) = (self.begin_write().await?, change.key.as_bytes());
        expire(&mut transaction).await?;
        let old: Option<(i64, i64)> = sqlx::query_as(
            "DELETE FROM value_entries WHERE space = $1 AND key = $2 RETURNING size, version",
        )
        .bind(change.space)
        .bind(key)
        .fetch_optional(&mut *transaction)
        .await?;
        if change.only_at.is_some_and(|version| version != old.map(|(_, version)| version)) {
            return Ok(Changed::OtherVersion);
        }
        let size = change.value.map_or(0, |value| key.len() + value.len() + OVERHEAD) as i64;
        let growth = size - old.map_or(0, |(size, _)| size);
        let (total, version): (i64, i64) = sqlx::query_as(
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
        if growth > 0 && total as u64 > change.quota {
            return Ok(Changed::OverQuota);
        }
        if let Some(value) = change.value {
            let latest = self.retention.values.map(|span| id::now_ms() + span.as_ms());
            sqlx::query(
                "INSERT INTO value_entries (space, key, value, size, version, expires_at) VALUES \
                 ($1, $2, $3, $4, $5, $6)",
            )
            .bind(change.space)
            .bind(key)
            .bind(value)
            .bind(size)
            .bind(version)
            .bind(change.expires_at.into_iter().chain(latest).min())
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        Ok(if old.is_some() { Changed::Existing } else { Changed::New })
    }

    pub(crate) async fn prune_values(&self) -> Result<(), StoreError> {
        // Looking first spares most starts a write.
        let due = sqlx::query("SELECT 1 FROM value_entries WHERE expires_at <= $1 LIMIT 1")
            .bind(id::now_ms());
        if due.fetch_optional(&self.pool).await?.is_some() {
            let mut transaction = self.begin_write().await?;
            expire(&mut transaction).await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}

async fn expire(transaction: &mut Transaction) -> sqlx::Result<()> {
    let expired: Vec<(String, i64)> =
        sqlx::query_as("DELETE FROM value_entries WHERE expires_at <= $1 RETURNING space, size")
            .bind(id::now_ms())
            .fetch_all(&mut **transaction)
            .await?;
    let mut freed = HashMap::<_, i64>::new();
    expired.into_iter().for_each(|(space, size)| *freed.entry(space).or_default() += size);
    for (space, size) in freed {
        sqlx::query("UPDATE value_spaces SET size = size - $2 WHERE space = $1")
            .bind(space)
            .bind(size)
            .execute(&mut **transaction)
            .await?;
    }
    Ok(())
}
