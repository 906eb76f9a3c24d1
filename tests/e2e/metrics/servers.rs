//! Databases that a test makes for itself.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::{Postgres, World};

pub enum Database {
    Sqlite(std::path::PathBuf),
    Postgres(Postgres),
}

impl Database {
    pub fn sqlite(world: &World) -> Self {
        Self::Sqlite(world.path("data.db"))
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start())
    }

    /// One of each kind, each in a world of its own.
    pub fn both() -> [(World, Self); 2] {
        let world = World::new();
        let sqlite = Self::sqlite(&world);
        [(world, sqlite), (World::new(), Self::postgres())]
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(path) => format!("sqlite:{}", path.display()),
            Self::Postgres(Postgres { url, .. }) => url.clone(),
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
                    let mut connection = PgConnection::connect(url).await.unwrap();
                    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
                    connection.close().await.unwrap();
                })
            }
        }
    }
}
