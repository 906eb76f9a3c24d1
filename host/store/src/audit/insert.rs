//! Inserts many rows with few statements.

use std::sync::Arc;

use sqlx::{Any, AssertSqlSafe, any::AnyArguments};

use crate::{Transaction, dialect::Dialect};

pub(super) type Query = sqlx::query::Query<'static, Any, AnyArguments>;

/// Statements for one table. They are of few sizes, so that all stay prepared.
pub(super) struct Inserts([(usize, Arc<str>); 3]);

impl Inserts {
    /// A row that is already there is left as it is.
    pub(super) fn new(dialect: Dialect, table: &str, columns: &str) -> Self {
        Self([64, 8, 1].map(|count| {
            let rows = dialect.rows(count, columns.split(',').count());
            let sql =
                format!("INSERT INTO {table} ({columns}) VALUES {rows} ON CONFLICT DO NOTHING");
            (count, sql.into())
        }))
    }

    /// `bind` adds one row's values, in the order of the columns.
    pub(super) async fn run<T>(
        &self,
        transaction: &mut Transaction,
        mut rows: &[T],
        bind: impl Fn(Query, &T) -> Query,
    ) -> sqlx::Result<()> {
        while let Some((count, sql)) = self.0.iter().find(|(count, _)| *count <= rows.len()) {
            let insert = rows[..*count].iter().fold(sqlx::query(AssertSqlSafe(sql.clone())), &bind);
            insert.execute(&mut **transaction).await?;
            rows = &rows[*count..];
        }
        Ok(())
    }
}
