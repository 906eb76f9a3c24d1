//! What a mail server can't keep for Haft: labels, and renewed refresh tokens.

use haft_store::{
    Store, StoreError, placeholders,
    sqlx::{self, AssertSqlSafe},
};
use haft_types::id;

/// Keeps labels and renewed tokens in the state.
#[easy_ext::ext(NoteStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn add_label(&self, account: &str, message: &str, label: &str) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO mail_labels (account, message, folded, label, expires_at) VALUES ($1, \
             $2, $3, $4, $5)
             ON CONFLICT (account, message, folded) DO UPDATE SET expires_at = $5",
        )
        .bind(account)
        .bind(message)
        .bind(label.to_lowercase())
        .bind(label)
        .bind(self.settings::<super::MailTables>().labels.map(|span| id::now_ms() + span.as_ms()))
        .execute(self.pool())
        .await?;
        Ok(())
    }

    async fn remove_label(
        &self,
        account: &str,
        message: &str,
        label: &str,
    ) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM mail_labels WHERE account = $1 AND message = $2 AND folded = $3")
            .bind(account)
            .bind(message)
            .bind(label.to_lowercase())
            .execute(self.pool())
            .await?;
        Ok(())
    }

    /// Pairs of a message and one of its labels.
    async fn labels(
        &self,
        account: &str,
        messages: &[String],
    ) -> Result<Vec<(String, String)>, StoreError> {
        let labels = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT message, label FROM mail_labels WHERE account = $1 AND message IN ({}) ORDER \
             BY folded",
            placeholders(2..messages.len() + 3)
        )));
        // The list can't be empty.
        let labels =
            messages.iter().fold(labels.bind(account).bind(""), |labels, each| labels.bind(each));
        Ok(labels.fetch_all(self.pool()).await?)
    }

    async fn keeps_label(&self, account: &str, label: &str) -> Result<bool, StoreError> {
        let any =
            sqlx::query("SELECT 1 FROM mail_labels WHERE account = $1 AND folded = $2 LIMIT 1");
        Ok(any
            .bind(account)
            .bind(label.to_lowercase())
            .fetch_optional(self.pool())
            .await?
            .is_some())
    }

    /// `replaces` is the digest of the configured token.
    async fn renewed_token(&self, replaces: &str) -> Result<Option<String>, StoreError> {
        let token = sqlx::query_scalar("SELECT token FROM mail_tokens WHERE replaces = $1");
        Ok(token.bind(replaces).fetch_optional(self.pool()).await?)
    }

    async fn keep_renewed_token(&self, replaces: &str, token: &str) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO mail_tokens (replaces, token) VALUES ($1, $2) ON CONFLICT (replaces) DO \
             UPDATE SET token = $2",
        )
        .bind(replaces)
        .bind(token)
        .execute(self.pool())
        .await?;
        Ok(())
    }
}
