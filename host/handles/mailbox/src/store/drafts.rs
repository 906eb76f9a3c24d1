//! Claims and drafts, before anything is sent.

use haft_store::{
    Approval, Store, StoreError, approvals,
    sqlx::{self, Row, any::AnyRow},
};
use haft_types::id;

use super::sending::PRESUMED_DEAD_MS;

/// Whose a claim or a draft is. It works for nobody else, and through no other plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub owner: String,
    pub plugin: String,
}

pub struct ClaimRecord {
    pub id: String,
    pub account: String,
    pub expires_at: i64,
    /// A JSON object.
    pub facts: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DraftState {
    Open,
    Sending,
    Sent,
    /// It may or may not have gone. Only a person can say.
    Unknown,
    Rejected,
    /// It wasn't sent, and never will be.
    Closed,
}

impl DraftState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Sending => "sending",
            Self::Sent => "sent",
            Self::Unknown => "unknown",
            Self::Rejected => "rejected",
            Self::Closed => "closed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct DraftRecord {
    pub id: String,
    pub holder: Holder,
    pub account: String,
    pub message_id: String,
    pub summary: String,
    pub created_at: i64,
    pub expires_at: i64,
    pub state: DraftState,
    pub note: String,
    pub started_at: Option<i64>,
}

impl DraftRecord {
    /// In the note of a draft that a person's edit has closed, before the new one's id. This is a stored format.
    pub const REPLACED: &str = " replaced it with the edited draft ";

    /// Who edited it, and the id of their draft.
    pub fn replacement(&self) -> Option<(&str, &str)> {
        let (person, id) = self.note.rsplit_once(Self::REPLACED)?;
        // A later id, so that following these comes to an end.
        (self.state == DraftState::Closed && id.len() == self.id.len() && *id > *self.id)
            .then_some((person, id))
    }
}

