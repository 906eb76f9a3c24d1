//! Deciding how each column is read, and writing the rows.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter, types::Value};

use super::{
    Decimal, Doubt, TableSpec, Type,
    column::{Evidence, Reading, Votes, affinity, likely_type},
    rows::{self, Layout},
};
use crate::{derived, moment::Order, source::open_sqlite, sql::quote};

struct Survey {
    path: PathBuf,
    layout: Layout,
    evidence: Vec<Evidence>,
}

impl Survey {
    fn of(path: PathBuf, spec: &TableSpec) -> Result<Self, String> {
        let mut evidence = Vec::<Evidence>::new();
        let layout = rows::read(&path, spec, &mut |number, row| {
            evidence.resize(evidence.len().max(row.len()), Evidence::default());
            evidence.iter_mut().zip(row).for_each(|(evidence, cell)| evidence.add(number, cell));
            Ok(())
        });
        let layout = layout.map_err(|why| {
            format!("{} can't be imported: {}.", name(&path), why.trim_end_matches('.'))
        })?;
        evidence.resize(layout.columns.len(), Evidence::default());
        Ok(Self { path, layout, evidence })
    }

    fn column(&self, name: &str) -> Option<&Evidence> {
        self.layout
            .columns
            .iter()
            .position(|column| column == name)
            .map(|index| &self.evidence[index])
    }
}

fn name(path: &Path) -> String {
    format!("`{}`", path.file_name().unwrap_or_default().to_string_lossy())
}

pub(super) fn doubts_in(path: &Path) -> Result<Vec<Doubt>, derived::Error> {
    let json: String =
        open_sqlite(path, false)?
            .query_row("SELECT doubts FROM haft_import", [], |row| row.get(0))?;
    Ok(serde_json::from_str(&json)?)
}

/// A table that can't be read is left out, with a doubt that says why.
pub(super) fn build(tables: &[TableSpec], path: &Path) -> Result<Vec<Doubt>, derived::Error> {
    derived::write(path, |connection| {
        let mut doubts = Vec::new();
        for spec in tables {
            let surveys = spec
                .files()
                .into_iter()
                .map(|path| Survey::of(path, spec))
                .collect::<Result<Vec<_>, _>>();
            let unmatched =
                || format!("no file matches {}. Check the table's path.", name(&spec.file));
            match surveys
                .and_then(|surveys| if surveys.is_empty() { Err(unmatched()) } else { Ok(surveys) })
            {
                Ok(surveys) => load(connection, spec, &surveys, &mut doubts)?,
                Err(message) => doubts.push(Doubt {
                    table: spec.name.clone(),
                    column: None,
                    is_ambiguous: true,
                    is_absent: false,
                    message,
                }),
            }
        }
        connection.execute(
            "CREATE TABLE haft_import AS SELECT ?1 AS doubts",
            [serde_json::to_string(&doubts)?],
        )?;
        Ok(doubts)
    })
}

fn load(
    connection: &Connection,
    spec: &TableSpec,
    surveys: &[Survey],
    doubts: &mut Vec<Doubt>,
) -> Result<(), derived::Error> {
    let mut names: Vec<&String> = Vec::new();
    for name in surveys.iter().flat_map(|survey| &survey.layout.columns) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let doubt = |column: Option<&String>, is_ambiguous, is_absent, message| Doubt {
        table: spec.name.clone(),
        column: column.cloned(),
        is_ambiguous,
        is_absent,
        message,
    };
    if let Some(unknown) = spec.types.keys().find(|column| !names.contains(column)) {
        doubts.push(doubt(
            None,
            true,
            false,
            format!(
                "`types` names the column `{unknown}`, which {} doesn't have.",
                name(&spec.file)
            ),
        ));
    }
    // For each column, how it is read in each file.
    let (mut readings, mut declared) = (Vec::new(), Vec::new());
    for column in &names {
        let evidence = surveys.iter().filter_map(|survey| survey.column(column));
        let kind =
            spec.types.get(*column).copied().unwrap_or_else(|| likely_type(evidence.clone()));
        if let Some(lacking) = surveys.iter().find(|survey| survey.column(column).is_none()) {
            doubts.push(doubt(
                Some(column),
                true,
                true,
                format!(
                    "{} has no column `{column}`, though other files of its table do. Give them \
                     the same header.",
                    name(&lacking.path)
                ),
            ));
        }
        let (kind, each) = match surveys
            .iter()
            .map(|survey| reading(spec, surveys, survey, column, kind))
            .collect()
        {
            Ok(each) => (kind, each),
            Err((is_ambiguous, message)) => {
                doubts.push(doubt(Some(column), is_ambiguous, false, message));
                (Type::Text, vec![Reading::Text; surveys.len()])
            }
        };
        declared.push(format!("{} {}", quote(column), affinity(kind, evidence)));
        readings.push(each);
    }
    connection
        .execute(&format!("CREATE TABLE {} ({})", quote(&spec.name), declared.join(", ")), [])?;

    for (file, survey) in surveys.iter().enumerate() {
        let columns = &survey.layout.columns;
        let each: Vec<Reading> = columns
            .iter()
            .filter_map(|column| {
                Some(readings[names.iter().position(|name| *name == column)?][file])
            })
            .collect();
        let quoted: Vec<_> = columns.iter().map(|column| quote(column)).collect();
        let mut insert = connection.prepare(&format!(
            "INSERT INTO {} ({}) VALUES ({})",
            quote(&spec.name),
            quoted.join(", "),
            vec!["?"; each.len()].join(", ")
        ))?;
        rows::read(&survey.path, spec, &mut |_, row| {
            let values = each.iter().enumerate().map(|(index, reading)| {
                row.get(index).map_or(Value::Null, |cell| reading.convert(cell))
            });
            insert.execute(params_from_iter(values)).map(drop).map_err(|error| error.to_string())
        })?;
    }
    Ok(())
}

