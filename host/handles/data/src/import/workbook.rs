//! One sheet of an xlsx or xls file.

use std::{collections::BTreeMap, fs::File, io::BufReader};

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Xls, Xlsx};
use haft_types::text::suggest;

use super::{
    TableSpec, Uses,
    cell::{Cell, ENOUGH, Sink},
    frame::frame,
};

/// How a pivot table's headings start, as plain names.
const PIVOT_HEADINGS: [&str; 9] = [
    "row_labels",
    "column_labels",
    "sum_of_",
    "count_of_",
    "average_of_",
    "grand_total",
    "行标签",
    "求和项",
    "zeilenbeschriftungen",
];

/// As in Excel.
const MAX_COLUMNS: u32 = 16_384;

pub(super) enum Book {
    Xlsx(Box<Xlsx<BufReader<File>>>),
    Xls(Box<Xls<BufReader<File>>>),
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is not a sound workbook, or has a password ({error}). Save it again, without one")
}

impl Book {
    /// `None` if a file that has this `start` is of another kind.
    pub(super) fn open(file: File, start: &[u8]) -> Option<Result<Self, String>> {
        let file = BufReader::new(file);
        match start {
            b"PK\x03\x04" => {
                Some(Xlsx::new(file).map(|book| Self::Xlsx(book.into())).map_err(damaged))
            }
            b"\xd0\xcf\x11\xe0" => {
                Some(Xls::new(file).map(|book| Self::Xls(book.into())).map_err(damaged))
            }
            _ => None,
        }
    }

    fn sheets(&self) -> &[calamine::Sheet] {
        match self {
            Self::Xlsx(book) => book.sheets_metadata(),
            Self::Xls(book) => book.sheets_metadata(),
        }
    }

    /// The sheets that can be seen and have a table, with its columns. Notes and pivot tables
    /// count only where there is nothing else.
    pub(super) fn tables(&mut self, spec: &TableSpec) -> Vec<(String, Vec<String>)> {
        let is_shown = |sheet: &&calamine::Sheet| {
            sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
        };
        let names: Vec<_> =
            self.sheets().iter().filter(is_shown).map(|sheet| sheet.name.clone()).collect();
        let mut all = Vec::new();
        for name in names {
            let mut widest = 0;
            let mut has_data = false;
            let mut rows = 0;
            let mut look = |_, row: &[Cell<'_>]| {
                has_data = has_data || row.iter().any(Cell::is_data);
                rows += 1;
                if rows < 20 { Ok(()) } else { Err(ENOUGH.into()) }
            };
            let framed = frame((spec, &Uses::default()), true, &mut look, |sink| {
                self.rows(&name, Vec::new(), &mut |number, row| {
                    widest = widest.max(row.iter().filter(|cell| !cell.is_empty()).count());
                    sink(number, row)
                })
            });
            let columns = framed.as_ref().map(|frame| frame.columns.clone()).unwrap_or_default();
            let is_pivot = columns
                .iter()
                .any(|column| PIVOT_HEADINGS.iter().any(|start| column.starts_with(start)));
            // One that can't be read may well be the data.
            let is_table =
                (framed.is_err() && widest > 2) || (has_data && columns.len() > 1 && !is_pivot);
            if widest > 0 {
                all.push((is_table, name, columns));
            }
        }
        let has_table = all.iter().any(|(is_table, ..)| *is_table);
        all.into_iter()
            .filter(|(is_table, ..)| *is_table == has_table)
            .map(|(_, name, columns)| (name, columns))
            .collect()
    }

    /// The one that the table names, or else the only one with the data.
    pub(super) fn choose(&mut self, spec: &TableSpec, uses: &Uses) -> Result<String, String> {
        let all: Vec<_> = self.sheets().iter().map(|sheet| sheet.name.clone()).collect();
        if let Some(wanted) = &spec.sheet {
            let found =
                all.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
            return found.cloned().ok_or_else(|| {
                format!(
                    "it has no sheet `{wanted}`. {}",
                    suggest(wanted, all.iter().map(String::as_str))
                )
            });
        }
        if let [only] = &all[..] {
            return Ok(only.clone());
        }
        let tables = self.tables(spec);
        let has_time = |columns: &Vec<String>| {
            columns.is_empty() || columns.iter().any(|column| uses.times.contains(column))
        };
        let dated: Vec<_> = tables.iter().filter(|(_, columns)| has_time(columns)).collect();
        let readable: Vec<_> = dated.iter().filter(|(_, columns)| !columns.is_empty()).collect();
        match (&tables[..], &readable[..]) {
            ([], _) => Err("it is empty".into()),
            ([(only, _)], _) => Ok(only.clone()),
            (_, [(only, _)]) if dated.len() == 1 => Ok(only.clone()),
            _ => Err(format!(
                "it has {} sheets with data. Give the table a `sheet`: {}",
                tables.len(),
                tables.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
            )),
        }
    }

