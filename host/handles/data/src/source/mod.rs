//! Running what the host compiled. A caller's values are only ever bound.

mod bound;
mod collect;
mod mysql;
mod postgres;
mod prometheus;
mod schema;
mod select;
mod server;
mod sqlite;

use std::{os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration};

pub(crate) use bound::{Bound, Sql};
use haft_types::ToolError;
pub(crate) use prometheus::{Login, Prometheus};
pub(crate) use schema::{Holds, Schema};
use serde::Serialize;
use serde_json::Value;
pub(crate) use server::Server;
use server::Session;
pub(crate) use sqlite::{add_functions, open as open_sqlite};

use crate::{
    define::{Database, Engine, Measure, Origin, Rows},
    import::Doubt,
    sql::{self, Dialect},
    tally::{Ask, Cells},
};

/// Of all the values in a statement's result.
const MAX_RESULT_BYTES: usize = 16 << 20;

#[derive(Default, Serialize)]
pub(crate) struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than the cap.
    pub cut: bool,
    /// By a statement that writes.
    pub changed: Option<u64>,
    /// Each column's, as a server names it.
    #[serde(skip)]
    types: Vec<String>,
    #[serde(skip)]
    bytes: usize,
}

impl Table {
    fn push(&mut self, row: Vec<Value>, max_rows: usize) {
        self.bytes += row.iter().map(|value| value.as_str().map_or(16, str::len)).sum::<usize>();
        self.cut |= self.rows.len() == max_rows || self.bytes > MAX_RESULT_BYTES;
        if !self.cut {
            self.rows.push(row);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Read,
    Write,
    /// Only sees whether the database accepts it.
    Check,
}

/// A number that JSON would round stays text, unless it has so many places that it is a quotient.
fn decimal(text: String) -> Value {
    let (whole, fraction) = text.trim_start_matches('-').split_once('.').unwrap_or((&text, ""));
    let is_exact = text.trim_matches(['-', '0', '.']).len() <= 15
        && !text.parse::<i128>().is_ok_and(|whole| whole.abs() > 1 << 53);
    match is_exact || (fraction.len() >= 12 && whole.len() <= 15) {
        true => serde_json::from_str(&text).unwrap_or(text.into()),
        false => text.into(),
    }
}

fn timed_out(database: &Database) -> ToolError {
    ToolError::new(
        haft_types::Code::Timeout,
        format!(
            "the database `{}` didn't answer within its timeout. Ask for less, or have the \
             operator add an index or a rollup.",
            database.name
        ),
    )
}

fn no_number(database: &Database) -> ToolError {
    ToolError::failed(format!(
        "in the database `{}`, this computes with text that is no number, such as `12 kg` or \
         `1,200`, or takes text for true or false. The operator must clean it in a view.",
        database.name
    ))
}

/// It differs after any change to one of the files.
pub(crate) fn fingerprint(files: &[PathBuf]) -> String {
    let look = || {
        files
            .iter()
            .filter_map(|path| Some((path, path.metadata().ok().filter(|found| found.len() > 0)?)))
            .collect::<Vec<_>>()
    };
    // File times move in ticks, so a second write within one wouldn't show.
    const TICK: Duration = Duration::from_millis(20);
    let mut found = look();
    if found
        .iter()
        .any(|(_, file)| file.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < TICK)))
    {
        std::thread::sleep(TICK);
        found = look();
    }
    let facts: Vec<_> = found
        .iter()
        .map(|(path, file)| {
            (path, file.len(), file.ino(), file.mtime(), file.mtime_nsec(), file.ctime())
        })
        .collect();
    haft_types::id::digest([format!("{facts:?}").as_bytes()])[7..31].into()
}

impl Database {
    /// The same for as long as nothing has been written. `None` where that can't be told.
    pub(crate) async fn version(&self) -> Result<Option<String>, ToolError> {
        let files = match &self.engine {
            Engine::Files(import) => import.files(),
            Engine::Sqlite(path) => {
                let mut log = path.canonicalize().unwrap_or_else(|_| path.clone()).into_os_string();
                log.push("-wal");
                vec![path.clone(), log.into()]
            }
            Engine::Server(server) => return server.version(self).await,
            Engine::Prometheus(_) => return Ok(None),
        };
        crate::blocking(move || Ok(Some(fingerprint(&files)))).await
    }

    /// A server's is known only once its URL has been read.
    pub(crate) async fn dialect(&self) -> Result<Dialect, ToolError> {
        match &self.engine {
            Engine::Server(server) => server.dialect(self).await,
            _ => Ok(Dialect::Sqlite),
        }
    }

