//! Text that was too long to return at once.

use haft_types::{Caller, Marks, Span, id, text};

use crate::{Store, StoreError};

const PART_CHARS: usize = 32_768;

/// Past this, the oldest texts go before their time.
const MAX_TOTAL_BYTES: i64 = 512 << 20;

pub struct KeptPage {
    pub text: String,
    pub total_chars: u64,
    pub marks: Marks,
}

impl Store {
    /// Keeps `text`, and returns the id by which `owner`, and nobody else, can read it.
    pub async fn keep(
        &self,
        owner: &Caller,
        text: &str,
        marks: &Marks,
        lifetime: Span,
    ) -> Result<String, StoreError> {
        let id = id::new();
        self.keep_as(&id, owner, text, Some(marks), lifetime).await.map(|()| id)
    }

    /// As `keep`, under an id from [`id::new`] that the owner already has. Without `marks`, it has both kinds.
    pub async fn keep_as(
        &self,
        id: &str,
        owner: &Caller,
        text: &str,
        marks: Option<&Marks>,
        lifetime: Span,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        sqlx::query(
            "DELETE FROM kept WHERE id IN (
                SELECT id FROM (SELECT id, SUM(bytes) OVER (ORDER BY id DESC) AS total FROM kept) \
             AS newer WHERE total > $1
            )",
        )
        .bind(MAX_TOTAL_BYTES - text.len() as i64)
        .execute(&mut *transaction)
        .await?;
        sqlx::query(
            "INSERT INTO kept (id, owner, expires_at, chars, bytes, marks)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(id)
        .bind(owner.owner())
        .bind(id::now_ms() + lifetime.as_ms())
        .bind(text.chars().count() as i64)
        .bind(text.len() as i64)
        .bind(marks.map(Marks::to_json))
        .execute(&mut *transaction)
        .await?;
        let mut rest = text;
        let mut part = 0_i64;
        while !rest.is_empty() {
            let body = text::prefix(rest, PART_CHARS);
            sqlx::query("INSERT INTO kept_parts (id, part, body) VALUES ($1, $2, $3)")
                .bind(id)
                .bind(part)
                .bind(body.as_bytes())
                .execute(&mut *transaction)
                .await?;
            rest = &rest[body.len()..];
            part += 1;
        }
        Ok(transaction.commit().await?)
    }

    /// Up to `chars` characters from `offset`. `None` for an id that is unknown, expired or another's.
    pub async fn read_kept(
        &self,
        owner: &Caller,
        id: &str,
        offset: u64,
        chars: usize,
    ) -> Result<Option<KeptPage>, StoreError> {
        let mut transaction = self.begin_read().await?;
        let found: Option<(i64, Option<String>)> = sqlx::query_as(
            "SELECT chars, marks FROM kept WHERE id = $1 AND owner = $2 AND expires_at > $3",
        )
        .bind(id)
        .bind(owner.owner())
        .bind(id::now_ms())
        .fetch_optional(&mut *transaction)
        .await?;
        let Some((total_chars, marks)) = found else { return Ok(None) };
        let total_chars = total_chars as u64;
        let marks = Marks::stored(marks.as_deref(), "a kept result");
        let offset = offset.min(total_chars) as usize;
        let parts: Vec<Vec<u8>> = sqlx::query_scalar(
            "SELECT body FROM kept_parts WHERE id = $1 AND part BETWEEN $2 AND $3 ORDER BY part",
        )
        .bind(id)
        .bind((offset / PART_CHARS) as i64)
        .bind(((offset + chars) / PART_CHARS) as i64)
        .fetch_all(&mut *transaction)
        .await?;
        let text = String::from_utf8_lossy(&parts.concat())
            .chars()
            .skip(offset % PART_CHARS)
            .take(chars)
            .collect();
        Ok(Some(KeptPage { text, total_chars, marks }))
    }
}
