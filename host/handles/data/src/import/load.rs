//! Reading each file twice: to learn what its columns hold, and to write its rows.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter, types::Value};

use super::{
    DATE_TYPE, Decimal, Doubt, Report, TableSpec, Type, Uses,
    column::{Evidence, Reading, likely_type},
    number,
    reading::reading,
    rows::{self, Layout},
    totals::Totals,
};
use crate::{
    derived,
    source::{add_functions, open_sqlite},
    sql::Dialect,
};

fn quote(name: &str) -> String {
    Dialect::Sqlite.quote(name)
}

pub(super) fn name(path: &Path) -> String {
    format!("`{}`", path.file_name().unwrap_or_default().to_string_lossy())
}

pub(super) fn unreadable(path: &Path, why: &str) -> String {
    format!("{} can't be imported: {}.", name(path), why.trim_end_matches('.'))
}

/// What one file holds.
pub(super) struct Survey {
    path: PathBuf,
    pub layout: Layout,
    pub evidence: Vec<Evidence>,
    /// The rows that add up others, in order.
    totals: Vec<u64>,
}

impl Survey {
    fn of(path: PathBuf, spec: &TableSpec, uses: &Uses) -> Result<Self, String> {
        let mut evidence = Vec::<Evidence>::new();
        let mut totals = Totals::default();
        let mut numbers = Vec::new();
        let layout = rows::read(&path, spec, uses, &mut |number, row| {
            numbers.clear();
            numbers.extend(row.iter().map(|cell| cell.numbers()));
            if !row.is_empty() && !totals.take(number, row, &numbers, &evidence) {
                evidence.resize_with(evidence.len().max(row.len()), Evidence::default);
                for ((evidence, cell), numbers) in evidence.iter_mut().zip(row).zip(&numbers) {
                    evidence.add(number, cell, *numbers);
                }
            }
            Ok(())
        });
        let layout = layout.map_err(|why| unreadable(&path, &why))?;
        evidence.resize_with(layout.frame.columns.len(), Evidence::default);
        Ok(Self { path, layout, evidence, totals: totals.finish() })
    }

    pub(super) fn name(&self) -> String {
        name(&self.path)
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.layout.frame.columns.iter().position(|column| column == name)
    }

    pub(super) fn column(&self, name: &str) -> Option<&Evidence> {
        self.place(name).map(|index| &self.evidence[index])
    }
}

pub(super) fn report_in(path: &Path) -> Result<Report, derived::Error> {
    let json: String =
        open_sqlite(path, false)?
            .query_row("SELECT report FROM haft_import", [], |row| row.get(0))?;
    Ok(serde_json::from_str(&json)?)
}

/// A table that can't be read is left out, with a doubt that says why.
pub(super) fn build(
    tables: &[TableSpec],
    uses: &Uses,
    path: &Path,
) -> Result<Report, derived::Error> {
    derived::write(path, |connection| {
        add_functions(connection)?;
        let mut report = Report::default();
        for spec in tables {
            let surveys = spec.files().into_iter().map(|path| Survey::of(path, spec, uses));
            let mut table = Table { spec, uses, surveys: Vec::new(), report: &mut report };
            match surveys.collect::<Result<Vec<_>, _>>() {
                Ok(surveys) if surveys.is_empty() => {
                    table.doubt(
                        None,
                        format!("no file matches {}. Check the table's path.", name(&spec.file)),
                    );
                }
                Ok(surveys) => Table { surveys, ..table }.load(connection)?,
                Err(message) => drop(table.doubt(None, message)),
            }
        }
        // With these figures, SQLite uses an index just for a range that is short.
        connection.execute_batch("ANALYZE")?;
        connection.execute(
            "CREATE TABLE haft_import AS SELECT ?1 AS report",
            [serde_json::to_string(&report)?],
        )?;
        Ok(report)
    })
}

struct Table<'a> {
    spec: &'a TableSpec,
    uses: &'a Uses,
    surveys: Vec<Survey>,
    report: &'a mut Report,
}

/// One column as SQLite will have it.
struct Column {
    name: String,
    declared: &'static str,
    /// The file's column that it comes from.
    source: String,
    /// For each file.
    readings: Vec<Reading>,
}

