//! What the flow guard keeps for each caller and run: marks, allowed destinations and known links.

use haft_types::{Caller, Mark, MarkKind, Marks, id};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::{Store, StoreError, Transaction, placeholders};

const ALLOWED: &str = "allowed";
const LINK: &str = "link";
const MENTION: &str = "mention";

/// A row takes seven of a statement's values.
const ROWS_PER_INSERT: usize = 100;

/// Whose marks these are: a caller's, whatever its role, or a run's. As JSON this is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Holder {
    pub realm: String,
    pub name: String,
}

impl Holder {
    /// The expiry of a run's marks, which last as long as its evidence does.
    pub const NEVER: i64 = i64::MAX;

    pub fn caller(realm: &str, caller: &Caller) -> Self {
        Self { realm: realm.into(), name: caller.identity() }
    }

    pub fn run(realm: &str, run: &str) -> Self {
        Self { realm: realm.into(), name: format!("run {run}") }
    }
}

/// One line of what `haft flow` shows.
#[derive(Debug)]
pub struct FlowEntry {
    /// As [`Caller::identity`] has it.
    pub holder: String,
    /// `private`, `untrusted` or `allowed`.
    pub kind: String,
    /// A source, or an allowed destination.
    pub name: String,
    pub since: i64,
    pub expires_at: i64,
}

/// Each row is a kind, a name and a part. One that already lasts until `needed` is left as it is,
/// so that most reads change nothing on disk. Returns whether any changed.
async fn put(
    store: &Store,
    transaction: &mut Transaction,
    holder: &Holder,
    rows: &[[&str; 3]],
    needed: i64,
    until: i64,
) -> sqlx::Result<bool> {
    let now = id::now_ms();
    let mut has_changed = false;
    for rows in rows.chunks(ROWS_PER_INSERT) {
        let values = store.dialect.rows(rows.len(), 7);
        let mut insert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO flow_marks (realm, holder, kind, name, part, since, expires_at)
             VALUES {values} ON CONFLICT (realm, holder, kind, name, part) DO UPDATE
             SET expires_at = excluded.expires_at, since = CASE
                WHEN flow_marks.expires_at > excluded.since THEN flow_marks.since
                ELSE excluded.since END
             WHERE flow_marks.expires_at < {needed}"
        )))
        .persistent(false);
        for [kind, name, part] in rows {
            insert = insert.bind(&holder.realm).bind(&holder.name);
            insert = insert.bind(*kind).bind(*name).bind(*part).bind(now).bind(until);
        }
        has_changed |= insert.execute(&mut **transaction).await?.rows_affected() > 0;
    }
    Ok(has_changed)
}

impl Store {
    /// Makes sure that `marks` last until `needed`. Those that wouldn't are made to last `until`,
    /// and so are the destinations that are allowed for as long as the marks last.
    pub async fn keep_marks(
        &self,
        holder: &Holder,
        marks: &Marks,
        needed: i64,
        until: i64,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_own_rows().await?;
        self.keep_marks_in(&mut transaction, holder, marks, needed, until).await?;
        Ok(transaction.commit().await?)
    }

    /// As [`keep_marks`](Self::keep_marks), within a transaction.
    pub async fn keep_marks_in(
        &self,
        transaction: &mut Transaction,
        holder: &Holder,
        marks: &Marks,
        needed: i64,
        until: i64,
    ) -> sqlx::Result<()> {
        let rows: Vec<_> =
            marks.iter().map(|mark| [mark.kind.as_str(), &mark.source, &mark.part]).collect();
        if put(self, transaction, holder, &rows, needed, until).await? {
            let extend = sqlx::query(
                "UPDATE flow_marks SET expires_at = $3 WHERE realm = $1 AND holder = $2
                    AND kind = 'allowed' AND expires_at > $4 AND expires_at < $3",
            );
            let extend = extend.bind(&holder.realm).bind(&holder.name);
            extend.bind(until).bind(id::now_ms()).execute(&mut **transaction).await?;
        }
        Ok(())
    }

    /// Those that hold now.
    pub async fn marks(&self, holder: &Holder) -> Result<Marks, StoreError> {
        let mut marks = Marks::default();
        for kind in MarkKind::ALL {
            // With more rows than it can hold, the set stands for any others too.
            let rows = sqlx::query_as(
                "SELECT name, part FROM flow_marks
                 WHERE realm = $1 AND holder = $2 AND kind = $3 AND expires_at > $4 LIMIT $5",
            );
            let rows = rows.bind(&holder.realm).bind(&holder.name).bind(kind.as_str());
            let rows: Vec<(String, String)> =
                rows.bind(id::now_ms()).bind(Marks::MAX as i64).fetch_all(&self.pool).await?;
            for (source, part) in rows {
                marks.add(Mark { kind, source: source.into(), part });
            }
        }
        Ok(marks)
    }

    /// When the oldest of its present marks was made, and when the last will end.
    pub async fn marked_time(&self, holder: &Holder) -> Result<Option<[i64; 2]>, StoreError> {
        let time = sqlx::query_as(
            "SELECT COALESCE(MIN(since), 0), COALESCE(MAX(expires_at), 0) FROM flow_marks
             WHERE realm = $1 AND holder = $2 AND kind IN ('private', 'untrusted')
                AND expires_at > $3",
        );
        let time = time.bind(&holder.realm).bind(&holder.name).bind(id::now_ms());
        let (since, until): (i64, i64) = time.fetch_one(&self.pool).await?;
        Ok((until > 0).then_some([since, until]))
    }

