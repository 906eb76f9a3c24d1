//! A database server. Its URL, which may be a secret, says whether it is PostgreSQL or MySQL.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use haft_types::{Code, SecretRef, ToolError, text::clip};
use sqlx::{Connection, MySqlPool, PgPool, pool::PoolOptions};
use tokio::sync::Mutex;

use super::{mysql, postgres};
use crate::{define::Database, sql::Dialect};

const CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    url: Result<String, (SecretRef, PathBuf)>,
    ca_file: Option<PathBuf>,
    pool: Mutex<Option<Pool>>,
}

#[derive(Clone)]
enum Pool {
    Postgres(PgPool),
    Mysql(MySqlPool),
}

/// A transaction, with a timeout on each of its statements.
pub(super) enum Session {
    Postgres(postgres::Transaction),
    Mysql(mysql::Transaction),
}

fn away(database: &Database, why: &str) -> ToolError {
    ToolError::unavailable(format!(
        "can't connect to the database `{}`: {}. Try again, or have the operator run `haft check`.",
        database.name,
        clip(why, 300)
    ))
}

pub(super) fn lost(database: &Database, error: &sqlx::Error) -> ToolError {
    ToolError::unavailable(format!(
        "the connection to the database `{}` failed: {}. Try again.",
        database.name,
        clip(&error.to_string(), 200)
    ))
}

pub(super) fn lost_while_committing() -> ToolError {
    ToolError::lost_answer(
        Code::Failed,
        "the connection was lost while committing, so whether anything changed is unknown.",
        "Look before you try again.",
    )
}

async fn connect<D: sqlx::Database>(
    options: <D::Connection as Connection>::Options,
    timeout: Duration,
) -> Result<sqlx::Pool<D>, String> {
    // A pool would retry a refused connection until its timeout, and then not say why.
    let first = tokio::time::timeout(CONNECT_TIMEOUT, D::Connection::connect_with(&options))
        .await
        .map_err(|_| format!("no answer within {CONNECT_TIMEOUT:?}"))?
        .map_err(|error| error.to_string())?;
    let _ = first.close().await;
    let pool = PoolOptions::new().max_connections(CONNECTIONS);
    Ok(pool.acquire_timeout(timeout.max(CONNECT_TIMEOUT)).connect_lazy_with(options))
}

impl Server {
    /// `None` if it is the URL of no server that Haft reads.
    pub(crate) fn dialect_of(url: &str) -> Option<Dialect> {
        match url.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Dialect::Postgres),
            "mysql" | "mariadb" => Some(Dialect::Mysql),
            _ => None,
        }
    }

    pub(crate) fn at(url: &str, ca_file: Option<PathBuf>) -> Result<Self, &'static str> {
        if Self::dialect_of(url).is_none() {
            return Err("is \"sqlite:PATH\", \"postgres://USER@HOST/NAME\", \
                        \"mysql://USER@HOST/NAME\", or a secret such as { env = \"DATABASE_URL\" }");
        }
        if haft_store::postgres::has_password(url) {
            return Err(
                "has a password in it. Make it a secret, such as { env = \"DATABASE_URL\" }",
            );
        }
        Ok(Self { ca_file, ..Self::given(url) })
    }

    /// For a URL that is in no config.
    pub(crate) fn given(url: &str) -> Self {
        Self { url: Ok(url.into()), ca_file: None, pool: Mutex::default() }
    }

    pub(crate) fn behind(secret: SecretRef, base: &Path, ca_file: Option<PathBuf>) -> Self {
        Self { url: Err((secret, base.into())), ca_file, pool: Mutex::default() }
    }

    /// Those that it may have, going by the config alone.
    pub(crate) fn possible_dialects(&self) -> Vec<Dialect> {
        let known = self.url.as_ref().ok().and_then(|url| Self::dialect_of(url));
        known.map_or(vec![Dialect::Postgres, Dialect::Mysql], |dialect| vec![dialect])
    }

    async fn open(&self, timeout: Duration) -> Result<Pool, String> {
        let url = match &self.url {
            Ok(url) => url.clone(),
            Err((secret, base)) => secret.read(base).await?,
        };
        let ca_file = self.ca_file.as_deref();
        match Self::dialect_of(&url) {
            Some(Dialect::Postgres) => {
                connect(postgres::options(&url, ca_file)?, timeout).await.map(Pool::Postgres)
            }
            Some(_) => connect(mysql::options(&url, ca_file)?, timeout).await.map(Pool::Mysql),
            None => Err("its `url` is not of the form postgres://USER:PASSWORD@HOST/NAME, or the \
                         same with mysql://"
                .into()),
        }
    }

    async fn pool(&self, database: &Database) -> Result<Pool, ToolError> {
        let mut kept = self.pool.lock().await;
        if let Some(pool) = &*kept {
            return Ok(pool.clone());
        }
        let pool = self.open(database.timeout).await.map_err(|why| away(database, &why))?;
        Ok(kept.insert(pool).clone())
    }

    pub(super) async fn dialect(&self, database: &Database) -> Result<Dialect, ToolError> {
        Ok(match self.pool(database).await? {
            Pool::Postgres(_) => Dialect::Postgres,
            Pool::Mysql(_) => Dialect::Mysql,
        })
    }

    /// After a failure the next call starts afresh, and so reads the secret again.
    pub(super) async fn begin(
        &self,
        database: &Database,
        writes: bool,
        timeout: Duration,
    ) -> Result<Session, ToolError> {
        let (begun, size) = match self.pool(database).await? {
            Pool::Postgres(pool) => {
                (postgres::begin(&pool, writes, timeout).await.map(Session::Postgres), pool.size())
            }
            Pool::Mysql(pool) => {
                (mysql::begin(&pool, writes, timeout).await.map(Session::Mysql), pool.size())
            }
        };
        if begun.is_err() && size < CONNECTIONS {
            *self.pool.lock().await = None;
        }
        begun.map_err(|error| away(database, &error.to_string()))
    }

    /// MySQL can't tell whether anything has been written.
    pub(super) async fn version(&self, database: &Database) -> Result<Option<String>, ToolError> {
        if self.dialect(database).await? == Dialect::Postgres
            && let Session::Postgres(session) =
                self.begin(database, false, database.timeout).await?
        {
            return postgres::version(database, session).await.map(Some);
        }
        Ok(None)
    }
}
