//! Spreadsheets, as rows of tab-separated values.

use std::io::Cursor;

use calamine::{Data, Reader, Sheet, SheetType, SheetVisible, Xls, Xlsx};
use haft_text::office::{Archive, Struck, Workbook};

use super::Window;
use crate::mime::Body;

/// A wider gap is written as the cell's address.
const MAX_GAP: u32 = 30;

/// How many rows are looked at for struck-out cells at first. A page that goes further looks further.
const FIRST_ROWS: u32 = 2000;

/// `archive` has the same `bytes`.
pub fn read_xlsx(
    bytes: &[u8],
    archive: &mut Archive<'_>,
    window: &mut Window,
    left_out: &mut Body,
) -> Result<(), String> {
    let damaged = |error| format!("it is damaged ({error})");
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let workbook = Workbook::read(archive)?;
    for sheet in worksheets(book.sheets_metadata()) {
        if window.is_full() {
            break;
        }
        let mut rows = Rows::begin(&sheet, window);
        let mut extras = workbook.extras(archive, &sheet.name, FIRST_ROWS);
        // Cell by cell, as one stray cell in the far corner would make a grid of billions.
        let mut cells = book.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        while !rows.window.is_full()
            && let Some(cell) = cells.next_cell_with_formula().map_err(damaged)?
        {
            let value = match (Data::from(cell.value), cell.formula) {
                // A program that only writes workbooks stores no results.
                (Data::Empty, Some(formula)) => {
                    Data::String(format!("[Not calculated: ={formula}]"))
                }
                (value, _) => value,
            };
            if extras.only_rows.is_some_and(|rows| cell.pos.0 >= rows) {
                extras = workbook.extras(archive, &sheet.name, cell.pos.0.saturating_mul(4));
            }
            let value = match extras.struck.get(&cell.pos) {
                Some(Struck::Whole) if !show(&value).is_empty() => {
                    Data::String(format!("~~{}~~", show(&value)))
                }
                Some(Struck::Partly(text)) => Data::String(text.to_string()),
                _ => value,
            };
            rows.add(cell.pos, &value);
        }
        if extras.only_rows.is_some() && !window.is_full() {
            extras = workbook.extras(archive, &sheet.name, u32::MAX);
        }
        if extras.may_strike_more {
            left_out.lacks("More cells may be struck out than are marked so.");
        }
        for remark in workbook.remarks(archive, &sheet.name)?.iter().chain(&extras.margins) {
            window.push(&format!("\n{remark}"));
        }
    }
    Ok(())
}

pub fn read_xls(bytes: &[u8], window: &mut Window) -> Result<(), String> {
    let unknown = |_| "it has a password, is damaged, or is a .doc or .msg file".to_owned();
    let mut book = Xls::new(Cursor::new(bytes)).map_err(unknown)?;
    for sheet in worksheets(book.sheets_metadata()) {
        let mut rows = Rows::begin(&sheet, window);
        let range = book.worksheet_range(&sheet.name).map_err(unknown)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            rows.add((top + row as u32, left + column as u32), value);
        }
    }
    Ok(())
}

fn worksheets(all: &[Sheet]) -> Vec<Sheet> {
    all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
}

struct Rows<'a> {
    window: &'a mut Window,
    last: Option<(u32, u32)>,
}

impl<'a> Rows<'a> {
    fn begin(sheet: &Sheet, window: &'a mut Window) -> Self {
        let hidden = if sheet.visible == SheetVisible::Visible { "" } else { " (hidden)" };
        window.push(&format!(
            "{}[Sheet {}{hidden}]",
            if window.is_empty() { "" } else { "\n\n" },
            sheet.name
        ));
        Self { window, last: None }
    }

    fn add(&mut self, (row, column): (u32, u32), value: &Data) {
        let text = show(value);
        if text.is_empty() {
            return;
        }
        let left = self.last.filter(|(last, _)| *last == row).map(|(_, column)| column);
        let gap = column.saturating_sub(left.unwrap_or(0));
        let gap = if gap > MAX_GAP {
            format!("\t[column {}] ", column + 1)
        } else {
            "\t".repeat(gap as usize)
        };
        self.window.push(&format!("{}{gap}{text}", if left.is_none() { "\n" } else { "" }));
        self.last = Some((row, column));
    }
}

fn show(value: &Data) -> String {
    match value {
        // Excel shows 15 digits, and so hides that 0.1 + 0.2 isn't 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600,
                seconds.abs() / 60 % 60,
                seconds.abs() % 60
            )
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => haft_text::header::one_line(&other.to_string()),
    }
}
