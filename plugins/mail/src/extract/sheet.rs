//! Spreadsheets, as rows of tab-separated values.

use std::io::Cursor;

use calamine::{Data, Reader, Sheet, SheetType, SheetVisible, Xls, Xlsx};

use super::Window;

/// A wider gap is written as the cell's address.
const MAX_GAP: u32 = 30;

/// Each of `remarks` is a sheet's name and a line of text.
pub fn read_xlsx(
    bytes: &[u8],
    remarks: &[(String, String)],
    window: &mut Window,
) -> Result<(), String> {
    let damaged = |error| format!("it is damaged ({error})");
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    for sheet in worksheets(book.sheets_metadata()) {
        let mut rows = Rows::begin(&sheet, window);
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
            rows.add(cell.pos, &value);
        }
        for (_, remark) in remarks.iter().filter(|(name, _)| *name == sheet.name) {
            window.push(&format!("\n{remark}"));
        }
    }
    Ok(())
}

pub fn read_xls(bytes: &[u8], window: &mut Window) -> Result<(), String> {
    let unknown = |_| "it has a password, is damaged, or is a .doc or .msg file".to_owned();
    let mut book = Xls::new(Cursor::new(bytes)).map_err(unknown)?;
    for sheet in worksheets(book.sheets_metadata()) {
        let (mut rows, range) =
            (Rows::begin(&sheet, window), book.worksheet_range(&sheet.name).map_err(unknown)?);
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