    /// Allows these destinations for as long as the holder's marks last.
    pub async fn allow_destinations(
        &self,
        holder: &Holder,
        destinations: &[String],
    ) -> Result<(), StoreError> {
        let Some([_, until]) = self.marked_time(holder).await? else { return Ok(()) };
        self.put_digests(holder, ALLOWED, destinations, until).await
    }

    pub async fn is_allowed(&self, holder: &Holder, destination: &str) -> Result<bool, StoreError> {
        self.has_digest(holder, ALLOWED, destination).await
    }

    pub async fn keep_links(
        &self,
        holder: &Holder,
        links: &[String],
        until: i64,
    ) -> Result<(), StoreError> {
        self.put_digests(holder, LINK, links, until).await
    }

    pub async fn knows_link(&self, holder: &Holder, link: &str) -> Result<bool, StoreError> {
        self.has_digest(holder, LINK, link).await
    }

    /// Notes that the holder has sent out links to these servers.
    pub async fn keep_mentions(
        &self,
        holder: &Holder,
        servers: &[String],
        until: i64,
    ) -> Result<(), StoreError> {
        self.put_digests(holder, MENTION, servers, until).await
    }

    /// Those of `servers` that the holder has mentioned.
    pub async fn mentioned(
        &self,
        holder: &Holder,
        mut servers: Vec<String>,
    ) -> Result<Vec<String>, StoreError> {
        servers.sort_unstable();
        servers.dedup();
        let found = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT part FROM flow_marks WHERE realm = $1 AND holder = $2 AND kind = $3
                AND name = '' AND expires_at > $4 AND part IN ({})",
            placeholders(5..servers.len() + 5)
        )));
        let found = found
            .persistent(false)
            .bind(&holder.realm)
            .bind(&holder.name)
            .bind(MENTION)
            .bind(id::now_ms());
        let found = servers.iter().fold(found, |found, server| found.bind(digest(server)));
        let found: Vec<String> = found.fetch_all(&self.pool).await?;
        servers.retain(|server| found.contains(&digest(server)));
        Ok(servers)
    }

    /// Stores texts of any length, each under its digest.
    async fn put_digests(
        &self,
        holder: &Holder,
        kind: &'static str,
        texts: &[String],
        until: i64,
    ) -> Result<(), StoreError> {
        let mut keys: Vec<_> = texts.iter().map(|text| key(kind, text)).collect();
        // Two transactions that take rows in one order can't wait for each other.
        keys.sort_unstable();
        keys.dedup();
        let rows: Vec<_> = keys.iter().map(|[name, part]| [kind, name, part]).collect();
        let mut transaction = self.begin_own_rows().await?;
        put(self, &mut transaction, holder, &rows, until, until).await?;
        Ok(transaction.commit().await?)
    }

    async fn has_digest(
        &self,
        holder: &Holder,
        kind: &'static str,
        text: &str,
    ) -> Result<bool, StoreError> {
        let [name, part] = key(kind, text);
        let found = sqlx::query(
            "SELECT 1 FROM flow_marks WHERE realm = $1 AND holder = $2 AND kind = $3 AND name = $4
                AND part = $5 AND expires_at > $6",
        );
        let found = found.bind(&holder.realm).bind(&holder.name).bind(kind).bind(name).bind(part);
        Ok(found.bind(id::now_ms()).fetch_optional(&self.pool).await?.is_some())
    }

    /// The marks and allowed destinations of a config's callers, by caller.
    pub async fn flow_entries(&self, realm: &str) -> Result<Vec<FlowEntry>, StoreError> {
        let entries = sqlx::query_as(
            "SELECT holder, kind, name, MIN(since) AS since, MAX(expires_at) AS expires_at
             FROM flow_marks
             WHERE realm = $1 AND expires_at > $2 AND kind NOT IN ('link', 'mention')
                AND holder NOT LIKE 'run %'
             GROUP BY holder, kind, name ORDER BY holder, kind = 'allowed', kind, MIN(since), name",
        );
        let rows = entries.bind(realm).bind(id::now_ms()).fetch_all(&self.pool).await?;
        let entry = |(holder, kind, name, since, expires_at)| FlowEntry {
            holder,
            kind,
            name,
            since,
            expires_at,
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    /// Forgets all but its mentions, since what it has sent out may still come back.
    pub async fn reset_marks(&self, holder: &Holder) -> Result<(), StoreError> {
        let delete = sqlx::query(
            "DELETE FROM flow_marks WHERE realm = $1 AND holder = $2 AND kind <> 'mention'",
        );
        delete.bind(&holder.realm).bind(&holder.name).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether any of these tools began a call that could write, between two times.
    ///
    /// SQLite uses the partial index `audit_by_outcome` only if the query repeats its `outcome <> 'ok'`.
    pub async fn has_intent(&self, tools: &[&str], from: i64, to: i64) -> Result<bool, StoreError> {
        let found = sqlx::query(AssertSqlSafe(format!(
            "SELECT 1 FROM {} WHERE outcome = 'started' AND outcome <> 'ok'
                AND at BETWEEN $1 AND $2 AND tool IN ({}) LIMIT 1",
            self.dialect.whole_records(),
            placeholders(3..tools.len() + 3)
        )));
        let found = tools.iter().fold(found.bind(from).bind(to), |found, tool| found.bind(*tool));
        Ok(found.fetch_optional(&self.pool).await?.is_some())
    }
}

/// The `name` and `part` of a row that is found by its digest. A person is shown a destination's name.
fn key(kind: &str, text: &str) -> [String; 2] {
    let name = if kind == ALLOWED { Mark::source_name(text).to_string() } else { String::new() };
    [name, digest(text)]
}

fn digest(text: &str) -> String {
    id::digest([text.as_bytes()])
}
