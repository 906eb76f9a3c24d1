//! A PostgreSQL that a test starts for itself. The store's own tests use this file too.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

pub struct Postgres {
    pub url: String,
    rig: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Postgres {
    pub fn start() -> Self {
        Self::with_pooler("")
    }

    /// Its `url` leads through a PgBouncer that pools by transaction.
    pub fn behind_pgbouncer() -> Self {
        let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/../rigs/pgbouncer/usr/sbin/pgbouncer");
        Self::with_pooler(program)
    }

    fn with_pooler(program: &str) -> Self {
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/rigs/postgres.sh"));
        command.env("PGBOUNCER", program);
        let mut rig = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(rig.stdout.take().unwrap()).lines();
        Self { url: answers.next().expect("PostgreSQL didn't start").unwrap(), rig, answers }
    }

    /// `crash`, `start`, or a line of SQL.
    pub fn order(&mut self, line: &str) {
        writeln!(self.rig.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert_eq!(self.answers.next().expect(line).unwrap(), "done");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.rig.stdin = None;
        let _ = self.rig.wait();
    }
}