    /// The SQLite file that has its data now.
    async fn file(&self) -> Result<PathBuf, ToolError> {
        match &self.engine {
            Engine::Files(import) => Ok(import.current().await?.path),
            Engine::Sqlite(path) => Ok(path.clone()),
            _ => Err(ToolError::failed("this database takes no SQL.")),
        }
    }

    /// Fails if a doubt about its import `is_at_stake`.
    pub(crate) async fn require_clear(
        &self,
        is_at_stake: impl Fn(&Doubt) -> bool,
    ) -> Result<(), ToolError> {
        let Engine::Files(import) = &self.engine else { return Ok(()) };
        match import.current().await?.report.doubts.iter().find(|doubt| is_at_stake(doubt)) {
            Some(doubt) => Err(ToolError::failed(doubt.message.clone())),
            None => Ok(()),
        }
    }

    pub(crate) async fn run(
        self: &Arc<Self>,
        sql: Sql,
        mode: Mode,
        max_rows: usize,
    ) -> Result<Table, ToolError> {
        let Engine::Server(server) = &self.engine else {
            let path = self.file().await?;
            let database = self.clone();
            return sqlite::stoppable(move |stop| {
                sqlite::run(&database, &path, &sql, mode, max_rows, stop)
            })
            .await;
        };
        // MySQL won't even prepare a write in a read-only transaction. A check runs nothing.
        let may_write =
            mode == Mode::Write || (mode == Mode::Check && self.dialect().await? == Dialect::Mysql);
        match server.begin(self, may_write, self.timeout).await? {
            Session::Postgres(session) => postgres::run(self, session, &sql, mode, max_rows).await,
            Session::Mysql(session) => mysql::run(self, session, &sql, mode, max_rows).await,
        }
    }
}

impl Measure {
    /// Straight from the source.
    pub(crate) async fn read(
        self: &Arc<Self>,
        ask: &Ask,
        timeout: Duration,
    ) -> Result<Cells, ToolError> {
        let database = &self.database;
        let rows = match (&database.engine, &self.origin) {
            (Engine::Prometheus(prometheus), Origin::Promql { query, step }) => {
                return prometheus.read(self, query, *step, ask).await;
            }
            (_, Origin::Table(rows)) => rows,
            (_, Origin::Promql { .. }) => {
                return Err(ToolError::failed("this database takes no PromQL."));
            }
        };
        self.require_clear(rows, ask).await?;
        let select = self.select(rows, ask).await?;
        let Engine::Server(server) = &database.engine else {
            let measure = self.clone();
            let ask = ask.clone();
            let path = database.file().await?;
            return sqlite::stoppable(move |stop| {
                sqlite::read(&measure, &path, &select, &ask, timeout, stop)
            })
            .await;
        };
        match server.begin(database, false, timeout).await? {
            Session::Postgres(session) => postgres::read(self, rows, session, select, ask).await,
            Session::Mysql(session) => mysql::read(self, session, &select, ask).await,
        }
    }

    async fn require_clear(&self, rows: &Rows, ask: &Ask) -> Result<(), ToolError> {
        if !matches!(self.database.engine, Engine::Files(_)) {
            return Ok(());
        }
        // As a dimension, a column is only text, and what its values mean doesn't matter.
        let computed = rows
            .views
            .iter()
            .chain([&rows.from, &rows.time])
            .chain(&rows.value)
            .chain(&rows.condition);
        let names: Vec<_> = computed.flat_map(|text| sql::names(text)).collect();
        let scope = ask.scope(&self.dimensions);
        let filtered = ask.filters.iter().chain(&scope).map(|(name, _)| name);
        let dimensions =
            ask.group_by.iter().chain(filtered).filter_map(|name| self.expression(name));
        let all: Vec<_> = dimensions.flat_map(sql::names).chain(names.clone()).collect();
        self.database
            .require_clear(|doubt| doubt.is_among(if doubt.is_absent { &all } else { &names }))
            .await
    }

    /// How many rows were left out of the files that it reads, as totals or notes.
    pub(crate) async fn skipped(&self) -> Result<u64, ToolError> {
        let (Engine::Files(import), Origin::Table(rows)) = (&self.database.engine, &self.origin)
        else {
            return Ok(0);
        };
        let names: Vec<_> =
            rows.views.iter().chain([&rows.from]).flat_map(|text| sql::names(text)).collect();
        let report = import.current().await?.report;
        let read =
            report.skipped.iter().filter(|(table, _)| names.contains(&sql::plain_name(table)));
        Ok(read.map(|(_, rows)| rows).sum())
    }
}
