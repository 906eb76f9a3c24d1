//! A file's header and its data, without the titles, blank rows and totals around them.

use std::{
    borrow::Cow,
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use super::{Decimal, TableSpec, delimited, number, workbook};
use crate::{moment::Moment, sql::plain_name};

/// The header is looked for among this many rows.
const SAMPLE_ROWS: usize = 100;
const MAX_COLUMNS: usize = 1000;

const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "grand_total",
    "subtotal",
    "sum",
    "合计",
    "总计",
    "小计",
    "總計",
    "summe",
    "gesamt",
    "合計",
];

#[derive(Clone, PartialEq)]
pub(super) enum Cell<'a> {
    Text(Cow<'a, str>),
    /// A spreadsheet's own, so there is no doubt about it.
    Number(f64),
}

/// Takes a row's number and its cells.
pub(super) type Sink<'a> = &'a mut dyn FnMut(u64, &[Cell<'_>]) -> Result<(), String>;

impl<'a> Cell<'a> {
    pub(super) fn text(text: &'a str) -> Self {
        let text = text.trim_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
        });
        // Exports write ="007" or '007 so that Excel keeps the zeros.
        let guarded = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).or(text
            .strip_prefix(['\'', '`'])
            .filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit())));
        Self::Text(guarded.unwrap_or(text).into())
    }

    pub(super) fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            Self::Number(number) => Cell::Number(number),
        }
    }

    pub(super) fn as_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    fn is_data(&self) -> bool {
        let text = self.as_text();
        [Decimal::Point, Decimal::Comma]
            .iter()
            .any(|decimal| number::parse(&text, *decimal).is_some())
            || Moment::readings(&text) != [None; 2]
    }
}

fn filled<'a>(row: &'a [Cell<'a>]) -> impl Iterator<Item = &'a Cell<'a>> {
    row.iter().filter(|cell| !cell.is_empty())
}

pub(super) struct Layout {
    /// Plain names, each once.
    pub columns: Vec<String>,
    /// `None` for a spreadsheet.
    pub delimiter: Option<u8>,
}

struct Framer<'a> {
    spec: &'a TableSpec,
    sample: Vec<(u64, Vec<Cell<'static>>)>,
    header: Option<Vec<Cell<'static>>>,
    sink: Sink<'a>,
}

/// Gives each row of data to `sink`.
pub(super) fn read<'a>(path: &Path, spec: &'a TableSpec, sink: Sink<'a>) -> Result<Layout, String> {
    let (mut file, mut start) =
        (File::open(path).map_err(|error| format!("{error}. Check the table's path"))?, Vec::new());
    file.by_ref()
        .take(4)
        .read_to_end(&mut start)
        .and_then(|_| file.rewind())
        .map_err(|error| error.to_string())?;
    let mut framer = Framer { spec, sample: Vec::new(), header: None, sink };
    let mut take = |number, row: &[Cell<'_>]| framer.take(number, row);
    let delimiter = match &start[..] {
        b"PK\x03\x04" => workbook::read(file, spec.sheet.as_deref(), &mut take).map(|()| None)?,
        b"\xd0\xcf\x11\xe0" => {
            return Err("it is an old .xls file, or has a password. Save it as xlsx or CSV".into());
        }
        _ if spec.sheet.is_some() => {
            return Err("it is not an xlsx file, so it has no `sheet`".into());
        }
        _ => Some(delimited::read(file, spec, &mut take)?),
    };
    framer.settle()?;
    let mut columns = Vec::new();
    for (index, cell) in framer.header.iter().flatten().enumerate() {
        let name = Some(plain_name(&cell.as_text()))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| format!("column_{}", index + 1));
        if columns.contains(&name) {
            return Err(format!(
                "two of its columns are named `{name}`, so it isn't clear which is meant. Rename \
                 one"
            ));
        }
        columns.push(name);
    }
    Ok(Layout { columns, delimiter })
}