impl Table<'_> {
    fn doubt(&mut self, column: Option<&str>, message: String) -> &mut Doubt {
        let table = self.spec.name.clone();
        let column = column.map(String::from);
        self.report.doubts.push_mut(Doubt {
            table,
            column,
            is_ambiguous: true,
            is_absent: false,
            message,
        })
    }

    fn column(&mut self, name: &str) -> Column {
        if let Some(lacking) = self.surveys.iter().find(|survey| survey.column(name).is_none()) {
            let message = format!(
                "{} has no column `{name}`, though other files of its table do. Give them the same header.",
                lacking.name()
            );
            self.doubt(Some(name), message).is_absent = true;
        }
        let spec = self.spec;
        let surveys = &self.surveys;
        let evidence: Vec<_> = surveys.iter().filter_map(|survey| survey.column(name)).collect();
        let kind = spec.types.get(name).copied().unwrap_or_else(|| likely_type(&evidence));
        let column = |declared, readings| Column {
            name: name.into(),
            declared,
            source: name.into(),
            readings,
        };
        let readings: Vec<_> =
            match surveys.iter().map(|survey| reading(spec, surveys, survey, name, kind)).collect()
            {
                Ok(readings) => readings,
                Err(unclear) => {
                    let readings = vec![Reading::Text; surveys.len()];
                    self.doubt(Some(name), unclear.message).is_ambiguous = unclear.is_ambiguous;
                    return column("TEXT", readings);
                }
            };
        // Version 1.10 isn't version 1.1. Such a column keeps its spelling, and still sorts and adds up as numbers.
        let is_code = kind == Type::Number
            && !spec.types.contains_key(name)
            && self.uses.is_label(name)
            && evidence.iter().any(|each| each.is_respelt)
            && evidence.iter().all(|each| !each.is_dressed)
            && !readings.contains(&Reading::Number(Decimal::Comma));
        match kind {
            _ if is_code => {
                column("TEXT COLLATE haft_numbers", vec![Reading::Code; readings.len()])
            }
            // So that whole numbers show without a point.
            Type::Number
                if evidence
                    .iter()
                    .any(|each| each.has_fraction && each.numbers.either.is_none()) =>
            {
                column("REAL", readings)
            }
            Type::Number => column("NUMERIC", readings),
            Type::Date => column(DATE_TYPE, readings),
            Type::Text => column("TEXT", readings),
        }
    }

    fn columns(&mut self) -> Vec<Column> {
        let mut names: Vec<String> = Vec::new();
        for name in self.surveys.iter().flat_map(|survey| &survey.layout.frame.columns) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        if let Some(unknown) = self.spec.types.keys().find(|column| !names.contains(column)) {
            self.doubt(
                None,
                format!(
                    "`types` names the column `{unknown}`, which {} doesn't have.",
                    name(&self.spec.file)
                ),
            );
        }
        let mut columns: Vec<_> = names.iter().map(|name| self.column(name)).collect();
        for source in names.iter().filter(|_| self.spec.currencies.is_some()) {
            let name = format!("{source}{}", number::CURRENCY_SUFFIX);
            let has_signs = |survey: &Survey| {
                survey.column(source).is_some_and(|each| !each.currencies.is_empty())
            };
            if names.contains(&name) {
                self.doubt(None, format!("`currencies` would add the column `{name}`, which is there already. Rename it."));
            } else if self.surveys.iter().any(has_signs) {
                let readings = vec![Reading::Currency; self.surveys.len()];
                columns.push(Column { name, declared: "TEXT", source: source.clone(), readings });
            }
        }
        columns
    }

    fn load(mut self, connection: &Connection) -> Result<(), derived::Error> {
        let columns = self.columns();
        let table = quote(&self.spec.name);
        if columns.is_empty() {
            self.doubt(None, unreadable(&self.spec.file, "it is empty"));
            return Ok(());
        }
        let declared: Vec<_> = columns
            .iter()
            .map(|column| format!("{} {}", quote(&column.name), column.declared))
            .collect();
        connection.execute(&format!("CREATE TABLE {table} ({})", declared.join(", ")), [])?;
        let mut insert = connection.prepare(&format!(
            "INSERT INTO {table} VALUES ({})",
            vec!["?"; columns.len()].join(", ")
        ))?;
        let mut skipped = 0;
        for (file, survey) in self.surveys.iter().enumerate() {
            let sources: Vec<_> = columns
                .iter()
                .map(|column| (survey.place(&column.source), column.readings[file]))
                .collect();
            rows::read(&survey.path, self.spec, self.uses, &mut |number, row| {
                if survey.totals.binary_search(&number).is_ok() {
                    return Ok(());
                }
                let values = sources.iter().map(|(place, reading)| {
                    place
                        .and_then(|place| row.get(place))
                        .map_or(Value::Null, |cell| reading.convert(cell))
                });
                insert
                    .execute(params_from_iter(values))
                    .map(drop)
                    .map_err(|error| error.to_string())
            })?;
            skipped += survey.layout.frame.skipped + survey.totals.len() as u64;
        }
        self.report.skipped.push((self.spec.name.clone(), skipped));

        let is_time = |column: &&Column| {
            self.uses.times.contains(&column.name)
                || (column.declared == DATE_TYPE && self.uses.in_views.contains(&column.name))
        };
        for column in columns.iter().filter(is_time) {
            let index = quote(&format!("haft {} {}", self.spec.name, column.name));
            connection.execute(
                &format!("CREATE INDEX {index} ON {table} (haft_day({}))", quote(&column.name)),
                [],
            )?;
        }
        Ok(())
    }
}
