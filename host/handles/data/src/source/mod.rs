//! Running what the host compiled. A caller's values are only ever bound.

mod postgres;
mod prometheus;
mod select;
mod sqlite;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use haft_types::ToolError;
pub(crate) use postgres::Postgres;
pub(crate) use prometheus::Prometheus;
use serde::Serialize;
use serde_json::Value;
pub(crate) use sqlite::open as open_sqlite;

use crate::{
    define::{Database, Engine, Kind, Measure, Origin},
    import::Doubt,
    sql,
    tally::{Ask, Cells},
};

/// Of all the values in a statement's result.
const MAX_RESULT_BYTES: usize = 16 << 20;

/// A statement, in which `$1` stands for the first of `values`.
#[derive(Default)]
pub(crate) struct Bound {
    pub sql: String,
    pub values: Vec<(Kind, Option<String>)>,
}

impl Bound {
    /// Returns what stands for the value.
    pub(crate) fn bind(
        &mut self,
        database: &Database,
        kind: Kind,
        value: Option<String>,
    ) -> String {
        self.values.push((kind, value));
        let cast = match kind {
            Kind::String | Kind::Enum => "text",
            Kind::Integer => "bigint",
            Kind::Number => "numeric",
            Kind::Boolean => "boolean",
            Kind::Date => "date",
        };
        if database.is_remote() {
            format!("(${}::text::{cast})", self.values.len())
        } else {
            format!("?{}", self.values.len())
        }
    }

    /// The condition that a dimension has one of these values. Dimensions are compared as text, byte for byte.
    pub(crate) fn one_of(
        &mut self,
        database: &Database,
        expression: &str,
        values: &[Option<String>],
    ) -> String {
        let marks: Vec<_> = values
            .iter()
            .flatten()
            .map(|value| self.bind(database, Kind::String, Some(value.clone())))
            .collect();
        let listed = (!marks.is_empty())
            .then(|| format!("{} IN ({})", as_text(database, expression), marks.join(", ")));
        let null = values.contains(&None).then(|| format!("{expression} IS NULL"));
        format!(
            "({})",
            listed
                .into_iter()
                .chain(null)
                .reduce(|a, b| format!("{a} OR {b}"))
                .unwrap_or("1 = 0".into())
        )
    }
}

fn as_text(database: &Database, expression: &str) -> String {
    format!(
        "CAST({expression} AS TEXT){}",
        if database.is_remote() { "" } else { " COLLATE BINARY" }
    )
}

#[derive(Default, Serialize)]
pub(crate) struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than the cap.
    pub cut: bool,
    /// By a statement that writes.
    pub changed: Option<u64>,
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
            Engine::Postgres(postgres) => return postgres.version(self).await.map(Some),
            Engine::Prometheus(_) => return Ok(None),
        };
        crate::blocking(move || Ok(Some(fingerprint(&files)))).await
    }

    /// The SQLite file that has its data now. It is refused if a doubt about its import `is_at_stake`.
    async fn file(&self, is_at_stake: impl Fn(&Doubt) -> bool) -> Result<PathBuf, ToolError> {
        match &self.engine {
            Engine::Files(import) => {
                let imported = import.current().await?;
                match imported.doubts.iter().find(|doubt| is_at_stake(doubt)) {
                    Some(doubt) => Err(ToolError::failed(doubt.message.clone())),
                    None => Ok(imported.path),
                }
            }
            Engine::Sqlite(path) => Ok(path.clone()),
            _ => Ok(Path::new("").into()),
        }
    }

    pub(crate) async fn run(
        self: &Arc<Self>,
        bound: Bound,
        mode: Mode,
        max_rows: usize,
    ) -> Result<Table, ToolError> {
        if let Engine::Postgres(postgres) = &self.engine {
            return postgres.run(self, &bound, mode, max_rows).await;
        }
        let names = sql::names(&bound.sql);
        let (path, database) =
            (self.file(|doubt| doubt.is_ambiguous && doubt.is_among(&names)).await?, self.clone());
        sqlite::stoppable(move |stop| sqlite::run(&database, &path, &bound, mode, max_rows, stop))
            .await
    }
}

impl Measure {
    /// Straight from the source.
    pub(crate) async fn read(
        self: &Arc<Self>,
        ask: &Ask,
        timeout: Duration,
    ) -> Result<Cells, ToolError> {
        let rows = match (&self.database.engine, &self.origin) {
            (Engine::Prometheus(prometheus), Origin::Promql { query, step }) => {
                return prometheus.read(self, query, *step, ask).await;
            }
            (Engine::Postgres(postgres), Origin::Table(rows)) => {
                return postgres.read(self, rows, ask, timeout).await;
            }
            (_, Origin::Table(rows)) => rows,
            (_, Origin::Promql { .. }) => {
                return Err(ToolError::failed("this database takes no PromQL."));
            }
        };
        // As a dimension, a column is only text, and what its values mean doesn't matter.
        let computed = rows
            .views
            .iter()
            .chain([&rows.from, &rows.time])
            .chain(&rows.value)
            .chain(&rows.condition);
        let names: Vec<_> = computed.flat_map(|text| sql::names(text)).collect();
        let grouped: Vec<_> = ask
            .group_by
            .iter()
            .chain(ask.filters.keys())
            .filter_map(|name| self.expression(name))
            .flat_map(sql::names)
            .chain(names.clone())
            .collect();
        let path = self
            .database
            .file(|doubt| doubt.is_among(if doubt.is_absent { &grouped } else { &names }))
            .await?;
        let (measure, ask) = (self.clone(), ask.clone());
        sqlite::stoppable(move |stop| sqlite::read(&measure, &path, &ask, timeout, stop)).await
    }
}