/// Keeps and finds claims and drafts in the state.
#[easy_ext::ext(DraftStore)]
#[allow(async_fn_in_trait)]
pub impl Store {
    async fn add_claim(&self, holder: &Holder, claim: &ClaimRecord) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO mail_claims (id, owner, plugin, account, expires_at, facts) VALUES ($1, \
             $2, $3, $4, $5, $6)",
        )
        .bind(&claim.id)
        .bind(&holder.owner)
        .bind(&holder.plugin)
        .bind(&claim.account)
        .bind(claim.expires_at)
        .bind(&claim.facts)
        .execute(self.pool())
        .await?;
        Ok(())
    }

    async fn claim(&self, holder: &Holder, id: &str) -> Result<Option<ClaimRecord>, StoreError> {
        let row: Option<(String, i64, String)> = sqlx::query_as(
            "SELECT account, expires_at, facts FROM mail_claims WHERE id = $1 AND owner = $2 AND \
             plugin = $3",
        )
        .bind(id)
        .bind(&holder.owner)
        .bind(&holder.plugin)
        .fetch_optional(self.pool())
        .await?;
        Ok(row.map(|(account, expires_at, facts)| ClaimRecord {
            id: id.into(),
            account,
            expires_at,
            facts,
        }))
    }

    async fn live_claims(&self, account: &str) -> Result<i64, StoreError> {
        let count = sqlx::query_scalar(
            "SELECT COUNT(*) FROM mail_claims WHERE account = $1 AND expires_at > $2",
        );
        Ok(count.bind(account).bind(id::now_ms()).fetch_one(self.pool()).await?)
    }

    /// The number and the total size of the drafts that weren't sent and haven't expired.
    async fn unsent_drafts(&self, account: &str) -> Result<(i64, i64), StoreError> {
        let sums = sqlx::query_as(
            "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM mail_drafts
             WHERE account = $1 AND started_at IS NULL AND expires_at > $2",
        );
        Ok(sums.bind(account).bind(id::now_ms()).fetch_one(self.pool()).await?)
    }

    /// Drafts that share one of the `topics` are never both sent unless one knew of the other.
    async fn add_draft(
        &self,
        draft: &DraftRecord,
        facts: &str,
        message: &[u8],
        topics: &[String],
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_write().await?;
        let insert = sqlx::query(
            "INSERT INTO mail_drafts (id, owner, plugin, account, message_id, summary, size, \
             created_at, expires_at, state)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 'open')",
        );
        let Holder { owner, plugin } = &draft.holder;
        [&draft.id, owner, plugin, &draft.account, &draft.message_id, &draft.summary]
            .into_iter()
            .fold(insert, |insert, text| insert.bind(text))
            .bind(message.len() as i64)
            .bind(draft.created_at)
            .bind(draft.expires_at)
            .execute(&mut *transaction)
            .await?;
        sqlx::query("INSERT INTO mail_frozen (draft, facts, message) VALUES ($1, $2, $3)")
            .bind(&draft.id)
            .bind(facts)
            .bind(message)
            .execute(&mut *transaction)
            .await?;
        for topic in topics {
            sqlx::query(
                "INSERT INTO mail_topics (topic, draft) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            )
            .bind(topic)
            .bind(&draft.id)
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Anyone's. The caller checks the holder.
    async fn draft(&self, id: &str) -> Result<Option<DraftRecord>, StoreError> {
        let draft = sqlx::query_as("SELECT * FROM mail_drafts WHERE id = $1").bind(id);
        Ok(draft.fetch_optional(self.pool()).await?)
    }

    /// Everyone's, newest first.
    async fn drafts_on(&self, account: &str, topic: &str) -> Result<Vec<DraftRecord>, StoreError> {
        let drafts = sqlx::query_as(
            "SELECT mail_drafts.* FROM mail_drafts JOIN mail_topics ON draft = id
             WHERE account = $1 AND topic = $2 ORDER BY id DESC",
        );
        Ok(drafts.bind(account).bind(topic).fetch_all(self.pool()).await?)
    }

    /// Whether the last that became of another draft on one of its topics was a rejection.
    async fn follows_rejection(&self, draft: &DraftRecord) -> Result<bool, StoreError> {
        let last = sqlx::query_scalar(
            "SELECT state FROM mail_drafts WHERE account = $2 AND id <> $1 AND state IN \
             ('rejected', 'sent')
                AND id IN (SELECT draft FROM mail_topics
                           WHERE topic IN (SELECT topic FROM mail_topics WHERE draft = $1))
             ORDER BY alive_at DESC LIMIT 1",
        );
        let last: Option<String> =
            last.bind(&draft.id).bind(&draft.account).fetch_optional(self.pool()).await?;
        Ok(last.is_some_and(|state| state == "rejected"))
    }

    /// A draft's facts and its message.
    async fn frozen(&self, id: &str) -> Result<Option<(String, Vec<u8>)>, StoreError> {
        let frozen = sqlx::query_as("SELECT facts, message FROM mail_frozen WHERE draft = $1");
        Ok(frozen.bind(id).fetch_optional(self.pool()).await?)
    }

    /// Queues an open draft, which then lasts as long as its approval. `None` if it is no longer open.
    async fn queue_draft(&self, wanted: Approval) -> Result<Option<Approval>, StoreError> {
        let mut transaction = self.begin_write().await?;
        let approval = approvals::request(&mut transaction, wanted).await?;
        let update =
            sqlx::query("UPDATE mail_drafts SET expires_at = $2 WHERE id = $1 AND state = 'open'");
        let update = update.bind(&approval.item).bind(approval.expires_at);
        if update.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(None);
        }
        transaction.commit().await?;
        Ok(Some(approval))
    }

    /// Ends an open draft for good, with its approval. Returns whether it was open.
    async fn close_draft(&self, id: &str, reason: &str) -> Result<bool, StoreError> {
        let mut transaction = self.begin_write().await?;
        let update = sqlx::query(
            "UPDATE mail_drafts SET state = 'closed', note = $2 WHERE id = $1 AND state = 'open'",
        );
        let was_open =
            update.bind(id).bind(reason).execute(&mut *transaction).await?.rows_affected() == 1;
        approvals::void_for(&mut transaction, id, reason).await?;
        transaction.commit().await?;
        Ok(was_open)
    }
}

impl sqlx::FromRow<'_, AnyRow> for DraftRecord {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        let alive = row
            .try_get::<Option<i64>, _>("alive_at")?
            .is_some_and(|at| id::now_ms() - at < PRESUMED_DEAD_MS);
        let state = text("state")?;
        let mut note = text("note")?;
        let state = match state.as_str() {
            "open" => DraftState::Open,
            "sending" if alive => DraftState::Sending,
            "sending" => {
                note = "Haft stopped while it was sending".into();
                DraftState::Unknown
            }
            "sent" => DraftState::Sent,
            "rejected" => DraftState::Rejected,
            "closed" => DraftState::Closed,
            _ => DraftState::Unknown,
        };
        Ok(Self {
            id: text("id")?,
            holder: Holder { owner: text("owner")?, plugin: text("plugin")? },
            account: text("account")?,
            message_id: text("message_id")?,
            summary: text("summary")?,
            created_at: row.try_get("created_at")?,
            expires_at: row.try_get("expires_at")?,
            state,
            note,
            started_at: row.try_get("started_at")?,
        })
    }
}