/// The error says whether it is an ambiguity. It names rows and never values, which a caller may have no right to.
fn reading(
    spec: &TableSpec,
    all: &[Survey],
    survey: &Survey,
    column: &str,
    kind: Type,
) -> Result<Reading, (bool, String)> {
    let Some(evidence) = survey.column(column).filter(|_| kind != Type::Text) else {
        return Ok(Reading::Text);
    };
    let (place, is_date) =
        (format!("in {}, the column `{column}`", name(&survey.path)), kind == Type::Date);
    let (noun, stray) =
        if is_date { ("date", evidence.no_date) } else { ("number", evidence.no_number) };
    if let Some(row) = stray.filter(|_| !spec.types.contains_key(column)) {
        let fix = format!(
            "Correct it, or give the table types = {{ {column} = \"{noun}\" }} to leave such \
             values out, or \"text\" to keep them all as text"
        );
        return Err((
            false,
            format!("{place} mostly has {noun}s, but row {row} has something else. {fix}."),
        ));
    }

    let votes: fn(&Evidence) -> &Votes =
        if is_date { |evidence| &evidence.dates } else { |evidence| &evidence.numbers };
    let (told, ways, setting) = match is_date {
        true => (
            spec.dates.map(|order| order as usize),
            "the day first, or the month first",
            "dates = \"day-first\" or \"month-first\"",
        ),
        false => (
            spec.decimal.map(|decimal| decimal as usize),
            "a decimal point, or a decimal comma",
            "decimal = \".\" or \",\"",
        ),
    };
    let own = votes(evidence);
    // Where the values don't say, the file's other columns may, then the delimiter, then the other files.
    let like_it = |other: &&Evidence| {
        if is_date { other.no_date.is_none() } else { other.no_number.is_none() }
    };
    let by_delimiter = !is_date
        && survey.layout.delimiter.is_some_and(|delimiter| {
            delimiter == b',' || (delimiter != b';' && !evidence.either_has_comma)
        });
    let way = told
        .or(Votes::agreed([own].into_iter()))
        .or(Votes::agreed(survey.evidence.iter().filter(like_it).map(votes)))
        .or(by_delimiter.then_some(0))
        .or(Votes::agreed(
            all.iter()
                .filter(|other| other.layout.delimiter == survey.layout.delimiter)
                .filter_map(|other| other.column(column))
                .map(votes),
        ));
    let way = match (way, own.only, own.either) {
        (_, [Some(one), Some(other)], _) => {
            return Err((
                true,
                format!(
                    "{place} mixes two ways of writing {noun}s, in rows {one} and {other}: with \
                     {ways}. Make them the same."
                ),
            ));
        }
        (Some(way), only, _) if let Some(row) = only[1 - way] => {
            return Err((
                true,
                format!(
                    "{place} has a {noun} in row {row} that doesn't fit the table's `{}`. Correct \
                     one of them.",
                    setting.split(' ').next().unwrap_or_default()
                ),
            ));
        }
        (None, _, Some(row)) => {
            return Err((
                true,
                format!(
                    "{place} is ambiguous: a {noun} like that in row {row} could have {ways}. \
                     Give the table {setting}."
                ),
            ));
        }
        (way, ..) => way.unwrap_or(0),
    };
    Ok(if is_date {
        Reading::Date([Order::DayFirst, Order::MonthFirst][way])
    } else {
        Reading::Number([Decimal::Point, Decimal::Comma][way])
    })
}
