//! What waits for a person's decision.

use haft_types::{Caller, id};
use sqlx::{Row, any::AnyRow};

use crate::{Store, StoreError, pool::Transaction};

/// What an approval covers. If any of it changes, the approval is void.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub caller: Caller,
    /// `PLUGIN.tool`.
    pub tool: String,
    pub plugin_digest: String,
    pub grant_digest: String,
    pub payload_digest: String,
}

#[derive(Clone, Debug)]
pub struct Approval {
    pub id: String,
    pub kind: String,
    /// The id of the thing to approve, in the tables of the capability that queued it.
    pub item: String,
    pub binding: Binding,
    /// A JSON object that says where the asking process had its config from.
    pub setup: String,
    /// One line of at most 80 characters.
    pub summary: String,
    /// A JSON object for the reviewer.
    pub detail: String,
    pub created_at: i64,
    pub expires_at: i64,
    pub decision: Option<Decision>,
}

#[derive(Clone, Debug)]
pub struct Decision {
    /// `approved`, `rejected`, `used` once an approved call has begun, or `void` when it can no longer be approved.
    pub state: String,
    pub by: String,
    pub at: i64,
    pub reason: String,
    /// The trace id of the call that used it, if that is known.
    pub used_by: String,
}

impl Approval {
    /// The kind of a call that waits. Each other kind is a capability's.
    pub const CALL: &str = "call";

    /// `pending`, `expired`, or the decision.
    pub fn state(&self) -> &str {
        match &self.decision {
            Some(decision) => &decision.state,
            None if self.expires_at <= id::now_ms() => "expired",
            None => "pending",
        }
    }

    /// The path of the config that asked for it, or the flags that stood in for one.
    pub fn project(&self) -> String {
        let setup: haft_types::json::Object = serde_json::from_str(&self.setup).unwrap_or_default();
        if let Some(path) = setup.get("config").and_then(|path| path.as_str()) {
            return path.into();
        }
        let flags = setup.iter().filter(|(_, recorded)| !recorded.is_null());
        flags.map(|(name, _)| format!("--{name}")).collect::<Vec<_>>().join(" ")
    }
}

impl Store {
    /// By its own id, or the latest for the item with this id.
    pub async fn approval(&self, id: &str) -> Result<Option<Approval>, StoreError> {
        let latest = "SELECT * FROM approvals WHERE id = $1 OR item = $1 ORDER BY id DESC LIMIT 1";
        Ok(sqlx::query_as(latest).bind(id).fetch_optional(&self.pool).await?)
    }

    /// Oldest first.
    pub async fn pending_approvals(&self) -> Result<Vec<Approval>, StoreError> {
        let pending =
            "SELECT * FROM approvals WHERE state = 'pending' AND expires_at > $1 ORDER BY id";
        Ok(sqlx::query_as(pending).bind(id::now_ms()).fetch_all(&self.pool).await?)
    }

    /// The latest to be decided, newest first. `before` is the time of the last decision on an earlier page, and its id.
    pub async fn decided_approvals(
        &self,
        before: (i64, &str),
        limit: u32,
    ) -> Result<Vec<Approval>, StoreError> {
        let decided = sqlx::query_as(
            "SELECT * FROM approvals WHERE decided_at <= $1 AND (decided_at < $1 OR id < $2)
             ORDER BY decided_at DESC, id DESC LIMIT $3",
        );
        let decided = decided.bind(before.0).bind(before.1).bind(i64::from(limit));
        Ok(decided.fetch_all(&self.pool).await?)
    }

    /// Rejects an approval, and tells the owners of tables. Returns whether it was still undecided.
    pub async fn reject(
        &self,
        approval: &Approval,
        by: &str,
        reason: &str,
    ) -> Result<bool, StoreError> {
        let mut transaction = self.begin_write().await?;
        let was_pending = decide(&mut transaction, &approval.id, "rejected", by, reason).await?;
        if was_pending {
            for owner in self.tables() {
                owner.note_rejection(&mut transaction, approval, reason).await?;
            }
        }
        transaction.commit().await?;
        Ok(was_pending)
    }
}

