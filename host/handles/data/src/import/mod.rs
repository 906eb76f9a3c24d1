//! Files as tables. They are read twice, a row at a time: once to learn what each column holds, and once into SQLite.

mod cell;
mod column;
mod delimited;
mod frame;
mod lines;
mod load;
mod number;
mod reading;
mod rows;
mod totals;
mod workbook;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use haft_types::{
    ToolError,
    config::{ConfigError, Node, resolve_path},
    id,
    text::wildcard,
};
pub(crate) use number::is_written_number;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{source::fingerprint, sql::plain_name};

/// Part of each import's name. Change it whenever the same file would be read differently.
const FORMAT: &str = "2";

/// How a column of dates is declared. SQLite holds it as text.
pub(crate) const DATE_TYPE: &str = "DATE TEXT";

/// Words that make a column of numbers one of names.
const CODE_WORDS: [&str; 14] = [
    "id", "code", "no", "number", "version", "release", "sku", "account", "section", "chapter",
    "zip", "postcode", "编号", "版本",
];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Type {
    Text,
    Number,
    Date,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, JsonSchema)]
#[schemars(inline)]
enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "they are named as in the config")]
#[schemars(inline)]
enum Dates {
    DayFirst,
    MonthFirst,
    YearFirst,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Currencies {
    /// Into the amount, and a column with its currency.
    Split,
}

/// What the config's metrics use columns as, by their plain names.
#[derive(Debug, Default)]
pub(crate) struct Uses {
    pub times: BTreeSet<String>,
    /// Dimensions, and what is counted distinctly.
    pub labels: BTreeSet<String>,
    /// Every name in the views that they read.
    pub in_views: BTreeSet<String>,
}

impl Uses {
    fn is_label(&self, column: &str) -> bool {
        self.labels.contains(column)
            || column.split('_').next_back().is_some_and(|word| CODE_WORDS.contains(&word))
    }
}

/// The sheets of a workbook that have a table. There are none in any other kind of file.
pub(crate) fn sheet_names(path: &Path) -> Vec<String> {
    let tables =
        rows::book(path).and_then(Result::ok).map(|mut book| book.tables(&TableSpec::default()));
    tables.into_iter().flatten().map(|(name, _)| name).collect()
}

/// One of a database's `tables`. All but `file` are for what can't be told from the file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "file_table")]
pub(crate) struct TableSpec {
    #[serde(skip)]
    name: String,
    /// The path. A * in the file's name reads all that match as one table.
    file: PathBuf,
    /// The sheet, if several have data.
    sheet: Option<String>,
    /// The number of the row that names the columns, from 1.
    header_row: Option<u64>,
    /// The ASCII character between fields.
    delimiter: Option<char>,
    /// The text's encoding, such as "gbk" or "windows-1252".
    encoding: Option<String>,
    /// The decimal mark.
    decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2026.
    dates: Option<Dates>,
    /// Allow several currencies in a column, and put each row's in a new column, COLUMN_currency.
    currencies: Option<Currencies>,
    /// Types, by column. Values that don't fit become NULL.
    #[serde(default)]
    types: BTreeMap<String, Type>,
}

impl TableSpec {
    pub(crate) fn parse(name: String, node: &Node<'_>, base: &Path) -> Result<Self, ConfigError> {
        let spec = node
            .parse()
            .map(|file| Self { file, ..Self::default() })
            .or_else(|_| node.parse::<Self>())?;
        if spec.delimiter.is_some_and(|delimiter| !delimiter.is_ascii()) {
            return Err(node.error_at("delimiter", "this must be one ASCII character"));
        }
        if spec.encoding.as_ref().is_some_and(|label| {
            encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).is_none()
        }) {
            return Err(node.error_at(
                "encoding",
                "write one such as \"utf-8\", \"gbk\", \"big5\" or \"windows-1252\"",
            ));
        }
        let types = spec.types.iter().map(|(column, kind)| (plain_name(column), *kind)).collect();
        Ok(Self { name, file: resolve_path(base, &spec.file), types, ..spec })
    }

