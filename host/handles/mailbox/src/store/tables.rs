//! The upkeep of the mail tables.

use haft_store::{Approval, Layout, Pruning, Tables, Transaction, Upkeep, sqlx};
use haft_types::{Span, id};
use serde::{Deserialize, Deserializer, de::Error};

/// Claims, drafts, labels and renewed tokens in the state, and how long they are kept.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct MailTables {
    /// Drafts of mail and claims, after they have expired. At least 1d.
    #[serde(deserialize_with = "a_day_or_more")]
    pub drafts: Span,
    /// Mail labels that Haft keeps, from their last write. Without it, for ever.
    pub labels: Option<Span>,
}

fn a_day_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Span, D::Error> {
    Some(Span::deserialize(from)?).filter(|span| *span >= Span::seconds(86_400)).ok_or_else(|| {
        D::Error::custom("`drafts` must be at least \"1d\", as they keep a mail from going twice")
    })
}

impl Default for MailTables {
    fn default() -> Self {
        Self { drafts: Span::seconds(7 * 86_400), labels: None }
    }
}

impl Tables for MailTables {
    fn layout(&self) -> Layout {
        Layout {
            name: "mailbox",
            // The store's migrations 2 and 5 made the tables.
            migrations: &[],
            copied: &[
                "mail_claims",
                "mail_drafts",
                "mail_frozen",
                "mail_topics",
                "mail_labels",
                "mail_tokens",
            ],
        }
    }

    fn prune<'a>(&'a self, pruning: &'a Pruning<'a>) -> Upkeep<'a> {
        Box::pin(async move {
            pruning.delete_expired("mail_labels", 0, "").await?;
            pruning.delete_expired("mail_claims", self.drafts.as_ms(), "").await?;
            // A send whose outcome is unknown stays until a person settles it.
            let is_settled = "AND state NOT IN ('sending', 'unknown')";
            pruning.delete_expired("mail_drafts", self.drafts.as_ms(), is_settled).await
        })
    }

    fn disarm<'a>(&'a self, transaction: &'a mut Transaction, at: i64) -> Upkeep<'a> {
        Box::pin(async move {
            for update in [
                "UPDATE mail_drafts SET state = 'unknown', started_at = COALESCE(started_at, created_at),
                    note = 'the state is from a backup, and it may have been sent after that was made'
                 WHERE state = 'sending' OR (state = 'open' AND expires_at > $1)",
                "UPDATE mail_claims SET expires_at = $1 WHERE expires_at > $1",
            ] {
                sqlx::query(update).bind(at).execute(&mut **transaction).await?;
            }
            Ok(())
        })
    }

    /// A rejected draft can never be sent.
    fn note_rejection<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        approval: &'a Approval,
        reason: &'a str,
    ) -> Upkeep<'a> {
        Box::pin(async move {
            sqlx::query(
                "UPDATE mail_drafts SET state = 'rejected', note = $2, alive_at = $3
                 WHERE id = $1 AND state = 'open'",
            )
            .bind(&approval.item)
            .bind(reason)
            .bind(id::now_ms())
            .execute(&mut **transaction)
            .await?;
            Ok(())
        })
    }
}