/// Queues `wanted`, or returns the pending approval that covers the same.
pub async fn request(transaction: &mut Transaction, wanted: Approval) -> sqlx::Result<Approval> {
    let pending: Option<Approval> =
        sqlx::query_as("SELECT * FROM approvals WHERE item = $1 AND state = 'pending'")
            .bind(&wanted.item)
            .fetch_optional(&mut **transaction)
            .await?;
    // Another of the plugin's tools may ask for the same.
    let same = |known: &Approval| {
        Binding { tool: wanted.binding.tool.clone(), ..known.binding.clone() } == wanted.binding
    };
    if let Some(known) = pending.filter(same) {
        return Ok(known);
    }
    void_for(
        transaction,
        &wanted.item,
        "it was queued again after the plugin or its grant changed",
    )
    .await?;
    insert(transaction, &wanted).await.map(|()| wanted)
}

pub async fn insert(transaction: &mut Transaction, wanted: &Approval) -> sqlx::Result<()> {
    let Binding { caller, tool, plugin_digest, grant_digest, payload_digest } = &wanted.binding;
    let role = caller.role.clone().unwrap_or_default();
    let scope = serde_json::json!(caller.scope).to_string();
    let texts = [
        &wanted.id,
        &wanted.kind,
        &wanted.item,
        &caller.issuer,
        &caller.subject,
        &role,
        tool,
        plugin_digest,
        grant_digest,
        payload_digest,
        &wanted.setup,
        &wanted.summary,
        &wanted.detail,
        &scope,
    ];
    let insert = sqlx::query(
        "INSERT INTO approvals (id, kind, item, issuer, subject, role, tool, plugin_digest,
            grant_digest, payload_digest, setup, summary, detail, scope, created_at, expires_at, \
         state)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, 'pending')",
    );
    let insert = texts.into_iter().fold(insert, |insert, text| insert.bind(text));
    insert
        .bind(wanted.created_at)
        .bind(wanted.expires_at)
        .execute(&mut **transaction)
        .await
        .map(drop)
}

/// Returns whether it was undecided.
pub async fn decide(
    transaction: &mut Transaction,
    id: &str,
    state: &str,
    by: &str,
    reason: &str,
) -> sqlx::Result<bool> {
    let update = sqlx::query(
        "UPDATE approvals SET state = $2, decided_by = $3, reason = $4, decided_at = $5
         WHERE id = $1 AND state = 'pending'",
    );
    let update = update.bind(id).bind(state).bind(by).bind(reason).bind(id::now_ms());
    Ok(update.execute(&mut **transaction).await?.rows_affected() == 1)
}

/// Voids the pending approvals of an item.
pub async fn void_for(transaction: &mut Transaction, item: &str, reason: &str) -> sqlx::Result<()> {
    let update = sqlx::query(
        "UPDATE approvals SET state = 'void', reason = $2, decided_at = $3
         WHERE item = $1 AND state = 'pending'",
    );
    update.bind(item).bind(reason).bind(id::now_ms()).execute(&mut **transaction).await.map(drop)
}

/// The caller in a row's `issuer`, `subject`, `role` and `scope`.
pub fn caller_in(row: &AnyRow) -> sqlx::Result<Caller> {
    let text = |column| row.try_get::<String, _>(column);
    let scope =
        serde_json::from_str(&text("scope")?).map_err(|error| sqlx::Error::Decode(error.into()))?;
    let role = Some(text("role")?).filter(|role| !role.is_empty());
    Ok(Caller { issuer: text("issuer")?, subject: text("subject")?, role, scope })
}

impl sqlx::FromRow<'_, AnyRow> for Approval {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        let decision = match text("state")? {
            state if state == "pending" => None,
            state => Some(Decision {
                state,
                by: text("decided_by")?,
                at: row.try_get("decided_at")?,
                reason: text("reason")?,
                used_by: text("used_by")?,
            }),
        };
        Ok(Self {
            id: text("id")?,
            kind: text("kind")?,
            item: text("item")?,
            binding: Binding {
                caller: caller_in(row)?,
                tool: text("tool")?,
                plugin_digest: text("plugin_digest")?,
                grant_digest: text("grant_digest")?,
                payload_digest: text("payload_digest")?,
            },
            setup: text("setup")?,
            summary: text("summary")?,
            detail: text("detail")?,
            created_at: row.try_get("created_at")?,
            expires_at: row.try_get("expires_at")?,
            decision,
        })
    }
}
