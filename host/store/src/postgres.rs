//! What is particular to PostgreSQL.

use std::time::Duration;

use sqlx::{
    AnyConnection, AnyPool, Connection,
    any::{AnyConnectOptions, AnyPoolOptions},
    postgres::PgConnectOptions,
};

use crate::{Store, StoreError};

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
pub fn is_near(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some()
        || options.get_host().starts_with('/')
        || ["localhost", "127.0.0.1", "::1", "[::1]"].contains(&options.get_host())
}

fn options(url: &str) -> Result<AnyConnectOptions, String> {
    let wrong = "its URL is not of the form postgres://USER:PASSWORD@HOST/NAME";
    let parsed: PgConnectOptions = url.parse().ok().filter(|_| is_url(url)).ok_or(wrong)?;
    let mut options: AnyConnectOptions = url.parse().map_err(|_| wrong)?;
    let added = [("sslmode", "verify-full", !is_near(&parsed)), ("application_name", "haft", true)];
    for (key, value, _) in added.iter().filter(|(key, _, wanted)| *wanted && !has_key(url, key)) {
        options.database_url.query_pairs_mut().append_pair(key, value);
    }
    Ok(options)
}

pub(crate) async fn connect(url: &str) -> Result<AnyPool, String> {
    let options = options(url)?;
    // A pool would retry a refused connection until its timeout, and then not say why.
    let first = tokio::time::timeout(FIRST_CONNECTION, AnyConnection::connect_with(&options))
        .await
        .map_err(|_| format!("no answer within {FIRST_CONNECTION:?}"))?
        .map_err(|error| error.to_string())?;
    let _ = first.close().await;
    Ok(AnyPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(PATIENCE)
        .connect_lazy_with(options))
}

impl Store {
    /// For a password that has rotated. Open connections stay as they are.
    pub fn connect_from_now_with(&self, url: &str) -> Result<(), StoreError> {
        self.pool.set_connect_options(options(url).map_err(StoreError::Connect)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distant_server_is_verified_unless_the_url_says_otherwise() {
        let url = |url| options(url).unwrap().database_url.to_string();
        assert!(url("postgres://haft@db.test/haft").contains("sslmode=verify-full"));
        assert!(!url("postgres://haft@db.test/haft?sslmode=disable").contains("verify"));
        assert!(!url("postgres://haft@localhost/haft").contains("sslmode"));
    }

    #[test]
    fn only_the_query_can_turn_verification_off() {
        let url = |text| options(text).unwrap().database_url.to_string();
        assert!(url("postgres://u:sslmode@db.example/sslmode").contains("sslmode=verify-full"));
        assert!(!url("postgres://u@db.example/d?sslmode=disable").contains("verify-full"));
    }
}
