//! One sheet of an xlsx file.

use std::{fs::File, io::BufReader, path::Path};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use haft_types::text::suggest;

use super::rows::{Cell, Sink};

type Book = Xlsx<BufReader<File>>;

fn damaged(error: calamine::XlsxError) -> String {
    format!("it is not a sound xlsx file ({error}). Save it again")
}

/// Those that can be seen and have something in them.
fn in_use(book: &mut Book) -> Vec<String> {
    let shown = book.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    });
    let mut names: Vec<_> = shown.map(|sheet| sheet.name.clone()).collect();
    names.retain(|name| {
        book.worksheet_cells_reader(name)
            .is_ok_and(|mut cells| matches!(cells.next_cell(), Ok(Some(_))))
    });
    names
}

/// Empty for any other kind of file.
pub(crate) fn sheet_names(path: &Path) -> Vec<String> {
    File::open(path)
        .ok()
        .and_then(|file| Xlsx::new(BufReader::new(file)).ok())
        .map(|mut book| in_use(&mut book))
        .unwrap_or_default()
}

pub(super) fn read(file: File, wanted: Option<&str>, sink: Sink<'_>) -> Result<(), String> {
    let mut book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let name = match (wanted, &in_use(&mut book)[..]) {
        (None, [only]) => only.clone(),
        (None, several) => {
            return Err(format!(
                "it has {} sheets with data. Give the table a `sheet`: {}",
                several.len(),
                several.join(", ")
            ));
        }
        (Some(wanted), _) => {
            let all = book.sheet_names();
            let found =
                all.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
            found
                .ok_or_else(|| {
                    format!(
                        "it has no sheet `{wanted}`. {}",
                        suggest(wanted, all.iter().map(String::as_str))
                    )
                })?
                .clone()
        }
    };
    let (mut cells, mut row, mut number) =
        (book.worksheet_cells_reader(&name).map_err(damaged)?, Vec::new(), 0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (y, x) = cell.get_position();
        if y != number {
            sink(u64::from(number) + 1, &std::mem::take(&mut row))?;
            number = y;
        }
        if let Some(value) = convert(cell.get_value()).filter(|_| x < 16_384) {
            row.resize(row.len().max(x as usize + 1), Cell::text(""));
            row[x as usize] = value;
        }
    }
    sink(u64::from(number) + 1, &row)
}

fn convert(value: &DataRef<'_>) -> Option<Cell<'static>> {
    Some(match value {
        DataRef::Int(whole) => Cell::Number(*whole as f64),
        // A formula's result has digits that Excel itself doesn't show.
        DataRef::Float(number) => Cell::Number(format!("{number:.14e}").parse().unwrap_or(*number)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Cell::text(text).into_owned()
        }
        DataRef::SharedString(text) => Cell::text(text).into_owned(),
        DataRef::Bool(truth) => Cell::Text(truth.to_string().into()),
        DataRef::DateTime(time) if time.is_duration() => Cell::Number(time.as_f64() * 86_400.0),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => {
                Cell::Text(format!("{year}-{month:02}-{day:02}").into())
            }
            (year, month, day, hour, minute, second, _) => Cell::Text(
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").into(),
            ),
        },
        DataRef::Error(_) | DataRef::Empty => return None,
    })
}