    /// A `*` in the file's name matches several.
    fn files(&self) -> Vec<PathBuf> {
        let pattern = self.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let Some(folder) = self.file.parent().filter(|_| pattern.contains('*')) else {
            return vec![self.file.clone()];
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        // Office programs and macOS leave such files beside the real ones.
        let wanted = |name: String| wildcard(&pattern, &name) && !name.starts_with(['~', '.']);
        let mut files: Vec<_> = entries
            .filter(|entry| wanted(entry.file_name().to_string_lossy().to_lowercase()))
            .map(|entry| entry.path())
            .collect();
        files.sort();
        files
    }
}

/// A column that was kept as text, since it isn't clear what it means. It stops only what uses it.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Doubt {
    table: String,
    /// `None` when the whole table couldn't be read.
    column: Option<String>,
    /// Its values could be read in two ways. Otherwise some are simply not like the rest.
    pub is_ambiguous: bool,
    /// Some of the table's files lack it.
    pub is_absent: bool,
    pub message: String,
}

impl Doubt {
    pub(crate) fn is_among(&self, names: &[String]) -> bool {
        names.contains(&plain_name(&self.table))
            && self.column.as_ref().is_none_or(|column| names.contains(column))
    }
}

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Report {
    pub doubts: Vec<Doubt>,
    /// For each table, how many rows were left out as totals, notes or repeated headers.
    pub skipped: Vec<(String, u64)>,
}

#[derive(Clone)]
pub(crate) struct Imported {
    pub path: PathBuf,
    pub report: Arc<Report>,
}

pub(crate) struct Import {
    tables: Vec<TableSpec>,
    uses: OnceLock<Uses>,
    derived: PathBuf,
    latest: Mutex<Option<Imported>>,
}

impl Import {
    pub(crate) fn new(tables: Vec<TableSpec>, derived: &Path) -> Self {
        Self { tables, uses: OnceLock::new(), derived: derived.into(), latest: Mutex::default() }
    }

    /// Once the metrics are known, and before anything is read.
    pub(crate) fn set_uses(&self, uses: Uses) {
        let _ = self.uses.set(uses);
    }

    fn uses(&self) -> &Uses {
        self.uses.get_or_init(Uses::default)
    }

    /// Each version's file is this, with the fingerprint for an extension.
    fn stem(&self) -> PathBuf {
        let identity = format!("{FORMAT} {:?} {:?}", self.tables, self.uses());
        self.derived.join(format!("import-{}", &id::digest([identity.as_bytes()])[7..31]))
    }

    /// From the files' headers, so it doesn't wait for an import.
    pub(crate) async fn column_names(self: &Arc<Self>) -> Result<Vec<String>, ToolError> {
        let import = self.clone();
        crate::blocking(move || {
            let mut names = Vec::new();
            for (spec, path) in import
                .tables
                .iter()
                .flat_map(|spec| spec.files().into_iter().map(move |path| (spec, path)))
            {
                let layout =
                    rows::read(&path, spec, import.uses(), &mut |_, _| Err(cell::ENOUGH.into()));
                names.extend(
                    layout
                        .map_err(|why| ToolError::failed(load::unreadable(&path, &why)))?
                        .frame
                        .columns,
                );
            }
            Ok(names)
        })
        .await
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.tables.iter().flat_map(TableSpec::files).collect()
    }

    /// Each table's path as the operator wrote it, perhaps with a `*`.
    pub(crate) fn patterns(&self) -> Vec<PathBuf> {
        self.tables.iter().map(|table| table.file.clone()).collect()
    }

    /// Imports again if a file has changed. That goes on even if the call ends, so a later call finds it done.
    pub(crate) async fn current(self: &Arc<Self>) -> Result<Imported, ToolError> {
        let import = self.clone();
        crate::blocking(move || {
            let mut latest = import.latest.blocking_lock();
            let path = import.stem().with_extension(fingerprint(&import.files()));
            if let Some(known) = latest.as_ref().filter(|known| known.path == path && path.exists())
            {
                return Ok(known.clone());
            }
            let unwritten = |error| {
                ToolError::unavailable(format!(
                    "the import can't be kept in Haft's state: {error}. The operator must check \
                     the disk."
                ))
            };
            let report = load::report_in(&path)
                .or_else(|_| load::build(&import.tables, import.uses(), &path))
                .map_err(unwritten)?;
            crate::derived::remove_other_versions(&path);
            Ok(latest.insert(Imported { path, report: report.into() }).clone())
        })
        .await
    }
}
