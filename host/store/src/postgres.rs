//! What is particular to PostgreSQL.

use std::time::Duration;

use sqlx::{
    Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};

use crate::{Store, StoreError, pool::Pool};

const CONNECTIONS: u32 = 10;

/// How long a call waits for a database that is down, before it is refused.
const PATIENCE: Duration = Duration::from_secs(3);
const FIRST_CONNECTION: Duration = Duration::from_secs(10);

pub fn is_url(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// Whether a URL has a password in it, and so doesn't belong in a config.
pub fn has_password(url: &str) -> bool {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.contains("password=") || rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
}

/// Whether a URL's query has this key, and not merely its password or its database's name.
pub fn has_key(url: &str, key: &str) -> bool {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    query.split('&').any(|pair| pair.split('=').next() == Some(key))
}

/// Whether the server is on this machine, where there is no need for TLS.
fn is_near(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some() || is_own_host(options.get_host())
}

pub fn is_own_host(host: &str) -> bool {
    host.starts_with('/') || ["localhost", "127.0.0.1", "::1", "[::1]"].contains(&host)
}

/// How Haft connects to any PostgreSQL, be it its state or a source of data.
pub fn options(url: &str) -> Result<PgConnectOptions, String> {
    let wrong = "its URL is not of the form postgres://USER:PASSWORD@HOST/NAME";
    let parsed: PgConnectOptions = url.parse().ok().filter(|_| is_url(url)).ok_or(wrong)?;
    // PgBouncer refuses this setting, and PostgreSQL has no need of it since version 12.
    let mut options = parsed.extra_float_digits(None);
    if !has_key(url, "application_name") {
        options = options.application_name("haft");
    }
    if !has_key(url, "sslmode") && !is_near(&options) {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    Ok(options)
}

/// Whether something such as PgBouncer stands before the server, and may hand each transaction to
/// another session. The server notes which settings came with the connection itself, and a pooler
/// passes on ours only later, if at all.
async fn has_pooler(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut first = PgConnection::connect_with(&options.clone().application_name("haft")).await?;
    let own = "SELECT 1 FROM pg_settings WHERE name = 'application_name' AND setting = 'haft' AND \
               source = 'client'";
    let found = sqlx::raw_sql(own).fetch_all(&mut first).await?;
    let _ = first.close().await;
    Ok(found.is_empty())
}

/// Behind a pooler, a prepared statement's name would mean nothing to the next session.
fn suit(options: PgConnectOptions, has_pooler: bool) -> PgConnectOptions {
    if has_pooler { options.statement_cache_capacity(0) } else { options }
}

pub(crate) async fn connect(url: &str) -> Result<Pool, String> {
    let options = options(url)?;
    // A pool would retry a refused connection until its timeout, and then not say why.
    let has_pooler = tokio::time::timeout(FIRST_CONNECTION, has_pooler(&options))
        .await
        .map_err(|_| format!("no answer within {FIRST_CONNECTION:?}"))?
        .map_err(|error| error.to_string())?;
    let pool: PgPool = PgPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(PATIENCE)
        .connect_lazy_with(suit(options, has_pooler));
    Ok(Pool::Postgres { pool, has_pooler })
}

impl Store {
    /// For a password that has rotated. Open connections stay as they are.
    pub fn connect_from_now_with(&self, url: &str) -> Result<(), StoreError> {
        if let Pool::Postgres { pool, has_pooler } = &self.pool {
            pool.set_connect_options(suit(options(url).map_err(StoreError::Connect)?, *has_pooler));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distant_server_is_verified_unless_the_url_s_query_says_otherwise() {
        for (url, is_verified) in [
            ("postgres://haft@db.test/haft", true),
            ("postgres://u:sslmode@db.example/sslmode", true),
            ("postgres://haft@db.test/haft?sslmode=disable", false),
            ("postgres://haft@localhost/haft", false),
        ] {
            let mode = options(url).unwrap().get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_verified, "{url}");
        }
    }
}