    pub(super) fn read(&mut self, sheet: &str, sink: Sink<'_>) -> Result<(), String> {
        let merged = match self {
            Self::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged)?,
            Self::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged)?,
        };
        self.rows(sheet, merged, sink)
    }

    fn rows(&mut self, sheet: &str, merged: Vec<Dimensions>, sink: Sink<'_>) -> Result<(), String> {
        let ends = merged
            .iter()
            .filter(|area| area.end.0 > area.start.0)
            .map(|area| (area.start, area.end.0));
        let mut rows =
            Rows { number: 0, cells: Vec::new(), ends: ends.collect(), running: Vec::new(), sink };
        match self {
            Self::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = cells.next_cell().map_err(damaged)? {
                    rows.put(cell.get_position(), &cell.get_value().clone().into())?;
                }
            }
            Self::Xls(book) => {
                let range = book.worksheet_range(sheet).map_err(damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                for (y, x, value) in range.used_cells() {
                    rows.put((top + y as u32, left + x as u32), value)?;
                }
            }
        }
        rows.end_row()
    }
}

/// Makes rows of a sheet's cells. A cell that is merged with those below it is in each of their rows.
struct Rows<'a> {
    number: u32,
    cells: Vec<Cell<'static>>,
    /// For the first cell of each such area, its last row.
    ends: BTreeMap<(u32, u32), u32>,
    /// Those that reach the current row: the column, the last row, and the value.
    running: Vec<(usize, u32, Cell<'static>)>,
    sink: Sink<'a>,
}

impl Rows<'_> {
    fn set(&mut self, column: usize, cell: Cell<'static>) {
        self.cells.resize(self.cells.len().max(column + 1), Cell::EMPTY);
        self.cells[column] = cell;
    }

    fn put(&mut self, (y, x): (u32, u32), value: &Data) -> Result<(), String> {
        let Some(cell) = convert(value).filter(|_| x < MAX_COLUMNS) else { return Ok(()) };
        if y != self.number {
            self.end_row()?;
            self.number = y;
            self.running.retain(|(_, last, _)| *last >= y);
            for (column, _, cell) in self.running.clone() {
                self.set(column, cell);
            }
        }
        if let Some(last) = self.ends.get(&(y, x)) {
            let is_number = cell.numbers() != [None; 2];
            self.running.push((
                x as usize,
                *last,
                if is_number { Cell::Again(cell.clone().into()) } else { cell.clone() },
            ));
        }
        self.set(x as usize, cell);
        Ok(())
    }

    fn end_row(&mut self) -> Result<(), String> {
        (self.sink)(u64::from(self.number) + 1, &std::mem::take(&mut self.cells))
    }
}

fn convert(value: &Data) -> Option<Cell<'static>> {
    let cell = match value {
        Data::Int(whole) => Cell::Number(*whole as f64),
        // A formula's result has digits that Excel itself doesn't show.
        Data::Float(number) => Cell::Number(format!("{number:.14e}").parse().unwrap_or(*number)),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            Cell::text(text).into_owned()
        }
        Data::Bool(truth) => Cell::Text(truth.to_string().into()),
        Data::DateTime(time) if time.is_duration() => Cell::Number(time.as_f64() * 86_400.0),
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => {
                Cell::Text(format!("{year}-{month:02}-{day:02}").into())
            }
            (year, month, day, hour, minute, second, _) => Cell::Text(
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").into(),
            ),
        },
        Data::Error(_) | Data::Empty => return None,
    };
    Some(cell).filter(|cell| !cell.is_empty())
}
