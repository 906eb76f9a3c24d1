//! Where SQLite and PostgreSQL need different words for the same thing.

use std::{ops::Range, time::Duration};

use sqlx::AssertSqlSafe;

use crate::{Store, Transaction, clock::LONGEST_STEP};

/// How long a turn or a running call is believed in without a sign of life from its process.
pub const LEASE: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Store {
    /// A transaction that will write, and runs beside no other such one, in any process.
    pub async fn begin_write(&self) -> sqlx::Result<Transaction> {
        let mut transaction = self.begin_own_rows().await?;
        if self.dialect == Dialect::Postgres {
            // The number is "haft". A replica that is cut off mustn't keep the lock.
            let lock = "SET LOCAL idle_in_transaction_session_timeout = '10s';
                        SET LOCAL lock_timeout = '15s';
                        SELECT pg_advisory_xact_lock(1751213684)";
            sqlx::raw_sql(lock).execute(&mut *transaction).await?;
        }
        Ok(transaction)
    }

    /// A transaction that writes only rows which no other process does.
    pub async fn begin_own_rows(&self) -> sqlx::Result<Transaction> {
        // SQLite fails one that reads and then writes, when another process got in between.
        self.begin("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED").await
    }

    /// A transaction whose reads all see one moment.
    pub async fn begin_read(&self) -> sqlx::Result<Transaction> {
        self.begin("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    async fn begin(
        &self,
        sqlite: &'static str,
        postgres: &'static str,
    ) -> sqlx::Result<Transaction> {
        self.pool.begin(if self.dialect == Dialect::Sqlite { sqlite } else { postgres }).await
    }

    /// Puts the database's own clock in place of `NOW`, as replicas' clocks may differ.
    ///
    /// `SURE_TIME` becomes that time less any recent jump, for an expiry that must never come early.
    pub fn timed(&self, statement: &'static str) -> AssertSqlSafe<String> {
        let now = match self.dialect {
            Dialect::Sqlite => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Dialect::Postgres => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
        };
        let sure_time = format!(
            "(SELECT CASE WHEN NOW > seen_at + {LONGEST_STEP} THEN seen_at ELSE NOW END - doubted \
             FROM clock)"
        );
        AssertSqlSafe(statement.replace("SURE_TIME", &sure_time).replace("NOW", now))
    }
}

/// [`LEASE`] in milliseconds.
pub fn lease_ms() -> i64 {
    LEASE.as_millis() as i64
}

/// `text` as a part of a pattern for `LIKE … ESCAPE '!'`, in which it stands only for itself.
pub fn like_literal(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// `$1, $2` for `1..3`.
pub fn placeholders(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl Dialect {
    /// The table of the audit records that aren't packed. That is all but SQLite's calls that went well.
    pub(crate) fn whole_records(self) -> &'static str {
        match self {
            Self::Sqlite => "audit_whole",
            Self::Postgres => "audit",
        }
    }

    /// The hidden column that tells any table's rows apart.
    pub(crate) fn row_id(self) -> &'static str {
        match self {
            Self::Sqlite => "rowid",
            Self::Postgres => "ctid",
        }
    }

    /// The placeholder of a statement's `number`th value. SQLite takes `$1` for a name, and searches
    /// all the names for each value that is bound, so it gets `?`.
    pub(crate) fn placeholder(self, number: usize) -> String {
        match self {
            Self::Sqlite => "?".into(),
            Self::Postgres => format!("${number}"),
        }
    }

    /// `($1, $2), ($3, $4)` for two rows of two columns.
    pub(crate) fn rows(self, count: usize, columns: usize) -> String {
        let row = |row| {
            let values: Vec<_> =
                (1..=columns).map(|column| self.placeholder(row * columns + column)).collect();
            format!("({})", values.join(", "))
        };
        (0..count).map(row).collect::<Vec<_>>().join(", ")
    }
}
