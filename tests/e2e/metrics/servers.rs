//! Databases that a test makes for itself.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};

use crate::support::{Postgres, World, in_repository};

pub struct Mariadb {
    url: String,
    rig: Child,
}

impl Drop for Mariadb {
    fn drop(&mut self) {
        self.rig.stdin = None;
        let _ = self.rig.wait();
    }
}

pub enum Database {
    Sqlite(std::path::PathBuf),
    Postgres(Postgres),
    Mariadb(Mariadb),
}

impl Database {
    pub fn sqlite(world: &World) -> Self {
        Self::Sqlite(world.path("data.db"))
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start())
    }

    pub fn mariadb() -> Self {
        let mut command = Command::new(in_repository("tests/rigs/mariadb.sh"));
        let mut rig = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(rig.stdout.take().unwrap()).lines().next();
        Self::Mariadb(Mariadb { url: url.expect("MariaDB didn't start").unwrap(), rig })
    }

    /// One of each kind, each in a world of its own.
    pub fn each() -> [(World, Self); 3] {
        let world = World::new();
        let sqlite = Self::sqlite(&world);
        [(world, sqlite), (World::new(), Self::postgres()), (World::new(), Self::mariadb())]
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(path) => format!("sqlite:{}", path.display()),
            Self::Postgres(Postgres { url, .. }) | Self::Mariadb(Mariadb { url, .. }) => {
                url.clone()
            }
        }
    }

    /// The one of these that is for SQLite, for PostgreSQL, or for MariaDB.
    pub fn pick<T>(&self, [sqlite, postgres, mariadb]: [T; 3]) -> T {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
            Self::Mariadb(_) => mariadb,
        }
    }

    /// The start of its table in a config, under the name `d`.
    pub fn table(&self) -> String {
        format!("[databases.d]\nurl = '{}'\n", self.url())
    }

    pub fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(path) => {
                rusqlite::Connection::open(path).unwrap().execute_batch(sql).unwrap()
            }
            Self::Postgres(Postgres { url, .. }) => {
                tokio::runtime::Runtime::new().unwrap().block_on(async {
                    let options = haft_store::postgres::options(url).unwrap();
                    let mut connection = PgConnection::connect_with(&options).await.unwrap();
                    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
                    connection.close().await.unwrap();
                })
            }
            Self::Mariadb(Mariadb { url, .. }) => {
                tokio::runtime::Runtime::new().unwrap().block_on(async {
                    let mut connection = MySqlConnection::connect(url).await.unwrap();
                    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
                    connection.close().await.unwrap();
                })
            }
        }
    }
}
