//! A throw-away PostgreSQL.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use sqlx::{Connection, PgConnection};

pub struct Postgres {
    pub url: String,
    pub runtime: tokio::runtime::Runtime,
    rig: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Postgres {
    pub fn start(settings: &[&str]) -> Self {
        let mut rig =
            Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../rigs/postgres.sh"));
        let mut rig =
            rig.args(settings).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(rig.stdout.take().unwrap()).lines();
        let url = answers.next().unwrap().unwrap();
        Self { url, runtime: tokio::runtime::Runtime::new().unwrap(), rig, answers }
    }

    /// `crash` or `start`.
    pub fn order(&mut self, order: &str) {
        writeln!(self.rig.stdin.as_ref().unwrap(), "{order}").unwrap();
        assert_eq!(self.answers.next().unwrap().unwrap(), "done");
    }

    pub fn connect(&self) -> PgConnection {
        self.runtime.block_on(PgConnection::connect(&self.url)).unwrap()
    }

    pub fn execute(&self, statements: &'static str) {
        self.runtime.block_on(sqlx::raw_sql(statements).execute(&mut self.connect())).unwrap();
    }

    pub fn numbers(&self, query: &'static str) -> Vec<i64> {
        self.runtime.block_on(sqlx::query_scalar(query).fetch_all(&mut self.connect())).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.rig.stdin = None;
        let _ = self.rig.wait();
    }
}