impl Framer<'_> {
    fn take(&mut self, number: u64, row: &[Cell<'_>]) -> Result<(), String> {
        if filled(row).next().is_none()
            || self.spec.header_row.is_some_and(|header| number < header)
        {
            return Ok(());
        }
        if self.header.is_some() {
            return self.pass(number, row);
        }
        self.sample.push((number, row.iter().cloned().map(Cell::into_owned).collect()));
        if self.sample.len() == SAMPLE_ROWS { self.settle() } else { Ok(()) }
    }

    /// Picks the header from the sample: the first row that is about as full as the data, and is no title.
    fn settle(&mut self) -> Result<(), String> {
        if self.header.is_some() {
            return Ok(());
        }
        let sample = std::mem::take(&mut self.sample);
        let counts: Vec<_> = sample.iter().map(|(_, row)| filled(row).count()).collect();
        let usual = counts
            .iter()
            .copied()
            .max_by_key(|count| (counts.iter().filter(|other| *other == count).count(), *count))
            .ok_or("it is empty")?;
        let is_words = |index: usize| {
            sample
                .get(index)
                .is_some_and(|(_, row)| filled(row).filter(|cell| cell.is_data()).count() == 0)
        };
        let is_header = |index: &usize| {
            counts[*index] + 1 >= usual
                && counts[*index] * 2 > usual
                && !(is_words(index + 1)
                    && (counts[index + 1] > counts[*index] || !is_words(*index)))
        };
        let index = if self.spec.header_row.is_some() {
            0
        } else {
            (0..sample.len()).find(is_header).unwrap_or(0)
        };
        let (number, mut header) = sample[index].clone();
        if self.spec.header_row.is_none()
            && filled(&header).filter(|cell| cell.is_data()).count() * 3 > counts[index]
        {
            return Err(format!(
                "row {number} looks like data, and no row before it names the columns. Add such a \
                 row, or give the table a `header_row`"
            ));
        }
        header
            .truncate(header.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if header.len() > MAX_COLUMNS {
            return Err(format!(
                "it has more than {MAX_COLUMNS} columns. Save a copy with those that you need"
            ));
        }
        self.header = Some(header);
        sample[index + 1..].iter().try_for_each(|(number, row)| self.pass(*number, row))
    }

    fn pass(&mut self, number: u64, row: &[Cell<'_>]) -> Result<(), String> {
        let header = self.header.as_deref().unwrap_or_default();
        if row.get(header.len()..).is_some_and(|beyond| filled(beyond).next().is_some()) {
            return Err(format!(
                "row {number} has more cells than the header's {}. A value with the delimiter in \
                 it needs quotes; if the header is further down, give the table a `header_row`",
                header.len()
            ));
        }
        if row.len() < header.len() && row.last().is_some_and(|last| last.as_text().contains('\n'))
        {
            return Err(format!("row {number} opens a quote that is never closed"));
        }
        let row = &row[..row.len().min(header.len())];
        let (count, first) = (filled(row).count(), filled(row).next());
        let is_sparse = count < header.len() || header.len() == 2;
        let is_total = is_sparse
            && first.is_some_and(|first| TOTALS.contains(&plain_name(&first.as_text()).as_str()))
            // With a date, it is a row of something that is named Total.
            && filled(row).all(|cell| Moment::readings(&cell.as_text()) == [None; 2]);
        let is_note = count == 1 && header.len() > 2 && first.is_some_and(|first| !first.is_data());
        if is_total || is_note || row == header { Ok(()) } else { (self.sink)(number, row) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_files_are_refused_or_give_rows_that_fit_their_header() {
        let utf16: Vec<u8> = "\u{feff}day\tn\r\n2026-01-25\t1\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let examples: [&[u8]; 5] = [
            b"Report\n\nDay,Id,Amount\n1/25/2026,=\"007\",\"1,234.50\"\n2026-01-26,\"a\nb\",(12%)\nTotal,,5\n",
            "\u{feff}sep=;\r\nTag;Betrag\r\n25.01.2026 13:05;1.234,50 €\r\n46047;-1,5E+3\r\n".as_bytes(),
            b"\xc8\xd5\xc6\xda|\xb7\xa2\xc6\xb1\r1769346300|3\r",
            &utf16,
            b"PK\x03\x04",
        ];
        let (file, spec) = (tempfile::NamedTempFile::new().unwrap(), TableSpec::default());
        haft_random::fuzz(3000, &examples, |bytes| {
            std::fs::write(&file, bytes).unwrap();
            let (mut last, mut widest) = (0, 0);
            let layout = read(file.path(), &spec, &mut |number, row| {
                assert!(number > last);
                (last, widest) = (number, widest.max(row.len()));
                for cell in row {
                    super::super::column::Evidence::default().add(number, cell);
                    let readings = [Decimal::Point, Decimal::Comma]
                        .map(|way| number::parse(&cell.as_text(), way));
                    assert!(readings.into_iter().flatten().all(f64::is_finite));
                }
                Ok(())
            });
            let Ok(Layout { columns, .. }) = layout else { return };
            assert!(widest <= columns.len() && columns.iter().all(|name| !name.is_empty()));
        });
    }
}
