//! One way to run a statement, on SQLite or on PostgreSQL.
//!
//! The store's statements are written for sqlx's `Any` driver. That driver can't be told how to
//! connect to PostgreSQL, which a pooler such as PgBouncer needs, so these types carry its
//! statements to the PostgreSQL driver.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use futures::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sqlx::{
    Any, Either, Error, Execute, Executor, PgPool, Postgres, Result, SqlStr,
    any::{AnyArguments, AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
    postgres::PgArguments,
};

use crate::sqlite::{Files, Sqlite};

type Step = Either<AnyQueryResult, AnyRow>;
type Steps<'e> = BoxStream<'e, Result<Step>>;

/// The connections to the state. Run a statement on it with `.execute(store.pool())`.
#[derive(Clone, Debug)]
pub enum Pool {
    Sqlite(Sqlite),
    Postgres { pool: PgPool, has_pooler: bool },
}

/// A transaction, which is rolled back if it is dropped. Statements run on what it dereferences to, as with sqlx's own.
pub struct Transaction(Session);

/// The connection that a [`Transaction`] has.
#[derive(Debug)]
pub enum Session {
    Sqlite(sqlx::Transaction<'static, Any>, Arc<Files>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

impl Pool {
    pub(crate) async fn begin(&self, statement: &'static str) -> Result<Transaction> {
        Ok(Transaction(match self {
            Self::Sqlite(Sqlite { pool, files, .. }) => {
                files.check()?;
                let begun = pool.begin_with(statement).await;
                Session::Sqlite(begun.map_err(|error| files.explain(error))?, files.clone())
            }
            Self::Postgres { pool, .. } => Session::Postgres(pool.begin_with(statement).await?),
        }))
    }

    /// Call it once the tables are up to date, whichever process has changed them.
    pub(crate) async fn after_migrations(&self) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.look_at_schema().await,
            Self::Postgres { .. } => Ok(()),
        }
    }

    pub(crate) async fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close().await,
            Self::Postgres { pool, .. } => pool.close().await,
        }
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Session::Sqlite(transaction, files) => {
                transaction.commit().await.and_then(|()| files.check())
            }
            Session::Postgres(transaction) => transaction.commit().await,
        }
    }
}

impl Deref for Transaction {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.0
    }
}

fn on_postgres<'e, 'q: 'e>(
    executor: impl Executor<'e, Database = Postgres> + 'e,
    mut query: impl Execute<'q, Any> + 'q,
) -> Steps<'e> {
    let arguments = query
        .take_arguments()
        .and_then(|arguments| arguments.map(AnyArguments::convert_into::<PgArguments>).transpose());
    let steps = match arguments {
        Ok(arguments) => executor.fetch_many((query.sql(), arguments)),
        Err(error) => return stream::iter([Err(Error::Encode(error))]).boxed(),
    };
    let converted = steps.map(|step| match step? {
        Either::Left(result) => Ok(Either::Left(result.into())),
        Either::Right(row) => AnyRow::try_from(&row).map(Either::Right),
    });
    converted.boxed()
}

fn first_row(steps: Steps<'_>) -> BoxFuture<'_, Result<Option<AnyRow>>> {
    steps.try_fold(None, async |first, step| Ok(first.or(step.right()))).boxed()
}

fn unprepared<'e>() -> BoxFuture<'e, Result<AnyStatement>> {
    std::future::ready(Err(Error::InvalidArgument("the store prepares nothing ahead".into())))
        .boxed()
}

impl<'c> Executor<'c> for &'c Pool {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(self, query: E) -> Steps<'e>
    where
        'c: 'e,
    {
        match self {
            Pool::Sqlite(Sqlite { pool, files, .. }) => match files.check() {
                Ok(()) => pool.fetch_many(query).map_err(|error| files.explain(error)).boxed(),
                Err(error) => stream::iter([Err(error)]).boxed(),
            },
            Pool::Postgres { pool, has_pooler: false } => on_postgres(pool, query),
            // Only a transaction keeps one session from a statement's parsing to its run.
            Pool::Postgres { pool, has_pooler: true } => {
                let whole = async move {
                    let mut transaction = pool.begin().await?;
                    let steps: Vec<_> = on_postgres(&mut *transaction, query).try_collect().await?;
                    transaction.commit().await?;
                    Ok(stream::iter(steps).map(Ok))
                };
                whole.try_flatten_stream().boxed()
            }
        }
    }

    fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(
        self,
        query: E,
    ) -> BoxFuture<'e, Result<Option<AnyRow>>>
    where
        'c: 'e,
    {
        match self {
            Pool::Sqlite(Sqlite { pool, files, .. }) => match files.check() {
                Ok(()) => pool.fetch_optional(query).map_err(|error| files.explain(error)).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            },
            Pool::Postgres { .. } => first_row(self.fetch_many(query)),
        }
    }

    fn prepare_with<'e>(
        self,
        _: SqlStr,
        _: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, Result<AnyStatement>>
    where
        'c: 'e,
    {
        unprepared()
    }
}

impl<'c> Executor<'c> for &'c mut Session {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(self, query: E) -> Steps<'e>
    where
        'c: 'e,
    {
        match self {
            Session::Sqlite(transaction, _) => transaction.fetch_many(query),
            Session::Postgres(transaction) => on_postgres(&mut **transaction, query),
        }
    }

    fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(
        self,
        query: E,
    ) -> BoxFuture<'e, Result<Option<AnyRow>>>
    where
        'c: 'e,
    {
        match self {
            Session::Sqlite(transaction, _) => transaction.fetch_optional(query),
            Session::Postgres(_) => first_row(self.fetch_many(query)),
        }
    }

    fn prepare_with<'e>(
        self,
        _: SqlStr,
        _: &'e [AnyTypeInfo],
    ) -> BoxFuture<'e, Result<AnyStatement>>
    where
        'c: 'e,
    {
        unprepared()
    }
}
